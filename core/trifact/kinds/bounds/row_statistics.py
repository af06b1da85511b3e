"""The statistics that need the rows of a coefficient matrix, not only its Gram matrix.

Written for side a: a form is F̂_B F̂_Bᵀ, so Y_U Y_Uᵀ = A·form·Aᵀ, and X_A = A·diag(weights).
Each array has an entry for each trial.
"""

import math
from typing import Any

import numpy as np
from numba import njit

from trifact.common.arrays import Floats, Integers
from trifact.model.generator import Coefficients, ManyKeys
from trifact.model.sparse_rows import SparseRows
from trifact.model.streams import pairs_of_each, subsets


@njit(cache=True, error_model="numpy")
def _widen_extremes(columns: Integers, values: Floats, weights: Floats, found: Floats) -> None:
    """The least and greatest |X_ij| over A's support, then those of ‖X⁽ⁱ⁾‖²/‖A⁽ⁱ⁾‖²."""
    for at in range(len(columns)):
        entry_min, entry_max, ratio_min, ratio_max = found[:, at]
        for i in range(columns.shape[1]):
            before = after = 0.0
            for j in range(columns.shape[2]):
                value = values[at, i, j]
                if value == 0:
                    break
                entry = abs(value) * weights[at, np.uint64(columns[at, i, j])]
                entry_min, entry_max = min(entry_min, entry), max(entry_max, entry)
                before += value * value
                after += entry * entry
            if before > 0:
                ratio = after / before
                ratio_min, ratio_max = min(ratio_min, ratio), max(ratio_max, ratio)
        found[0, at], found[1, at], found[2, at], found[3, at] = (
            entry_min,
            entry_max,
            ratio_min,
            ratio_max,
        )


def every_row(rows: Coefficients, forms: Floats, weights: Floats) -> tuple[Floats, ...]:
    """The least and greatest entry of X, the longest row of Y, and δ_l2 (Eq. 69).

    δ_l2 is infinite where a row of A vanishes in X, and NaN where all do.
    """
    found, longest = np.zeros((4, len(forms))), np.zeros(len(forms))
    found[::2] = math.inf
    for block in rows.blocks():
        _widen_extremes(*block.split(len(forms)), weights, found)
        longest = np.maximum(longest, block.largest_quadratic_forms(forms))
    return found[0], found[1], np.sqrt(longest), np.sqrt(found[3] / found[2])


def sampled_rows(size: int, keys: ManyKeys, side: str, count: int) -> Integers:
    """The index set I of Lemma 18, among `size` rows."""
    return subsets(keys(f"rows {side}"), size, min(count, size))


def sampled_pairs(size: int, keys: ManyKeys, side: str, count: int) -> Integers:
    """The pairs of Theorem 21, one after the other."""
    return pairs_of_each(keys(f"pairs {side}"), size, count)


def _taken(rows: Coefficients, chosen: Integers) -> SparseRows:
    firsts = np.arange(0, rows.count, rows.count // len(chosen))
    return rows.take((chosen + firsts[:, None]).ravel())


def submatrix_grams(rows: Coefficients, chosen: Integers, forms: Floats) -> Floats:
    """Matrices of order at most k whose largest eigenvalue is ‖Y^(I)‖₂²."""
    block, (trials, count), k = _taken(rows, chosen), chosen.shape, rows.k
    if count <= k:
        roots: Any = block.dense.reshape(trials, count, k)
    else:  # a diagonal raised by its own rounding lets Cholesky through a singular matrix
        grams = block.grams(trials)
        diagonals = grams.reshape(trials, -1)[:, :: k + 1]
        diagonals += 2.0**-50 * math.sqrt(k * count) * diagonals + 1e-300
        roots = np.linalg.cholesky(grams, upper=True)
    return np.asarray(roots @ forms @ roots.mT)


@njit(cache=True, error_model="numpy")
def _pair_cosines(columns: Integers, values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    trials, k = weights.shape
    cosines, shifts = np.zeros((2, trials, columns.shape[1] // 2)), np.zeros((2, trials))
    first, squares = np.zeros(k), weights * weights
    for at in range(trials):
        acute = obtuse = 0.0
        for pair in range(cosines.shape[2]):
            i, j = 2 * pair, 2 * pair + 1
            dot = length_i = length_j = scaled_dot = scaled_i = scaled_j = 0.0
            for p in range(columns.shape[2]):
                column, value = np.uint64(columns[at, i, p]), values[at, i, p]
                first[column] += value
                length_i += value * value
                scaled_i += value * value * squares[at, column]
            for p in range(columns.shape[2]):
                column, value = np.uint64(columns[at, j, p]), values[at, j, p]
                dot += first[column] * value
                scaled_dot += first[column] * value * squares[at, column]
                length_j += value * value
                scaled_j += value * value * squares[at, column]
            for p in range(columns.shape[2]):
                first[np.uint64(columns[at, i, p])] = 0.0
            before = dot / math.sqrt(length_i * length_j) if dot != 0 else 0.0
            after = scaled_dot / math.sqrt(scaled_i * scaled_j) if scaled_dot != 0 else 0.0
            cosines[0, at, pair], cosines[1, at, pair] = before, after
            acute = max(acute, abs(after - before) * (before >= 0))
            obtuse = max(obtuse, abs(after - before) * (before < 0))
        shifts[0, at], shifts[1, at] = acute, obtuse
    return cosines, shifts


def pair_cosines(rows: Coefficients, pairs: Integers, weights: Floats) -> tuple[Floats, Floats]:
    """Each pair's cosine in A and in X_A. Then the largest δ_cos (Eq. 70) among the pairs whose
    cosine in A is ≥ 0, and among the rest."""
    return _pair_cosines(*_taken(rows, pairs).split(len(pairs)), weights)
