"""Numbers and labels as people read them, the same in the terminal, figures and LaTeX."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

HIGH_RATES = (
    "A high rate is not a refutation: each bound is promised only with a probability, "
    "and that probability is often empty at small sizes."
)


def rate_text(rate: float | None) -> str:
    """Three significant digits, and more near 1, so that only a rate of 1 reads as 1."""
    if rate is None:
        return "-"
    digits = 2 - math.floor(math.log10(1 - rate)) if 0.99 < rate < 1 else 3
    return f"{rate:.{digits}g}"


def interval_text(low: float | None, high: float | None) -> str:
    return "-" if low is None else f"{rate_text(low)} – {rate_text(high)}"


def number_text(value: Any) -> str:
    if value is None:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def setting_text(parameters: Mapping[str, Any], names: Iterable[str]) -> str:
    return ", ".join(f"{name}={parameters[name]}" for name in names if name in parameters)
