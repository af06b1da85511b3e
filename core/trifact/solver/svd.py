"""The leading singular triplets of a dense or sparse matrix, from products with it alone."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from trifact.arrays import Floats
from trifact.solver.linear import Matrix

OVERSAMPLING = 6
MAX_POWER_STEPS = 12
# Power steps end once they add less than this share to the energy of the weakest triplets.
CONVERGED = 1e-3
# A singular value below this share of the largest is rounding.
RANK_FLOOR = 1e-13


@dataclass(frozen=True)
class CompactSVD:
    """R ≈ left · diag(values) · rightᵀ, with shapes n×d, d (descending) and m×d."""

    left: Floats
    values: Floats
    right: Floats


def truncated_svd(
    R: Matrix, k: int, rng: np.random.Generator, tick: Callable[[], object] = lambda: None
) -> CompactSVD:
    """At most k singular triplets of R, without those that are zero to rounding.

    Randomised subspace iteration, which `tick` follows step by step. A sketch that has fewer
    dimensions than columns holds the whole range of R, so an exactly low-rank R is read twice.
    """
    n, m = R.shape
    width = min(k + OVERSAMPLING, n, m)
    Q, T = _qr(R @ rng.uniform(-1, 1, (m, width)))
    pivots = np.abs(np.diag(T))
    whole_range = width == min(n, m) or pivots[-1] <= RANK_FLOOR * pivots.max()
    P, T = _qr((Q.T @ R).T)
    captured = np.zeros(min(k, width))
    for _ in range(0 if whole_range else MAX_POWER_STEPS):
        before, captured = captured, np.linalg.svd(T, compute_uv=False)[:k]
        if np.all(captured - before <= CONVERGED * captured + RANK_FLOOR * captured[0]):
            break
        Q, _ = _qr(R @ P)
        P, T = _qr((Q.T @ R).T)
        tick()

    U, values, Vt = np.linalg.svd(T.T)
    d = min(k, int(np.count_nonzero(values > RANK_FLOOR * values[0])))
    return CompactSVD(Q @ U[:, :d], values[:d], P @ Vt[:d].T)


def _qr(M: Floats) -> tuple[Floats, Floats]:
    return linalg.qr(M, mode="economic", overwrite_a=True, check_finite=False)
