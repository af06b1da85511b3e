"""Figures of the stored statistics themselves."""

from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.figure import SubFigure
from matplotlib.ticker import MaxNLocator

from trifact.checks.check import Check
from trifact.common.errors import InputError
from trifact_service.figures import FigureOptions, arranging, scales
from trifact_service.figures.panels import (
    COLOURS,
    Drawing,
    Panel,
    refuse_too_many_panels,
    sentences,
)
from trifact_service.results.member import Target
from trifact_service.results.summaries import statistic_names, summaries, timings
from trifact_service.results.view import View

SAMPLE = 1000
_QUARTILES = ("median", "q25", "q75")
_LEAST_SHOWN = 1e-16


def observed_and_bound(view: View, options: FigureOptions) -> Drawing:
    """A panel for each check at each point."""
    targets = arranging.chosen_targets(view)
    checks, which = arranging.chosen_checks(view, options, 1)
    refuse_too_many_panels(len(checks) * len(targets))
    swept, several = arranging.varying(view, targets), len(checks) > 1
    panels = [
        _scatter(view, target, check, [check.id * several, arranging.setting(target[1], swept)])
        for check in checks
        for target in targets
    ]
    title = "Observed values and bounds" + f" of {checks[0].id}" * (not several)
    claim = f"The check: {checks[0].title}" * (not several)
    return Drawing(title, [claim, arranging.fixed_setting(targets), which], panels)


def _scatter(view: View, target: Target, check: Check, heading: list[str]) -> Panel:
    """Each trial's statistic beside its bound. Being independent, the first are a sample."""
    member, point = target
    seen = view.prefixes([member])[member.position].seen
    size = min(seen, SAMPLE)
    scope = check.scope(member.numbers(point), view.whole_columns(member, size, check.statistics))
    verdicts = check.verdicts(scope)
    with np.errstate(all="ignore"):
        outcomes = [claim.outcome(scope) for claim in check.claims]
    # Each trial has its own bound. In this order the last claim's is a line, and easy to follow.
    order = np.argsort(np.broadcast_to(outcomes[-1].bound, size), kind="stable")
    order = order[~(verdicts.undefined | verdicts.errors)[order]]
    table = np.array(
        [[np.broadcast_to(v, size)[order] for v in outcome[:3]] for outcome in outcomes], float
    )

    def draw(part: SubFigure) -> None:
        axes, place, dot = part.subplots(), np.arange(1, len(order) + 1), 5 if size <= 300 else 3
        names = dict.fromkeys(claim.observed.text for claim in check.claims)
        colours = dict(zip(names, cycle(COLOURS[:1] + COLOURS[2:])))
        for claim, (observed, bound, violated) in zip(check.claims, table, strict=True):
            name, failing = claim.observed.text, violated == 1
            side, grey = ("upper bound", "#222222") if claim.at_most else ("lower bound", "#888888")
            is_line = len(order) > 1 and (bound[1:] >= bound[:-1]).all()
            axes.plot(place, bound, "-" if is_line else "_", lw=1.2, ms=dot, c=grey, label=side)
            axes.plot(place, observed, ".", ms=dot, c=colours[name], label=name)
            if failing.any():
                marks: dict[str, Any] = {"ms": dot + 1, "mew": 0.8, "mfc": "none", "c": COLOURS[1]}
                axes.plot(place[failing], observed[failing], "o", label="violation", **marks)
        axes.set(xlabel="trials, in order of their bound", ylabel="value")
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
        values = table[:, :2][np.isfinite(table[:, :2])]
        if not len(order):
            scales.say(axes, "The bound has no value here" if seen else "No trial yet")
        elif values.min(initial=0) >= 0 and values.max(initial=0) > 1e4 * (
            least := values[values > 0].min(initial=np.inf)
        ):
            scales.log_scale(axes, "symlog", linthresh=10 ** np.floor(np.log10(least)))

    which = f"A sample: the first {size:,} of {seen:,}" if size < seen else f"{seen:,}"
    tally = f"{which} trials; violations: {int(verdicts.violations.sum()):,}"
    undrawn = {
        "with no bound": verdicts.undefined.sum(),
        "with an error": verdicts.errors.sum(),
        "with an infinite value": np.isinf(table[:, :2]).any(axis=(0, 1)).sum(),
    }
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in undrawn.items() if count)
    return Panel(sentences([*heading, tally, reasons and f"Not drawn: {reasons}"]), draw)


