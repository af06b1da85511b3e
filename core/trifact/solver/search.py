"""Which starts to try for one side, in what order, and when to stop."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import cycle

import numpy as np

from trifact.common.arrays import Floats, Singles
from trifact.solver.alternation import alternate
from trifact.solver.coding import Candidate, Trace
from trifact.solver.gibbs import sample_atoms
from trifact.solver.langevin import Langevin, choose_score
from trifact.solver.linear import unit_rows
from trifact.solver.rotation import (
    find_simplex,
    looks_one_signed,
    maximise_kurtosis,
    random_rotation,
)
from trifact.solver.square import polish

Ascent = Callable[[Singles, Singles], tuple[Singles, int]]

# Up to this share of nonzeros, the kurtosis leads straight to the atoms.
VERY_SPARSE = 0.17
FEW_ATOMS = 8
SUMMIT_STEPS = 10
SAMPLING_SWEEPS = 300
# Steps of a walk between two looks at where it has got to.
FIRST_ROUND, LONGEST_ROUND = 60, 400
# The best temperature depends a little on the data, so the rounds take turns.
WARMTHS = (1.0, 1.0, 0.85, 1.0, 1.15)


@dataclass(frozen=True)
class Budget:
    """The iterations after which each search gives up."""

    langevin: int
    overcomplete: int

    @classmethod
    def of(cls, iterations: int) -> "Budget":
        """Both searches then take about as long."""
        return cls(langevin=iterations, overcomplete=max(iterations // 4, 1))


THOROUGH = Budget.of(6000)
# For a matrix far from rank k, where there is no exact answer to wait for.
BRIEF = Budget(langevin=0, overcomplete=20)


@dataclass(frozen=True)
class Search:
    """The search for k atoms of which each row of a white Z uses s."""

    k: int
    s: int
    budget: Budget
    rng: np.random.Generator
    trace: Trace

    def run(self, Z: Floats) -> Candidate:
        scales = self.trace.scales
        d, rank = Z.shape[1], _rank_under_noise(scales)
        floored = 4 * self.s <= rank < d
        if d == self.k and not floored:
            return self._square(Z, self.budget.langevin)
        # k may be more than the data need, and weak directions need not be noise.
        quick = self._square(Z, min(self.budget.langevin, FIRST_ROUND))
        if quick.exact:
            return quick
        found = _confirmed(self._overcomplete_starts(Z[:, :rank] if floored else Z))
        noise = np.sqrt(np.mean((scales[-1] / scales[:rank]) ** 2))
        if d < self.k or found.misfit < 1.5 * noise:
            return found
        return self._square(Z, self.budget.langevin)

    def _overcomplete_starts(self, Z: Floats) -> Iterator[Candidate]:
        """Where alternation ends from atoms that are rows of Z and from sampled ones, in turns."""
        k, s, trace = self.k, self.s, self.trace
        # An iteration costs s² a row, so rows with many atoms get fewer of them.
        deadline = trace.iterations + round(self.budget.overcomplete * np.clip(16 / s**2, 0.1, 1))
        for sampled in cycle((False, True, True)):
            if sampled and deadline - trace.iterations > SAMPLING_SWEEPS:
                D = sample_atoms(Z, k, s, SAMPLING_SWEEPS, self.rng)
                trace.iterations += SAMPLING_SWEEPS
            else:
                D = unit_rows(Z[self.rng.choice(len(Z), k, replace=False)])
            yield alternate(Z, D, s, deadline - trace.iterations, self.rng, trace)
            if trace.iterations >= deadline:
                return

    def _square(self, Z: Floats, steps: int) -> Candidate:
        return _confirmed(self._starts(Z, steps))

    def _starts(self, Z: Floats, budget: int) -> Iterator[Candidate]:
        """Where independent random starts end, the cheapest first."""
        singles, deadline = Z.astype(np.float32), self.trace.iterations + budget
        ascents: list[Ascent] = [maximise_kurtosis]
        if looks_one_signed(singles):
            ascents.append(partial(find_simplex, s=self.s))
        if budget == 0:
            yield self._climb(Z, singles, maximise_kurtosis)
            return
        for ascent in 2 * (ascents if self.s <= VERY_SPARSE * Z.shape[1] else ascents[1:]):
            yield self._climb(Z, singles, ascent)
        while self.trace.iterations < deadline:
            walk = Langevin(singles, choose_score(singles, self.s), self.rng)
            yield self._walk(Z, walk, deadline)
            # The walk's score supposes that all atoms are used alike, and these do not.
            # With few zeros to meet, though, a blind climb only overfits.
            for ascent in ascents if self.s <= 0.7 * Z.shape[1] else ():
                yield self._climb(Z, singles, ascent)
            # With few rows the scores may all peak in the wrong place, but few atoms can be hit on.
            if Z.shape[1] <= FEW_ATOMS:
                rows = unit_rows(Z[self.rng.choice(len(Z), Z.shape[1], replace=False)])
                yield alternate(Z, rows, self.s, 20, self.rng, self.trace)

    def _climb(self, Z: Floats, singles: Singles, ascent: Ascent) -> Candidate:
        W, steps = ascent(singles, random_rotation(singles, self.rng))
        self.trace.iterations += steps
        return polish(Z, unit_rows(W.T.astype(np.float64)).T, self.s, self.trace)

    def _walk(self, Z: Floats, walk: Langevin, deadline: int) -> Candidate:
        """Where a walk is exact or comes to rest, or else its best fit by the deadline."""
        start, best, last = self.trace.iterations, None, None
        for warmth in cycle(WARMTHS):
            spent, left = self.trace.iterations - start, deadline - self.trace.iterations
            steps = min(FIRST_ROUND + spent // 2, LONGEST_ROUND, left)
            walk.wander(steps, warmth)
            self.trace.iterations += steps + SUMMIT_STEPS
            found = polish(Z, walk.summit(SUMMIT_STEPS).astype(np.float64), self.s, self.trace)
            if found.exact or (last is not None and found.agrees_with(last)):
                return found
            if best is None or found.misfit < best.misfit:
                best = found
            if self.trace.iterations >= deadline:
                break
            last = found
        assert best is not None
        return best


def _confirmed(starts: Iterator[Candidate]) -> Candidate:
    """The first exact fit, or else the best, once independent starts have found it again."""
    leader, confirmations = next(starts), 0
    # Few atoms have few local optima, which are met again by chance; but starts are cheap.
    wanted = 1 + 40 // len(leader.D)
    while not leader.exact and confirmations < wanted and (found := next(starts, None)):
        if found.agrees_with(leader):
            confirmations += 1
        elif found.misfit < leader.misfit:
            confirmations = 0
        leader = found if found.misfit < leader.misfit else leader
    return leader


def _rank_under_noise(scales: Floats) -> int:
    """How many columns stand clear above a flat floor of noise: all of them if there is none."""
    steps = np.flatnonzero((scales[:-1] > 2 * scales[1:]) & (scales[1:] < 1.6 * scales[-1]))
    return int(steps[0]) + 1 if len(steps) and steps[0] + 2 < len(scales) else len(scales)
