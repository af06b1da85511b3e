"""Figures of what is too large to store, rebuilt by replaying the first trials of a cell."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from trifact.checks.catalogue import CATALOGUE
from trifact.common.errors import InputError, unknown
from trifact.inference.tally import scope_of
from trifact.study.plan import Point
from trifact_service.common.formatting import setting_text
from trifact_service.common.problems import NotFound
from trifact_service.figures import FigureOptions, parts
from trifact_service.figures.parts import COLOURS, Drawing
from trifact_service.results.replay import Replay, replay_trial
from trifact_service.results.view import View

_DEFAULT_CURVES = [
    "d_error_mean_a",
    "d_error_mean_b",
    "x_error_mean_a",
    "x_error_mean_b",
    "s_error_relative",
]
_MAX_SOLVER_REPLAYS = 10


def _replays(view: View, options: FigureOptions) -> tuple[list[Replay], Point]:
    member, point = parts.chosen_targets(view)[0]
    if view.row.kind != "bounds" and options.replays > _MAX_SOLVER_REPLAYS:
        raise InputError("replays", f"must be at most {_MAX_SOLVER_REPLAYS} where a solver runs")
    count = min(options.replays, view.prefixes([member])[member.position].seen)
    replays = [replay_trial(view, member.position, index) for index in range(count)]
    if not (replays := [replay for replay in replays if replay.error is None]):
        raise NotFound("this cell has no trial to replay yet")
    return replays, point


def convergence(view: View, options: FigureOptions) -> Drawing:
    if view.row.kind != "recovery":
        raise InputError("name", "only an experiment of kind recovery has convergence curves")
    replays, _ = _replays(view, options)
    by_trial = [replay.describe()["curves"] for replay in replays]
    curves = {}
    for name in options.statistic or _DEFAULT_CURVES:
        if name not in by_trial[0]:
            raise InputError("statistic", unknown("curve", name, by_trial[0]))
        longest = max(len(trial[name]) for trial in by_trial)
        curves[name] = np.array(
            [np.pad(trial[name], (0, longest - len(trial[name])), "edge") for trial in by_trial]
        )

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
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
        parts.log_scale(axes)
        low, high = axes.get_ylim()
        axes.set(xlabel="iteration", ylabel="error", ylim=(min(low, 0.09), max(high, 1.1)))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        which = (
            f"Median and range of {len(replays)} trials"
            if len(replays) > 1
            else f"Trial {replays[0].index}"
        )
        labels = replays[0].member.labels
        parts.finish(figure, "Errors after each iteration", setting_text(labels, labels), which)

    return draw


def pairs(view: View, options: FigureOptions) -> Drawing:
    if view.row.kind == "recovery":
        raise InputError(
            "name", "only experiments of kind bounds and spectral sample pairs of rows"
        )
    replays, point = _replays(view, options)
    return (_angle_shifts if view.row.kind == "bounds" else _correlations)(replays, point)


def _angle_shifts(replays: list[Replay], point: Point) -> Drawing:
    """Eq. 75 for each sampled pair of rows of A."""
    acute, obtuse = CATALOGUE["bounds"]["theorem21.angle.a"].claims
    columns = []
    for replay in replays:
        scope = scope_of(replay.member.numbers(point), replay.statistics)
        before, after = replay.details["cosine_original_a"], replay.details["cosine_auxiliary_a"]
        bound = np.where(before >= 0, acute.bound.evaluate(scope), obtuse.bound.evaluate(scope))
        columns.append([before, np.abs(after - before), bound])
    cosine, shift, bound = np.concatenate(columns, axis=1)

    def draw(figure: Figure) -> None:
        axes, moved, over = figure.subplots(), cosine != 0, shift > bound
        dots: dict[str, Any] = {"linestyle": "", "rasterized": True}
        axes.plot(cosine[moved], bound[moved], "_", ms=3, c="#888888", label="bound", **dots)
        axes.plot(cosine[moved], shift[moved], ".", ms=3, c=COLOURS[0], label="shift", **dots)
        axes.plot(cosine[over], shift[over], "x", c=COLOURS[1], label="violation")
        axes.set(xlabel="cosine of the pair in A", ylabel="change of the cosine in X_A")
        tally = f"{over.sum():,} of {len(shift):,} pairs violate Eq. 75"
        tally += f"; the {(~moved).sum():,} that share no atom do not move"
        parts.finish(
            figure, "Angle shifts of sampled pairs of rows", setting_text(point, point), tally
        )

    return draw


def _correlations(replays: list[Replay], point: Point) -> Drawing:
    """The two thresholds of Algorithm 3 on Y_V, in the first trial."""
    replay = replays[0]
    product, shared, score = (
        replay.details[f"pair_{name}_b"] for name in ("product", "shared_atoms", "score")
    )
    rho = replay.statistics["rho_b"]
    groups = {"share no atom": shared == 0, "share one": shared == 1, "share more": shared > 1}

    def draw(figure: Figure) -> None:
        upper, lower = figure.subplots(2)
        for colour, (label, chosen) in zip((COLOURS[-1], *COLOURS), groups.items(), strict=False):
            upper.hist(
                product[chosen] / (rho or 1),
                80,
                range=(0, product.max(initial=1e-300) / (rho or 1)),
                color=colour,
                alpha=0.75,
                label=label,
            )
            lower.hist(score[chosen & (product > rho)], 100, range=(0, 1), color=colour, alpha=0.75)
        upper.axvline(1, color="black", ls="--", lw=1, label="threshold")
        lower.axvline(replay.member.cell.parameters["rho_p"], color="black", ls="--", lw=1)
        upper.set_xlabel("|inner product| / ρ")
        lower.set_xlabel("unique-intersection score of connected pairs")
        for axes in (upper, lower):
            axes.set_ylim(0.7, max(axes.get_ylim()[1], 10) * 2)
            axes.set_ylabel("pairs")
            parts.log_scale(axes)
        which = f"{len(product):,} sampled pairs of rows of Y_V in trial {replay.index}"
        parts.finish(
            figure,
            "The thresholds of Algorithms 3 and 4",
            setting_text(point, replay.member.labels),
            which,
        )

    return draw
