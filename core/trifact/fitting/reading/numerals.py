"""Numbers as people write them: 1234.5, 1,234.5, 1234,5 or 1.234,5."""

import re
from collections.abc import Iterable
from math import nan

from trifact.errors import shown

_TRUTH = {"true": 1.0, "false": 0.0}
_MISSING = frozenset(["", "na", "n/a", "nan", "null", "none", "-", "?", "inf", "-inf", "#n/a"])


def _pattern(decimal: str, grouping: str) -> re.Pattern[str]:
    whole = rf"(?:[1-9]\d{{0,2}}(?:[{grouping} \xa0\u202f'’]\d{{3}})+|\d+)"
    body = rf"(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)"
    return re.compile(rf"[-+−]?{body}(?:[eE][-+]?\d+)?", re.ASCII)


_NUMBER = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_TO_PLAIN = {
    ".": str.maketrans("−", "-", ", \xa0\u202f'’"),
    ",": str.maketrans("−,", "-.", ". \xa0\u202f'’"),
}


def number(cell: str, decimal: str) -> float:
    """The value of a cell under this decimal mark, or NaN if it has none."""
    if _NUMBER[decimal].fullmatch(cell):
        return float(cell.translate(_TO_PLAIN[decimal]))
    return _TRUTH.get(cell.lower(), nan)


def is_number(cell: str) -> bool:
    return any(pattern.fullmatch(cell) for pattern in _NUMBER.values()) or cell.lower() in _TRUTH


def is_text(cell: str) -> bool:
    """Neither a number nor one of the usual marks of a missing one."""
    return cell.lower() not in _MISSING and not is_number(cell)


def decimal_mark(cells: Iterable[tuple[int, str]], commas_likely: bool) -> str:
    """The mark that the first telling cell uses. Cells come with their line numbers.

    1,234 alone does not tell, and neither does 1.234 in a file that may use decimal commas.
    """
    doubtful = None
    for line, cell in cells:
        if "," in cell or "." in cell:
            marks = [mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(cell)]
            if len(marks) == 1:
                return marks[0]
            if marks and doubtful is None and ("," in cell or commas_likely):
                doubtful = line, cell
    if doubtful is None:
        return "."
    raise ValueError(
        f"line {doubtful[0]}: {shown(doubtful[1])} may hold a decimal mark or a thousands "
        "separator; name the decimal mark with --decimal . or --decimal ,"
    )
