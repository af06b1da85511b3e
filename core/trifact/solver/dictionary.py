"""Learn one side: Y ≈ X D with at most s nonzeros in each row of X."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle

import numpy as np

from trifact.arrays import Floats
from trifact.solver.alternation import search_overcomplete, settle
from trifact.solver.coding import Candidate, Coding, Observer, Trace
from trifact.solver.langevin import Langevin, choose_score
from trifact.solver.linear import row_energies
from trifact.solver.rotation import maximise_kurtosis, random_rotation
from trifact.solver.square import polish

# Up to this share of nonzeros, the kurtosis leads straight to the atoms.
VERY_SPARSE = 0.17
SUMMIT_STEPS = 10
# Steps of a walk between two looks at where it has got to.
FIRST_ROUND, LONGEST_ROUND = 60, 400
# The best temperature depends a little on the data, so the rounds take turns.
WARMTHS = (1.0, 1.0, 0.75, 1.0, 1.25)


@dataclass(frozen=True)
class Budget:
    """The iterations after which each search gives up."""

    langevin: int
    overcomplete: int


THOROUGH = Budget(langevin=5000, overcomplete=400)
# For a matrix far from rank k, where there is no exact answer to wait for.
BRIEF = Budget(langevin=0, overcomplete=20)


def learn_dictionary(
    Y: Floats,
    k: int,
    s: int,
    rng: np.random.Generator,
    observe: Observer | None = None,
    budget: Budget = THOROUGH,
) -> Coding:
    """Factorise Y, which has d ≤ k orthogonal columns, into sparse rows and k unit atoms.

    The search ends at an exact fit, at a fit that it has found twice, or with its budget.
    `observe(coefficients, dictionary)` sees every iteration in which both exist.
    """
    n, d = Y.shape
    peak = max(Y.max(), -Y.min())
    Z = np.divide(Y, peak, order="C")
    spreads = np.sqrt(row_energies(Z.T) / n)
    Z /= spreads
    trace = Trace(k, peak * spreads, observe)
    if d <= s or n <= k:
        # The axes, or the rows themselves, are an exact dictionary.
        best = Candidate(Z, np.eye(d), 0.0) if d <= s else Candidate(np.eye(n), Z, 0.0)
        trace.record(best.X, best.D)
    else:
        best = _Search(k, s, budget, rng, trace).run(Z)
    if best.exact:
        best.prune()
    else:
        best = settle(Y, best, s, trace)
    return trace.coding(best.X, best.D)


@dataclass(frozen=True)
class _Search:
    k: int
    s: int
    budget: Budget
    rng: np.random.Generator
    trace: Trace

    def run(self, Z: Floats) -> Candidate:
        d, rank = Z.shape[1], _rank_under_noise(self.trace.scales)
        if d == self.k and not self.s < rank < d:
            return self._square(Z, self.budget.langevin)
        # k may be more than the data need, and a weak direction need not be noise.
        fewer = self._square(Z, min(self.budget.langevin, FIRST_ROUND))
        if fewer.exact:
            return fewer
        steps = self.budget.overcomplete
        kept = Z[:, : rank if self.s < rank else d]
        return search_overcomplete(kept, self.k, self.s, steps, self.rng, self.trace)

    def _square(self, Z: Floats, steps: int) -> Candidate:
        """The first exact fit, or else the best, once independent starts have confirmed it."""
        # Few atoms have few local optima, which are met again by chance; but starts are cheap.
        wanted = 1 + 40 // Z.shape[1]
        leader, confirmations = None, 0
        for found in self._starts(Z, steps):
            if found.exact:
                return found
            if leader is not None and found.agrees_with(leader):
                confirmations += 1
            elif leader is None or found.misfit < leader.misfit:
                confirmations = 0
            if leader is None or found.misfit < leader.misfit:
                leader = found
            if confirmations == wanted:
                break
        assert leader is not None
        return leader

    def _starts(self, Z: Floats, budget: int) -> Iterator[Candidate]:
        """Where independent random starts end, the cheapest first."""
        singles, deadline = Z.astype(np.float32), self.trace.iterations + budget
        very_sparse = self.s <= VERY_SPARSE * Z.shape[1]
        for _ in range(1 if budget == 0 else 2 * very_sparse):
            W, steps = maximise_kurtosis(singles, random_rotation(singles, self.rng))
            self.trace.iterations += steps
            yield polish(Z, W.astype(np.float64), self.s, self.trace)
        while self.trace.iterations < deadline:
            yield self._walk(
                Z, Langevin(singles, choose_score(singles, self.s), self.rng), deadline
            )

    def _walk(self, Z: Floats, walk: Langevin, deadline: int) -> Candidate:
        """The best fit of a walk that goes on until it is exact, comes to rest or runs out."""
        start, best, last = self.trace.iterations, None, None
        for warmth in cycle(WARMTHS):
            spent, left = self.trace.iterations - start, deadline - self.trace.iterations
            steps = min(FIRST_ROUND + spent // 2, LONGEST_ROUND, left)
            walk.wander(steps, warmth)
            self.trace.iterations += steps + SUMMIT_STEPS
            found = polish(Z, walk.summit(SUMMIT_STEPS).astype(np.float64), self.s, self.trace)
            if best is None or found.misfit < best.misfit:
                best = found
            at_rest = last is not None and found.agrees_with(last)
            if found.exact or at_rest or self.trace.iterations >= deadline:
                break
            last = found
        assert best is not None
        return best


def _rank_under_noise(scales: Floats) -> int:
    """How many columns stand clear above a flat floor of noise: all of them if there is none."""
    steps = np.flatnonzero((scales[:-1] > 2 * scales[1:]) & (scales[1:] < 1.6 * scales[-1]))
    return int(steps[0]) + 1 if len(steps) else len(scales)
