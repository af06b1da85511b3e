"""Draw the matrices of a trial from (seed, data parameters, index)."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Protocol

import numpy as np

from trifact.common.arrays import Floats, Integers
from trifact.model.latent import LatentLaw
from trifact.model.model_parameters import OTHER_MODELS
from trifact.model.row_law import RowLaw, fill_sparse_rows, row_counts
from trifact.model.sparse_rows import SparseRows
from trifact.study.parts import Option
from trifact.study.seeding import stream_family, stream_key, trial_rng

_ENTRIES_PER_BLOCK = 2**19
_PADDED_ENTRIES = 2**17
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
        width = self.law.widest
        if self.counts_vary:
            width = row_counts(self.key, rows, self.law).max(initial=1)
        return self._drawn(rows, width)

    def _drawn(self, rows: Integers, width: int) -> SparseRows:
        columns, values = np.empty((len(rows), width), np.int64), np.empty((len(rows), width))
        fill_sparse_rows(self.key, rows, self.law, columns, values)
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
                values[places] *= drawn[rows[places] - first, :width]
        return SparseRows(columns, values, self.k)

    def blocks(self) -> Iterable[SparseRows]:
        """Every row once, in no stated order."""
        return self._held if self.count * self.law.mean <= _ENTRIES_PER_BLOCK else self._streamed()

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
            counts = row_counts(self.key, rows, self.law)
            rows = rows[np.argsort(counts.astype(np.uint16), kind="stable")]  # a radix sort
            for count, end in enumerate((sizes := np.bincount(counts)).cumsum()):
                if sizes[count]:
                    yield self._drawn(rows[end - sizes[count] : end], max(count, 1))

    @property
    def dense(self) -> Floats:
        return self.take(np.arange(self.count)).dense


Coefficients = SparseRows | StreamedRows


class Keys(Protocol):
    def __call__(self, purpose: str) -> int: ...


@dataclass(frozen=True)
class Instance:
    """One R = A S Bᵀ, and the keys of the streams for whatever else its trial draws."""

    a: Coefficients
    latent: Floats
    b: Coefficients
    key: Keys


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
        self.latent_law, self._fixed_latent = LatentLaw.of(setting), None
        if "latent_seed" in setting:
            # `condition` is left out, so that a sweep of it keeps the singular vectors.
            identity = (setting["latent_seed"], *map(setting.get, _LATENT_PARAMETERS))
            self._fixed_latent = self.latent(partial(stream_key, stream_family(identity), index=0))

    def latent_gaussians(self, key: Keys) -> tuple[Floats, Floats]:
        """What `latent_law.matrix` makes a trial's S from, unless `latent_seed` fixes S."""
        return self.latent_law.gaussians((key("latent 0"), key("latent 1")))

    def latent(self, key: Keys) -> Floats:
        if self._fixed_latent is None:
            return self.latent_law.matrix(*self.latent_gaussians(key))
        return self._fixed_latent

    def streamed(self, key: int, side: str) -> StreamedRows:
        """A or B from one stream, with no row drawn yet."""
        return StreamedRows(key, *self._rows[side])

    def side(self, key: Keys, side: str) -> Coefficients:
        rows = self.streamed(key(side), side)
        if rows.count * rows.law.widest > (
            _PADDED_ENTRIES if rows.counts_vary else _ENTRIES_PER_BLOCK
        ):
            return rows
        return rows.take(np.arange(rows.count))
