"""Draw the matrices of a trial from (seed, data parameters, index)."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Protocol

import numpy as np

from trifact.common.arrays import Floats, Integers
from trifact.model.latent import LatentLaw
from trifact.model.model_parameters import HELD_ENTRIES, OTHER_MODELS
from trifact.model.row_law import RowLaw
from trifact.model.sparse_rows import SparseRows
from trifact.model.streams import normals
from trifact.study.parts import Option
from trifact.study.seeding import stream_family, stream_keys, trial_rng

_ENTRIES_PER_BLOCK = 2**19
_PADDED_ENTRIES = 2**17
_WORDS_AT_ONCE = 2**20  # of the trials that are drawn together, so that they stay in the cache
_ENTRIES_PER_CALL = 2**13  # of a user's law. Its draws depend on this
_LATENT_PARAMETERS = ("k", "perturbation", "rank")
_FACTOR_PARAMETERS = (
    *("n", "m", "s_a", "s_b", "amp_min_a", "amp_min_b", "amp_max_a", "amp_max_b", "latent_seed"),
    *_LATENT_PARAMETERS,
)
_IMPLIED = {p.name: p.default for p in OTHER_MODELS if p.implied}


@dataclass(frozen=True)
class StreamedRows:
    """A coefficient matrix that is drawn again, block by block, each time that it is read.

    `magnitudes(rng, size)` is a user's law, which multiplies the values that `law` gives.
    """

    key: int
    count: int
    law: RowLaw
    magnitudes: Callable[[np.random.Generator, int], Floats] | None = None

    @property
    def k(self) -> int:
        return self.law.k

    @property
    def counts_vary(self) -> bool:
        return bool(self.law.counts.tails.size)

    def take(self, rows: Integers) -> SparseRows:
        keys = self.law.row_keys(np.array([self.key]), rows)
        block = self.law.draw(keys, self.law.nonzeros(keys))
        if self.magnitudes:
            # A user's function cannot draw one row alone, so it draws each row's whole run.
            length = max(1, _ENTRIES_PER_CALL // self.law.widest)
            order = np.argsort(rows, kind="stable")
            runs, starts = np.unique(rows[order] // length, return_index=True)
            for run, places in zip(runs.tolist(), np.split(order, starts[1:]), strict=False):
                first = run * length
                shape = min(length, self.count - first), self.law.widest
                rng = trial_rng(self.key.to_bytes(8, "little", signed=True), "magnitudes", run)
                drawn = self.magnitudes(rng, shape[0] * shape[1]).reshape(shape)
                block.values[places] *= drawn[rows[places] - first, : block.width]
        return block

    def blocks(self) -> Iterable[SparseRows]:
        """Every row once, in no stated order."""
        return self._held if self.count * self.law.mean <= HELD_ENTRIES else self._streamed()

    @cached_property
    def _held(self) -> list[SparseRows]:
        return list(self._streamed())

    def _streamed(self) -> Iterator[SparseRows]:
        alike = self.counts_vary and not self.magnitudes
        step = max(1, _ENTRIES_PER_BLOCK // (self.law.mean if alike else self.law.widest))
        for start in range(0, self.count, step):
            rows = np.arange(start, min(start + step, self.count))
            if not alike:
                yield self.take(rows)
                continue
            # Rows of one count need no padding, and the processor foresees where their loops end.
            counts = self.law.nonzeros(keys := self.law.row_keys(np.array([self.key]), rows))
            keys = keys[np.argsort(counts.astype(np.uint16), kind="stable")]  # a radix sort
            for count, end in enumerate((sizes := np.bincount(counts)).cumsum()):
                if size := sizes[count]:
                    yield self.law.draw(keys[end - size : end], np.full(size, count))

    @property
    def dense(self) -> Floats:
        return self.take(np.arange(self.count)).dense


Coefficients = SparseRows | StreamedRows


class Keys(Protocol):
    def __call__(self, purpose: str) -> int: ...


ManyKeys = Callable[[str], Integers]  # for a purpose, the key of each trial's stream


@dataclass(frozen=True)
class Instances:
    """Some R = A S Bᵀ of one shape. `a` and `b` have the rows of each in turn."""

    a: Coefficients
    latents: Floats
    b: Coefficients
    keys: ManyKeys

    def only(self, at: int) -> "Instances":
        a, b = (
            rows.take(np.arange(rows.count).reshape(len(self.latents), -1)[at])
            for rows in (self.a, self.b)
        )
        return Instances(a, self.latents[at : at + 1], b, lambda use: self.keys(use)[at : at + 1])


class Generator:
    """The factors of one setting, from the keys of a trial. `options` has each side's law."""

    def __init__(self, seed: int, setting: Mapping[str, Any], options: Mapping[str, Option]):
        laws = {side: options[f"values_{side}"] for side in "ab"}
        later = [(p.name, setting.get(p.name)) for p in OTHER_MODELS if not p.sets]
        later = [item for item in later if item[1] not in (None, _IMPLIED.get(item[0]))]
        later += [(p.name, setting[p.name]) for law in laws.values() for p in law.parameters]
        self.family = stream_family(seed, *map(setting.get, _FACTOR_PARAMETERS), *later)
        self.is_papers_model, self._rows = not later, {}
        for side, size in zip("ab", "nm", strict=True):
            magnitudes = laws[side].code.load()(setting, side)
            self._rows[side] = setting[size], RowLaw.of(setting, side, magnitudes), magnitudes.draw
        self._sampled_rows = 2 * setting.get("pairs", 0)  # which a measure copies from each side
        self.latent_law, self._fixed_latent = LatentLaw.of(setting), None
        if "latent_seed" in setting:
            # `condition` is left out, so that a sweep of it keeps the singular vectors.
            identity = (setting["latent_seed"], *map(setting.get, _LATENT_PARAMETERS))
            self._fixed_latent = self.latents(partial(stream_keys, stream_family(identity), [0]), 1)

    @cached_property
    def at_once(self) -> int:
        """How many trials to draw together. It is 0 under a user's law, which may fail or hang."""
        sides = [self.streamed(0, side) for side in "ab"]
        if any(rows.magnitudes for rows in sides):
            return 0
        rows = sum((own.count + self._sampled_rows) * (1 + own.law.widest) for own in sides)
        words = 12 * self.latent_law.k**2 + 2 * rows
        return max(1, _WORDS_AT_ONCE // words) if all(map(_is_held, sides)) else 1

    @cached_property
    def may_be_empty(self) -> bool:
        """Whether A or B has no nonzero more often than once in e⁶⁰ trials."""
        return any(law.counts.tails.size and n * law.mean < 60 for n, law, _ in self._rows.values())

    def latents(self, keys: ManyKeys, count: int) -> Floats:
        if self._fixed_latent is not None:
            return self._fixed_latent.repeat(count, axis=0)
        first, second = self.latent_law.sizes
        return self.latent_law.matrices(
            normals(keys("latent 0"), first), normals(keys("latent 1"), second)
        )

    def streamed(self, key: int, side: str) -> StreamedRows:
        """A or B from one stream, with no row drawn yet."""
        return StreamedRows(key, *self._rows[side])

    def side(self, keys: ManyKeys, side: str) -> Coefficients:
        """A or B of each trial in turn, for at most `at_once` trials or just one."""
        own = keys(side)
        rows = self.streamed(int(own[0]), side)
        if len(own) == 1:
            return rows.take(np.arange(rows.count)) if _is_held(rows) else rows
        row_keys = rows.law.row_keys(own, np.arange(rows.count))
        return rows.law.draw(row_keys, rows.law.nonzeros(row_keys))


def _is_held(rows: StreamedRows) -> bool:
    return rows.count * rows.law.widest <= (
        _PADDED_ENTRIES if rows.counts_vary else _ENTRIES_PER_BLOCK
    )
