"""Step 6 of Algorithm 2 as the paper's experiments run it: FISTA, given the sparsity."""

import math

import numpy as np
from numba import njit

from trifact.common.arrays import Floats, Singles

STEPS = 30
PENALTY_SHARE = 0.1  # λ as a share of a row's largest correlation with an atom
# BLAS rounds a row by its place in a block, so stored trials replay only at this size.
_ENTRIES_IN_BLOCK = 2**15


def fista_code(Y: Floats, D: Floats, s: int) -> Floats:
    """Minimise ½‖y - xD‖² + λ‖x‖₁ for each row, then keep its s largest entries."""
    gram = D @ D.T
    lipschitz = np.linalg.eigvalsh(gram)[-1]
    X = Y @ (D.T / lipschitz)
    # Single precision halves the time, and its rounding is far below the Lasso's shrinkage.
    scale, contraction = max(X.max(), -X.min()) or 1.0, np.eye(len(D)) - gram / lipschitz
    codes = _iterate(contraction.astype(np.float32), X, scale)
    sizes = np.abs(codes)
    sizes.sort()
    _keep_largest(codes, sizes, s, scale, X)
    return X


@njit(cache=True, error_model="numpy")
def _iterate(contraction: Singles, pull: Floats, scale: float) -> Singles:
    n, k = pull.shape
    codes, block = np.zeros((n, k), np.float32), max(64, _ENTRIES_IN_BLOCK // k)
    for start in range(0, n, block):
        stop = start + block
        _descend(contraction, pull[start:stop].ravel(), scale, codes[start:stop])
    return codes


@njit(cache=True, error_model="numpy")
def _descend(contraction: Singles, pull: Floats, scale: float, codes: Singles) -> None:
    rows, k = codes.shape
    work = np.zeros((4, rows, k), dtype=np.float32)
    x, ahead, moved = codes.ravel(), work[0].ravel(), work[1].ravel()
    offset, shrink = work[2].ravel(), work[3].ravel()
    for j in range(x.size):
        offset[j] = pull[j] / scale
    for i in range(rows):
        largest = np.float32(0)
        for j in range(k):
            largest = max(largest, abs(work[2, i, j]))
        for j in range(k):
            work[3, i, j] = PENALTY_SHARE * largest
    t = 1.0
    for step in range(STEPS):
        if step:
            np.dot(work[0], contraction, work[1])
        following = (1 + math.sqrt(1 + 4 * t * t)) / 2
        _shrink(moved, offset, shrink, np.float32((t - 1) / following), x, ahead)
        t = following


@njit(cache=True)
def _shrink(
    moved: Singles,
    offset: Singles,
    shrink: Singles,
    momentum: np.float32,
    x: Singles,
    ahead: Singles,
) -> None:
    for j in range(x.size):
        value = moved[j] + offset[j]
        value -= min(max(value, -shrink[j]), shrink[j])
        ahead[j] = value + momentum * (value - x[j])
        x[j] = value


@njit(cache=True)
def _keep_largest(codes: Singles, sizes: Singles, s: int, scale: float, X: Floats) -> None:
    """Ties go to the earlier atom, which is what lets identical atoms drift apart."""
    n, k = codes.shape
    for i in range(n):
        bar, spare = sizes[i, k - s], -s
        for j in range(k):
            kept = abs(codes[i, j]) >= bar
            X[i, j] = scale * codes[i, j] * kept
            spare += kept
        j = k
        while spare > 0 and bar > 0:
            j -= 1
            if abs(codes[i, j]) == bar:
                X[i, j], spare = 0, spare - 1
