"""Random changes to a draw, each reversible under the model.

Undoing those that fall below a level therefore leaves the model, given that level, as it is.
"""

import math
from dataclasses import dataclass
from itertools import compress
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from trifact.common.arrays import Flags, Floats, Integers
from trifact.kinds.bounds import row_statistics
from trifact.kinds.splitting.margins import TIE, VIOLATED
from trifact.kinds.splitting.population import Population, Problem
from trifact.kinds.splitting.row_copies import Rng, Undo
from trifact.model.row_law import RowLaw

_SHARE_OF_ROWS, _CHEAP_ROWS = 0.2, 200
_PROBES = 8
_TELLING = 0.01  # of the greatest change that any move makes
_JUMP = 500  # between kinds of margin, as from a verdict to none
# The statistics that read only some rows, with the parameter that counts those.
_SAMPLED = {"y_submatrix_norm": "rows", "angle_shift_acute": "pairs", "angle_shift_obtuse": "pairs"}


class Change(NamedTuple):
    """`undo` takes it back for some draws. It must be, wherever it is not `allowed`."""

    undo: Undo
    allowed: Any = True


class Move(Protocol):
    @property
    def part(self) -> str:
        """What it changes, which the population must hold."""

    def __call__(self, population: Population, step: float, rng: Rng) -> Change:
        """Change every draw. A `step` of 1 is the boldest."""


@dataclass(frozen=True)
class RedrawRows:
    """Draw a share of the rows afresh: of all rows, or of those in the `sample`."""

    part: str
    sample: str = ""

    def __call__(self, population: Population, step: float, rng: Rng) -> Change:
        rows = population.sides[self.part]
        among = self._sampled(population) if self.sample else None
        length = rows.count if among is None else among.shape[1]
        # The rows are exchangeable, so neighbours do as well as any, and are quicker to reach.
        places = rng.integers(length, size=(population.size, 1)) + np.arange(
            math.ceil(step * length)
        )
        np.subtract(places, length, out=places, where=places >= length)
        if among is not None:
            places = np.take_along_axis(among, places, axis=1)
        return Change(rows.exchange(places, rows.fresh(places.shape[1], rng)))

    def _sampled(self, population: Population) -> Integers:
        draws, source = population.problem.draws, population.sides[self.part].source
        choose = getattr(row_statistics, f"sampled_{self.sample}")
        keys = draws.bundle(population.indices.tolist()).keys
        return np.asarray(choose(source.count, keys, self.part, draws.parameters[self.sample]))


@dataclass(frozen=True)
class RescaleExtreme:
    """A Metropolis step on the largest or the smallest magnitude, which must stay so.

    Under an unbounded law one entry can cause a violation, and no fresh row would outdo it.
    """

    part: str
    largest: bool

    def __call__(self, population: Population, step: float, rng: Rng) -> Change:
        rows, each = population.sides[self.part], np.arange(population.size)
        row, place, runner_up = rows.extremes(self.largest)
        block = rows.columns[each, row][:, None], rows.values[each, row][:, None]
        old, logs = abs(block[1][each, 0, place]), 2 * step * rng.standard_normal(population.size)
        new = old * np.exp(logs)
        gain = logs + _log_density(rows.source.law, new) - _log_density(rows.source.law, old)
        allowed = (new > runner_up) == self.largest
        allowed &= gain > -rng.standard_exponential(population.size)
        block[1][each, 0, place] *= np.exp(logs)
        return Change(rows.exchange(row[:, None], block), allowed)


def _log_density(law: RowLaw, sizes: Floats) -> Floats:
    squares = (sizes / law.high) ** 2
    if law.degrees == math.inf:
        return -squares / 2
    return -(law.degrees + 1) / 2 * np.log1p(squares / law.degrees)


