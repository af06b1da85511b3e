"""Figures of violation rates."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

from trifact_service.common.formatting import rate_text, setting_text
from trifact_service.figures import FigureOptions, parts
from trifact_service.figures.parts import COLOURS, MAX_SERIES, Drawing
from trifact_service.results.rates import CURVE_DELTAS, Row, rows_for
from trifact_service.results.view import Target, View

_MARKERS = "osD^PX*h"


def _series(
    view: View, options: FigureOptions, targets: list[Target], x: str
) -> tuple[dict[str, list[Row]], str, str]:
    """Rows by legend label, the title, and a note if some series are left out."""
    checks = parts.chosen_checks(view, options, MAX_SERIES)
    others = [name for name in parts.varying(view, (point for _, point in targets)) if name != x]
    settings: dict[str, list[Target]] = {}
    for target in targets:
        settings.setdefault(setting_text(target[1], others), []).append(target)
    if all(len(group) == 1 for group in settings.values()) and len(
        {p.get(x) for _, p in targets}
    ) == len(targets):
        settings = {"": targets}  # the other parameters are paired with x
    kept = list(settings)[: MAX_SERIES // len(checks)]
    series: dict[str, list[Row]] = {}
    for setting in kept:
        for row in rows_for(view, settings[setting], checks):
            label = ", ".join(filter(None, [row["check"] if len(checks) > 1 else "", setting]))
            series.setdefault(label, []).append(row)
    left_out = f"First {len(kept)} of {len(settings)} settings; filter to see others" * (
        len(kept) < len(settings)
    )
    title = (
        f"{checks[0].id}: {checks[0].title}"
        if len(checks) == 1
        else view.row.spec["name"] or "Violation rates"
    )
    return series, title, left_out


def _numbers(rows: Sequence[Row], place: Any) -> Any:
    """x, rate, low and high, in order of x. A row without a rate leaves a gap."""
    table = np.array(
        [[place(row), row["rate"], row["ci_low"], row["ci_high"]] for row in rows], dtype=float
    )
    return table[np.argsort(table[:, 0], kind="stable")].T


def _rate_axis(axes: Axes, series: dict[str, list[Row]]) -> None:
    ends = [
        row["ci_low"] or row["ci_high"]
        for rows in series.values()
        for row in rows
        if row["rate"] is not None
    ]
    parts.log_scale(axes)
    axes.set(ylabel="violation rate", ylim=(min([*ends, 0.1]) / 2, 1.4))
    if not ends:
        axes.text(0.5, 0.5, "No trial has a verdict here", ha="center", transform=axes.transAxes)


def against_parameter(view: View, options: FigureOptions) -> Drawing:
    targets = parts.chosen_targets(view)
    points = [point for _, point in targets]
    swept = parts.varying(view, points)
    if not swept and not options.x:
        return against_delta(view, options)
    x = parts.axis_name(options.x, "x", points, swept)
    series, title, left_out = _series(view, options, targets, x)

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        places = parts.lay_out_axis(axes, x, (point.get(x) for point in points))
        for number, (label, rows) in enumerate(series.items()):
            at, rate, low, high = _numbers(rows, lambda row: places[row["parameters"].get(x)])
            colour, size = COLOURS[number], 6 if len(rows) < 60 else 2
            shown = np.where(rate > 0, rate, np.nan)
            axes.plot(
                at,
                shown,
                marker=_MARKERS[number],
                ms=size - 1,
                lw=1.2,
                color=colour,
                label=label or None,
            )
            axes.vlines(
                at[rate > 0], low[rate > 0], high[rate > 0], color=colour, lw=1.2, alpha=0.7
            )
            axes.plot(
                at[rate == 0],
                high[rate == 0],
                "v",
                ms=size + 1.5 * (len(series) - 1 - number),
                mfc="none",
                color=colour,
            )
        _rate_axis(axes, series)
        legend = "Bars: 95% intervals. ▽: no violation, drawn at the upper limit"
        parts.finish(figure, title, parts.fixed_setting(points), legend, left_out)

    return draw


def against_delta(view: View, options: FigureOptions) -> Drawing:
    options = options.model_copy(
        update={"check": [c.id for c in parts.chosen_checks(view, options, MAX_SERIES)]}
    )
    first = [member.position for member, _ in parts.chosen_targets(view.where(delta=[0.5]))]
    shown = view.where(cell=first[:MAX_SERIES], delta=CURVE_DELTAS)
    targets = parts.chosen_targets(shown)
    series, title, left_out = _series(shown, options, targets, "delta")
    if len(set(first)) > MAX_SERIES:
        left_out = f"First of {len(set(first))} cells; filter to see others"

    def draw(figure: Figure) -> None:
        axes, last_of_interest = figure.subplots(), 0.1
        for colour, (label, rows) in zip(COLOURS, series.items(), strict=False):
            delta, rate, low, high = _numbers(rows, lambda row: row["parameters"]["delta"])
            axes.plot(
                delta, np.where(rate > 0, rate, np.nan), color=colour, lw=1.5, label=label or None
            )
            axes.plot(delta, np.where(rate == 0, high, np.nan), color=colour, lw=1, ls=":")
            axes.fill_between(delta, np.maximum(low, 1e-300), high, color=colour, alpha=0.15, lw=0)
            last_of_interest = max(last_of_interest, delta[rate > 0].max(initial=0))
        _rate_axis(axes, series)
        axes.set(xlabel="Δ", xlim=(0, min(1, 1.3 * last_of_interest)))
        legend = "Band: 95% at each Δ. Dotted: upper limit where nothing is violated"
        parts.finish(
            figure, title, parts.fixed_setting([point for _, point in targets]), legend, left_out
        )

    return draw


def heatmap(view: View, options: FigureOptions) -> Drawing:
    """For recovery, this is the phase diagram. Any third parameter stays at its first value."""
    targets = parts.chosen_targets(view)
    points = [point for _, point in targets]
    swept = parts.varying(view, points)
    x = parts.axis_name(options.x, "x", points, [name for name in swept if name != options.y])
    y = parts.axis_name(options.y, "y", points, [name for name in swept if name != x])
    first_at: dict[tuple[Any, Any], Target] = {}
    for target in targets:
        first_at.setdefault((target[1].get(x), target[1].get(y)), target)
    check = parts.chosen_checks(view, options, 1)[0]
    rows = rows_for(view, list(first_at.values()), [check])
    across, up = (
        {
            value: place
            for place, value in enumerate(
                sorted(set(values), key=lambda value: (value is None, value))
            )
        }
        for values in zip(*first_at, strict=True)
    )
    grid = np.full((len(up), len(across)), np.nan)
    for (at_x, at_y), row in zip(first_at, rows, strict=True):
        grid[up[at_y], across[at_x]] = row["rate"]

    def draw(figure: Figure) -> None:
        axes, least = figure.subplots(), grid[grid > 0].min(initial=1)
        floor = min(least / 3, 0.01)
        scale = LogNorm(floor, 1) if least < 0.02 else Normalize(0, 1)
        values = np.maximum(grid, floor) if least < 0.02 else grid
        image = axes.imshow(
            values, origin="lower", aspect="auto", cmap="YlOrRd", norm=scale, interpolation="none"
        )
        bar = figure.colorbar(
            image, label="violation rate", format=FuncFormatter(lambda value, _: f"{value:g}")
        )
        bar.ax.yaxis.set_minor_formatter(NullFormatter())
        for axis, name, places in ((axes.xaxis, x, across), (axes.yaxis, y, up)):
            ticks = list(places)[:: -(-len(places) // int(2 * figure.get_figwidth()))]
            axis.set_ticks([places[value] for value in ticks], list(map(parts.value_label, ticks)))
            axis.set_label_text(parts.axis_label(name))
        if len(across) <= 1.6 * figure.get_figwidth() and len(up) <= 14:
            for (row, column), rate in np.ndenumerate(grid):
                dark = rate > 0 and scale(rate) > 0.65
                text = rate_text(None if np.isnan(rate) else rate)
                axes.text(
                    column,
                    row,
                    text,
                    ha="center",
                    va="center",
                    fontsize=8,
                    color="white" if dark else "black",
                )
        axes.grid(False)
        trials = sorted({row["trials"] for row in rows})
        counted = (
            f"{trials[0]:,}" + (f" to {trials[-1]:,}" if len(trials) > 1 else "") + " trials a cell"
        )
        parts.finish(
            figure,
            f"{check.id}: {check.title}",
            parts.fixed_setting([row["parameters"] for row in rows]),
            counted,
        )

    return draw
