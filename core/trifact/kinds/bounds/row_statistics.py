"""The statistics that need the rows of a coefficient matrix, not only its Gram matrix.

Written for side a: `form` is F̂_B F̂_Bᵀ, so Y_U Y_Uᵀ = A·form·Aᵀ, and X_A = A·diag(weights).
"""

import math
from functools import lru_cache

import numpy as np
from numba import njit
from scipy.linalg.lapack import dgeqrf

from trifact.common.arrays import Flags, Floats, Integers
from trifact.model.generator import Coefficients, Keys
from trifact.model.streams import distinct_pairs, sample


@njit(cache=True, error_model="numpy")
def _scaling_extremes(
    columns: Integers, values: Floats, weights: Floats
) -> tuple[float, float, float, float]:
    """The least and greatest |X_ij| over A's support, then those of ‖X⁽ⁱ⁾‖²/‖A⁽ⁱ⁾‖²."""
    entry_min, entry_max, ratio_min, ratio_max = math.inf, 0.0, math.inf, 0.0
    for i in range(len(columns)):
        before = after = 0.0
        for j in range(columns.shape[1]):
            value = values[i, j]
            if value == 0:
                break
            entry = abs(value) * weights[np.uint64(columns[i, j])]
            entry_min, entry_max = min(entry_min, entry), max(entry_max, entry)
            before += value * value
            after += entry * entry
        if before > 0:
            ratio_min, ratio_max = min(ratio_min, after / before), max(ratio_max, after / before)
    return entry_min, entry_max, ratio_min, ratio_max


def every_row(rows: Coefficients, form: Floats, weights: Floats) -> tuple[float, ...]:
    """The least and greatest entry of X, the longest row of Y, and δ_l2 (Eq. 69)."""
    entry_min, entry_max, ratio_min, ratio_max, longest = math.inf, 0.0, math.inf, 0.0, 0.0
    for block in rows.blocks():
        found = _scaling_extremes(block.columns, block.values, weights)
        entry_min, entry_max = min(entry_min, found[0]), max(entry_max, found[1])
        ratio_min, ratio_max = min(ratio_min, found[2]), max(ratio_max, found[3])
        longest = max(longest, block.largest_quadratic_form(form))
    if ratio_min > 0:
        norm_shift = math.sqrt(ratio_max / ratio_min)
    else:  # a row of A vanishes in X, and perhaps every row
        norm_shift = math.inf if ratio_max > 0 else math.nan
    return entry_min, entry_max, math.sqrt(longest), norm_shift


def sampled_rows(rows: Coefficients, key: Keys, side: str, count: int) -> Integers:
    """The index set I of Lemma 18."""
    return sample(key(f"rows {side}"), rows.count, min(count, rows.count))


def sampled_pairs(rows: Coefficients, key: Keys, side: str, count: int) -> Integers:
    """The pairs of Theorem 21, one after the other."""
    return distinct_pairs(key(f"pairs {side}"), rows.count, count)


@lru_cache(maxsize=4)
def _upper_triangle(k: int) -> Flags:
    return np.tri(k, dtype=bool).T


def submatrix_gram(rows: Coefficients, chosen: Integers, form: Floats) -> Floats:
    """A matrix of order at most k whose largest eigenvalue is ‖Y^(I)‖₂²."""
    block = rows.take(chosen).dense
    if len(block) > rows.k:
        block = dgeqrf(block)[0][: rows.k] * _upper_triangle(rows.k)  # R of its QR
    return block @ form @ block.T


@njit(cache=True, error_model="numpy")
def _pair_cosines(columns: Integers, values: Floats, weights: Floats) -> Floats:
    out = np.zeros((2, len(columns) // 2))
    first = np.zeros(len(weights))
    for pair in range(out.shape[1]):
        i, j = 2 * pair, 2 * pair + 1
        for p in range(columns.shape[1]):
            first[columns[i, p]] += values[i, p]
        for scaled in range(2):
            dot = length_i = length_j = 0.0
            for p in range(columns.shape[1]):
                weight_i = weights[columns[i, p]] ** 2 if scaled else 1.0
                weight_j = weights[columns[j, p]] ** 2 if scaled else 1.0
                dot += first[columns[j, p]] * values[j, p] * weight_j
                length_i += values[i, p] ** 2 * weight_i
                length_j += values[j, p] ** 2 * weight_j
            if dot != 0:
                out[scaled, pair] = dot / math.sqrt(length_i * length_j)
        for p in range(columns.shape[1]):
            first[columns[i, p]] = 0.0
    return out


def pair_cosines(rows: Coefficients, pairs: Integers, weights: Floats) -> Floats:
    """Two rows: each pair's cosine in A, then in X_A."""
    block = rows.take(pairs)
    return _pair_cosines(block.columns, block.values, weights)


@njit(cache=True)
def angle_shifts(cosines: Floats) -> tuple[float, float]:
    """The largest δ_cos (Eq. 70) among pairs whose cosine in A is ≥ 0, and among the rest."""
    acute = obtuse = 0.0
    for pair in range(cosines.shape[1]):
        shift = abs(cosines[1, pair] - cosines[0, pair])
        if cosines[0, pair] >= 0:
            acute = max(acute, shift)
        else:
            obtuse = max(obtuse, shift)
    return acute, obtuse
