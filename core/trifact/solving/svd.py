"""The leading singular triplets of a dense or sparse matrix."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import blas, lapack

from trifact.common.arrays import Floats
from trifact.solving.linear import ROUNDING, Matrix, dense, independent_rows

OVERSAMPLING = 6
MAX_POWER_STEPS = 12
# Power steps end once no singular value grows by more than this share.
CONVERGED = 3e-4
# A singular value below this share of the largest is rounding.
RANK_FLOOR = 1e-13


@dataclass(frozen=True)
class CompactSVD:
    """R ≈ left · diag(values) · rightᵀ, with shapes n×d, d (descending) and m×d."""

    left: Floats
    values: Floats
    right: Floats

    def leading(self, k: int) -> "CompactSVD":
        return CompactSVD(self.left[:, :k], self.values[:k], self.right[:, :k])


def truncated_svd(R: Matrix, k: int, rng: np.random.Generator) -> CompactSVD:
    """At most k singular triplets of R, without those that are zero to rounding."""
    return oversampled_svd(R, k, rng).leading(k)


def oversampled_svd(
    R: Matrix, k: int, rng: np.random.Generator, tick: Callable[[], object] = lambda: None
) -> CompactSVD:
    """As `truncated_svd`, with a few rougher triplets past the k-th where R has them.

    Randomised subspace iteration, with a `tick` for each step.
    """
    width = min(k + OVERSAMPLING, *R.shape)
    # R ≈ Q T Pᵀ, with orthonormal Q and P.
    Q, T, P = _whole_range(R, width, rng) or _leading_range(R, k, width, rng, tick)
    U, values, Vt = np.linalg.svd(T)
    d = np.count_nonzero(values > RANK_FLOOR * values[0])
    return CompactSVD(Q @ U[:, :d], values[:d], P @ Vt[:d].T)


def _whole_range(
    R: Matrix, width: int, rng: np.random.Generator
) -> tuple[Floats, Floats, Floats] | None:
    """Factorise R in two readings and no matrix product, if its rank is below `width`.

    Sums of its rows, taken in turns, nearly always span them all. R = R P Pᵀ then follows from as
    many columns as its rank. A random vector confirms the result.
    """
    n, m = R.shape
    turns = (rng.uniform(1, 2, n) * rng.choice([-1, 1], n), np.arange(n) % width)
    sums = dense(sparse.csc_array((*turns, np.arange(n + 1)), shape=(width, n)) @ R)
    probe = rng.standard_normal(m)
    gram = sums @ sums.T
    _, order, rank, _ = lapack.dpstrf(gram, tol=ROUNDING * gram.max())
    if not 0 < rank < width:
        return None
    P, _ = _qr(sums[order[:rank] - 1].T)
    columns = independent_rows(P)
    Q, T = _qr(dense(R[:, columns]))
    T = np.linalg.solve(P[columns], T.T).T.astype(np.float64)
    missed = np.linalg.norm(R @ probe - Q @ (T @ (probe @ P)))
    return (Q, T, P) if missed <= ROUNDING / 2 * np.linalg.norm(T) else None


def _leading_range(
    R: Matrix, k: int, width: int, rng: np.random.Generator, tick: Callable[[], object]
) -> tuple[Floats, Floats, Floats]:
    P = rng.uniform(-1, 1, (R.shape[1], width))
    values: Any = 0
    for _ in range(1 + MAX_POWER_STEPS):
        Q, _ = _qr(R @ P)
        P, T = _qr((Q.T @ R).T)
        tick()
        before, values = values, np.linalg.svd(T, compute_uv=False)[:k]
        if np.all(values - before <= CONVERGED * values + RANK_FLOOR * values[0]):
            break
    return Q, T.T, P


def _qr(M: Floats) -> tuple[Floats, Floats]:
    """QR in M's own memory: two rounds of Cholesky QR, or Householder's if they would fail."""
    Q, T = M, np.eye(M.shape[1])
    for _ in range(2):
        factor, failed = lapack.dpotrf(Q.T @ Q)
        if failed or lapack.dtrcon(factor)[0] < 1e-5:
            Q, factor = np.linalg.qr(Q)
            return Q, factor @ T
        inverse, T = lapack.dtrtri(factor)[0], factor @ T
        Q = blas.dtrmm(1.0, inverse, Q.T, trans_a=True, overwrite_b=True).T
    return Q, T
