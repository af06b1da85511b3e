"""What the figures share: the style, the choice of axes and checks, and labels."""

import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter

from trifact.checks.check import Check
from trifact.common.errors import InputError, shown
from trifact_service.common.formatting import setting_text
from trifact_service.figures import FigureOptions
from trifact_service.results.rates import overview
from trifact_service.results.view import Target, View

Drawing = Callable[[Figure], None]

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999"]
MAX_SERIES = len(COLOURS)
MAX_POINTS = 20_000
STYLE: Any = {
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titlesize": 9,
    "axes.titlelocation": "left",
    "figure.titlesize": 11,
    "font.size": 9.5,
    "grid.color": "#e8e8e8",
    "legend.fontsize": 8.5,
    "legend.frameon": False,
    "svg.hashsalt": "trifact",
    "text.parse_math": False,  # a user's $ is a dollar sign
}


def chosen_targets(view: View) -> list[Target]:
    targets = list(islice(view.targets(), MAX_POINTS + 1))
    if not targets:
        raise InputError("cell", "no cell matches the filters")
    if len(targets) > MAX_POINTS:
        raise InputError(
            "cell", f"a figure takes at most {MAX_POINTS:,} points; filter by a parameter"
        )
    return targets


def chosen_checks(view: View, options: FigureOptions, at_most: int) -> list[Check]:
    """Those asked for, or else the spec's most telling: violated, but not in every trial."""
    checks = view.checks(options.check)
    if options.check or len(checks) <= 1:
        return checks[:at_most]
    if view.row.kind == "recovery" and checks[0].id.startswith("recovery."):
        return [check for check in checks if check.id.startswith("recovery.")][:at_most]
    rows = {row["check"]: row for row in overview(view, checks)}
    if not rows:
        return checks[:1]

    def dullness(check: Check) -> tuple[bool, bool, int]:
        row = rows[check.id]
        mixed = 0 < row["violations"] < row["trials"] - row["undefined"] - row["errors"]
        return check.id.endswith(".corrected"), not mixed, -row["violations"]

    ranked = sorted(checks, key=dullness)
    return (ranked[:1] if len(checks) > 4 else ranked)[:at_most]


def varying(view: View, points: Iterable[Mapping[str, Any]]) -> list[str]:
    """The swept parameters that take more than one value among these points."""
    points = list(points)
    names = dict.fromkeys([*view.row.outline["swept"], *view.evaluation_filters])
    return [name for name in names if len({point.get(name) for point in points}) > 1]


def axis_name(
    asked: str | None, field: str, points: Sequence[Mapping[str, Any]], candidates: Sequence[str]
) -> str:
    if asked is not None and not any(asked in point for point in points):
        swept = ", ".join(candidates) or "nothing"
        raise InputError(
            field, f"{shown(asked)} is not a parameter of these cells; they sweep {swept}"
        )
    numeric = [name for name in candidates if not any(isinstance(p.get(name), str) for p in points)]
    if not (asked or candidates):
        raise InputError(
            field, "this figure needs another swept parameter; try the figures `curve` and `bound`"
        )
    return asked or (numeric or candidates)[0]


def lay_out_axis(axes: Axes, name: str, values: Iterable[Any]) -> dict[Any, float]:
    """Label the x axis, and return each value's place on it."""
    distinct = list(dict.fromkeys(values))
    axes.set_xlabel(axis_label(name))
    if any(value is None or isinstance(value, str) for value in distinct):
        axes.set_xticks(range(len(distinct)), [value_label(value) for value in distinct])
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
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    if len(distinct) <= 6:
        axes.set_xticks(distinct)
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    return {value: value for value in distinct}


def axis_label(name: str) -> str:
    return "Δ" if name == "delta" else name


def value_label(value: Any) -> str:
    return "unset" if value is None else str(value)


def log_scale(axes: Axes, scale: str = "log", **options: Any) -> None:
    """With plain labels, since the usual ones need the mathematical text that STYLE turns off."""
    axes.set_yscale(scale, **options)
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.yaxis.set_minor_formatter(NullFormatter())


def fixed_setting(points: Sequence[Mapping[str, Any]]) -> str:
    first = points[0]
    return setting_text(
        first, (name for name in first if all(p.get(name) == first[name] for p in points))
    )


def finish(figure: Figure, title: str, *notes: str) -> None:
    """The title, a line of small print under it, and the legend below."""
    columns = int(figure.get_figwidth() * 11)
    figure.suptitle(
        textwrap.fill(title, columns, max_lines=3), x=0.01, ha="left", fontweight="bold"
    )
    small_print = textwrap.fill(". ".join(filter(None, notes)), int(columns * 1.2))
    figure.axes[0].set_title(small_print, color="#555555", fontsize=8.5)
    entries: dict[str, Any] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries |= {
            textwrap.fill(text, columns, max_lines=2): h
            for h, text in zip(handles, labels, strict=True)
        }
    if entries:
        across = max(1, min(4, int(columns * 1.15) // (max(map(len, entries)) + 8)))
        placement: dict[str, Any] = {"loc": "outside lower center", "ncols": across}
        figure.legend(entries.values(), entries.keys(), **placement)
