"""One splitting run: fresh draws climb the ladders that a pilot has fixed.

A draw that is dropped, or is left at the top, stands for the chance of its level over the number of
draws. A sum with those weights is unbiased for any function of a draw (Del Moral, 2004).
"""

import math
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from trifact.common.arrays import Floats
from trifact.inference.levels import stored_levels
from trifact.inference.splitting_runs import Ending
from trifact.inference.tally import fingerprint
from trifact.kinds.splitting import draw_limits
from trifact.kinds.splitting.critical_delta import critical_deltas
from trifact.kinds.splitting.margins import VIOLATED, Margins
from trifact.kinds.splitting.moves import attempt
from trifact.kinds.splitting.pilot import Ladder, ladders_for, likeliest_chance
from trifact.kinds.splitting.population import Population, Problem
from trifact.kinds.splitting.row_copies import Rng
from trifact.model.trial import Trial
from trifact.study.aims import CHECK, FORMULA
from trifact.study.cells import Cell
from trifact.study.kind import Kind
from trifact.study.selection import select_one
from trifact.study.users_code import TrialFault

# The relative variance that a run would have with perfect moves. It sets the number of draws.
_VARIANCE = 1 / 6
_MINOR_DRAWS = 32


@dataclass(frozen=True)
class _Climb:
    """`table` and `weights` are of the draws in which its claim is the nearest to failing."""

    first: Floats  # the table of its plain draws
    table: Floats
    weights: Floats
    estimate: float
    error: float
    levels: int
    limit: float  # the chance of its last level
    nearest: tuple[float, Floats, Trial]  # a margin, with its row of the table and its draw


def _climb(problem: Problem, ladder: Ladder, size: int, rng: Rng) -> _Climb:
    population = Population(problem, ladder.held, size, rng)
    first, margins = population.table.copy(), population.margins[ladder.claim]
    chance, variance, levels, tables, weights = 1.0, 0.0, -1, [], []

    def is_own() -> Any:
        return population.margins.argmax(axis=0) == ladder.claim

    def retire(leaving: Any) -> None:
        own = leaving & is_own()
        tables.append(population.table[own])
        weights.append(np.full(own.sum(), chance / size))

    for level, moves in ladder.rungs:
        if not (alive := margins > level).any():
            break
        retire(~alive)
        share = float(alive.mean())
        chance, variance, levels = chance * share, variance + (1 - share) / share, levels + 1
        population.refill(alive, rng)
        for move, step in moves:
            attempt(population, move, step, ladder.claim, level, rng)
    retire(True)
    share = float(np.mean((margins == VIOLATED) & is_own()))
    error = chance * math.sqrt((share**2 * variance + share * (1 - share) + 1 / size) / size)
    best = int(rng.choice(np.flatnonzero(margins == margins.max())))
    return _Climb(
        first,
        np.concatenate(tables),
        np.concatenate(weights),
        chance * share,
        error * bool(share),
        levels,
        chance if levels else 3 / size,  # plain draws: the rule of three
        (float(margins[best]), population.table[best].copy(), population.trial(best)),
    )


def _size(ladder: Ladder, likeliest: float, fewest: int, most: int) -> int:
    """More for a longer ladder, and fewer for a claim that adds little to the rate."""
    if ladder.ending != Ending.REACHED:
        return _MINOR_DRAWS if likeliest else fewest
    size = min(max(ladder.variance / _VARIANCE, fewest), most)
    return max(_MINOR_DRAWS, round(size * min(1, 10 * ladder.chance / likeliest)))


def _ending(ladders: list[Ladder], climbs: list[_Climb]) -> tuple[Ending, float]:
    """With the chance of the last levels, which limits what the run has missed."""
    pairs = list(zip(ladders, climbs, strict=True))
    if all(ladder.ending == Ending.IMPOSSIBLE for ladder in ladders):
        return Ending.IMPOSSIBLE, climbs[0].limit
    for ending in (Ending.STUCK, Ending.TOO_RARE):
        if limit := sum(climb.limit for ladder, climb in pairs if ladder.ending == ending):
            return ending, limit
    if any(climb.estimate for climb in climbs):
        return Ending.REACHED, 0.0
    return Ending.DIED_OUT, sum(c.limit for own, c in pairs if own.ending == Ending.REACHED)


def run(problem: Problem, rng: Rng, details: dict[str, Any] | None = None) -> dict[str, float]:
    """A run's statistics. `details` receives a violation, or else the draw that came nearest."""
    margins, ladders = problem.margins, ladders_for(problem, rng)
    likeliest, limits = likeliest_chance(ladders), draw_limits(dict(problem.draws.parameters))
    climbs = [_climb(problem, own, _size(own, likeliest, *limits), rng) for own in ladders]

    first = margins.scope(np.concatenate([climb.first for climb in climbs]))
    table = np.concatenate([climb.table for climb in climbs])
    weights = np.concatenate([climb.weights for climb in climbs])
    verdicts = margins.check.verdicts(margins.scope(table))
    leading = max(climbs, key=lambda climb: (climb.estimate, climb.nearest[0]))
    _, row, trial = leading.nearest
    observed, bound, *_ = margins.check.tightest(margins.scope(row))
    ending, limit = _ending(ladders, climbs)
    found = {
        "estimate": sum(climb.estimate for climb in climbs),
        "estimate_in_conditions": float(weights[verdicts.violations_in_conditions].sum()),
        "least_error": math.hypot(*(climb.error for climb in climbs)),
        "ending": ending,
        "limit": limit,
        "judged": float(margins.judged(first).mean()),
        "in_conditions": float(margins.check.verdicts(first).conditions_met.mean()),
        "draws": len(leading.first),
        "levels": leading.levels,
        "observed": float(observed),
        "bound": float(bound),
    }
    if len(weights) and (critical := critical_deltas(margins, table)) is not None:
        found |= stored_levels(critical, weights, found["estimate"], rng.random())
    if details is not None:
        details["statistics"] = problem.statistics(partial(copy, trial), details)
        details |= trial.arrays()
    return found


def measure_of(kind: Kind) -> Callable[[Trial, Any], dict[str, float]]:
    """The code of the sampler, for the kind with its plug-ins."""

    def measure(trial: Trial, details: dict[str, Any] | None) -> dict[str, float]:
        setting = dict(trial.parameters)
        check = select_one(kind, setting[CHECK])
        if fingerprint([check]) != setting[FORMULA]:
            raise TrialFault(f"the formula of {check.id} has changed; submit the spec again")
        margins = Margins(check, kind.numbers(Cell(kind.name, 0, setting), setting))
        names = sorted({kind.statistics[name].measure for name in margins.names})
        measures = {name: kind.measures[name].code.load() for name in names}
        aim = [setting[CHECK], *map(setting.get, kind.evaluation)]
        shortcut = kind.measures[names[0]].shortcut(set(margins.names))
        return run(
            Problem(trial.draws, margins, measures, shortcut), trial.rng_for(f"run {aim}"), details
        )

    return measure
