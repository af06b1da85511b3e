"""Fits of known entries at any k and s, each begun from one dense fit."""

from bisect import bisect
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from trifact.common.arrays import Floats
from trifact.fitting.choice import TRYING
from trifact.fitting.completion.observations import Observations
from trifact.fitting.completion.path import MET, Judge
from trifact.fitting.completion.shrunk import DORMANT, Shrunk
from trifact.fitting.sides import learn_side
from trifact.solving.coding import Coding
from trifact.solving.linear import row_energies
from trifact.solving.pursuit import largest
from trifact.solving.search import BRIEF, Budget

# Factors stand clear of the noise when they leave less than this share of the baseline's error,
# or when one is well awake and GAP times as strong as the next.
CLEAR, GAP = 0.5, 2
# Dense fits have this many components more than are asked for, which opens ways round local optima.
SPARE = 4
# Where they do not, atoms learned at this sparsity serve any greater one as well.
SHARED_ATOMS = 4
# Sweeps go on while each lowers the error by this share.
GAIN = 0.003
# While sizes are tried, a sparse fit that starts this near the dense one's error stays there.
NEAR = 0.02
MOST_ROUNDS = 40
# Fits are remembered up to about this many numbers.
REMEMBERED = 20_000_000


@dataclass(frozen=True)
class _Rounds:
    """Each round has `sweeps` dense sweeps, at this `share` of the shrinkage under which nothing
    new would grow. They end after `patience` rounds that gain little."""

    share: float
    sweeps: int
    patience: int


_MENDING, _DIGGING = _Rounds(0.5, 4, 1), _Rounds(0.3, 2, 8)