def against_parameter(view: View, options: FigureOptions) -> Drawing:
    targets = arranging.chosen_cells(view)
    names = statistic_names(view, options.statistic or view.kind.plotted)
    x = arranging.axis_name(view, options.x, "x", targets, arranging.varying(view, targets))
    settings, following = arranging.along(view, targets, x)
    layout = arranging.lines_by_panel(names, list(settings))
    found = [row["statistics"] for row in summaries(view, [cell for cell, _ in targets], names)]
    numbers = {
        name: np.array([[row[name][key] for key in ("mean", "min", "max")] for row in found], float)
        for name in names
    }
    points = [point for places in settings.values() for _, point in places]

    def draw(labels: dict[arranging.Line, str], part: SubFigure) -> None:
        axes = part.subplots()
        places = scales.lay_out_axis(axes, x, following, points)
        for number, ((name, setting), label) in enumerate(labels.items()):
            at, cells = zip(
                *sorted((places[point.get(x)], cell) for cell, point in settings[setting]),
                strict=True,
            )
            (mean, least, greatest), colour = numbers[name][list(cells)].T, COLOURS[number]
            axes.plot(at, mean, "o-", ms=4, lw=1.2, color=colour, label=label or None)
            axes.fill_between(at, least, greatest, color=colour, alpha=0.12, lw=0)
        axes.set_ylabel(names[0] if len(names) == 1 else "value")

    title = (
        view.kind.statistics[names[0]].meaning
        if len(names) == 1
        else ": ".join(filter(None, ["Statistics", view.row.spec["name"]]))
    )
    blank = sum((~np.isfinite(table[:, 0])).sum() for table in numbers.values())
    notes = [
        arranging.fixed_setting(targets),
        "Line: mean. Band: least to greatest",
        f"Points left blank, with no finite mean: {blank:,}" * bool(blank),
    ]
    panels = [Panel(heading, partial(draw, labels)) for heading, labels in layout]
    return Drawing(title, notes, panels)


def against_time(view: View, options: FigureOptions) -> Drawing:
    """A line for each solver, through the settings of its own parameters that the spec sweeps."""
    if not view.design.measures[0].timed:
        raise InputError("name", f"trials of the kind {view.kind.name} are not timed")
    targets, parameters = arranging.chosen_cells(view), view.kind.parameters
    members = [member for member, _ in targets]
    names = statistic_names(view, options.statistic or view.kind.plotted[:1])
    times = [row["cpu_seconds"] for row in timings(view, members)]
    errors = [row["statistics"] for row in summaries(view, members, names)]
    data = [name for name in arranging.varying(view, targets) if parameters[name].group == "data"]
    settings = arranging.by_setting([(at, point) for at, (_, point) in enumerate(targets)], data)
    refuse_too_many_panels(len(settings) * len(names))
    solvers = [
        ", ".join(
            option.name
            for name, option in view.kind.chosen(member.setting).items()
            if parameters[name].group == "method"
        )
        for member in members
    ]
    order = list(dict.fromkeys(solvers))

    def draw(name: str, places: list[arranging.Placed], part: SubFigure) -> None:
        axes = part.subplots()
        for number, solver in enumerate(order):
            rows = [
                [found[key] for found in (times[at], errors[at][name]) for key in _QUARTILES]
                for at, _ in places
                if solvers[at] == solver and times[at]["count"]
            ]
            table = np.maximum(np.array(rows, dtype=float).reshape(-1, 6), _LEAST_SHOWN)
            x, left, right, y, low, high = table[np.argsort(table[:, 0])].T
            look: dict[str, Any] = {"color": COLOURS[number % len(COLOURS)], "lw": 1.2}
            marker = "osD^"[number // len(COLOURS) % 4]
            axes.plot(x, y, marker=marker, ms=4, label=solver if rows else None, **look)
            axes.hlines(y, left, right, alpha=0.5, **look)
            axes.vlines(x, low, high, alpha=0.5, **look)
        axes.set(xlabel="CPU seconds", ylabel=name)
        if not any(times[at]["count"] for at, _ in places):
            scales.say(axes, "No trial here was timed")
            return
        scales.log_scale(axes)
        axes.set_ylim(scales.whole_decades(axes.get_ylim()))
        scales.log_x_axis(axes)

    untimed = sum(not found["count"] for found in times)
    notes = [
        arranging.fixed_setting(targets),
        "Medians, with bars between the quartiles",
        f"Cells left out, with no timed trial: {untimed:,}" * bool(untimed),
    ]
    panels = [
        Panel(setting, partial(draw, name, places))
        for name in names
        for setting, places in settings.items()
    ]
    return Drawing("Error against time", notes, panels)
