"""A rough rotation W that makes Z W look sparse, for white Z. Single precision is enough."""

import numpy as np
from numpy.typing import NDArray

Singles = NDArray[np.float32]

FIXED_POINT_STEPS = 40


def random_rotation(Z: Singles, rng: np.random.Generator) -> Singles:
    """Drawn through the rows, so that it does not depend on the basis that Z came in."""
    return _nearest_rotation(Z.T @ (rng.random(Z.shape, dtype=np.float32) - 0.5))


def maximise_kurtosis(Z: Singles, W: Singles) -> tuple[Singles, int]:
    """Fixed-point ascent of Σ (Z W)⁴, and the steps taken. Quick where rows are very sparse."""
    steps, turn = 0, 1.0
    while steps < FIXED_POINT_STEPS and turn > 0.01:
        U = Z @ W
        cubes = U * U
        cubes *= U
        before, W = W, _nearest_rotation(Z.T @ cubes - 3 * len(Z) * W)
        steps, turn = steps + 1, 1 - np.abs(np.einsum("ij,ij->j", W, before)).min()
    return W, steps


def _nearest_rotation(M: Singles) -> Singles:
    left, _, right = np.linalg.svd(M)
    return left @ right
