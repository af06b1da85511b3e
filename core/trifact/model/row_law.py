"""The law of a row of A or B, and the kernel that draws any row alone.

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
from trifact.model.streams import uniform_at, unit_interval, word_at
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
    """All that the kernel needs. No row has more than `widest` nonzeros.

    An empty table is not in use: `counts` is for Bernoulli supports, `atoms` for skewed ones, and
    `edges` for values from Student's t, which are then multiplied by `high`.
    """

    k: int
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
            len(counts.tails) - 2 if len(counts.tails) else s,
            setting[f"signs_{side}"] == "positive",
            float(low),
            float(high),
            float(degrees),
            layer_edges(degrees) if degrees else np.empty(0),
            counts,
            _power_law(k, skew) if skew else _UNUSED,
        )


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
def fullest_row(key: int, rows: Integers, law: RowLaw) -> int:
    """The most nonzeros in any of these rows."""
    tails, guide = law.counts
    if not tails.size:
        return law.widest
    least = 1 - 2.0**-53
    for row in rows:
        least = min(least, uniform_at(key, 2 * (row * (law.widest + 1) + law.widest)))
    return _invert(tails, guide, 0, least)


@njit(cache=True)
def fill_sparse_rows(
    key: int, rows: Integers, law: RowLaw, columns: Integers, values: Floats
) -> None:
    """Draw the given rows into arrays as wide as `fullest_row`, or wider. Zeros pad each row."""
    k, widest, positive, low, high, degrees, edges, (count_tails, count_guide), atoms = law
    atom_tails, atom_guide = atoms
    stride = widest + (count_tails.size > 0)
    last_used_by = np.full(k + 1, -1)
    if columns.shape[1] > widest or count_tails.size:
        columns.fill(0)
        values.fill(0.0)
    for i in range(rows.size):
        start, count, first_free = 2 * rows[i] * stride, widest, 0
        if count_tails.size:
            count = _invert(count_tails, count_guide, 0, uniform_at(key, start + 2 * widest))
        for j in range(count):
            word = word_at(key, start + 2 * j)
            if atom_tails.size:  # by rejection, from the atoms past those that are all taken
                while True:
                    chance = unit_interval(word) * atom_tails[first_free]
                    column = _invert(atom_tails, atom_guide, first_free, chance)
                    if last_used_by[column] != i:
                        break
                    while last_used_by[first_free] == i:
                        first_free += 1
                    word = word_at(word, 0)
            else:  # Floyd's algorithm
                newest = k - count + j
                column = int(unit_interval(word) * (newest + 1))
                if last_used_by[column] == i:
                    column = newest
            last_used_by[column] = i
            columns[i, j] = column

            word = word_at(key, start + 2 * j + 1)
            signed = 2 * unit_interval(word) - 1
            if edges.size:  # the word's lowest bits are not in `signed`
                layer = word & (LAYERS - 1)
                size = abs(signed + 2.0**-53) * edges[layer]
                if size >= edges[layer + 1]:
                    size = settle_draw(word, layer, size, degrees, edges)
                size *= high
            else:
                size = low + (high - low) * abs(signed)
            values[i, j] = size if positive else math.copysign(size, signed)
