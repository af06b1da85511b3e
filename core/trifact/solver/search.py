"""Which starts to try for one side, in what order, and when to stop."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count, cycle

import numpy as np
from scipy.linalg import qr

from trifact.common.arrays import Floats, Singles
from trifact.solver.alternation import alternate
from trifact.solver.coding import Candidate, Trace
from trifact.solver.cone import narrowest_cones
from trifact.solver.gibbs import sample_atoms
from trifact.solver.linear import unit_rows
from trifact.solver.rotation import (
    find_simplex,
    looks_one_signed,
    maximise_kurtosis,
    random_rotation,
)
from trifact.solver.scores import Score, choose_score, kurtosis_at_least
from trifact.solver.sparsest import sparsest
from trifact.solver.square import polish
from trifact.solver.subsets import MAX_ATOMS, sparsest_directions
from trifact.solver.walk import FIRST_ROUND, Walk

Ascent = Callable[[Singles, Singles], tuple[Singles, int]]

# Up to this share of nonzeros, the kurtosis leads straight to the atoms.
VERY_SPARSE = 0.17
# So it does from this kurtosis on, whatever s allows.
VERY_PEAKED = 13
FEW_ATOMS = 8
SAMPLING_SWEEPS = 300
# A walk pauses for other starts after this many steps, and then after three times as many.
FIRST_STINT = 400
# Scores for rows that are sparser than s allows get a few short walks of their own.
DENSITIES_GUESSED = (0.27, 0.6)
GUESSING_ROUNDS, LONGEST_GUESS = 2, 800
# The further starts that are made after an exact fit which has rivals.
MAX_DOUBTS = 10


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
            return self._square(Z, self.budget.langevin)
        # k may be more than the data need, and weak directions need not be noise.
        quick = self._square(Z, min(self.budget.langevin, FIRST_ROUND))
        if quick.exact:
            return quick
        signal = Z[:, :rank] if floored else Z
        found = self._confirmed(signal, self._overcomplete_starts(signal))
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
        best = self._confirmed(Z, self._starts(Z, steps))
        if self.s >= Z.shape[1] and not best.unique:
            # Any rows can be the atoms, which gives each column d - 1 zeros.
            D = Z[qr(Z.T, mode="r", pivoting=True)[1][: Z.shape[1]]]
            rows = sparsest(Z, Candidate(Z @ np.linalg.inv(D), D, 0.0), self.s, self.copies)
            return rows if rows.beats(best) else best
        return best

    def _starts(self, Z: Floats, budget: int) -> Iterator[Candidate]:
        """Where independent random starts end, the cheapest first."""
        d, trace = Z.shape[1], self.trace
        singles, deadline = Z.astype(np.float32), trace.iterations + budget
        if budget == 0:
            yield self._climb(Z, singles, maximise_kurtosis)
            return
        if d <= MAX_ATOMS and (W := sparsest_directions(Z, self.s, self.rng)) is not None:
            yield polish(Z, W, self.s, trace)
        ascents: list[Ascent] = [maximise_kurtosis]
        one_signed = looks_one_signed(singles)
        if one_signed and self.s < d:
            ascents.append(partial(find_simplex, s=self.s))
        sparse = self.s <= VERY_SPARSE * d or kurtosis_at_least(singles) > VERY_PEAKED
        for turn in range(2):
            for ascent in ascents if sparse else ascents[1:]:
                yield self._climb(Z, singles, ascent)
            if one_signed and turn == 0:
                yield from self._cones(Z, singles)

        walk, guessed = None, 0
        for stint in (FIRST_STINT * 3**turn for turn in count()):
            if trace.iterations >= deadline:
                return
            if walk is None or walk.ended:
                walk = Walk(Z, singles, choose_score(singles, self.s), self.s, self.rng, trace)
            yield walk.advance(min(stint, deadline - trace.iterations))
            if walk.found_at is not None:
                deadline = max(deadline, walk.found_at + budget)
            # The walk's score supposes that all atoms are used alike, and these do not.
            for ascent in ascents:
                yield self._climb(Z, singles, ascent)
            if one_signed:
                yield from self._cones(Z, singles)
            # It also supposes that rows use all the atoms that they may.
            if guessed < GUESSING_ROUNDS and trace.iterations < deadline:
                guessed += 1
                lower = [Score.three_levels(x) for x in DENSITIES_GUESSED if x < 0.8 * self.s / d]
                for score in (Score.peaked(), *lower) if lower else ():
                    guess = Walk(Z, singles, score, self.s, self.rng, trace)
                    yield guess.advance(min(stint, LONGEST_GUESS, deadline - trace.iterations))
            # With few rows the scores may all peak in the wrong place, but few atoms can be hit on.
            if self.s < d <= FEW_ATOMS:
                rows = unit_rows(Z[self.rng.choice(len(Z), d, replace=False)])
                yield alternate(Z, rows, self.s, 20, self.rng, trace)

    def _climb(self, Z: Floats, singles: Singles, ascent: Ascent) -> Candidate:
        W, steps = ascent(singles, random_rotation(singles, self.rng))
        self.trace.iterations += steps
        return self._polish(Z, W)

    def _cones(self, Z: Floats, singles: Singles) -> Iterator[Candidate]:
        for W, steps in narrowest_cones(singles, random_rotation(singles, self.rng)):
            self.trace.iterations += steps
            yield self._polish(Z, W)

    def _polish(self, Z: Floats, W: Floats | Singles) -> Candidate:
        return polish(Z, unit_rows(W.T.astype(np.float64)).T, self.s, self.trace)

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
        return len(fit.D) > fit.D.shape[1] or (full and fit.unique is None)


def _rank_under_noise(scales: Floats) -> int:
    """How many columns stand clear above a flat floor of noise: all of them if there is none."""
    steps = np.flatnonzero((scales[:-1] > 2 * scales[1:]) & (scales[1:] < 1.6 * scales[-1]))
    return int(steps[0]) + 1 if len(steps) and steps[0] + 2 < len(scales) else len(scales)
