"""Numbers and labels as people read them, the same in the terminal, pages, figures and LaTeX."""

import math
import re
from collections.abc import Iterable, Mapping
from decimal import ROUND_CEILING, Context
from typing import Any

PROMISES = {
    "empty": "the printed probability is not positive, so nothing is promised.",
    "broken": "the bound fails more often than its printed probability allows.",
    "kept": "the bound holds at least as often as promised.",
    "unknown": "the trials cannot tell. Only a printed probability whose C is known, or given "
    "as `constant`, can be shown to be kept.",
}
DIRECTIONS = {"at_most": "≤", "at_least": "≥"}
_E_NOTATION = re.compile(r"\b(\d(?:\.\d+)?)e([-+]\d+)\b")
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def rate_text(rate: float | None) -> str:
    """Three significant digits, and more near 1, so that only a rate of 1 reads as 1."""
    if rate is None:
        return "-"
    digits = 2 - math.floor(math.log10(1 - rate)) if 0.99 < rate < 1 else 3
    return f"{rate:.{digits}g}"


def estimate_text(rate: float | None, outcome: str | None) -> str:
    """A rate, or what became of the splitting runs that give none."""
    return outcome.replace("_", " ") if rate is None and outcome else rate_text(rate)


def interval_text(low: float | None, high: float | None) -> str:
    return "-" if low is None else f"{rate_text(low)} – {rate_text(high)}"


def number_text(value: Any) -> str:
    if value is None:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def size_text(size: float) -> str:
    """
    >>> size_text(1_234_567)
    '1.23 MB'
    """
    power = min(int(math.log10(max(size, 1) * 1.001) // 3), 5)
    return f"{size / 1000**power:.3g} {('bytes', 'kB', 'MB', 'GB', 'TB', 'PB')[power]}"


def rounded_up(least: float) -> str:
    """For the least value that suffices, so that the printed one suffices too."""
    return str(Context(4, ROUND_CEILING).create_decimal(repr(least)))


def apart(observed: float | None, bound: float | None) -> tuple[str, str]:
    """Both with enough digits to show that they differ. None stands for an infinite value.

    >>> apart(0.5000012, 0.5)
    ('0.500001', '0.5')
    """
    for digits in range(4, 18):
        first, second = (
            "infinite" if value is None else f"{value:.{digits}g}" for value in (observed, bound)
        )
        if first != second:
            break
    return first, second


def with_powers(text: str) -> str:
    """The same digits for print, where a power of ten is raised.

    >>> with_powers("1e-05 – 3.69e-04")
    '10⁻⁵ – 3.69×10⁻⁴'
    """

    def power(number: re.Match[str]) -> str:
        factor = "" if number[1] == "1" else f"{number[1]}×"
        return f"{factor}10{str(int(number[2])).translate(_RAISED)}"

    return _E_NOTATION.sub(power, text)


def setting_text(parameters: Mapping[str, Any], names: Iterable[str]) -> str:
    return ", ".join(f"{name}={parameters[name]}" for name in names if name in parameters)
