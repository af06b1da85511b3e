"""The axes of a panel: their scales, ticks and labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter

from trifact.study.plan import Point
from trifact_service.common.formatting import with_powers

_MOST_TICKS = 6


def plain_ticks() -> FuncFormatter:
    """The usual labels of a log scale need the mathematical text that the style turns off."""
    return FuncFormatter(lambda value, _: with_powers(f"{value:g}"))


def lay_out_axis(
    axes: Axes, name: str, following: Sequence[str], points: Sequence[Point]
) -> dict[Any, float]:
    """Label the x axis, and return each value's place on it."""
    ticks = tick_labels(name, following, points)
    distinct = list(ticks)
    axes.set_xlabel(axis_label(name, following))
    if any(value is None or isinstance(value, str | bool) for value in distinct):
        axes.set_xticks(range(len(distinct)), list(ticks.values()))
        axes.set_xlim(-0.5, len(distinct) - 0.5)
        return {value: place for place, value in enumerate(distinct)}
    steps = np.diff(sorted(distinct))
    if (
        min(distinct) > 0
        and max(distinct) >= 10 * min(distinct)
        and steps.max() > 4 * steps.min()
        and len(distinct) < 40
    ):
        axes.set_xscale("log")
        axes.xaxis.set_minor_formatter(NullFormatter())
    elif all(isinstance(value, int) for value in distinct):
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
    axes.xaxis.set_major_formatter(plain_ticks())
    if following or len(distinct) <= _MOST_TICKS:
        marked = sorted(distinct)[:: -(-len(distinct) // _MOST_TICKS)]
        axes.set_xticks(marked, [ticks[value] for value in marked])
    return {value: value for value in distinct}


def tick_labels(name: str, following: Sequence[str], points: Sequence[Point]) -> dict[Any, str]:
    """Each value of a parameter, with those of the parameters paired with it on further lines."""
    return {
        value: "\n".join(with_powers(str(point.get(each, "unset"))) for each in (name, *following))
        for value, point in {point.get(name): point for point in points}.items()
    }


def axis_label(name: str, following: Sequence[str] = ()) -> str:
    first, *rest = ("Δ" if each == "delta" else each for each in (name, *following))
    return f"{first}, with {', '.join(rest)} below" if rest else first


def log_scale(axes: Axes, scale: str = "log", **options: Any) -> None:
    axes.set_yscale(scale, **options)
    axes.yaxis.set_major_formatter(plain_ticks())
    axes.yaxis.set_minor_formatter(NullFormatter())


def whole_decades(limits: tuple[float, float]) -> tuple[float, float]:
    """Limits between which a log axis has two labelled ticks."""
    return 10.0 ** np.floor(np.log10(limits[0])), 10.0 ** np.ceil(np.log10(limits[1]))


def log_x_axis(axes: Axes) -> None:
    axes.set_xscale("log")
    axes.set_xlim(whole_decades(axes.get_xlim()))
    axes.xaxis.set_major_formatter(plain_ticks())
    axes.xaxis.set_minor_formatter(NullFormatter())


def say(axes: Axes, text: str) -> None:
    """In the middle of a panel that has nothing to draw."""
    axes.text(0.5, 0.5, text, ha="center", transform=axes.transAxes)
