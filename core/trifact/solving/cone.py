"""Rough atoms for coefficients of one sign, however unevenly the atoms are used.

The rows then lie in the cone of the atoms, and each zero puts a row on one of its faces. So look
for the narrowest cone that holds the rows.
"""

from collections.abc import Iterator

import numpy as np
from scipy.optimize import minimize

from trifact.common.arrays import Floats, Singles

# Soft faces first, which pass through the rows instead of catching on them.
STIFFNESSES = (3, 30, 400)
MAX_STEPS = 150
# A face of the cone has at least this share of the rows within this many deviations of it.
ON_A_FACE, NEAR = 0.08, 0.04


def narrowest_cones(Z: Singles, start: Singles) -> Iterator[tuple[Floats, int]]:
    """Matrices W that make Z W sparse and nonnegative, each with the steps that it took."""
    mean = Z.mean(axis=0).astype(np.float64)
    # For white Z, Z · mean is the combination of columns that is closest to constant.
    W, steps = start + np.outer(mean, 1 - mean @ start), 0
    for stiffness in STIFFNESSES:
        W, taken = _tighten(Z, mean, W, stiffness)
        steps += taken
    yield W, steps

    # Where most rows use an atom, the cone is narrower across the tops of its values than
    # across its zeros. Few rows lie on such a face, and its mirror image is the true one.
    U = Z @ W
    bare = np.mean(np.abs(U) < NEAR * U.std(axis=0), axis=0) < ON_A_FACE
    if bare.any():
        W = np.where(bare, np.outer(mean, np.quantile(U, 0.97, axis=0)) - W, W)
        yield _tighten(Z, mean, W / np.maximum(mean @ W, 1e-3), STIFFNESSES[-1])


def _tighten(Z: Singles, mean: Floats, W: Floats, stiffness: float) -> tuple[Floats, int]:
    """Minimise -log |det W| plus the mean over rows of Σ u + stiffness · Σ min(u, 0)² / 2."""
    n, k = Z.shape

    def objective(flat: Floats) -> tuple[float, Floats]:
        W = flat.reshape(k, k)
        sign, volume = np.linalg.slogdet(W)
        if not sign:
            return np.inf, np.zeros_like(flat)
        outside = np.minimum(Z @ W.astype(np.float32), 0)
        value = (mean @ W).sum() - volume + stiffness / (2 * n) * float(np.vdot(outside, outside))
        gradient = mean[:, None] - np.linalg.inv(W).T + stiffness / n * (Z.T @ outside)
        return value, gradient.ravel()

    options = {"maxfun": MAX_STEPS, "ftol": 1e-6}
    found = minimize(objective, W.ravel(), jac=True, method="L-BFGS-B", options=options)
    return found.x.reshape(k, k), found.nfev
