"""Figures of failure rates."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import SubFigure
from matplotlib.ticker import NullFormatter

from trifact.checks.check import Check
from trifact.common.errors import InputError
from trifact.study.plan import Point
from trifact_service.common.formatting import estimate_text, rate_text, with_powers
from trifact_service.figures import FigureOptions, arranging, scales
from trifact_service.figures.arranging import MAX_LINES, Placed
from trifact_service.figures.panels import (
    COLOURS,
    MARKERS,
    Drawing,
    Panel,
    refuse_too_many_panels,
    sentences,
)
from trifact_service.results.member import Target
from trifact_service.results.rates import Row, curve_deltas, rows_for
from trifact_service.results.view import View

Rows = dict[str, list[Row]]  # by check, one for each target
Lines = dict[str, list[tuple[Point, Row]]]  # by label


def _rows(view: View, targets: Sequence[Target], checks: Sequence[Check]) -> Rows:
    rows = rows_for(view, targets, checks)
    return {check.id: rows[slot :: len(checks)] for slot, check in enumerate(checks)}


def _heading(view: View, checks: Sequence[Check]) -> tuple[str, str]:
    """The title and a note. A check's own title says what holds, which is not what is plotted."""
    if len(checks) == 1:
        return f"Failure rate of {checks[0].id}", f"The check: {checks[0].title}"
    return ": ".join(filter(None, ["Failure rates", view.row.spec["name"]])), ""


def _without_verdict(rows: Rows) -> str:
    blank = [row for some in rows.values() for row in some if row["rate"] is None]
    outcomes = Counter(estimate_text(None, row["outcome"]) for row in blank if "outcome" in row)
    if outcomes:
        return "Points without a rate: " + ", ".join(f"{n:,} {why}" for why, n in outcomes.items())
    return f"Points left blank, where no trial has a verdict: {len(blank):,}" * bool(blank)


def _key(view: View, plain: str, mark: str) -> str:
    rare = f"By splitting, with 95% intervals. {mark}: upper limit where the runs fell short"
    return rare if view.design.sampler else plain


def _line_panels(
    view: View,
    targets: Sequence[Target],
    checks: Sequence[Check],
    settings: dict[str, list[Placed]],
    draw_lines: Callable[[Axes, Lines, Rows], None],
) -> tuple[list[Panel], Rows]:
    """Panels of a line for each check and setting, all on one scale."""
    layout = arranging.lines_by_panel([check.id for check in checks], list(settings))
    rows = _rows(view, targets, checks)
    ends = [
        (row["rate"] and row["ci_low"]) or row["ci_high"] for some in rows.values() for row in some
    ]
    least = min([*filter(None, ends), 0.1])

    def draw(labels: dict[arranging.Line, str], part: SubFigure) -> None:
        lines = {
            label: [(point, rows[id][number]) for number, point in settings[setting]]
            for (id, setting), label in labels.items()
        }
        axes = part.subplots()
        draw_lines(axes, lines, rows)
        scales.log_scale(axes)
        axes.set(ylabel="failure rate", ylim=(least / 2, 1.4))
        if all(row["ci_high"] is None for line in lines.values() for _, row in line):
            scales.say(axes, "No trial has a verdict here")

    return [Panel(heading, partial(draw, labels)) for heading, labels in layout], rows


def _numbers(line: Sequence[tuple[Point, Row]], place: Callable[[Point], float]) -> Any:
    """x, rate, low and high, in order of x. A row without a rate leaves a gap."""
    table = np.array(
        [[place(point), row["rate"], row["ci_low"], row["ci_high"]] for point, row in line],
        dtype=float,
    )
    return table[np.argsort(table[:, 0], kind="stable")].T


def against_parameter(view: View, options: FigureOptions) -> Drawing:
    targets = arranging.chosen_targets(view)
    swept = arranging.varying(view, targets)
    if not swept and not options.x:
        if "delta" in view.kind.evaluation and "delta" in targets[0][1]:
            return against_delta(view, options)
        swept = list(targets[0][1])  # one point, at its first parameter
    x = arranging.axis_name(view, options.x, "x", targets, swept)
    checks, which = arranging.chosen_checks(view, options, MAX_LINES)
    settings, following = arranging.along(view, targets, x)
    points = [point for places in settings.values() for _, point in places]

    def draw(axes: Axes, lines: Lines, _: Rows) -> None:
        places = scales.lay_out_axis(axes, x, following, points)
        for number, (label, line) in enumerate(lines.items()):
            at, rate, low, high = _numbers(line, lambda point: places[point.get(x)])
            look: dict[str, Any] = {"color": COLOURS[number], "lw": 1.2}
            size, seen = 6 if len(line) < 60 else 2, rate > 0
            shown = np.where(seen, rate, np.nan)
            axes.plot(at, shown, marker=MARKERS[number], ms=size - 1, label=label or None, **look)
            axes.vlines(at[seen], low[seen], high[seen], alpha=0.7, **look)
            nested = size + 1.5 * (len(lines) - 1 - number)  # equal limits stay visible
            axes.plot(at[~seen], high[~seen], "v", ms=nested, mfc="none", **look)

    panels, rows = _line_panels(view, targets, checks, settings, draw)
    title, claim = _heading(view, checks)
    key = _key(view, "Bars: 95% intervals. ▽: no violation, drawn at the upper limit", "▽")
    notes = [claim, arranging.fixed_setting(targets), key, _without_verdict(rows), which]
    return Drawing(title, notes, panels)


