"""The boundary that a `solve` has found, against a second parameter."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure
from matplotlib.ticker import LogLocator, MaxNLocator

from trifact.common.errors import InputError
from trifact_service.common.formatting import rate_text, with_powers
from trifact_service.figures import FigureOptions, arranging, scales
from trifact_service.figures.panels import COLOURS, Drawing, Panel
from trifact_service.results.rates import Row
from trifact_service.results.thresholds import chosen_searches, solve_of, threshold_rows
from trifact_service.results.view import View

_MARKERS = "osDP*hpd"


def boundary(view: View, options: FigureOptions) -> Drawing:
    solve = solve_of(view)
    if not (searches := chosen_searches(view)):
        raise InputError("cell", "no search matches the filters")
    if options.x == solve.name:
        raise InputError("x", f"{solve.name} is what the spec solves for, and is on the y axis")
    rows = threshold_rows(view, searches)
    targets = [
        (next(iter(visits.values()))[0], row["parameters"])
        for visits, row in zip(searches, rows, strict=True)
    ]
    swept = arranging.varying(view, targets) or list(targets[0][1]) or [""]
    x = arranging.axis_name(view, options.x, "x", targets, swept)
    settings, following = arranging.along(view, targets, x)
    points = [point for places in settings.values() for _, point in places]
    ends = [end for row in rows for end in row["between"]]
    shown = [value for row in rows for _, *some in _marks(row) for value in some] or ends

    def draw(labels: dict[arranging.Line, str], part: SubFigure) -> None:
        axes = part.subplots()
        places = scales.lay_out_axis(axes, x, following, points)
        if 0 < 8 * min(shown) <= max(shown):
            scales.log_scale(axes)
            if max(shown) < 300 * min(shown):
                axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        elif isinstance(ends[0], int):
            axes.yaxis.set_major_locator(MaxNLocator("auto", integer=True))
        axes.set_ylabel(scales.axis_label(solve.name))
        for number, ((_, setting), label) in enumerate(labels.items()):
            line = [(places[point.get(x)], rows[at]) for at, point in settings[setting]]
            _draw_line(axes, sorted(line, key=lambda item: item[0]), number, label)

    layout = arranging.lines_by_panel([solve.check], list(settings))
    level, name = with_powers(rate_text(solve.rate)), scales.axis_label(solve.name)
    title = f"The {name} at which {rows[0]['check']} fails at a rate of {level}"
    statuses = [row["status"] for row in rows]
    notes = [
        arranging.fixed_setting(targets),
        f"Band: 95% intervals, from at most {view.row.trials:,} trials a cell",
        "Dotted: the rate there cannot be told from the level" * ("uncertain" in statuses),
        "×: one of several crossings" * ("several" in statuses),
        "Pale bar: no crossing in that range" * ("none" in statuses),
        "Blank: no trial has a verdict" * ("no-verdict" in statuses),
        "The search is not over" * (view.row.status != "completed"),
    ]
    return Drawing(title, notes, [Panel(text, partial(draw, labels)) for text, labels in layout])


def _marks(row: Row) -> list[tuple[Any, float, float]]:
    """Each value with its interval, which the range's end closes where it is open."""
    low, high = row["between"]
    if row["status"] == "none":
        return [(None, low, high)]
    return [
        (
            one["value"],
            low if one["ci_low"] is None else one["ci_low"],
            high if one["ci_high"] is None else one["ci_high"],
        )
        for one in row["crossings"]
    ]


def _draw_line(axes: Axes, line: list[tuple[float, Row]], number: int, label: str) -> None:
    colour = COLOURS[number]
    table = [
        (at, *(_marks(row)[0] if row["status"] == "found" else [None] * 3)) for at, row in line
    ]
    x, value, low, high = np.array(table, dtype=float).T
    axes.plot(x, value, marker=_MARKERS[number], ms=4, lw=1.2, color=colour, label=label or None)
    axes.fill_between(x, low, high, color=colour, alpha=0.15, lw=0)
    looks: dict[str, dict[str, Any]] = {"uncertain": {"ls": ":"}, "none": {"lw": 6, "alpha": 0.2}}
    for at, row in line:
        for middle, *ends in _marks(row):
            look: dict[str, Any] = {"lw": 1.2, "color": colour} | looks.get(row["status"], {})
            axes.plot([at, at], ends, **look)
            if middle is not None and row["status"] != "found":
                marker = "x" if row["status"] == "several" else _MARKERS[number]
                axes.plot(at, middle, marker, ms=5, color=colour, mfc="none")
