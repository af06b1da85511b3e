"""From a rough rotation to exact factors, when there are as many atoms as dimensions."""

import numpy as np
from scipy.linalg import blas, lapack

from trifact.common.arrays import Flags, Floats
from trifact.solving.coding import Candidate, Trace
from trifact.solving.few_rows import ZERO, from_few_rows
from trifact.solving.linear import ROUNDING, grams_without, unit_rows
from trifact.solving.zeros import (
    clear_of_zeros,
    largest_in_rows,
    log_size,
    rows_are_full,
    some_rows,
)

MAX_PASSES = 30
# Entries below this share of their column's size start as zeros, so that no small mixture lasts.
FIRST_FLOOR = 0.3


def polish(Z: Floats, rough: Floats, s: int, trace: Trace) -> Candidate:
    """Alternate between the entries of Z W that look nonzero and the W that zeroes the rest.

    With the supports right, one pass is exact. Passes end when they stop paying.
    """
    if (quick := _at_once(Z, rough, s)) is not None:
        trace.record(quick.X, quick.D)
        return quick
    gram = Z.T @ Z
    best, W = _fill_rows(Z, gram, rough, s, trace)
    if best is None or not best.exact:
        # Where rows are far from sparse, null vectors drift together and the rotation is better.
        plain = _cut(Z, rough, s)
        best = best if best is not None and best.misfit < plain.misfit else plain
    # With few zeros asked of a row, passes can meet them and move away from the atoms.
    U = some_rows(Z) @ W
    strayed = np.abs(U).sum() > np.abs(some_rows(Z) @ rough).sum()
    if not strayed and rows_are_full(U, s):
        return best

    # In a row with room to spare the next largest entries are errors, and keeping them keeps the
    # mixture of atoms that made them.
    # That can go so far that two directions nearly meet, and the volume between them is lost.
    strayed |= np.linalg.slogdet(W)[1] < np.linalg.slogdet(rough)[1] - 2
    sieved = _sieve(Z, gram, rough if strayed else W, s, trace)
    return sieved if sieved is not None and sieved.misfit < 2 * best.misfit + 1e-9 else best


def refitted(Z: Floats, fit: Candidate) -> Candidate:
    """The fit with the same zeros, made exact to rounding again."""
    W, kept = unit_rows(np.linalg.pinv(fit.D).T.astype(np.float64)).T, fit.X != 0
    W = _null_vectors(Z, Z.T @ Z, kept, W)
    found = _fit(Z, W, Z @ W * kept)
    return found if found is not None and found.misfit < fit.misfit else fit


def _at_once(Z: Floats, rough: Floats, s: int) -> Candidate | None:
    """The fit that a few rows give, if it leaves every row exactly s nonzeros."""
    if (W := from_few_rows(Z, rough, s)) is None:
        return None
    X = Z @ W
    kept = np.abs(X) > ZERO
    if np.any(kept @ np.ones(len(W), np.float32) != s):
        return None
    X *= kept
    found = _fit(Z, W, X)
    return found if found is not None and found.misfit < ROUNDING / 10 else None


def _fill_rows(
    Z: Floats, gram: Floats, W: Floats, s: int, trace: Trace
) -> tuple[Candidate | None, Floats]:
    """Passes that keep the s largest entries of each row: the best fit, and its W."""
    best: tuple[Candidate | None, Floats] = None, W
    misfit = np.inf
    for _ in range(MAX_PASSES if s < len(W) else 0):
        X = Z @ W
        kept = largest_in_rows(X, s)
        W = _null_vectors(Z, gram, kept, W)
        np.matmul(Z, W, out=X)
        X *= kept
        if (found := _fit(Z, W, X)) is None:
            break
        trace.record(found.X, found.D)
        if found.misfit < misfit:
            best = found, W
        if not ROUNDING <= found.misfit <= 0.9 * misfit:
            break
        misfit = found.misfit
    return best


def _sieve(Z: Floats, gram: Floats, W: Floats, s: int, trace: Trace) -> Candidate | None:
    """Passes that also drop what is lost among a column's zeros, if they clear anything."""
    U, floors = Z @ W, np.full(len(W), FIRST_FLOOR)
    best, start, size = None, log_size(U), np.inf
    for _ in range(MAX_PASSES):
        largest = largest_in_rows(U, s)
        kept = largest & clear_of_zeros(U, floors)
        if best is None and np.abs(U[largest & ~kept]).max(initial=0) < ROUNDING / 3:
            return None
        W = _null_vectors(Z, gram, kept, W)
        U = Z @ W
        if (found := _fit(Z, W, U * kept)) is None:
            break
        trace.record(found.X, found.D)
        if found.misfit < ROUNDING:
            return found
        best, before, size = (found, W), size, log_size(U)
        if size > before - 0.3 / len(W):
            break
        # Small values that were dropped in error now stand far above the errors that they cause.
        floors = np.maximum(np.abs(U - found.X).max(axis=0) / 10, 100 * ROUNDING)
        floors = np.minimum(floors, FIRST_FLOOR)
    if best is None or not (best[0].exact or size < start - 0.05):
        return None
    return best[0] if best[0].exact else _cut(Z, best[1], s)


def _fit(Z: Floats, W: Floats, X: Floats) -> Candidate | None:
    _, _, D, singular = lapack.dgesv(W, np.eye(len(W)))
    # Two directions that have met leave no dictionary.
    return None if singular or np.abs(D).max() > 1e6 else Candidate.of(Z, X, D)


def _cut(Z: Floats, W: Floats, s: int) -> Candidate:
    """The fit that keeps the s largest entries in each row of Z W."""
    X = Z @ W
    X *= largest_in_rows(X, s)
    return Candidate.of(Z, X, np.linalg.pinv(W).astype(np.float64))


def _null_vectors(Z: Floats, gram: Floats, kept: Flags, W: Floats) -> Floats:
    """For each atom, the direction that is most nearly zero on the rows that do not use it.

    With G the Gram matrix of those rows, one step of inverse iteration gives G⁻¹ w. Adding
    n w wᵀ to G keeps that direction and makes the system well conditioned.
    """
    n, k = Z.shape
    # The small ridge leaves alone what these rows do not determine.
    ridge = 1e-13 * n
    directions = W.T.copy()
    for w, G in zip(directions, grams_without(Z, gram, kept), strict=True):
        pull = blas.dsymv(1.0, G, w, lower=True)
        G = blas.dsyr(n, w, a=G, lower=True, overwrite_a=True)
        G.T.ravel()[:: k + 1] += ridge
        _, step, failed = lapack.dposv(G, pull, lower=True, overwrite_a=True)
        if not failed:
            w -= step
    return unit_rows(directions).T
