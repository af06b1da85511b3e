"""A rough rotation W that makes Z W look sparse, for white Z. Single precision is enough."""

import numpy as np
from numpy.typing import NDArray

Singles = NDArray[np.float32]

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
    steps, turn = 0, 1.0
    while steps < FIXED_POINT_STEPS and turn > 0.02:
        U = Z @ W
        cubes = U * U
        cubes *= U
        before, W = W, _orthonormal(Z.T @ cubes - 3 * len(Z) * W)
        steps, turn = steps + 1, 1 - np.abs(np.einsum("ij,ij->j", W, before)).min()
    return W, steps


def _orthonormal(M: Singles) -> Singles:
    """Gram-Schmidt, longest column first: the directions most surely found move least."""
    order = np.argsort(-np.einsum("ij,ij->j", M, M), kind="stable")
    Q = np.empty_like(M)
    Q[:, order] = np.linalg.qr(M[:, order])[0]
    return Q
