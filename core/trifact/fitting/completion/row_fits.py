"""Each row's regression on the entries that it has.

Row i of `targets`, a canonical CSR array, has values y at the columns J. Its fit is design[J] · x.
"""

from typing import Any

import numpy as np
from numba import njit
from scipy import sparse

from trifact.common.arrays import Floats, Integers
from trifact.solving.pursuit import exchange_atoms, exchange_scratch, no_atoms

# Sums may be reordered, so that they are vectorised.
_REORDERED = {"reassoc", "contract"}
GRADIENT_STEPS = 2
# One type of position, so that each kernel is compiled once, and a small one.
INDEX: Any = np.int32


def products(rows: Integers, columns: Integers, left: Floats, right: Floats) -> Floats:
    """The entries of left · rightᵀ at these positions, which are not checked."""
    found = np.empty(len(rows))
    positions = (np.ascontiguousarray(p, dtype=INDEX) for p in (rows, columns))
    _products(*positions, np.ascontiguousarray(left), np.ascontiguousarray(right), found)
    return found


def descend(
    targets: sparse.csr_array, design: Floats, ridges: Floats, pulls: Floats, X: Floats
) -> Floats:
    """X after a few steps of conjugate gradients on the objective of `code`, for dense rows and
    the penalty diag(ridges)."""
    X, scratch = np.array(X, order="C"), np.empty((4, len(ridges)))
    inputs = (np.ascontiguousarray(M) for M in (design, ridges, pulls))
    _descend(*_parts(targets), *inputs, X, scratch)
    return X


def code(
    targets: sparse.csr_array, design: Floats, penalty: Floats, pulls: Floats, start: Integers
) -> tuple[Floats, Integers]:
    """Minimise each ‖y - design[J] x‖² + xᵀ penalty x - 2 xᵀ pulls[i], by `pursue`'s search.

    x has as many nonzeros as `start`, the atoms to begin with, has columns, and then a last entry
    that is always free. Returns the x of all rows, zero for an empty one, and their atoms.
    """
    (n, s), k = start.shape, len(penalty) - 1
    X, support = np.zeros((n, k + 1)), np.array(start, dtype=np.int64, order="C")
    block = np.empty((np.diff(targets.indptr).max(), k + 1))
    problem = np.empty((k + 1, k + 1)), np.empty((1, k)), np.empty((k, k)), np.empty((1, k))
    scratch = np.empty(1), *exchange_scratch(s, k)
    inputs = (np.ascontiguousarray(M) for M in (design, design.T @ design, penalty))
    right = targets @ design + pulls
    _code(*_parts(targets)[:2], right, *inputs, X, support, block, *problem, scratch)
    return X, support


def fresh_start(n: int, k: int, s: int) -> Integers:
    """The start of rows that have no atoms yet. Where they may use all, there is no search."""
    return no_atoms(n, s) if s < k else np.tile(np.arange(k), (n, 1))


def _parts(targets: sparse.csr_array) -> tuple[Integers, Integers, Floats]:
    starts, columns = (np.asarray(p, dtype=INDEX) for p in (targets.indptr, targets.indices))
    return starts, columns, targets.data


@njit(cache=True, nogil=True, fastmath=_REORDERED)
def _products(
    rows: Integers, columns: Integers, left: Floats, right: Floats, found: Floats
) -> None:
    for e in range(len(rows)):
        i, j, total = rows[e], columns[e], 0.0
        for p in range(left.shape[1]):
            total += left[i, p] * right[j, p]
        found[e] = total


@njit(cache=True, error_model="numpy", nogil=True, fastmath=_REORDERED)
def _descend(
    starts: Integers,
    columns: Integers,
    y: Floats,
    design: Floats,
    ridges: Floats,
    pulls: Floats,
    X: Floats,
    scratch: Floats,
) -> None:
    """Preconditioned by the diagonal. A step reads the row's entries once."""
    k = len(ridges)
    gradient, diagonal, direction, bent = scratch[0], scratch[1], scratch[2], scratch[3]
    for i in range(len(X)):
        for p in range(k):
            gradient[p] = pulls[i, p] - ridges[p] * X[i, p]
            diagonal[p], direction[p] = ridges[p], 0.0
        for e in range(starts[i], starts[i + 1]):
            j, residual = columns[e], y[e]
            for p in range(k):
                residual -= X[i, p] * design[j, p]
            for p in range(k):
                gradient[p] += residual * design[j, p]
                diagonal[p] += design[j, p] * design[j, p]
        before = 1.0
        for _ in range(GRADIENT_STEPS):
            slope = 0.0
            for p in range(k):
                slope += gradient[p] * gradient[p] / diagonal[p]
            if slope < 1e-200:
                break
            for p in range(k):
                direction[p] = gradient[p] / diagonal[p] + slope / before * direction[p]
                bent[p] = ridges[p] * direction[p]
            for e in range(starts[i], starts[i + 1]):
                j, along = columns[e], 0.0
                for p in range(k):
                    along += direction[p] * design[j, p]
                for p in range(k):
                    bent[p] += along * design[j, p]
            curvature = 0.0
            for p in range(k):
                curvature += direction[p] * bent[p]
            for p in range(k):
                X[i, p] += slope / curvature * direction[p]
                gradient[p] -= slope / curvature * bent[p]
            before = slope


@njit(cache=True, error_model="numpy", nogil=True)
def _code(
    starts: Integers,
    columns: Integers,
    right: Floats,
    design: Floats,
    whole: Floats,
    penalty: Floats,
    X: Floats,
    support: Integers,
    block: Floats,
    moments: Floats,
    correlations: Floats,
    gram: Floats,
    found: Floats,
    scratch: tuple[Floats, Floats, Floats, Floats, Floats],
) -> None:
    """The free entry is eliminated from the normal equations, and solved for at the end."""
    k, m = len(gram), len(design)
    for i in range(len(X)):
        e, end, taken = starts[i], starts[i + 1], 0
        if e == end:
            continue
        # A row that has most entries takes those that it lacks away from the `whole` Gram matrix.
        lacking = 2 * (end - e) > m
        for place in range(m if lacking else end - e):
            j = place if lacking else columns[e + place]
            if lacking and e < end and columns[e] == j:
                e += 1
                continue
            for p in range(k + 1):
                block[taken, p] = design[j, p]
            taken += 1
        np.dot(block[:taken].T, block[:taken], moments)
        for p in range(k + 1):
            for q in range(k + 1):
                known = whole[p, q] - moments[p, q] if lacking else moments[p, q]
                moments[p, q] = known + penalty[p, q]
            # What is left of a difference that should be zero must not be divided by.
            moments[p, p] += 1e-15 * whole[p, p] * lacking

        for p in range(k):
            share = moments[p, k] / moments[k, k]
            correlations[0, p], found[0, p] = right[i, p] - share * right[i, k], 0.0
            for q in range(k):
                gram[p, q] = moments[p, q] - share * moments[k, q]
        exchange_atoms(correlations, gram, found, support[i : i + 1], *scratch)
        rest = right[i, k]
        for p in range(k):
            X[i, p] = found[0, p]
            rest -= moments[k, p] * found[0, p]
        X[i, k] = rest / moments[k, k]
