"""Figures of what is too large to store, rebuilt by replaying the first trials of a cell."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import SubFigure
from matplotlib.ticker import MaxNLocator

from trifact.checks.catalogue import CATALOGUE
from trifact.common.errors import InputError, unknown
from trifact.inference.tally import scope_of
from trifact.study.plan import Point
from trifact_service.common.problems import NotFound
from trifact_service.figures import FigureOptions, scales, selection
from trifact_service.figures.panels import (
    COLOURS,
    Drawing,
    Panel,
    refuse_too_many_panels,
    sentences,
)
from trifact_service.results.replay import Replay, replay_trial
from trifact_service.results.view import Target, View

_DEFAULT_CURVES = [
    "d_error_mean_a",
    "d_error_mean_b",
    "x_error_mean_a",
    "x_error_mean_b",
    "s_error_relative",
]
_MAX_SOLVER_REPLAYS = 10
_MAX_SOLVER_REPLAYS_IN_ALL = 50


def _replayed(
    view: View,
    options: FigureOptions,
    targets: list[Target],
    title: str,
    panel_of: Callable[[list[Replay], Point], Panel],
) -> Drawing:
    """A panel for each target, from its first trials."""
    refuse_too_many_panels(len(targets))
    prefixes = view.prefixes(member for member, _ in targets)
    counts = [min(options.replays, prefixes[member.position].seen) for member, _ in targets]
    if view.row.kind != "bounds" and (
        options.replays > _MAX_SOLVER_REPLAYS or sum(counts) > _MAX_SOLVER_REPLAYS_IN_ALL
    ):
        raise InputError(
            "replays",
            f"must be at most {_MAX_SOLVER_REPLAYS} where a solver runs, and "
            f"{_MAX_SOLVER_REPLAYS_IN_ALL} over all cells; filter them, as in `--where cell=0`",
        )
    swept, panels = selection.varying(view, targets), []
    nothing = Panel("", lambda part: scales.say(part.subplots(), "No trial to replay"))
    for (member, point), count in zip(targets, counts, strict=True):
        replays = [replay_trial(view, member.position, index) for index in range(count)]
        sound = [replay for replay in replays if replay.error is None]
        panel = panel_of(sound, point) if sound else nothing
        errors = f"Not drawn: {count - len(sound):,} with an error" * (len(sound) < count)
        heading = sentences([selection.setting(point, swept), panel.heading, errors])
        panels.append(Panel(heading, panel.draw))
    if all(panel.draw is nothing.draw for panel in panels):
        raise NotFound("there is no trial to replay yet")
    return Drawing(title, [selection.fixed_setting(targets)], panels)


def convergence(view: View, options: FigureOptions) -> Drawing:
    if view.row.kind != "recovery":
        raise InputError("name", "only an experiment of kind recovery has convergence curves")
    panel_of = partial(_errors_by_iteration, options.statistic or _DEFAULT_CURVES)
    cells = selection.chosen_cells(view)
    return _replayed(view, options, cells, "Errors after each iteration", panel_of)


def _errors_by_iteration(names: list[str], replays: list[Replay], _: Point) -> Panel:
    by_trial = [replay.describe()["curves"] for replay in replays]
    curves = {}
    for name in names:
        if name not in by_trial[0]:
            raise InputError("statistic", unknown("curve", name, by_trial[0]))
        longest = max(len(trial[name]) for trial in by_trial)
        curves[name] = np.array(
            [np.pad(trial[name], (0, longest - len(trial[name])), "edge") for trial in by_trial]
        )

    def draw(part: SubFigure) -> None:
        axes = part.subplots()
        for colour, (name, values) in zip(COLOURS, curves.items(), strict=False):
            steps, values = np.arange(1, values.shape[1] + 1), np.maximum(values, 1e-16)
            axes.plot(
                steps,
                np.median(values, axis=0),
                color=colour,
                marker="o" if len(steps) <= 30 else "",
                ms=3,
                label=name,
            )
            axes.fill_between(
                steps, values.min(axis=0), values.max(axis=0), color=colour, alpha=0.1, lw=0
            )
        scales.log_scale(axes)
        low, high = axes.get_ylim()
        axes.set(xlabel="iteration", ylabel="error", ylim=(min(low, 0.09), max(high, 1.1)))
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))

    several = f"Median and range of {len(replays)} trials"
    return Panel(several if len(replays) > 1 else f"Trial {replays[0].index}", draw)


def pairs(view: View, options: FigureOptions) -> Drawing:
    if view.row.kind == "recovery":
        raise InputError(
            "name", "only experiments of kind bounds and spectral sample pairs of rows"
        )
    if view.row.kind == "bounds":
        title = "Angle shifts of sampled pairs of rows"
        return _replayed(view, options, selection.chosen_targets(view), title, _angle_shifts)
    title = "The thresholds of Algorithms 3 and 4"
    return _replayed(view, options, selection.chosen_cells(view), title, _correlations)


def _angle_shifts(replays: list[Replay], point: Point) -> Panel:
    """Eq. 75 for each sampled pair of rows of A."""
    acute, obtuse = CATALOGUE["bounds"]["theorem21.angle.a"].claims
    columns = []
    for replay in replays:
        scope = scope_of(replay.member.numbers(point), replay.statistics)
        before, after = replay.details["cosine_original_a"], replay.details["cosine_auxiliary_a"]
        bound = np.where(before >= 0, acute.bound.evaluate(scope), obtuse.bound.evaluate(scope))
        columns.append([before, np.abs(after - before), bound])
    cosine, shift, bound = np.concatenate(columns, axis=1)
    moved, over = cosine != 0, shift > bound

    def draw(part: SubFigure) -> None:
        axes = part.subplots()
        dots: dict[str, Any] = {"linestyle": "", "rasterized": True}
        axes.plot(cosine[moved], bound[moved], "_", ms=3, c="#888888", label="bound", **dots)
        axes.plot(cosine[moved], shift[moved], ".", ms=3, c=COLOURS[0], label="shift", **dots)
        axes.plot(cosine[over], shift[over], "x", c=COLOURS[1], label="violation")
        axes.set(xlabel="cosine of the pair in A", ylabel="change of the cosine in X_A")

    tally = f"{over.sum():,} of {len(shift):,} pairs violate Eq. 75"
    return Panel(f"{tally}; the {(~moved).sum():,} that share no atom do not move", draw)


def _correlations(replays: list[Replay], _: Point) -> Panel:
    """The two thresholds of Algorithm 3 on Y_V. Each trial has its own ρ."""
    product, shared, score = (
        np.concatenate([replay.details[f"pair_{name}_b"] for replay in replays])
        for name in ("product", "shared_atoms", "score")
    )
    sizes = [len(replay.details["pair_product_b"]) for replay in replays]
    rho = np.repeat([replay.statistics["rho_b"] for replay in replays], sizes)
    relative = product / np.where(rho > 0, rho, 1)
    groups = {"share no atom": shared == 0, "share one": shared == 1, "share more": shared > 1}

    def draw(part: SubFigure) -> None:
        upper, lower = part.subplots(2)
        for colour, (label, chosen) in zip((COLOURS[-1], *COLOURS), groups.items(), strict=False):
            upper.hist(
                relative[chosen],
                80,
                range=(0, relative.max(initial=1e-300)),
                color=colour,
                alpha=0.75,
                label=label,
            )
            lower.hist(score[chosen & (product > rho)], 100, range=(0, 1), color=colour, alpha=0.75)
        upper.axvline(1, color="black", ls="--", lw=1, label="threshold")
        lower.axvline(replays[0].member.cell.parameters["rho_p"], color="black", ls="--", lw=1)
        upper.set_xlabel("|inner product| / ρ")
        lower.set_xlabel("intersection score, if connected")
        for axes in (upper, lower):
            axes.set_ylim(0.7, max(axes.get_ylim()[1], 10) * 2)
            axes.set_ylabel("pairs")
            scales.log_scale(axes)

    which = f"{len(replays)} trials" if len(replays) > 1 else f"trial {replays[0].index}"
    return Panel(f"{len(product):,} sampled pairs of rows of Y_V in {which}", draw)
