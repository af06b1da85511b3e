"""Inequalities over stored statistics: the language, Table 1 and the catalogue."""