class Candidates:
    """`fit(k, sparsity)` is the fit of `data` that the judge likes best, for k up to `most`.

    `budget` ends the search for atoms where they stand clear of the noise. Elsewhere it is brief.
    """

    def __init__(
        self, data: Observations, judge: Judge, most: int, rng: np.random.Generator, budget: Budget
    ) -> None:
        self.judge, self._rng, self._budget = judge, rng, budget
        self.baseline_error = judge.error_of(data.baseline.at(judge.positions))
        self.dense = judge.dense_fit(data, most, rng)
        self.dense_error = judge.error(self.dense)
        size = sum(len(half.X) for half in self.dense.halves) * len(self.dense.strengths)
        self.fit = lru_cache(max(REMEMBERED // (size + 1), 1))(self._fit)
        self._codings = lru_cache(1)(self._learn_from_dense)

    def is_clear(self, k: int, s: int) -> bool:
        """Whether more than s of the first k components stand clear of the noise."""
        strengths = self.dense.strengths[s : k + 1]
        gap = np.any(strengths[:-1] > np.maximum(GAP * strengths[1:], self.dense.shrinkage / 2))
        return bool(gap) or self.dense_error < CLEAR * self.baseline_error

    def least_rank(self) -> Shrunk:
        """The dense fit without the components that only soak up what is left of its error."""
        ranks = range(1, len(self.dense.strengths))
        bar = max(2 * self.dense_error, MET * self.judge.size)
        spare = bisect(ranks, False, key=lambda r: self.judge.error(self.dense.truncated(r)) <= bar)
        return self.dense.truncated(spare + 1)

    def forget(self) -> None:
        """Free the memory of all fits, once one has been chosen."""
        del self.dense, self.fit, self._codings

    def squares(self, k: int, sparsity: tuple[int, int]) -> Floats:
        return self.judge.squares(self.fit(k, sparsity))

    def from_too_few(self, k: int, sparsity: tuple[int, int]) -> Shrunk:
        """A fit of fewer entries than a dense one needs.

        Under little shrinkage a dense fit predicts badly, but a few true atoms show in it. Each
        round of relearning keeps them, and finds more in what they leave.
        """
        fit = self.dense.truncated(0)
        for _ in range(2):
            fit = self._loosened(fit, k, _DIGGING)
        return self._relearned(self._sparse(fit, k, sparsity), k, sparsity, _DIGGING)

    def _fit(self, k: int, sparsity: tuple[int, int]) -> Shrunk:
        judge = self.judge
        if min(sparsity) >= min(k, len(self.dense.strengths)):
            return judge.eased(self.dense.truncated(k), GAIN, patience=1)
        shared = min(sparsity[0], SHARED_ATOMS), min(sparsity[1], SHARED_ATOMS)
        learned = sparsity if self.is_clear(k, min(sparsity)) else shared
        fit = _with_atoms(self.dense.truncated(k), self._codings(k, learned), sparsity).swept()
        if self._budget is not TRYING:
            self._codings.cache_clear()
            fit = judge.eased(fit, GAIN, patience=3)
        elif abs(judge.error(fit) - self.dense_error) > NEAR * self.dense_error:
            fit = judge.eased(fit, GAIN, patience=1)
        # Where the rows do seem sparse, a few wrong atoms may be all that is left to mend.
        if judge.error(fit) < max(0.97 * self.dense_error, CLEAR / 2 * self.baseline_error):
            fit = judge.eased(fit, 10 * GAIN, patience=3)
            return self._relearned(fit, k, sparsity, _MENDING)
        return fit

    def _relearned(self, fit: Shrunk, k: int, sparsity: tuple[int, int], rounds: _Rounds) -> Shrunk:
        """Loosen the fit and learn its atoms again, round after round."""
        judge, best, idle = self.judge, fit, 0
        for _ in range(MOST_ROUNDS):
            if idle == rounds.patience or judge.is_met(best):
                break
            fit = self._sparse(self._loosened(fit, k, rounds), k, sparsity)
            judge.tick(fit)
            # Easing pays once most atoms are right. Before that it fits the wrong ones.
            if rounds is _MENDING or judge.error(fit) < CLEAR * self.baseline_error:
                fit = judge.eased(fit, 10 * GAIN, patience=2)
            idle = 0 if judge.error(fit) < 0.98 * judge.error(best) else idle + 1
            best = min(best, fit, key=judge.error)
        return judge.eased(best, GAIN, patience=1)

    def _loosened(self, fit: Shrunk, k: int, rounds: _Rounds) -> Shrunk:
        """A dense fit from a sparse one, in which missing components have had time to grow."""
        fit = fit.widened(k + SPARE, self._rng, reset=True)
        for sweep in range(rounds.sweeps):
            fit = fit.swept(1 if sweep else rounds.share, DORMANT)
        return fit.truncated(k)

    def _sparse(self, fit: Shrunk, k: int, sparsity: tuple[int, int]) -> Shrunk:
        fit = _with_atoms(fit, self._learn(fit, k, sparsity, BRIEF), sparsity)
        return fit.swept()

    def _learn_from_dense(self, k: int, sparsity: tuple[int, int]) -> list[Coding]:
        budget = self._budget if self.is_clear(k, min(sparsity)) else BRIEF
        return self._learn(self.dense.truncated(k), k, sparsity, budget)

    def _learn(
        self, fit: Shrunk, k: int, sparsity: tuple[int, int], budget: Budget
    ) -> list[Coding]:
        codings = []
        for half, s in zip(fit.halves, sparsity, strict=True):
            norms = np.sqrt(row_energies(half.U.T))
            codings.append(learn_side(half.U / norms, norms, k, s, self._rng, budget, False))
        return codings


def _with_atoms(fit: Shrunk, codings: list[Coding], sparsity: tuple[int, int]) -> Shrunk:
    """The dense fit in terms of these atoms. Its next sweep makes the rows sparse."""
    halves = []
    for half, coding, s in zip(fit.halves, codings, sparsity, strict=True):
        if s < len(fit.strengths):
            X, D = coding.coefficients, coding.dictionary
            rest = (half.U - X @ D) @ np.linalg.pinv(D)
            # The atoms that a row has come first, then those that least squares would add.
            support = largest(np.where(X != 0, np.inf, rest), s)
            half = replace(half, X=X + rest, D=D, support=support)
        halves.append(half)
    return replace(fit, halves=(halves[0], halves[1]))
