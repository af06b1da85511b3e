"""The built-in kinds of trial."""
