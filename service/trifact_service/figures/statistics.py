"""Figures of the stored statistics themselves."""

import numpy as np
from matplotlib.figure import Figure

from trifact.bounds.statistics import STATISTICS
from trifact.inference.tally import scope_of
from trifact_service.figures import FigureOptions, parts
from trifact_service.figures.parts import COLOURS, MAX_SERIES, Drawing
from trifact_service.formatting import setting_text
from trifact_service.results.listings import statistic_names, summaries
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
    judged, index = ~(verdicts.undefined | verdicts.errors), np.arange(size)
    with np.errstate(all="ignore"):
        outcomes = [(claim, claim.outcome(scope)) for claim in check.claims]

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        colours = dict(
            zip(
                dict.fromkeys(c.observed.text for c in check.claims),
                COLOURS[:1] + COLOURS[2:],
                strict=False,
            )
        )
        for claim, outcome in outcomes:
            observed = np.where(judged, outcome.observed, np.nan)
            bound = np.where(judged, outcome.bound, np.nan)
            name, dot = claim.observed.text, 5 if size <= 300 else 3
            side, grey = ("upper bound", "#222222") if claim.at_most else ("lower bound", "#888888")
            axes.plot(index, bound, "_", ms=dot - 0.5, c=grey, label=side)
            axes.plot(index, observed, ".", ms=dot, c=colours.get(name, grey), label=name)
            if (failing := judged & outcome.violated).any():
                marks = index[failing], observed[failing]
                axes.plot(*marks, "x", ms=dot + 1, c=COLOURS[1], label="violation", zorder=3)
        axes.set(xlabel="trial", ylabel="value")
        if not judged.any():
            axes.text(
                0.5, 0.5, "The bound has no value here", ha="center", transform=axes.transAxes
            )
        which = (
            f"A sample: the first {size:,} of {seen:,} trials"
            if size < seen
            else f"All {seen:,} trials"
        )
        tally = f"{which}, of which {int(verdicts.violations.sum()):,} violate it"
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
