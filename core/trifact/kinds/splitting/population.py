"""Draws of the model that can be moved, copied and measured together."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from trifact.common.arrays import Flags, Floats
from trifact.kinds.splitting import SPECTRAL, gram_sides
from trifact.kinds.splitting.margins import Margins
from trifact.kinds.splitting.row_copies import Rng, RowCopies
from trifact.model.spectra import gram_spectra
from trifact.model.trial import Bundle, Draws, Trial

# Below this λ_min/λ_max, the rounding that row updates gather could decide a verdict.
_TRUSTED = 1e-6


@dataclass(frozen=True)
class Problem:
    """`measures` are the functions that give the statistics which the margins read.

    `shortcut` gives them all for a bundle, where there is one.
    """

    draws: Draws
    margins: Margins
    measures: Mapping[str, Callable[..., dict[str, float]]]
    shortcut: Callable[[Bundle, Collection[str]], Mapping[str, Floats]] | None = None

    @cached_property
    def gram_sides(self) -> set[str]:
        return gram_sides(self.margins.names)

    def statistics(self, trial: Callable[[], Trial], details: Any = None) -> dict[str, float]:
        """Each measure gets a trial of its own, as it does in a plain experiment."""
        found: dict[str, float] = {}
        for measure in self.measures.values():
            found |= measure(trial(), details)
        return found


class Population:
    """The parts in `held` (of a, b and latent) are kept whole, so that they can be moved.

    Whatever else a draw has, such as its sampled rows, comes from its index, as a trial's does.
    """

    def __init__(self, problem: Problem, held: Collection[str], size: int, rng: Rng) -> None:
        self.problem, self.size, generator = problem, size, problem.draws.generator
        self.indices = rng.integers(2**62, size=size)
        self.sides = {
            side: RowCopies(generator.streamed(0, side), size, rng, side in problem.gram_sides)
            for side in "ab"
            if side in held or side in problem.gram_sides
        }
        self.gaussians: list[Floats] = []
        self.latents = np.empty(0)
        if "latent" in held:
            self.gaussians = [
                rng.standard_normal((size, length)) for length in generator.latent_law.sizes
            ]
            self.latents = self.latents_of(self.gaussians)
        self.table = self.measured()
        self.margins = problem.margins(self.table)

    def latents_of(self, gaussians: list[Floats]) -> Floats:
        return self.problem.draws.generator.latent_law.matrices(*gaussians)

    def trial(self, draw: int) -> Trial:
        trial = self.problem.draws.draw(int(self.indices[draw]))
        trial.bundle = self._bundle([draw])
        return trial

    def _bundle(self, draws: list[int]) -> Bundle:
        bundle = self.problem.draws.bundle(self.indices[draws].tolist())
        for side, rows in self.sides.items():
            setattr(bundle, side, rows.of(draws))
        if self.gaussians:
            bundle.latents = self.latents[draws]
        return bundle

    def measured(self) -> Floats:
        """The table of the statistics that the margins read."""
        names = self.problem.margins.names
        table, pending = np.empty((self.size, len(names))), np.ones(self.size, dtype=bool)
        if self.problem.gram_sides:
            pending[:], found = False, dict[str, Floats]()
            for side in self.problem.gram_sides:
                grams = self.sides[side].grams
                rank, least, greatest = gram_spectra(grams)
                pending |= (rank < grams.shape[1]) | (least < _TRUSTED * greatest)
                columns = rank, np.sqrt(least), np.sqrt(greatest)
                found |= {f"{n}_{side}": own for n, own in zip(SPECTRAL, columns, strict=True)}
            table = np.column_stack([found[name] for name in names])
        draws, step = np.flatnonzero(pending).tolist(), self.problem.draws.at_once
        if self.problem.shortcut and step:
            for some in (draws[first : first + step] for first in range(0, len(draws), step)):
                columns_found = self.problem.shortcut(self._bundle(some), names)
                table[some] = np.column_stack([columns_found[name] for name in names])
            return table
        for draw in draws:
            statistics = self.problem.statistics(partial(self.trial, draw))
            table[draw] = [statistics.get(name, np.nan) for name in names]
        return table

    def refill(self, alive: Flags, rng: Rng) -> None:
        """Copy the survivors, as evenly as can be, into the places of the rest."""
        targets = np.flatnonzero(~alive)
        sources = np.resize(rng.permutation(np.flatnonzero(alive)), len(targets))
        small = [self.indices, self.table, self.margins.T, self.latents, *self.gaussians]
        for array in filter(len, small):
            array[targets] = array[sources]
        for rows in self.sides.values():
            rows.copy(sources, targets)
