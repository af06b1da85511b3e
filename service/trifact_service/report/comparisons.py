"""The paper's value beside ours, with an interval and a computed verdict."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

from trifact.inference.intervals import ALPHA, clopper_pearson
from trifact.kinds.paper_specs import PAPER_TRIALS
from trifact_service.client.experiment import Experiment
from trifact_service.common.formatting import interval_text, number_text

Experiments = Mapping[str, Experiment]


@dataclass(frozen=True)
class Verdict:
    quantity: str
    paper: str
    ours: str
    interval: str
    agrees: bool


@dataclass(frozen=True)
class Comparison:
    spec: str
    judge: Callable[[Experiment], Verdict]


def values_of(experiment: Experiment, statistic: str, **where: Any) -> list[float]:
    return [row["statistics"][statistic] for row in experiment.records("trials", **where)]


def share_held(spec: str, check: str, delta: float, paper_held: int) -> Comparison:
    """They differ if Fisher's exact test tells the two counts apart."""

    def judge(experiment: Experiment) -> Verdict:
        (row,) = experiment.records("violation-rates", check=check, delta=delta)
        held, trials = (
            row["trials"] - row["violations"] - row["undefined"] - row["errors"],
            row["trials"],
        )
        table = [[paper_held, PAPER_TRIALS - paper_held], [held, trials - held]]
        return Verdict(
            f"{check} holds, Δ = {delta}",
            f"{paper_held} of {PAPER_TRIALS}",
            f"{held:,} of {trials:,}",
            interval_text(*map(float, clopper_pearson(held, trials))),
            bool(stats.fisher_exact(table).pvalue >= ALPHA),
        )

    return Comparison(f"{spec} more", judge)


def mean_of(spec: str, statistic: str, mean: float, deviation: float) -> Comparison:
    """They differ if Welch's test tells the two means apart."""

    def judge(experiment: Experiment) -> Verdict:
        (row,) = experiment.records("summary", statistic=statistic)
        ours = row["statistics"][statistic]
        test = stats.ttest_ind_from_stats(
            mean, deviation, PAPER_TRIALS, ours["mean"], ours["std"], ours["count"], equal_var=False
        )
        margin = stats.t.ppf(1 - ALPHA / 2, ours["count"] - 1) * ours["standard_error"]
        return Verdict(
            f"mean of {statistic}",
            f"{mean} ± {deviation}",
            f"{ours['mean']:.4f} ± {ours['std']:.4f}",
            f"{ours['mean'] - margin:.4f} – {ours['mean'] + margin:.4f}",
            bool(test.pvalue >= ALPHA),
        )

    return Comparison(f"{spec} more", judge)


def typical(
    spec: str,
    quantity: str,
    paper: str,
    reading: tuple[float, float],
    measure: Callable[[Experiment], Sequence[float]],
) -> Comparison:
    """For a claim in words. They agree if our interval for the median meets `reading`."""

    def judge(experiment: Experiment) -> Verdict:
        values = np.sort(measure(experiment))
        # Order statistics enclose the median. With five trials these are the ends, at 94%.
        skipped = max(int(stats.binom.ppf(ALPHA / 2, len(values), 0.5)) - 1, 0)
        low, high = values[skipped], values[-1 - skipped]

        def text(value: float) -> str:
            return "never" if math.isinf(value) else number_text(float(value))

        return Verdict(
            quantity,
            f"{paper} (read as {reading[0]:g} – {reading[1]:g})",
            text(np.median(values)),
            f"{text(low)} – {text(high)}",
            bool(low <= reading[1] and reading[0] <= high),
        )

    return Comparison(spec, judge)


def first_beyond(
    experiment: Experiment, statistic: str, level: float, parameter: str, **where: Any
) -> list[float]:
    """For each trial index, the least parameter value at which the statistic passes `level`."""
    first: dict[int, float] = {}
    for row in experiment.records("trials", **where):
        value = row["parameters"][parameter] if row["statistics"][statistic] > level else math.inf
        first[row["index"]] = min(first.get(row["index"], math.inf), value)
    return list(first.values())


def iterations_until(experiment: Experiment, statistic: str, level: float) -> list[float]:
    curves = (
        experiment.replay(0, index)["curves"][statistic]
        for index in range(experiment.spec["trials"])
    )
    return [
        next((t for t, error in enumerate(curve, 1) if error < level), math.inf) for curve in curves
    ]
