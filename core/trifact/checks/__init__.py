"""Inequalities over stored statistics: the language, and the verdicts that it gives."""
