"""Numbers as people write them: 1234.5, 1,234.5, 1234,5 or 1.234,5."""

import re
from collections.abc import Callable, Iterable
from math import isfinite, isnan, nan

from trifact.common.errors import shown

_TRUTH = {"true": 1.0, "false": 0.0}
# In lower case.
UNKNOWN = frozenset(
    ["", "na", "n/a", "n.a.", "nan", "-nan", "null", "none", "?", ".", "#n/a", "<na>"]
)
# Accountants write a dash for zero, and others for a gap.
DASHES = frozenset(["-", "--", "–", "—"])
# These stand among measurements, so they are refused there rather than taken for labels.
_NO_READING = ["inf", "-inf", "nd", "n.d.", "<lod", "<loq", "bdl", "#div/0!", "#value!", "#ref!"]
_NO_WORDS = UNKNOWN.union(DASHES, _NO_READING)


def _pattern(decimal: str, grouping: str) -> re.Pattern[str]:
    whole = rf"(?:[1-9]\d{{0,2}}(?:[{grouping} \xa0\u202f'’]\d{{3}})+|\d+)"
    body = rf"(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)"
    return re.compile(rf"[-+−]?{body}(?:[eE][-+]?\d+)?", re.ASCII)


_NUMBER = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_ANY_NUMBER = re.compile(
    "|".join([r"-?\d+\.?\d*", *(p.pattern for p in _NUMBER.values()), "(?i:true|false)"]), re.ASCII
)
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
    return _ANY_NUMBER.fullmatch(cell) is not None


def is_text(cell: str) -> bool:
    """Not a number, nor one dressed as in "(3.5)" or "12%", nor a mark for a missing one."""
    return cell.lower() not in _NO_WORDS and not is_number(cell.strip("()%$€£- "))


def entry(cell: str, decimal: str, absent: str | None) -> float:
    """The value of a cell, or NaN if it is unknown. The caller adds the place to an error."""
    if not cell or (absent and cell in DASHES):
        return 0.0 if absent == "zero" else nan
    if isfinite(value := number(cell, decimal)) or cell.lower() in UNKNOWN:
        return value
    if cell in DASHES:
        raise ValueError(f"{cell!r} may be zero or a gap; pass --absent zero or --absent unknown")
    why = f" with the decimal mark {decimal!r}" if is_number(cell) and isnan(value) else ""
    raise ValueError(f"{shown(cell)} is not a finite number{why}")


def decimal_mark(cells: Iterable[str], line_of: Callable[[str], int]) -> str:
    """The mark that the first telling cell uses.

    1,234 does not tell. Neither does 1.234 beside whole numbers such as 987.
    """
    doubtful, whole = None, False
    for cell in cells:
        if "," in cell or "." in cell:
            marks = [mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(cell)]
            if len(marks) == 1:
                return marks[0]
            if marks and (doubtful is None or ("," in cell and "," not in doubtful)):
                doubtful = cell
        elif not whole and cell != "0" and is_number(cell):
            whole = True
    if doubtful is None or not (whole or "," in doubtful):
        return "."
    raise ValueError(
        f"line {line_of(doubtful)}: {shown(doubtful)} may hold a decimal mark or a thousands "
        "separator; name the decimal mark with --decimal . or --decimal ,"
    )