def against_delta(view: View, options: FigureOptions) -> Drawing:
    checks, which = arranging.chosen_checks(view, options, MAX_LINES)
    view = view.at_deltas(curve_deltas(view))
    targets = arranging.chosen_targets(view)
    settings, _ = arranging.along(view, targets, "delta")

    def draw(axes: Axes, lines: Lines, rows: Rows) -> None:
        for number, (label, line) in enumerate(lines.items()):
            delta, rate, low, high = _numbers(line, lambda point: point["delta"])
            colour, shown = COLOURS[number], np.where(rate > 0, rate, np.nan)
            axes.plot(delta, shown, ".-", ms=2, color=colour, lw=1.5, label=label or None)
            axes.plot(delta, np.where(rate > 0, np.nan, high), color=colour, lw=1, ls=":")
            low = np.where(np.isnan(rate), np.nan, np.maximum(low, 1e-300))
            axes.fill_between(delta, low, high, color=colour, alpha=0.15, lw=0)
        failing = (
            row["parameters"]["delta"] for some in rows.values() for row in some if row["rate"]
        )
        axes.set(xlabel="Δ", xlim=(0, min(1, 1.3 * max([*failing, 0.1]))))

    panels, rows = _line_panels(view, targets, checks, settings, draw)
    title, claim = _heading(view, checks)
    key = _key(view, "Band: 95% at each Δ. Dotted: upper limit where nothing is violated", "Dotted")
    notes = [claim, arranging.fixed_setting(targets), key, _without_verdict(rows), which]
    return Drawing(title, notes, panels)


def _heatmap_axes(view: View, options: FigureOptions, targets: Sequence[Target]) -> tuple[str, str]:
    swept, points = arranging.varying(view, targets), [point for _, point in targets]

    def crossing(name: str | None) -> list[str]:
        rest = [other for other in swept if other != name]
        following = arranging.followers(view, name, points) if name else []
        return [other for other in rest if other not in following] or rest

    x = arranging.axis_name(view, options.x, "x", targets, crossing(options.y))
    if options.y == x:
        raise InputError("y", "must differ from x")
    return x, arranging.axis_name(view, options.y, "y", targets, crossing(x))


def heatmap(view: View, options: FigureOptions) -> Drawing:
    """A panel for each check, and each setting of the parameters that are on neither axis."""
    targets = arranging.chosen_targets(view)
    x, y = _heatmap_axes(view, options, targets)
    swept = arranging.varying(view, targets)
    places = arranging.placed(view, targets, [x, y, *swept])
    points = [point for _, point in places]
    following = {name: arranging.followers(view, name, points) for name in (x, y)}
    on_axes = {x, y, *following[x], *following[y]}
    settings = arranging.by_setting(places, [name for name in swept if name not in on_axes])
    checks, which = arranging.chosen_checks(view, options, 1)
    refuse_too_many_panels(len(checks) * len(settings))
    rows = _rows(view, targets, checks)
    every = [row for some in rows.values() for row in some]
    least = min([row["rate"] for row in every if row["rate"]], default=1)
    ticks = {name: scales.tick_labels(name, following[name], points) for name in (x, y)}
    across, up = (
        {value: at for at, value in enumerate(sorted(ticks[name], key=lambda v: (v is None, v)))}
        for name in (x, y)
    )

    def draw(check: Check, chosen: list[Placed], part: SubFigure) -> None:
        grid = np.full((len(up), len(across)), np.nan)
        for number, point in chosen:
            grid[up[point.get(y)], across[point.get(x)]] = rows[check.id][number]["rate"]
        axes, width = part.subplots(), part.bbox.width / part.dpi - 1.6
        _paint(axes, grid, least, with_numbers=len(across) <= 2 * width and len(up) <= 14)
        for axis, name, order, room in (
            (axes.xaxis, x, across, int(2.5 * width) + 1),
            (axes.yaxis, y, up, 12 // (1 + len(following[y])) + 1),
        ):
            marked = list(order)[:: -(-len(order) // room)]
            axis.set_ticks([order[v] for v in marked], [ticks[name][v] for v in marked])
            axis.set_label_text(scales.axis_label(name, following[name]))

    panels = [
        Panel(sentences([check.id * (len(checks) > 1), setting]), partial(draw, check, chosen))
        for check in checks
        for setting, chosen in settings.items()
    ]
    trials = sorted({row["trials"] for row in every})
    counted = f"{trials[0]:,}" + f" to {trials[-1]:,}" * (len(trials) > 1)
    counted += " splitting runs a cell" if view.design.sampler else " trials a cell"
    title, claim = _heading(view, checks)
    notes = [claim, arranging.fixed_setting(targets), counted, _without_verdict(rows), which]
    return Drawing(title, notes, panels)


def _paint(axes: Axes, grid: Any, least: float, *, with_numbers: bool) -> None:
    """`least` is the least positive rate of all panels, so that they share one colour scale."""
    floor = min(least / 3, 0.01)
    scale = LogNorm(floor, 1) if least < 0.02 else Normalize(0, 1)
    values = np.maximum(grid, floor) if least < 0.02 else grid
    image = axes.imshow(
        values, origin="lower", aspect="auto", cmap="YlOrRd", norm=scale, interpolation="none"
    )
    bar = axes.figure.colorbar(image, label="failure rate", format=scales.plain_ticks())
    bar.ax.yaxis.set_minor_formatter(NullFormatter())
    axes.grid(False)
    for (row, column), rate in np.ndenumerate(grid) if with_numbers else ():
        colour = "white" if rate > 0 and scale(rate) > 0.65 else "black"
        text = with_powers(rate_text(None if np.isnan(rate) else rate))
        axes.text(column, row, text, ha="center", va="center", fontsize=8, color=colour)
