"""The starts for a side with as many atoms as dimensions, the cheapest first."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from trifact.common.arrays import Floats, Singles
from trifact.solving.alternation import alternate
from trifact.solving.coding import Candidate, Trace
from trifact.solving.cone import narrowest_cones
from trifact.solving.hunt import ROUND, Hunt
from trifact.solving.linear import unit_rows
from trifact.solving.rotation import (
    find_simplex,
    looks_one_signed,
    maximise_kurtosis,
    random_rotation,
)
from trifact.solving.scores import Score, choose_score, kurtosis_at_least
from trifact.solving.square import polish
from trifact.solving.subsets import MAX_ATOMS, MAX_SETS, sets_needed, sparsest_directions
from trifact.solving.walk import Walk

Ascent = Callable[[Singles, Singles], tuple[Singles, int]]

# Up to this share of nonzeros, the kurtosis leads straight to the atoms.
VERY_SPARSE = 0.17
# So it does from this kurtosis on, whatever s allows.
VERY_PEAKED = 13
FEW_ATOMS = 8
# A walk pauses for other starts after this many steps, and then after three times as many.
FIRST_STINT = 400
# Scores for rows that are sparser than s allows get a few short walks of their own.
DENSITIES_GUESSED = (0.27, 0.6, 0.42)
GUESSING_TURNS, LONGEST_GUESS = (0, 2), 800
# Between these densities the coefficients look nearly Gaussian, and atoms are hunted singly.
HUNTED = (0.25, 0.56)
# Between these a hunt nearly always ends before a walk would, so it goes first and for longer.
HUNTED_FIRST, LEADING_STINTS = (0.29, 0.53), 16


class Portfolio:
    """Independent starts on a white Z whose rows use at most s atoms.

    They share `budget` iterations. Hunts come on top, until `patience` bring no new atom.
    """

    def __init__(
        self, Z: Floats, s: int, budget: int, patience: int, rng: np.random.Generator, trace: Trace
    ) -> None:
        self._Z, self._s, self._budget, self._rng, self._trace = Z, s, budget, rng, trace
        self._patience = patience
        self._singles, self._deadline = Z.astype(np.float32), trace.iterations + budget

    def starts(self) -> Iterator[Candidate]:
        """Where each start ends."""
        Z, s, d = self._Z, self._s, self._Z.shape[1]
        if self._budget == 0:
            yield self._climb(maximise_kurtosis)
            return
        yield from self._subsets(sets_needed(d, s))
        ascents: list[Ascent] = [maximise_kurtosis]
        one_signed = looks_one_signed(self._singles)
        if one_signed and s < d:
            ascents.append(partial(find_simplex, s=s))
        sparse = s <= VERY_SPARSE * d or kurtosis_at_least(self._singles) > VERY_PEAKED
        for turn in range(2):
            yield from map(self._climb, ascents if sparse else ascents[1:])
            if one_signed and turn == 0:
                yield from self._cones()

        score = choose_score(self._singles, s)
        hunted = d > MAX_ATOMS and not one_signed and HUNTED[0] < (score.density or 0) < HUNTED[1]
        hunts = self._hunts(score) if hunted else iter(())
        hunts_lead = HUNTED_FIRST[0] < (score.density or 0) < HUNTED_FIRST[1]
        walk, stint, turn = None, FIRST_STINT, 0
        while self._left > 0:
            if walk is None or walk.ended:
                walk = self._walk(score)
            if hunts_lead:
                yield from self._for_steps(hunts, LEADING_STINTS * stint)
            yield walk.advance(min(stint, self._left))
            yield from self._subsets(3 * MAX_SETS)
            if not hunts_lead:
                yield from self._for_steps(hunts, 2 * stint)
            # The walk's score supposes that all atoms are used alike, and these do not.
            yield from map(self._climb, ascents)
            if one_signed:
                yield from self._cones()
            if turn in GUESSING_TURNS:
                yield from self._guesses(min(stint, LONGEST_GUESS))
            # With few rows the scores may all peak in the wrong place, but few atoms can be hit on.
            if s < d <= FEW_ATOMS:
                rows = unit_rows(Z[self._rng.choice(len(Z), d, replace=False)])
                yield alternate(Z, rows, s, 20, self._rng, self._trace)
            stint, turn = min(3 * stint, self._budget), turn + 1
        yield from filter(None, hunts)

    @property
    def _left(self) -> int:
        return self._deadline - self._trace.iterations

    def _subsets(self, sets: int) -> Iterator[Candidate]:
        few = self._Z.shape[1] <= MAX_ATOMS
        if few and (W := sparsest_directions(self._Z, sets, self._rng)) is not None:
            yield self._polish(W)

    def _guesses(self, steps: int) -> Iterator[Candidate]:
        """Walks for rows that use fewer atoms than they may."""
        most = 0.8 * self._s / self._Z.shape[1]
        lower = [Score.three_levels(density) for density in DENSITIES_GUESSED if density < most]
        for score in (Score.peaked(), *lower) if lower else ():
            if self._left > 0:
                yield self._walk(score).advance(min(steps, self._left))

    def _hunts(self, score: Score) -> Iterator[Candidate | None]:
        """One item for each round of hunting: a fit if most atoms are known, or else None."""
        assert score.density is not None
        hunt, record, idle, tried = None, 0, 0, 0
        while idle + ROUND <= self._patience:
            if hunt is None:
                hunt, tried = Hunt(self._singles, score.density, self._rng), 0
            hunt.round()
            self._trace.iterations += ROUND
            record, idle = (hunt.found, 0) if hunt.found > record else (record, idle + ROUND)
            tried += ROUND if 2 * hunt.found > self._Z.shape[1] else 0
            if hunt.complete or tried > FIRST_STINT:
                # The walk finds what is missing, and mends what was taken for an atom in error.
                yield self._walk(score, hunt.rotation()).advance(FIRST_STINT)
                # Hunting again can only confirm this fit, which is not worth a long wait.
                hunt, idle = None, idle + self._patience // 4
            else:
                yield None

    def _for_steps(self, hunts: Iterator[Candidate | None], steps: int) -> Iterator[Candidate]:
        """Hunt for a while. That has a budget of its own, so the other starts' deadline moves."""
        for _ in range(steps // ROUND):
            before = self._trace.iterations
            found = next(hunts, None)
            self._deadline += self._trace.iterations - before
            if found is not None:
                yield found

    def _walk(self, score: Score, start: Singles | None = None) -> Walk:
        return Walk(self._Z, self._singles, score, self._s, self._rng, self._trace, start)

    def _climb(self, ascent: Ascent) -> Candidate:
        W, steps = ascent(self._singles, random_rotation(self._singles, self._rng))
        self._trace.iterations += steps
        return self._polish(W)

    def _cones(self) -> Iterator[Candidate]:
        for W, steps in narrowest_cones(self._singles, random_rotation(self._singles, self._rng)):
            self._trace.iterations += steps
            yield self._polish(W)

    def _polish(self, W: Floats | Singles) -> Candidate:
        return polish(self._Z, unit_rows(W.T.astype(np.float64)).T, self._s, self._trace)
