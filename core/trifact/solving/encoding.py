"""Code rows against a fixed dictionary. Each row's code depends on that row alone."""

import numpy as np

from trifact.common.arrays import Floats
from trifact.solving.linear import ROUNDING, row_energies
from trifact.solving.pursuit import largest, no_atoms, pursue

# A pursuit costs about k s² operations a row. Restarts share this many.
RESTART_WORK = 25_000


def encode(Y: Floats, D: Floats, s: int) -> Floats:
    """The X with at most s nonzeros a row that brings X D closest to Y, as far as search goes.

    A row whose least-squares code is already sparse keeps it. The others take the best of
    several pursuits: from that code's largest entries, and from each of their nearest atoms.
    """
    norms = np.sqrt(row_energies(D))
    norms[norms <= ROUNDING * norms.max()] = np.inf
    D = D / norms[:, None]
    X = Y @ np.linalg.pinv(D, rcond=ROUNDING / 10)
    X[np.abs(X) <= 1e-9 * np.abs(X).max(axis=1, keepdims=True)] = 0
    dense = np.count_nonzero(X, axis=1) > s
    if dense.any():
        X[dense] = _search(Y[dense], D, X[dense], s)
    return X / norms


def _search(Y: Floats, D: Floats, least_squares: Floats, s: int) -> Floats:
    k = len(D)
    correlations, gram, energies = Y @ D.T, D @ D.T, row_energies(Y)
    codes = pursue(correlations, gram, largest(least_squares, s))
    restarts = min(k, RESTART_WORK // (k * s * s))
    for first in np.argsort(-np.abs(correlations), axis=1)[:, :restarts].T:
        rows = np.flatnonzero(codes.explained < (1 - ROUNDING) * energies)
        start = no_atoms(len(rows), s)
        start[:, 0] = first[rows]
        codes.keep_better(rows, pursue(correlations[rows], gram, start))
    codes.X[np.abs(codes.X) <= 1e-10 * np.sqrt(energies)[:, None]] = 0
    return codes.X
