"""A small adaptive run, which chooses the levels and the steps for the run that counts.

Levels chosen from the very draws that they judge would bias the estimate, and so would tuned steps.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from trifact.common.arrays import Floats
from trifact.inference.splitting_runs import RAREST, Ending
from trifact.kinds.splitting.margins import TIE, UNJUDGED, VIOLATED
from trifact.kinds.splitting.moves import Move, Resample, attempt, boldest_step, moves_by_claim
from trifact.kinds.splitting.population import Population, Problem
from trifact.kinds.splitting.row_copies import Rng

_DRAWS = 32
_SURVIVING = 0.5
_ACCEPTANCE = 0.45
_LEAST_MOVES, _MOST_SWEEPS = 4, 10
_FORGOTTEN = 0.4
_PATIENCE = 20  # times a level's moves, while all the draws tie
_FOLLOWED_TO = 1e-4  # of the likeliest claim's chance
_BELOW_ALL = 2 * UNJUDGED


class Rung(NamedTuple):
    """Keep the draws whose margin is above `level`, then make these moves with these steps."""

    level: float
    moves: list[tuple[Move, float]]


@dataclass
class Ladder:
    """The way to one claim's violations. `chance` is that of its end, roughly.

    `variance` is the relative variance of a run up it, times the number of its draws.
    """

    claim: int
    held: set[str]
    rungs: list[Rung]
    chance: float = 1.0
    variance: float = 0.0
    ending: Ending | None = None


def next_level(margins: Floats) -> float | None:
    """Just above one of the margins, so that ties fall together. None if they all tie."""
    ordered = np.sort(margins)
    cuts = np.flatnonzero(np.diff(ordered) > 2 * TIE)
    if not len(cuts):
        return None
    shares = 1 - (cuts + 1) / len(ordered)
    return float(ordered[cuts[abs(np.log(shares / _SURVIVING)).argmin()]] + TIE)


class _Pilot:
    def __init__(self, problem: Problem, claim: int, moves: list[Move], rng: Rng) -> None:
        self.ladder = Ladder(claim, {move.part for move in moves}, [Rung(_BELOW_ALL, [])])
        self._population = Population(problem, self.ladder.held, _DRAWS, rng)
        self._boldest = {move: boldest_step(self._population, move) for move in moves}
        self._steps, self._rng = dict(self._boldest), rng
        margins = problem.margins
        if margins.is_vacuous(margins.check.claims[claim], self._population.table):
            self.ladder.ending = Ending.IMPOSSIBLE

    def advance(self) -> None:
        """Add a rung, or end the ladder."""
        ladder, margins = self.ladder, self._population.margins[self.ladder.claim]
        for waited in range(_PATIENCE + 1):
            if (level := next_level(margins)) is not None or margins[0] == VIOLATED:
                break
            if waited == _PATIENCE:
                ladder.ending = Ending.STUCK
                del ladder.rungs[-1].moves[_MOST_SWEEPS:]
                return
            self._move()
        alive = margins > (_BELOW_ALL if level is None else level)
        share = float(alive.mean())
        ladder.chance *= share
        ladder.variance += (1 - share) / share
        if level is None or (margins[alive] == VIOLATED).all():
            ladder.ending = Ending.REACHED
        elif ladder.chance < RAREST:
            ladder.ending = Ending.TOO_RARE
        else:
            ladder.rungs.append(Rung(level, []))
            self._population.refill(alive, self._rng)
            self._move()

    def _move(self) -> None:
        """Sweep through the moves until the draws have mostly forgotten their order."""
        margins = self._population.margins[self.ladder.claim]
        before, least = margins.copy(), math.ceil(_LEAST_MOVES / len(self._steps))
        for sweeps in range(1, max(least, _MOST_SWEEPS) + 1):
            self._sweep()
            if sweeps >= least and _rank_correlation(before, margins) < _FORGOTTEN:
                break

    def _sweep(self) -> None:
        level, made = self.ladder.rungs[-1]
        for move, step in list(self._steps.items()):
            kept = attempt(self._population, move, step, self.ladder.claim, level, self._rng)
            made.append((move, step))
            self._steps[move] = min(self._boldest[move], step * math.exp(2 * (kept - _ACCEPTANCE)))
            if isinstance(move, Resample) and not kept and len(self._steps) > 1:
                del self._steps[move]  # it has no smaller step


def _rank_correlation(first: Floats, second: Floats) -> float:
    """Spearman's, or 0 where one of them is all ties."""
    one, other = (
        np.sign(np.round((x[:, None] - x) / (4 * TIE))).sum(axis=1) for x in (first, second)
    )
    return float(one @ other / (np.linalg.norm(one) * np.linalg.norm(other) or 1))


def likeliest_chance(ladders: list[Ladder]) -> float:
    """Among the ladders that have reached a violation."""
    return max((own.chance for own in ladders if own.ending == Ending.REACHED), default=0.0)


def ladders_for(problem: Problem, rng: Rng) -> list[Ladder]:
    """One for each claim: on a shared one, the claim that leads early would crowd out the rest."""
    by_claim = moves_by_claim(problem, rng)
    pilots = [_Pilot(problem, claim, moves, rng) for claim, moves in enumerate(by_claim)]
    ladders = [pilot.ladder for pilot in pilots]
    while going := [pilot for pilot in pilots if pilot.ladder.ending is None]:
        pilot = max(going, key=lambda pilot: pilot.ladder.chance)
        if pilot.ladder.chance < _FOLLOWED_TO * likeliest_chance(ladders):
            break
        pilot.advance()
    negligible = _FOLLOWED_TO * likeliest_chance(ladders)
    for ladder in ladders:
        if ladder.ending != Ending.IMPOSSIBLE and ladder.chance < negligible:
            ladder.ending = None  # what lies beyond its end cannot matter
    return ladders
