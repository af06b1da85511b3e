"""Step 6 of Algorithm 2 as the paper's experiments run it: FISTA, given the sparsity."""

import math

import numpy as np
from numba import njit

from trifact.common.arrays import Floats, Singles

STEPS = 30
PENALTY_SHARE = 0.1  # λ as a share of a row's largest correlation with an atom
_ENTRIES_IN_CACHE = 2**15


def fista_code(Y: Floats, D: Floats, s: int) -> Floats:
    """Minimise ½‖y - xD‖² + λ‖x‖₁ for each row, then keep its s largest entries."""
    gram = D @ D.T
    lipschitz = np.linalg.eigvalsh(gram)[-1]
    pull = Y @ (D.T / lipschitz)
    # Single precision halves the time, and its rounding is far below the Lasso's shrinkage.
    scale, contraction = np.abs(pull).max() or 1.0, np.eye(len(D)) - gram / lipschitz
    singles = contraction.astype(np.float32), (pull / scale).astype(np.float32)
    codes = _iterate(*singles, max(64, _ENTRIES_IN_CACHE // len(D)))
    return scale * _keep_largest(codes, s).astype(np.float64)


@njit(cache=True)
def _iterate(contraction: Singles, pull: Singles, block: int) -> Singles:
    n, k = pull.shape
    codes = np.zeros_like(pull)
    for start in range(0, n, block):
        rows = min(block, n - start)
        work = np.zeros((3, rows, k), dtype=np.float32)
        ahead, moved, shrink = work[0], work[1], work[2]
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
            momentum = np.float32((t - 1) / following)
            _shrink(moved.ravel(), offset, shrink.ravel(), momentum, x, ahead.ravel())
            t = following
    return codes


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


def _keep_largest(codes: Singles, s: int) -> Singles:
    """Ties go to the earlier atom, which is what lets identical atoms drift apart."""
    sizes = np.abs(codes)
    kept = sizes >= np.sort(sizes)[:, -s, None]
    kept &= sizes > 0
    for row in np.flatnonzero(np.count_nonzero(kept, axis=1) > s):
        kept[row, np.argsort(-sizes[row], kind="stable")[s:]] = False
    return codes * kept
