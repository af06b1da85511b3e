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
    """All that the kernel needs. A row has `mean` nonzeros on average, and at most `widest`.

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
def row_counts(key: int, rows: Integers, law: RowLaw) -> Integers:
    """The nonzeros in each of these rows."""
    counts, (tails, guide), widest = np.full(rows.size, law.widest), law.counts, law.widest
    for i in range(rows.size if tails.size else 0):
        chance = uniform_at(key, 2 * (rows[i] * (widest + 1) + widest))
        counts[i] = _invert(tails, guide, 0, chance)
    return counts


@njit(cache=True)
def fill_sparse_rows(
    key: int, rows: Integers, law: RowLaw, columns: Integers, values: Floats
) -> None:
    """Draw the given rows into arrays as wide as the fullest, or wider. Zeros pad each row."""
    counts, columns, values = row_counts(key, rows, law), columns[: rows.size], values[: rows.size]
    starts = rows * (2 * (law.widest + (law.counts.tails.size > 0)))
    if counts.sum() < values.size:
        columns.fill(0)
        values.fill(0.0)
    if law.atoms.tails.size:
        _fill_weighted_atoms(key, starts, counts, law.atoms, columns)
    else:
        _fill_uniform_atoms(key, starts, counts, law.k, columns)
    if law.edges.size:
        _fill_student(key, starts, counts, law.degrees, law.edges, law.high, values)
    else:
        _fill_uniform(key, starts, counts, law.low, law.high, values)
    if law.positive:
        np.abs(values, values)


@njit(cache=True)
def _fill_uniform_atoms(
    key: int, starts: Integers, counts: Integers, k: int, out: Integers
) -> None:
    """Floyd's algorithm. Unsigned indices spare Numba its test for negative ones."""
    last_used_by = np.full(k, -1)
    for i in range(starts.size):
        start, count = starts[i], counts[i]
        for j in range(count):
            newest = k - count + j
            atom = int(uniform_at(key, start + 2 * j) * (newest + 1))
            if last_used_by[np.uint64(atom)] == i:
                atom = newest
            last_used_by[np.uint64(atom)] = i
            out[i, j] = atom


@njit(cache=True)
def _fill_weighted_atoms(
    key: int, starts: Integers, counts: Integers, atoms: Falling, out: Integers
) -> None:
    """By rejection. It skips the leading atoms that are taken, so steep weights cannot stall it."""
    tails, guide = atoms
    last_used_by = np.full(tails.size, -1)
    for i in range(starts.size):
        first_free = 0
        for j in range(counts[i]):
            word = word_at(key, starts[i] + 2 * j)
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
def _fill_uniform(
    key: int, starts: Integers, counts: Integers, low: float, high: float, out: Floats
) -> None:
    for i in range(starts.size):
        start = starts[i]
        for j in range(counts[i]):
            signed = 2 * uniform_at(key, start + 2 * j + 1) - 1
            out[i, j] = math.copysign(low + (high - low) * abs(signed), signed)


@njit(cache=True)
def _fill_student(
    key: int,
    starts: Integers,
    counts: Integers,
    degrees: float,
    edges: Floats,
    scale: float,
    out: Floats,
) -> None:
    for i in range(starts.size):
        start = starts[i]
        for j in range(counts[i]):
            word = word_at(key, start + 2 * j + 1)
            signed = 2 * unit_interval(word) - 1 + 2.0**-53  # never 0
            layer = word & (LAYERS - 1)  # from bits that are not in `signed`
            size = abs(signed) * edges[layer]
            if size >= edges[layer + 1]:
                size = settle_draw(word, layer, size, degrees, edges)
            out[i, j] = math.copysign(scale * size, signed)
