"""Which starts to try for one side, in what order, and when to stop."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle

import numpy as np
from scipy.linalg import qr

from trifact.common.arrays import Floats
from trifact.solving.alternation import alternate
from trifact.solving.coding import Candidate, Trace
from trifact.solving.gibbs import sample_atoms
from trifact.solving.linear import unit_rows
from trifact.solving.portfolio import Portfolio
from trifact.solving.sparsest import sparsest
from trifact.solving.walk import FIRST_ROUND

SAMPLING_SWEEPS = 300
MOST_SLOTS_ADDED = 6
# The further starts that are made after an exact fit which has rivals.
MAX_DOUBTS = 16
UNLIMITED_ROWS_WORK = 2500 * 50**2


@dataclass(frozen=True)
class Budget:
    """The iterations after which each search gives up. A hunt counts from its last new atom."""

    langevin: int
    overcomplete: int
    hunting: int = 0

    @classmethod
    def of(cls, iterations: int) -> "Budget":
        """Walks and the search of an overcomplete side then take about as long."""
        return cls(
            langevin=iterations, overcomplete=max(iterations // 4, 1), hunting=8 * iterations
        )


THOROUGH = Budget.of(6000)
# For a matrix far from rank k, where there is no exact answer to wait for.
BRIEF = Budget(langevin=0, overcomplete=20)


@dataclass(frozen=True)
class Search:
    """The search for k atoms of which each row of a white Z uses at most s.

    Where nonzeros are counted, row i stands for `copies[i]` rows.
    """

    k: int
    s: int
    budget: Budget
    rng: np.random.Generator
    trace: Trace
    copies: Floats

    def run(self, Z: Floats) -> Candidate:
        scales = self.trace.scales
        d, rank = Z.shape[1], _rank_under_noise(scales)
        floored = 4 * self.s <= rank < d
        if d <= self.s and (d == 1 or self.budget.langevin == 0):
            # The axes are an exact dictionary.
            self.trace.record(Z, np.eye(d))
            return Candidate(Z, np.eye(d), 0.0, unique=d == 1)
        if d <= self.s or (d == self.k and not floored):
            return self._square(Z)
        # k may be more than the data need, and weak directions need not be noise.
        quick = self._square(Z, quick=True)
        if quick.exact:
            return quick
        signal = Z[:, :rank] if floored else Z
        found = self._confirmed(signal, self._overcomplete_starts(signal))
        noise = np.sqrt(np.mean((scales[-1] / scales[:rank]) ** 2))
        if d < self.k or found.misfit < 1.5 * noise:
            return found
        return self._square(Z)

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
                break
        # Slots that rows do not need soak up the errors of wrong atoms, so add them one by one.
        if s > 2 and self.budget.langevin > 0:
            D, steps = (
                unit_rows(Z[self.rng.choice(len(Z), k, replace=False)]),
                self.budget.overcomplete // 30 + 1,
            )
            for slots in (2, *range(2, min(s, MOST_SLOTS_ADDED)), s):
                found = alternate(Z, D, slots, steps, self.rng, trace)
                if found.exact:
                    break
                D = found.D
            yield found

    def _square(self, Z: Floats, quick: bool = False) -> Candidate:
        steps, hunting = self.budget.langevin, self.budget.hunting
        if quick:
            steps, hunting = min(steps, FIRST_ROUND), 0
        if self.s >= Z.shape[1]:
            # Every fit is exact, so the wait for a sparse one is short, also where steps are dear.
            steps, hunting = min(steps, UNLIMITED_ROWS_WORK // max(Z.shape[1], 50) ** 2 + 1), 0
        best = self._confirmed(
            Z, Portfolio(Z, self.s, steps, hunting, self.rng, self.trace).starts()
        )
        if self.s >= Z.shape[1] and not best.unique:
            # Any rows can be the atoms, which gives each column d - 1 zeros.
            D = Z[qr(Z.T, mode="r", pivoting=True)[1][: Z.shape[1]]]
            rows = sparsest(Z, Candidate(Z @ np.linalg.inv(D), D, 0.0), self.s, self.copies)
            return rows if rows.beats(best) else best
        return best

    def _confirmed(self, Z: Floats, starts: Iterator[Candidate]) -> Candidate:
        """The first exact fit without a rival, or else the best, once it is found again."""
        leader, confirmations, doubts = None, 0, 0
        for found in starts:
            if found.exact:
                found = sparsest(Z, found, self.s, self.copies)
            if leader is None:
                leader = found
            else:
                if found.agrees_with(leader):
                    confirmations += 1
                elif found.beats(leader):
                    confirmations = 0
                leader = found if found.beats(leader) else leader
            # Loose sparsities let a start be exact without finding any atom.
            doubts += leader.exact
            # Few atoms have few local optima, which are met again by chance; but starts are cheap.
            wanted = 1 if leader.exact else 1 + 40 // len(leader.D)
            if self._settles(leader) or confirmations >= wanted or doubts > MAX_DOUBTS:
                break
        assert leader is not None
        return leader

    def _settles(self, fit: Candidate) -> bool:
        """Whether the fit is exact, and no other start can be expected to find a sparser one."""
        if not fit.exact or fit.unique:
            return fit.exact
        full = np.count_nonzero(fit.X) == self.s * len(fit.X)
        return fit.unique is None and (full or len(fit.D) > fit.D.shape[1])


def _rank_under_noise(scales: Floats) -> int:
    """How many columns stand clear above a flat floor of noise: all of them if there is none."""
    steps = np.flatnonzero((scales[:-1] > 2 * scales[1:]) & (scales[1:] < 1.6 * scales[-1]))
    return int(steps[0]) + 1 if len(steps) and steps[0] + 2 < len(scales) else len(scales)
