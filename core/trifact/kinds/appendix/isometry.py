"""Restricted isometry constants (Definition 25), which in general can only be enclosed."""

import math
from functools import lru_cache
from itertools import chain, combinations

import numpy as np

from trifact.common.arrays import Floats, Integers

_MOST_ENTRIES = 10**6  # in all the submatrices together, for every subset to be tried
_STARTS, _STEPS = 32, 8


def isometry_limits(dictionary: Floats, s: int) -> tuple[float, float]:
    """A lower and an upper limit on δ_s = max ‖D_I D_Iᵀ - I‖ over sets I of s rows.

    The two are equal where there are few enough sets to try them all.
    """
    k = len(dictionary)
    s, excess = min(s, k), dictionary @ dictionary.T - np.eye(k)
    if math.comb(k, s) * s * s <= _MOST_ENTRIES:
        exact = _largest_norm(excess, _every_subset(k, s))
        return exact, exact
    sizes = np.abs(excess)
    np.fill_diagonal(sizes, 0)
    discs = np.abs(excess.diagonal()) + np.sort(sizes, axis=1)[:, k - s + 1 :].sum(axis=1)
    lower = _largest_norm(excess, _likely_subsets(excess, np.argsort(discs)[-_STARTS:], s))
    # Gershgorin's discs, and the norm of the whole matrix.
    upper = min(float(discs.max()), _largest_norm(excess, np.arange(k)[None]))
    return lower, max(lower, upper)


@lru_cache(maxsize=4)
def _every_subset(k: int, s: int) -> Integers:
    return np.fromiter(chain.from_iterable(combinations(range(k), s)), np.int64).reshape(-1, s)


def _largest_norm(excess: Floats, subsets: Integers) -> float:
    pieces = np.array_split(
        subsets, min(len(subsets), 1 + subsets.size * subsets.shape[1] // 2**20)
    )
    spectra = (np.linalg.eigvalsh(excess[own[:, :, None], own[:, None, :]]) for own in pieces)
    return max(float(np.abs(spectrum).max()) for spectrum in spectra)


def _likely_subsets(excess: Floats, starts: Integers, s: int) -> Integers:
    """The truncated power method from each starting row, towards both ends of the spectrum."""
    k, found = len(excess), []
    for sign in (1, -1):
        vectors = np.eye(k)[starts]
        for _ in range(_STEPS):
            vectors += sign * vectors @ excess / (np.abs(excess).max() or 1)
            order = np.argsort(-np.abs(vectors), axis=1)
            np.put_along_axis(vectors, order[:, s:], 0, axis=1)
            vectors /= np.maximum(np.abs(vectors).max(axis=1, keepdims=True), 1e-300)
            found.append(np.sort(order[:, :s], axis=1))
    return np.unique(np.vstack([found[0], found[_STEPS - 1], found[_STEPS], found[-1]]), axis=0)
