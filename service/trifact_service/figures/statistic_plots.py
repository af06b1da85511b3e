"""Figures of the stored statistics themselves."""

from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from trifact.checks.statistics import STATISTICS
from trifact.inference.tally import scope_of
from trifact_service.common.formatting import setting_text
from trifact_service.figures import FigureOptions, parts
from trifact_service.figures.parts import COLOURS, MAX_SERIES, Drawing
from trifact_service.results.summaries import statistic_names, summaries
from trifact_service.results.view import View

SAMPLE = 1000
_DEFAULT_STATISTICS = {
    "bounds": ["d_coherence_a", "d_coherence_b"],
    "recovery": ["d_error_mean_a", "x_error_mean_a"],
    "spectral": ["d_error_mean_a", "random_error_a"],
}


def observed_and_bound(view: View, options: FigureOptions) -> Drawing:
    """Each trial's statistic beside its bound. Being independent, the first are a sample."""
    member, point = parts.chosen_targets(view)[0]
    check = parts.chosen_checks(view, options, 1)[0]
    seen = view.prefixes([member])[member.position].seen
    size = min(seen, SAMPLE)
    scope = scope_of(member.numbers(point), view.whole_columns(member, size, check.statistics))
    verdicts = check.verdicts(scope)
    with np.errstate(all="ignore"):
        outcomes = [claim.outcome(scope) for claim in check.claims]
    # Each trial has its own bound. In this order the last claim's is a line, and easy to follow.
    order = np.argsort(np.broadcast_to(outcomes[-1].bound, size), kind="stable")
    order = order[~(verdicts.undefined | verdicts.errors)[order]]
    table = np.array(
        [[np.broadcast_to(v, size)[order] for v in outcome[:3]] for outcome in outcomes]
    )

    def draw(figure: Figure) -> None:
        axes, place, dot = figure.subplots(), np.arange(1, len(order) + 1), 5 if size <= 300 else 3
        names = dict.fromkeys(claim.observed.text for claim in check.claims)
        colours = dict(zip(names, cycle(COLOURS[:1] + COLOURS[2:])))
        for claim, (observed, bound, violated) in zip(check.claims, table, strict=True):
            name, failing = claim.observed.text, violated == 1
            side, grey = ("upper bound", "#222222") if claim.at_most else ("lower bound", "#888888")
            is_line = len(order) > 1 and (np.diff(bound) >= 0).all()
            axes.plot(place, bound, "-" if is_line else "_", lw=1.2, ms=dot, c=grey, label=side)
            axes.plot(place, observed, ".", ms=dot, c=colours[name], label=name)
            if failing.any():
                marks: dict[str, Any] = {"ms": dot + 1, "mew": 0.8, "mfc": "none", "c": COLOURS[1]}
                axes.plot(place[failing], observed[failing], "o", label="violation", **marks)
        axes.set(xlabel="trials, in order of their bound", ylabel="value")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        values = table[:, :2]
        if not len(order):
            axes.text(
                0.5, 0.5, "The bound has no value here", ha="center", transform=axes.transAxes
            )
        elif values.min() >= 0 and values.max() > 1e4 * (
            least := values[values > 0].min(initial=np.inf)
        ):
            parts.log_scale(axes, "symlog", linthresh=10 ** np.floor(np.log10(least)))
        which = (
            f"A sample: the first {size:,} of {seen:,} trials"
            if size < seen
            else f"All {seen:,} trials"
        )
        tally = f"{which}; violations: {int(verdicts.violations.sum()):,}"
        parts.finish(figure, f"{check.id}: {check.title}", setting_text(point, point), tally)

    return draw


def against_parameter(view: View, options: FigureOptions) -> Drawing:
    members = list(dict.fromkeys(member for member, _ in parts.chosen_targets(view)))
    names = statistic_names(view.row.kind, options.statistic or _DEFAULT_STATISTICS[view.row.kind])
    points = [member.labels for member in members]
    swept = parts.varying(view, points)
    x = parts.axis_name(options.x, "x", points, swept)
    series: dict[str, list[tuple[object, ...]]] = {}
    for row in summaries(view, members, names):
        setting = setting_text(row["parameters"], (name for name in swept if name != x))
        for name, found in row["statistics"].items():
            label = ", ".join(filter(None, [name, setting]))
            series.setdefault(label, []).append(
                (row["parameters"].get(x), found["mean"], found["min"], found["max"])
            )

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        places = parts.lay_out_axis(axes, x, (point.get(x) for point in points))
        for colour, (label, rows) in zip(COLOURS, series.items(), strict=False):
            table = np.array([(places[value], *rest) for value, *rest in rows], dtype=float)
            at, mean, least, greatest = table[np.argsort(table[:, 0])].T
            axes.plot(at, mean, "o-", ms=4, lw=1.2, color=colour, label=label)
            axes.fill_between(at, least, greatest, color=colour, alpha=0.12, lw=0)
        title = (
            STATISTICS[view.row.kind][names[0]].meaning
            if len(names) == 1
            else view.row.spec["name"] or "Statistics"
        )
        left_out = f"First {MAX_SERIES} of {len(series)} series" * (len(series) > MAX_SERIES)
        parts.finish(
            figure,
            title,
            parts.fixed_setting(points),
            "Line: mean. Band: least to greatest",
            left_out,
        )

    return draw
