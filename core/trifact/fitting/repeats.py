"""Find the rows that repeat."""

from functools import lru_cache

import numpy as np

from trifact.common.arrays import Floats, Integers
from trifact.solving.linear import generic_vectors, row_energies


@lru_cache(maxsize=16)
def _direction(length: int) -> Floats:
    return next(generic_vectors(length))


def originals(X: Floats, tolerance: float, any_multiple: bool = False) -> Integers:
    """For each row, the first that equals it (or is a multiple of it), to a relative tolerance."""
    norms = np.sqrt(row_energies(X))
    # Rows that are equal are neighbours once they are sorted along a generic direction.
    keys = X @ _direction(X.shape[1])
    scales = np.copysign(np.where(norms > 0, norms, 1), keys) if any_multiple else np.ones(len(X))
    keys, margins = keys / scales, tolerance * norms / np.abs(scales)
    order = np.argsort(keys)
    opens = np.diff(keys[order], prepend=-np.inf) > margins[order] * np.sqrt(X.shape[1])
    if opens.all():
        return np.arange(len(X))
    found = np.empty(len(X), dtype=np.int64)
    found[order] = np.minimum.reduceat(order, np.flatnonzero(opens))[np.cumsum(opens) - 1]

    rows = np.flatnonzero(found != np.arange(len(X)))
    gaps = X[rows] / scales[rows, None] - X[found[rows]] / scales[found[rows], None]
    by_chance = rows[np.abs(gaps).max(axis=1) > margins[rows]]
    found[by_chance] = by_chance
    return found
