"""Numbers as people write them: 1234.5, 1,234.5, 1234,5 or 1.234,5."""

import re
from collections.abc import Iterable
from math import nan

from trifact.common.errors import shown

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
    """Not a number, nor one dressed as in "(3.5)" or "12%", nor a mark for a missing one."""
    return cell.lower() not in _MISSING and not is_number(cell.strip("()%$€£- "))


def decimal_mark(cells: Iterable[tuple[int, str]]) -> str:
    """The mark that the first telling cell uses. Cells come with their line numbers.

    1,234 does not tell. Neither does 1.234 beside whole numbers such as 987.
    """
    doubtful, whole = None, False
    for line, cell in cells:
        if "," in cell or "." in cell:
            marks = [mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(cell)]
            if len(marks) == 1:
                return marks[0]
            if marks and (doubtful is None or ("," in cell and "," not in doubtful[1])):
                doubtful = line, cell
        elif cell != "0":
            whole = True
    if doubtful is None or not (whole or "," in doubtful[1]):
        return "."
    raise ValueError(
        f"line {doubtful[0]}: {shown(doubtful[1])} may hold a decimal mark or a thousands "
        "separator; name the decimal mark with --decimal . or --decimal ,"
    )
