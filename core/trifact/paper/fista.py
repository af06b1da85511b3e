"""Step 6 of Algorithm 2 as the paper's experiments run it: FISTA, given the sparsity."""

import math

import numpy as np
from numba import njit

from trifact.arrays import Floats

STEPS = 30
PENALTY_SHARE = 0.1  # λ as a share of a row's largest correlation with an atom
_ENTRIES_IN_CACHE = 2**13


def fista_code(Y: Floats, D: Floats, s: int) -> Floats:
    """Minimise ½‖y - xD‖² + λ‖x‖₁ for each row, then keep its s largest entries."""
    gram = D @ D.T
    lipschitz = np.linalg.eigvalsh(gram)[-1]
    pull = Y @ (D.T / lipschitz)
    return _iterate(
        np.eye(len(D)) - gram / lipschitz, pull, s, max(64, _ENTRIES_IN_CACHE // len(D))
    )


@njit(cache=True)
def _iterate(contraction: Floats, pull: Floats, s: int, block: int) -> Floats:
    n, k = pull.shape
    codes = np.zeros((n, k))
    for start in range(0, n, block):
        rows = min(block, n - start)
        ahead, moved, shrink = np.zeros((rows, k)), np.zeros((rows, k)), np.empty((rows, k))
        for i in range(rows):
            largest = 0.0
            for j in range(k):
                largest = max(largest, abs(pull[start + i, j]))
            shrink[i] = PENALTY_SHARE * largest
        x, offset = codes[start : start + rows].ravel(), pull[start : start + rows].ravel()
        t = 1.0
        for step in range(STEPS):
            if step:
                np.dot(ahead, contraction, moved)
            following = (1 + math.sqrt(1 + 4 * t * t)) / 2
            _shrink(moved.ravel(), offset, shrink.ravel(), (t - 1) / following, x, ahead.ravel())
            t = following
    _keep_largest(codes, s)
    return codes


@njit(cache=True)
def _shrink(
    moved: Floats, offset: Floats, shrink: Floats, momentum: float, x: Floats, ahead: Floats
) -> None:
    for j in range(x.size):
        value = moved[j] + offset[j]
        value -= min(max(value, -shrink[j]), shrink[j])
        ahead[j] = value + momentum * (value - x[j])
        x[j] = value


@njit(cache=True)
def _keep_largest(codes: Floats, s: int) -> None:
    """Ties go to the earlier atom, which is what lets identical atoms drift apart."""
    k = codes.shape[1]
    sizes = np.empty(k)
    for row in codes:
        for j in range(k):
            sizes[j] = abs(row[j])
        for j in range(k):
            if sizes[j] > 0:
                larger = 0
                for other in range(k):
                    larger += (sizes[other] > sizes[j]) | ((sizes[other] == sizes[j]) & (other < j))
                if larger >= s:
                    row[j] = 0.0
