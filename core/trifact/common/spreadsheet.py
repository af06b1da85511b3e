"""Text that stays text when a spreadsheet opens the file."""

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def spreadsheet_text(value: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula.

    >>> spreadsheet_text("=1+1"), spreadsheet_text("CD79A")
    ("'=1+1", 'CD79A')
    """
    return f"'{value}" if value.startswith(_FORMULA_STARTS) else value
