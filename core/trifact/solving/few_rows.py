"""Exact atoms from a rough rotation, in a fraction of a pass, where rows are very sparse.

Take k independent rows as the axes. An atom's direction is then its coefficients in those rows,
of which only about s are nonzero. So each null vector has a few unknowns in place of k.
"""

import numpy as np
from scipy.linalg import lapack

from trifact.common.arrays import Flags, Floats
from trifact.solving.linear import ROUNDING, independent_rows, unit_rows
from trifact.solving.zeros import largest_in_rows

USES_AN_ATOM, PASSES = 16, 3
ZERO = 1e3 * ROUNDING
# With fewer atoms for each nonzero of a row, little is saved.
ATOMS_A_NONZERO = 8


def from_few_rows(Z: Floats, W: Floats, s: int) -> Floats | None:
    """The W that leaves at most s nonzeros in each of a sample of rows, if one is found."""
    n, k = Z.shape
    if k < ATOMS_A_NONZERO * s:
        return None
    rows = Z[:: max(n * s // (USES_AN_ATOM * k), 1)].copy()
    U = rows @ W
    for _ in range(PASSES):
        kept = largest_in_rows(U, s)
        if (found := _null_vectors(rows, U, kept)) is None:
            break
        U = rows @ found
        exact = np.abs(U * ~kept).max(axis=0) < ZERO
        if exact.all():
            return found
        if not exact.any():
            break
    return None


def _null_vectors(rows: Floats, U: Floats, kept: Flags) -> Floats | None:
    k, axes = U.shape[1], independent_rows(U)
    unknowns = kept[axes].sum(axis=0).max()
    _, _, inverse, singular = lapack.dgesv(rows[axes], np.eye(k))
    if singular or 2 * unknowns > k:
        return None
    # Each atom gets as many unknowns as the commonest. The spare ones come out as zeros.
    free = np.argsort(~kept[axes].T, axis=1, kind="stable")[:, :unknowns]
    rough = unit_rows(np.take_along_axis(U[axes].T, free, axis=1))[:, :, None]
    without = (inverse.T @ rows.T)[free]
    without *= ~kept.T[:, None]
    grams = without @ without.mT
    # One step of inverse iteration, as in `square._null_vectors`.
    firm = grams + len(rows) * rough * rough.mT
    try:
        exact = rough - np.linalg.solve(firm, grams @ rough)
    except np.linalg.LinAlgError:
        return None
    directions = np.zeros((k, k))
    np.put_along_axis(directions, free, exact[:, :, 0], axis=1)
    return unit_rows(directions @ inverse.T).T
