"""Random streams that are the same on every machine and in every NumPy release.

A stream is SplitMix64: its i-th word is a hash of `key + i·γ`. Any row of a matrix can therefore
be drawn on its own, which lets a trial with 10⁷ rows run in constant memory.
"""

import math

import numpy as np
from numba import njit

from trifact.common.arrays import Flags, Floats, Integers

_GAMMA = np.uint64(0x9E3779B97F4A7C15)


@njit(cache=True)
def word_at(key: int, position: int) -> int:
    """The stream's word at `position`, as a signed integer that can be the key of another."""
    z = np.uint64(key) + np.uint64(position + 1) * _GAMMA
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return int(np.int64(z ^ (z >> np.uint64(31))))


@njit(cache=True)
def unit_interval(word: int) -> float:
    """A word's highest 53 bits, mapped to [0, 1)."""
    return float(np.int64(np.uint64(word) >> np.uint64(11))) * 2.0**-53


@njit(cache=True)
def uniform_at(key: int, position: int) -> float:
    return unit_interval(word_at(key, position))


@njit(cache=True)
def chosen_entries(key: int, share: float, n: int, m: int) -> Flags:
    """Each with chance `share`. A larger share keeps those of a smaller one."""
    chosen = np.empty(n * m, np.bool_)
    for position in range(n * m):
        chosen[position] = uniform_at(key, position) < share
    return chosen.reshape(n, m)


@njit(cache=True, error_model="numpy")
def fill_normal(key: int, out: Floats) -> None:
    """Standard normal values, by Marsaglia's polar method."""
    position = filled = 0
    while filled < out.size:
        x = 2 * uniform_at(key, position) - 1
        y = 2 * uniform_at(key, position + 1) - 1
        position += 2
        radius = x * x + y * y
        if 0 < radius < 1:
            scale = math.sqrt(-2 * math.log(radius) / radius)
            out[min(filled + 1, out.size - 1)] = y * scale
            out[filled] = x * scale
            filled += 2


def normal(key: int, *shape: int) -> Floats:
    out = np.empty(math.prod(shape))
    fill_normal(key, out)
    return out.reshape(shape)


@njit(cache=True)
def _fill_sample(key: int, taken: Flags, out: Integers) -> None:
    for j in range(out.size):
        newest = taken.size - out.size + j
        choice = int(uniform_at(key, j) * (newest + 1))
        out[j] = newest if taken[choice] else choice
        taken[out[j]] = True


def sample(key: int, population: int, count: int) -> Integers:
    """A uniform subset of `range(population)`."""
    out = np.empty(count, dtype=np.int64)
    _fill_sample(key, np.zeros(population, dtype=np.bool_), out)
    return out


@njit(cache=True)
def distinct_pairs(key: int, population: int, count: int) -> Integers:
    """Independent uniform pairs i ≠ j, laid out as i₀, j₀, i₁, j₁, ..."""
    out = np.empty(2 * count if population > 1 else 0, dtype=np.int64)
    for j in range(0, out.size, 2):
        out[j] = int(uniform_at(key, j) * population)
        out[j + 1] = (out[j] + 1 + int(uniform_at(key, j + 1) * (population - 1))) % population
    return out
