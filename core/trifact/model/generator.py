"""Draw the matrices of a trial from (seed, data parameters, index)."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np

from trifact.common.arrays import Floats, Integers
from trifact.model.latent import low_rank, perturbed_orthogonal
from trifact.model.sparse_rows import SparseRows
from trifact.model.streams import fill_sparse_rows
from trifact.study.seeding import stream_family, stream_key

_ENTRIES_PER_BLOCK = 2**19
_LATENT_PARAMETERS = ("k", "perturbation", "rank")
_FACTOR_PARAMETERS = (
    *("n", "m", "s_a", "s_b", "amp_min_a", "amp_min_b", "amp_max_a", "amp_max_b", "latent_seed"),
    *_LATENT_PARAMETERS,
)


@dataclass(frozen=True)
class StreamedRows:
    """A coefficient matrix that is drawn again, block by block, each time that it is read."""

    key: int
    count: int
    k: int
    s: int
    amplitude: tuple[float, float]

    def take(self, rows: Integers) -> SparseRows:
        columns = np.empty((len(rows), self.s), dtype=np.int64)
        values = np.empty((len(rows), self.s))
        fill_sparse_rows(self.key, rows, *self.amplitude, columns, values, self.k)
        return SparseRows(columns, values, self.k)

    def blocks(self) -> Iterator[SparseRows]:
        step = max(1, _ENTRIES_PER_BLOCK // self.s)
        for start in range(0, self.count, step):
            yield self.take(np.arange(start, min(start + step, self.count)))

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
    """The factors of one setting, from the keys of a trial."""

    def __init__(self, seed: int, parameters: Mapping[str, Any]) -> None:
        self._parameters = parameters
        self.family = stream_family(seed, *map(parameters.get, _FACTOR_PARAMETERS))
        self._fixed_latent = None
        if "latent_seed" in parameters:
            identity = (parameters["latent_seed"], *map(parameters.get, _LATENT_PARAMETERS))
            self._fixed_latent = self._latent(partial(stream_key, stream_family(identity), index=0))

    def latent(self, key: Keys) -> Floats:
        return self._latent(key) if self._fixed_latent is None else self._fixed_latent

    def _latent(self, key: Keys) -> Floats:
        p, keys = self._parameters, (key("latent 0"), key("latent 1"))
        if "rank" in p:
            return low_rank(keys, p["k"], p["rank"])
        return perturbed_orthogonal(keys, p["k"], p["perturbation"])

    def side(self, key: Keys, side: str) -> Coefficients:
        p, size = self._parameters, "n" if side == "a" else "m"
        amplitude = (p[f"amp_min_{side}"], p[f"amp_max_{side}"])
        rows = StreamedRows(key(side), p[size], p["k"], p[f"s_{side}"], amplitude)
        if rows.count * rows.s > _ENTRIES_PER_BLOCK:
            return rows
        return rows.take(np.arange(rows.count))