def _replacing(arrays: list[Any], news: list[Any]) -> Change:
    olds = [array.copy() for array in arrays]
    for array, new in zip(arrays, news, strict=True):
        array[:] = new

    def undo(draws: Integers) -> None:
        for array, old in zip(arrays, olds, strict=True):
            array[draws] = old[draws]

    return Change(undo)


@dataclass(frozen=True)
class TurnLatent:
    """An autoregressive step of the Gaussians behind S."""

    part: ClassVar[str] = "latent"

    def __call__(self, population: Population, step: float, rng: Rng) -> Change:
        kept, olds = math.sqrt(1 - step), population.gaussians
        news = [kept * old + math.sqrt(step) * rng.standard_normal(old.shape) for old in olds]
        return _replacing([*olds, population.latents], [*news, population.latents_of(news)])


@dataclass(frozen=True)
class Resample:
    """A new index, and with it new sampled rows and pairs, and a new `rng` for plug-ins."""

    part: ClassVar[str] = "index"

    def __call__(self, population: Population, step: float, rng: Rng) -> Change:
        return _replacing([population.indices], [rng.integers(2**62, size=population.size)])


def boldest_step(population: Population, move: Move) -> float:
    """Where Gram matrices are all that is measured, a move costs as much as the rows it draws."""
    if population.problem.gram_sides and isinstance(move, RedrawRows):
        return min(1.0, max(_SHARE_OF_ROWS, _CHEAP_ROWS / population.sides[move.part].count))
    return 1.0


def attempt(
    population: Population, move: Move, step: float, claim: int, level: float, rng: Rng
) -> float:
    """Make the move, and undo it where the margin falls to the level. Returns the share kept."""
    undo, allowed = move(population, step, rng)
    table = population.measured()
    margins = population.problem.margins(table)
    kept = (margins[claim] > level) & allowed
    undo(np.flatnonzero(~kept))
    population.table[kept], population.margins[:, kept] = table[kept], margins[:, kept]
    return float(kept.mean())


def _telling(probes: Population, moves: list[Move], rng: Rng) -> Flags:
    """Whether each move changes each claim's margin. With too few margins to tell, all do."""
    changes = np.empty((len(moves), *probes.margins.shape))
    for change, move in zip(changes, moves, strict=True):
        undo, _ = move(probes, 1.0, rng)
        change[:] = abs(probes.problem.margins(probes.measured()) - probes.margins)
        undo(np.arange(probes.size))
    sizes = np.where(changes < _JUMP, changes, 0).max(axis=2)
    is_blind = (abs(probes.margins) < VIOLATED).mean(axis=1) < 0.5
    telling: Flags = sizes > _TELLING * sizes.max(axis=0) + TIE
    return telling | (changes >= _JUMP).any(axis=2) | is_blind


def moves_by_claim(problem: Problem, rng: Rng) -> list[list[Move]]:
    """For each claim, the moves that reach what it reads. Trying each on a few draws tells."""
    sides = sorted(problem.gram_sides or "ab")
    tried: list[Move] = [RedrawRows(side) for side in sides]
    unbounded = [side for side in sides if problem.draws.generator.streamed(0, side).law.degrees]
    if not problem.gram_sides:
        tried += [TurnLatent()] * ("latent_seed" not in problem.draws.parameters) + [Resample()]
        tried += [RescaleExtreme(side, largest=False) for side in unbounded]
    probes = Population(problem, {move.part for move in tried}, _PROBES, rng)
    telling = _telling(probes, tried, rng)

    found = []
    for claim, flags in zip(problem.margins.check.claims, telling.T, strict=True):
        own = list(compress(tried, flags)) or list(tried)
        for side in (side for side in sides if RedrawRows(side) in own):
            own += [RescaleExtreme(side, largest=True)] * (side in unbounded)
            samples = {v for name, v in _SAMPLED.items() if f"{name}_{side}" in claim.statistics}
            if probes.sides[side].count > 1:
                own += [RedrawRows(side, sample) for sample in sorted(samples)]
        found.append(own)
    return found
