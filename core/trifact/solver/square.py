"""From a rough rotation to exact factors, when there are as many atoms as dimensions."""

import numpy as np
from scipy.linalg import lapack

from trifact.common.arrays import Flags, Floats
from trifact.solver.coding import Candidate, Trace
from trifact.solver.linear import ROUNDING, unit_rows

MAX_PASSES = 30


def polish(Z: Floats, W: Floats, s: int, trace: Trace) -> Candidate:
    """Alternate between the s largest entries of each row of Z W and the W that zeroes the rest.

    With the supports right, one pass is exact. Passes end when they stop paying.
    """
    gram, total = Z.T @ Z, np.linalg.norm(Z)
    X, scratch = Z @ W, np.empty_like(Z)
    best, rough = None, W
    for _ in range(MAX_PASSES):
        kept = _largest(X, s, scratch)
        W = _null_vectors(Z, gram, kept, W)
        _, _, D, singular = lapack.dgesv(W, np.eye(len(W)))
        # Two directions that have met leave no dictionary.
        if singular or np.abs(D).max() > 1e6:
            break
        np.matmul(Z, W, out=X)
        X *= kept
        residual = np.subtract(Z, np.matmul(X, D, out=scratch), out=scratch)
        found = Candidate(X, D, float(np.linalg.norm(residual) / total))
        trace.record(X, D)
        stalled = best is not None and found.misfit > 0.9 * best.misfit
        best = found if best is None or found.misfit < best.misfit else best
        if stalled or found.misfit < ROUNDING:
            break
        X = Z @ W
    if best is not None and best.exact:
        return best
    # Where the rows are far from sparse, null vectors drift together and the rotation is better.
    X = Z @ rough
    X *= _largest(X, s, scratch)
    D = np.linalg.pinv(rough).astype(np.float64)
    plain = Candidate(X, D, float(np.linalg.norm(Z - X @ D) / total))
    return best if best is not None and best.misfit < plain.misfit else plain


def _largest(U: Floats, s: int, scratch: Floats) -> Flags:
    np.abs(U, out=scratch).sort(axis=1)
    bar = scratch[:, [-s - 1]]
    return np.abs(U, out=scratch) > bar


def _null_vectors(Z: Floats, gram: Floats, kept: Flags, W: Floats) -> Floats:
    """For each atom, the direction that is most nearly zero on the rows that do not use it.

    With G the Gram matrix of those rows, one step of inverse iteration gives G⁻¹ w. Adding
    w wᵀ to G keeps that direction and makes the system well conditioned.
    """
    n, k = Z.shape
    mostly_zero = 2 * np.count_nonzero(kept) < kept.size
    directions = W.T.copy()
    for w, chosen in zip(directions, (kept if mostly_zero else ~kept).T.copy(), strict=True):
        rows = Z.compress(chosen, axis=0)
        G = gram - rows.T @ rows if mostly_zero else rows.T @ rows
        # The small ridge leaves alone what these rows do not determine.
        system = G + np.outer(n * w, w)
        system.flat[:: k + 1] += 1e-13 * n
        _, step, failed = lapack.dposv(system.T, G @ w, lower=True, overwrite_a=True)
        if not failed:
            w -= step
    return unit_rows(directions).T
