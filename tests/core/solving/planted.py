"""Matrices with known sparse factors, drawn literally, and the distance of a fit from them."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment


def unit_rows(M):
    return M / np.linalg.norm(M, axis=1, keepdims=True)


def haar(rng, k, d):
    Q, T = np.linalg.qr(rng.standard_normal((k, d)))
    return Q * np.sign(np.diag(T))


def sparse_rows(
    rng, n, k, s, amplitude=(1, 1.5), *, degrees=None, positive=False, bernoulli=False, skew=0
):
    """s nonzeros a row, or s on average under `bernoulli`; atom j is drawn with weight j^-skew.

    Values are uniform on ±amplitude, Gaussian when that is None, or Student's given `degrees`.
    """
    if degrees is not None:
        values = rng.standard_t(degrees, (n, k))
    elif amplitude is None:
        values = rng.standard_normal((n, k))
    else:
        values = rng.uniform(*amplitude, (n, k)) * rng.choice([-1, 1], (n, k))
    if bernoulli:
        used = rng.random((n, k)) < s / k
    elif skew:
        # The first s of k exponential clocks to ring are a weighted draw without replacement.
        clocks = rng.exponential(size=(n, k)) * np.arange(1, k + 1) ** skew
        used = clocks.argsort(axis=1).argsort(axis=1) < s
    else:
        used = rng.permuted(np.tile(np.arange(k) < s, (n, 1)), axis=1)
    return (np.abs(values) if positive else values) * used


@dataclass(frozen=True)
class Planted:
    A: np.ndarray
    S: np.ndarray
    B: np.ndarray

    @property
    def sparsity(self):
        """The nonzeros in the fullest row of A and of B."""
        return tuple(int(np.count_nonzero(X, axis=1).max()) for X in (self.A, self.B))

    def matrix(self, noise=0.0, seed=0):
        R = self.A @ self.S @ self.B.T
        if noise:
            R += noise * np.sqrt(np.mean(R**2)) * np.random.default_rng(seed).normal(size=R.shape)
        return R

    def embeddings(self):
        """U Σ and V Σ of the noiseless matrix, without forming it."""
        (QA, TA), (QB, TB) = np.linalg.qr(self.A), np.linalg.qr(self.B)
        U, values, Vt = np.linalg.svd(TA @ self.S @ TB.T)
        d = np.count_nonzero(values > 1e-13 * values[0])
        return QA @ U[:, :d] * values[:d], QB @ Vt[:d].T * values[:d]


def plant(seed, n=1500, m=1200, k=50, s=3, *, rank=None, condition=None, **law):
    rng = np.random.default_rng(seed)
    s_a, s_b = (s, s) if np.isscalar(s) else s
    if rank is not None:
        S = haar(rng, k, rank) @ haar(rng, k, rank).T
    elif condition is not None:
        S = haar(rng, k, k) * np.geomspace(1, 1 / condition, k) @ haar(rng, k, k)
    else:
        S = haar(rng, k, k) + 0.2 * unit_rows(rng.standard_normal((k, k)))
    A, B = sparse_rows(rng, n, k, s_a, **law), sparse_rows(rng, m, k, s_b, **law)
    return Planted(A, S, B)


def aligned(found, truth):
    """The unit rows of `found` in the order and signs of `truth`, and that order."""
    cosines = unit_rows(truth) @ unit_rows(found).T
    rows, order = linear_sum_assignment(-np.abs(cosines))
    return unit_rows(found)[order] * np.sign(cosines[rows, order])[:, None], order


def atom_error(found, truth):
    """The largest distance between matching unit rows."""
    return np.linalg.norm(aligned(found, truth)[0] - unit_rows(truth), axis=1).max()


def recovered(found, truth):
    """Whether the supports are right, and the columns too to 1e-8, up to order and scale."""
    if not found.any(axis=0).all():
        return False
    _, order = aligned(found.T, truth.T)
    same_support = np.array_equal(found[:, order] != 0, truth != 0)
    return same_support and atom_error(found.T, truth.T) < 1e-8
