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


@njit(cache=True)
def offset_keys(keys: Integers, places: Integers, stride: int) -> Integers:
    """For each key and then each place, a key whose stream is its own from place·stride on."""
    out = np.empty((keys.size, places.size), np.int64)
    for i in range(keys.size):
        for j in range(places.size):
            out[i, j] = np.int64(np.uint64(keys[i]) + np.uint64(places[j] * stride) * _GAMMA)
    return out.ravel()


@njit(cache=True, error_model="numpy")
def normals(keys: Integers, size: int) -> Floats:
    """A row of standard normal values for each key, by Marsaglia's polar method."""
    pairs = (size + 1) // 2
    out, (xs, ys, radii, scales) = np.empty((keys.size, size)), np.empty((4, pairs))
    for row in range(keys.size):
        # Three passes, so that no branch is mispredicted and the divisions are vectorised.
        key, position, filled = keys[row], 0, np.uint64(0)
        while filled < np.uint64(pairs):
            xs[filled] = x = 2 * uniform_at(key, position) - 1
            ys[filled] = y = 2 * uniform_at(key, position + 1) - 1
            radii[filled] = radius = x * x + y * y
            position += 2
            filled += np.uint64((radius > 0) & (radius < 1))
        for i in range(pairs):
            scales[i] = math.log(radii[i])
        for i in range(pairs):
            scales[i] = math.sqrt(-2 * scales[i] / radii[i])
        for i in range(pairs):
            out[row, min(2 * i + 1, size - 1)] = ys[i] * scales[i]
            out[row, 2 * i] = xs[i] * scales[i]
    return out


def normal(key: int, *shape: int) -> Floats:
    return normals(np.array([key]), math.prod(shape)).reshape(shape)


@njit(cache=True)
def _fill_subsets(keys: Integers, taken: Flags, out: Integers) -> None:
    """Floyd's algorithm."""
    count = out.shape[1]
    for row in range(keys.size):
        for j in range(count):
            newest = taken.size - count + j
            choice = int(uniform_at(keys[row], j) * (newest + 1))
            out[row, j] = newest if taken[choice] else choice
            taken[out[row, j]] = True
        for j in range(count):
            taken[out[row, j]] = False


def subsets(keys: Integers, population: int, count: int) -> Integers:
    """For each key, a uniform subset of `range(population)`."""
    out = np.empty((len(keys), count), dtype=np.int64)
    _fill_subsets(keys, np.zeros(population, dtype=np.bool_), out)
    return out


def sample(key: int, population: int, count: int) -> Integers:
    return np.asarray(subsets(np.array([key]), population, count)[0])


@njit(cache=True)
def pairs_of_each(keys: Integers, population: int, count: int) -> Integers:
    """For each key, independent uniform pairs i ≠ j, laid out as i₀, j₀, i₁, j₁, ..."""
    out = np.empty((keys.size, 2 * count if population > 1 else 0), dtype=np.int64)
    for row in range(keys.size):
        for j in range(0, out.shape[1], 2):
            out[row, j] = first = int(uniform_at(keys[row], j) * population)
            second = first + 1 + int(uniform_at(keys[row], j + 1) * (population - 1))
            out[row, j + 1] = second - population * (second >= population)
    return out


def distinct_pairs(key: int, population: int, count: int) -> Integers:
    return np.asarray(pairs_of_each(np.array([key]), population, count)[0])
