"""The labels and scales that a request puts in the place of a figure's own."""

import textwrap
from collections import defaultdict
from collections.abc import Sequence
from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, LogLocator, NullFormatter, NullLocator

from trifact.common.errors import InputError
from trifact_service.figures import FigureOptions, scales

_LETTERS_AN_INCH = 13
_LEAST_GAP = 0.09  # between ticks, as a share of their axis
_FEW_DECADES = 300  # a log axis that spans less is also marked at 2 and 5

Side = Literal["x", "y"]


def restyle(figure: Figure, options: FigureOptions) -> None:
    plots = [axes for axes in figure.axes if axes.get_label() != "<colorbar>"]
    asked: dict[Side, tuple[str | None, str | None]] = {
        "x": (options.xlabel, options.xscale),
        "y": (options.ylabel, options.yscale),
    }
    for side, (_, scale) in asked.items():
        if scale:
            _rescale(plots, side, scale)
    if options.xlabel or options.ylabel:
        figure.draw_without_rendering()  # a label is wrapped to the length of its axis
    for side, (label, _) in asked.items():
        for axes in plots if label is not None else ():
            inches = (axes.bbox.width if side == "x" else axes.bbox.height) / figure.dpi
            letters = int(max(inches, 1) * _LETTERS_AN_INCH)
            axes.set(**{f"{side}label": textwrap.fill(label or "", letters)})


def _rescale(plots: Sequence[Axes], side: Side, scale: str) -> None:
    """Panels that had the same limits have the same limits afterwards."""
    if any(axes.images for axes in plots):
        raise InputError(f"{side}scale", "a heat map has one step for each value, and no scale")
    alike = defaultdict[tuple[float, ...], list[Axes]](list)
    for axes in plots:
        if getattr(axes, f"get_{side}scale")() != scale:
            alike[getattr(axes, f"get_{side}lim")()].append(axes)
    for group in alike.values():
        drawn = [axes for axes in group if len(_values(axes, side))]
        if scale == "log" and any(_values(axes, side).min() <= 0 for axes in drawn):
            reason = "this axis has names, or values of 0 or less, which a log scale cannot show"
            raise InputError(f"{side}scale", reason)
        if drawn:
            _rescale_together(group, drawn, side, scale)


def _rescale_together(group: list[Axes], drawn: list[Axes], side: Side, scale: str) -> None:
    rulers = [axes.xaxis if side == "x" else axes.yaxis for axes in group]
    before = [(axis.get_major_locator(), axis.get_major_formatter()) for axis in rulers]
    for axes in group:
        axes.set(**{f"{side}scale": scale})
    for axes in drawn:
        axes.autoscale(axis=side)
    ends = [end for axes in drawn for end in getattr(axes, f"get_{side}lim")()]
    for axes, axis, (locator, formatter) in zip(group, rulers, before, strict=True):
        axes.set(**{f"{side}lim": (min(ends), max(ends))})
        axis.set_minor_formatter(NullFormatter())
        axis.set_major_formatter(scales.plain_ticks())
        if isinstance(locator, FixedLocator):  # a sweep's own values, with those paired with them
            axis.set_major_locator(FixedLocator(_apart(axis, list(locator()))))
            axis.set_major_formatter(formatter)
            axis.set_minor_locator(NullLocator())
        elif scale == "log" and max(ends) < _FEW_DECADES * min(ends):
            axis.set_major_locator(LogLocator(subs=(1, 2, 5)))


def _apart(axis: Axis, ticks: list[float]) -> list[float]:
    """Those whose labels have room on the axis's new scale."""
    low, high, *places = axis.get_transform().transform([*axis.get_view_interval(), *ticks])
    kept, last = list[float](), -np.inf
    for tick, place in zip(ticks, places, strict=True):
        if place - last >= _LEAST_GAP * (high - low):
            kept, last = [*kept, tick], place
    return kept


def _values(axes: Axes, side: Side) -> np.ndarray:
    """What the axis must show. A band or a bar may run off the foot of a log scale."""
    column = "xy".index(side)
    lines = [line for line in axes.lines if line.get_transform() is axes.transData]
    points = [np.asarray(line.get_xydata()) for line in lines] or [axes.dataLim.get_points()]
    table = np.concatenate(points)
    values: np.ndarray = table[np.isfinite(table).all(axis=1), column]
    return values
