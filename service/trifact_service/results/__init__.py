"""Answers drawn from stored trials. Nothing here writes."""
