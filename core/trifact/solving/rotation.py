"""A rough rotation W that makes Z W look sparse, for white Z. Single precision is enough."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from trifact.common.arrays import Singles

FIXED_POINT_STEPS = 40


def random_rotation(Z: Singles, rng: np.random.Generator) -> Singles:
    """Near random rows of Z, which already lean towards their few atoms."""
    n, k = Z.shape
    rows = Z[rng.choice(n, k, replace=False)].T
    # The rest of Z fills in where those rows repeat. No choice depends on Z's basis.
    others = Z[rng.choice(n, min(n, 4 * k), replace=False)].T
    mixtures = others @ (rng.random((others.shape[1], k), dtype=np.float32) - 0.5)
    return _orthonormal(rows + mixtures * (0.1 / k**0.5))


def maximise_kurtosis(Z: Singles, W: Singles) -> tuple[Singles, int]:
    """Fixed-point ascent of Σ (Z W)⁴, and the steps taken. Quick where rows are very sparse."""

    U, cubes = np.empty_like(Z), np.empty_like(Z)

    def step(W: Singles) -> Singles:
        np.matmul(Z, W, out=U)
        np.multiply(np.square(U, out=cubes), U, out=cubes)
        return Z.T @ cubes - 3 * len(Z) * W

    return _fixed_point(step, W, FIXED_POINT_STEPS, 0.02)


def looks_one_signed(Z: Singles) -> bool:
    """Whether the rows share a direction, as they do when no coefficient is negative."""
    n, k = Z.shape
    return bool(np.sum((np.ones(n, np.float32) @ Z / n) ** 2) > min(0.3 + k / n, 0.9))


def find_simplex(Z: Singles, W: Singles, s: int) -> tuple[Singles, int]:
    """As `maximise_kurtosis`, for coefficients of one sign. The result is not a rotation.

    Such coefficients have a mean, and whitening shrinks its direction by √((1 - s/k) / s) against
    the others. Across that direction the atoms form a simplex. Their coefficients are skewed, or
    two-peaked where about half of them are zero.
    """
    k, mean = Z.shape[1], Z.mean(axis=0)
    axis = mean / np.linalg.norm(mean)
    across = Z - np.outer(Z @ axis, axis)
    skewed = abs(s / k - 0.5) > 0.24

    def step(W: Singles) -> Singles:
        U, along = across @ W, np.outer(axis, axis @ W)
        if skewed:
            M, along = across.T @ (U * U), axis[:, None] / k**0.5
        else:
            M = across.T @ np.sin(U) - np.cos(U).sum(axis=0) * (W - along)
        return M / np.maximum(np.linalg.norm(M, axis=0), 1e-20) + along

    W, steps = _fixed_point(step, W, 2 * FIXED_POINT_STEPS, 0.002)
    W = W * np.copysign(1, axis @ W)
    along = np.outer(axis, axis @ W)
    # The simplex or its mirror image: the rarer of zeros and nonzeros make the long tail.
    sign = 1 if np.sum((across @ W) ** 3) * (k - 2 * s) >= 0 else -1
    return sign * (W - along) + along * (s / (1 - s / k)) ** 0.5, steps


def _fixed_point(
    step: Callable[[Singles], Singles], W: Singles, most: int, settled: float
) -> tuple[Singles, int]:
    steps, turn = 0, 1.0
    while steps < most and turn > settled:
        before, W = W, _orthonormal(step(W))
        steps, turn = steps + 1, 1 - np.abs(np.einsum("ij,ij->j", W, before)).min()
    return W, steps


def _orthonormal(M: Singles) -> Singles:
    """Gram-Schmidt, longest column first: the directions most surely found move least."""
    order = np.argsort(-np.einsum("ij,ij->j", M, M), kind="stable")
    Q = np.empty_like(M)
    packed, reflections = lapack.sgeqrf(M[:, order], overwrite_a=True)[:2]
    signs = np.copysign(1, packed.diagonal())
    Q[:, order] = lapack.sorgqr(packed, reflections, overwrite_a=True)[0] * signs
    return Q
