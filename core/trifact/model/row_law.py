"""The law of a row of A or B, and the kernels that draw any row alone.

Entry j of row r owns the stream's words 2(r·stride + j) and the next: one for its atom and one for
its value. A draw that needs more takes its own word as the key of a further stream.
"""

import math
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from scipy.special import bdtrc

from trifact.common.arrays import Floats, Integers
from trifact.model.laws import Magnitudes
from trifact.model.sparse_rows import SparseRows
from trifact.model.streams import offset_keys, uniform_at, unit_interval, word_at
from trifact.model.ziggurat import LAYERS, layer_edges, settle_draw

_GUIDE = 4096


class Falling(NamedTuple):
    """`tails[j]` is the chance of j or more, and ends at 0. `guide` is where a search can start."""

    tails: Floats
    guide: Integers

    @classmethod
    def of(cls, tails: Floats) -> "Falling":
        tails = np.append(tails / tails[0], 0.0)
        tops = np.arange(1, _GUIDE + 1) / _GUIDE
        return cls(tails, np.searchsorted(-tails, -tops, side="right") - 1)


_UNUSED = Falling(np.empty(0), np.empty(0, np.int64))


class RowLaw(NamedTuple):
    """A row has `mean` nonzeros on average, and at most `widest`.

    An empty table is not in use: `counts` is for Bernoulli supports, `atoms` for skewed ones, and
    `edges` for values from Student's t, which are then multiplied by `high`.
    """

    k: int
    mean: int
    widest: int
    positive: bool
    low: float
    high: float
    degrees: float
    edges: Floats
    counts: Falling
    atoms: Falling

    @classmethod
    def of(cls, setting: Mapping[str, Any], side: str, magnitudes: Magnitudes) -> "RowLaw":
        k, s, skew = setting["k"], setting[f"s_{side}"], setting["atom_skew"]
        low, high, degrees, _ = magnitudes
        counts = _binomial(k, s) if setting[f"support_{side}"] == "bernoulli" else _UNUSED
        if 0 < degrees < math.inf:
            high *= math.sqrt((degrees - 2) / degrees)
        return cls(
            k,
            s,
            len(counts.tails) - 2 if len(counts.tails) else s,
            setting[f"signs_{side}"] == "positive",
            float(low),
            float(high),
            float(degrees),
            layer_edges(degrees) if degrees else np.empty(0),
            counts,
            _power_law(k, skew) if skew else _UNUSED,
        )

    def row_keys(self, keys: Integers, rows: Integers) -> Integers:
        """Where these rows begin in each of these streams."""
        return offset_keys(keys, rows, 2 * (self.widest + (self.counts.tails.size > 0)))

    def nonzeros(self, row_keys: Integers) -> Integers:
        if self.counts.tails.size:
            return _drawn_counts(row_keys, 2 * self.widest, *self.counts)
        return np.full(len(row_keys), self.widest)

    def draw(self, row_keys: Integers, counts: Integers) -> SparseRows:
        """Rows with these `nonzeros`, as wide as the fullest."""
        is_padded = self.counts.tails.size > 0
        shape = len(row_keys), counts.max(initial=1) if is_padded else self.widest
        new = np.zeros if is_padded else np.empty
        columns, values = new(shape, np.int64), new(shape)
        if self.atoms.tails.size:
            _fill_weighted_atoms(row_keys, counts, *self.atoms, columns)
        else:
            _fill_uniform_atoms(row_keys, counts, self.k, columns)
        if self.edges.size:
            _fill_student(row_keys, counts, self.degrees, self.edges, self.high, values)
        else:
            _fill_uniform(row_keys, counts, self.low, self.high, values)
        return SparseRows(columns, np.abs(values, values) if self.positive else values, self.k)


@lru_cache(maxsize=64)
def _binomial(k: int, s: int) -> Falling:
    tails = np.append(1.0, bdtrc(np.arange(k), k, s / k))
    return Falling.of(tails[tails >= 2.0**-53])  # a word cannot tell a rarer count from the last


@lru_cache(maxsize=64)
def _power_law(k: int, skew: float) -> Falling:
    return Falling.of(np.cumsum([float(j) ** -skew for j in range(k, 0, -1)])[::-1])


@njit(cache=True, inline="always")
def _invert(tails: Floats, guide: Integers, least: int, chance: float) -> int:
    """The j, from `least` on, with tails[j + 1] ≤ chance < tails[j]."""
    j = max(least, guide[np.uint64(chance * _GUIDE)])
    while tails[np.uint64(j + 1)] > chance:
        j += 1
    return j


@njit(cache=True)
def _drawn_counts(keys: Integers, position: int, tails: Floats, guide: Integers) -> Integers:
    counts = np.empty(keys.size, np.int64)
    for i in range(keys.size):
        counts[i] = _invert(tails, guide, 0, uniform_at(keys[i], position))
    return counts


@njit(cache=True)
def _fill_uniform_atoms(keys: Integers, counts: Integers, k: int, out: Integers) -> None:
    """Floyd's algorithm. Unsigned indices spare Numba its test for negative ones."""
    last_used_by = np.full(k, -1)
    for i in range(keys.size):
        key, count = keys[i], counts[i]
        for j in range(count):
            newest = k - count + j
            atom = int(uniform_at(key, 2 * j) * (newest + 1))
            is_taken = last_used_by[np.uint64(atom)] == i
            # Neither address depends on `is_taken`, so the next step need not wait for it.
            last_used_by[np.uint64(newest)] = i if is_taken else -1
            last_used_by[np.uint64(atom)] = i
            out[i, j] = newest if is_taken else atom


@njit(cache=True)
def _fill_weighted_atoms(
    keys: Integers, counts: Integers, tails: Floats, guide: Integers, out: Integers
) -> None:
    """By rejection. It skips the leading atoms that are taken, so steep weights cannot stall it."""
    last_used_by = np.full(tails.size, -1)
    for i in range(keys.size):
        first_free = 0
        for j in range(counts[i]):
            word = word_at(keys[i], 2 * j)
            while True:
                atom = _invert(tails, guide, first_free, unit_interval(word) * tails[first_free])
                if last_used_by[np.uint64(atom)] != i:
                    break
                while last_used_by[first_free] == i:
                    first_free += 1
                word = word_at(word, 0)
            last_used_by[np.uint64(atom)] = i
            out[i, j] = atom


@njit(cache=True)
def _fill_uniform(keys: Integers, counts: Integers, low: float, high: float, out: Floats) -> None:
    for i in range(keys.size):
        key = keys[i]
        for j in range(counts[i]):
            signed = 2 * uniform_at(key, 2 * j + 1) - 1
            out[i, j] = math.copysign(low + (high - low) * abs(signed), signed)


@njit(cache=True)
def _fill_student(
    keys: Integers,
    counts: Integers,
    degrees: float,
    edges: Floats,
    scale: float,
    out: Floats,
) -> None:
    for i in range(keys.size):
        key = keys[i]
        for j in range(counts[i]):
            word = word_at(key, 2 * j + 1)
            signed = 2 * unit_interval(word) - 1 + 2.0**-53  # never 0
            layer = word & (LAYERS - 1)  # from bits that are not in `signed`
            size = abs(signed) * edges[layer]
            if size >= edges[layer + 1]:
                size = settle_draw(word, layer, size, degrees, edges)
            out[i, j] = math.copysign(scale * size, signed)
