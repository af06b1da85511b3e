"""From the known entries of a matrix to its factors and offsets."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from trifact.common.arrays import Floats
from trifact.fitting.candidates import CLEAR, SPARE, Candidates
from trifact.fitting.choice import TRYING, Sizes, SizeSearch, Tried, Validation
from trifact.fitting.completed import exact_factors, shrunk_factors
from trifact.fitting.completion.observations import Baseline, Observations, fit_baseline
from trifact.fitting.completion.path import Judge
from trifact.fitting.completion.shrunk import Shrunk
from trifact.fitting.factors import EXACT, Factors
from trifact.fitting.inputs import require_finite, require_room
from trifact.fitting.known import KnownEntries
from trifact.fitting.scaling import by_largest
from trifact.fitting.sizes import most_components
from trifact.fitting.stage_bar import progress_bar
from trifact.solving.search import Budget

HELD_OUT, MOST_HELD_OUT = 0.1, 100_000
# Offsets must lower the held-out error by this share: alone to be tried, and then to be kept.
OFFSETS_GAIN = 0.01
# A dense fit that leaves less than this share of the baseline's error may be on its way to zero.
NEARLY_EXACT = 0.02
# Sparsity will not make up for a dense fit that is this many times worse than its rival.
HOPELESS = 1.3
FINAL_SWEEPS = 2


def fit_known(
    known: KnownEntries,
    k: int | None,
    sparsity: tuple[int, int] | None,
    rng: np.random.Generator,
    progress: bool,
    budget: Budget,
    observe: Callable[[int, Floats], object] | None,
) -> Factors:
    """`fit_matrix` for a matrix with gaps.

    A tenth of the entries is held out to choose the shrinkage, the offsets and any missing size.
    The chosen fit then goes on with all entries.
    """
    if len(known.values) < 2:
        raise ValueError(f"a fit needs two known entries, but there are {len(known.values)}")
    require_room(known.shape, k or max(sparsity or (1,)))
    require_finite(known)
    values, unit = by_largest(known.values)
    known, sweeps = replace(known, values=values), count()
    with progress_bar("Sweeps", None, progress) as bar:

        def tick(fit: Shrunk) -> None:
            next(sweeps)
            bar.update()
            for side, half in enumerate(fit.halves):
                if observe and half.support is not None and len(half.D) == k:
                    observe(side, half.X / fit.data.baseline.scales[side][:, None])

        held, rest = _split(known, HELD_OUT, rng)
        judge = Judge(held.positions, held.values, float(np.sqrt(np.mean(values**2))), tick)
        factors = _Fitting(known, rest, judge, k, sparsity, rng, budget).best()
    total = next(sweeps) + FINAL_SWEEPS
    return replace(factors.times(unit), side_iterations=(total, total))


def _split(
    known: KnownEntries, share: float, rng: np.random.Generator
) -> tuple[KnownEntries, KnownEntries]:
    """The held-out entries and the rest, of which at least one is not zero."""
    total = len(known.values)
    size = min(max(round(share * total), 1), MOST_HELD_OUT)
    while True:
        held = np.zeros(total, dtype=bool)
        held[rng.choice(total, size, replace=False)] = True
        if known.values[~held].any():
            return known.only(held), known.only(~held)


@dataclass(frozen=True)
class _Fitting:
    """Fits of `rest` are compared by the judge, and then finished on all that is `known`."""

    known: KnownEntries
    rest: KnownEntries
    judge: Judge
    k: int | None
    sparsity: tuple[int, int] | None
    rng: np.random.Generator
    budget: Budget

    def best(self) -> Factors:
        """The better of the fits with offsets and without."""
        judge, offsets = self.judge, self._baseline(with_offsets=True)
        alone = judge.error_of(offsets.at(judge.positions))
        if alone >= (1 - OFFSETS_GAIN) * judge.error_of(0.0) or not offsets.spreads[0]:
            plain = self._finished(self._candidates(self._baseline(with_offsets=False)), alone)
            return self._from_too_few(plain) or plain
        fits = self._candidates(offsets)
        rank = len(fits.dense.strengths)  # zero if the offsets leave nothing at all
        if rank and not fits.is_clear(self.k or rank, 1):
            return self._finished(fits, alone)
        # Factors of one sign have a mean, which offsets would take over at the cost of sparsity.
        rivals = self._candidates(self._baseline(with_offsets=False))
        if self.k and rank:
            without, best = (judge.error(each.dense.truncated(self.k)) for each in (rivals, fits))
            if without > HOPELESS * best + NEARLY_EXACT * alone:
                rivals.forget()
                return self._finished(fits, alone)
        plain = self._finished(rivals, alone)
        if plain.exact or not rank:
            return plain
        other = self._finished(fits, alone)
        assert plain.validation
        assert other.validation
        better = other.validation.held_out < (1 - OFFSETS_GAIN) * plain.validation.held_out
        return other if better else plain

    def _from_too_few(self, first: Factors) -> Factors | None:
        """A second try where the rank needs more entries than there are, but sparse rows do not."""
        known, (n, m), errors = self.known, self.known.shape, first.validation
        assert errors
        if not (self.k and self.sparsity) or errors.held_out <= CLEAR * errors.offsets:
            return None
        free = n * self.sparsity[0] + m * self.sparsity[1] + self.k**2
        if not 3 * free < len(known.values) < self.k * (n + m - self.k):
            return None
        # Every entry counts here, and what success looks like shows in a few.
        held, rest = _split(known, HELD_OUT / 10, self.rng)
        again = replace(
            self, rest=rest, judge=replace(self.judge, positions=held.positions, values=held.values)
        )
        alone = again.judge.error_of(again._baseline(with_offsets=True).at(held.positions))
        fits = again._candidates(again._baseline(with_offsets=False))
        fit = fits.from_too_few(self.k, self.sparsity)
        fits.forget()
        if again.judge.error(fit) / alone > 0.9 * errors.held_out / errors.offsets:
            return None
        return again._on_all_as_factors(fit, (self.k, self.sparsity), alone, ())

    def _baseline(self, with_offsets: bool) -> Baseline:
        return fit_baseline(self.rest.positions, self.rest.values, self.rest.shape, with_offsets)

    def _candidates(self, baseline: Baseline) -> Candidates:
        rest, most = self.rest, self.k + SPARE if self.k else most_components(self.rest.shape)
        budget = self.budget if self.k and self.sparsity else TRYING
        data = Observations.of(rest.positions, rest.values, baseline)
        return Candidates(data, self.judge, min(most, *rest.shape), self.rng, budget)

    def _finished(self, fits: Candidates, alone: float) -> Factors:
        """The chosen one of these fits, on all entries. `alone` is the error of offsets alone."""
        judge, size = self.judge, self.judge.size
        if fits.dense_error <= max(NEARLY_EXACT * fits.baseline_error, EXACT * size):
            # A matrix that its rank completes can go to the solver of complete matrices.
            fit = fits.least_rank()
            rank = len(fit.strengths)
            enough = all(counts[counts > 0].min() >= rank for counts in self.known.counts())
            if enough and rank <= (self.k or rank) and (factors := self._exact(self._on_all(fit))):
                return self._validated(factors, judge.error(fit), alone, ())

        entries = len(judge.values)
        search = SizeSearch(fits.squares, size * entries**0.5, alone * entries**0.5)
        sizes = search.choose(self.k, self.sparsity, len(fits.dense.strengths))
        fit = fits.fit(*sizes)
        fits.forget()
        return self._on_all_as_factors(fit, sizes, alone, search.curve(entries))

    def _on_all_as_factors(
        self, fit: Shrunk, sizes: Sizes, alone: float, curve: tuple[Tried, ...]
    ) -> Factors:
        error, rounding = self.judge.error(fit), EXACT * self.judge.size
        fit = self._on_all(fit)
        factors = self._exact(fit) if error <= max(CLEAR * alone, rounding) else None
        factors = factors or shrunk_factors(fit, self.known, sizes)
        return self._validated(factors, error, alone, curve)

    def _on_all(self, fit: Shrunk) -> Shrunk:
        known = self.known
        fit = replace(fit, data=Observations.of(known.positions, known.values, fit.data.baseline))
        for _ in range(FINAL_SWEEPS):
            fit = fit.swept()
        return fit

    def _exact(self, fit: Shrunk) -> Factors | None:
        known = self.known
        fit = replace(self.judge, positions=known.positions, values=known.values).converged(fit)
        return exact_factors(fit, known, self.k, self.sparsity, self.rng, self.budget)

    def _validated(
        self, factors: Factors, held_out: float, alone: float, curve: tuple[Tried, ...]
    ) -> Factors:
        judge = self.judge
        fitted = factors.relative_error * judge.size
        # The factors of a completion can be unique only if the entries settle that completion.
        settled = held_out <= 100 * EXACT * judge.size
        unique = None if factors.unique and not settled else factors.unique
        validation = Validation(len(judge.values), held_out, alone, fitted, curve)
        return replace(factors, unique=unique, validation=validation)
