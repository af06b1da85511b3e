"""Which entries of a rough estimate of the coefficients stand for zeros."""

import numpy as np

from trifact.common.arrays import Flags, Floats
from trifact.solving.linear import ROUNDING, row_energies

# A column's zeros end at the first magnitude that is this many times the smaller ones' deviation.
EDGE = 2.5


def largest_in_rows(U: Floats, s: int) -> Flags:
    """The s largest magnitudes of each row."""
    if s >= U.shape[1]:
        return U != 0
    # Single precision sorts twice as fast, and what it cannot tell apart is as good as a tie.
    singles = np.abs(U, dtype=np.float32)
    return singles > np.sort(singles, axis=1)[:, -s - 1, None]


def some_rows(M: Floats) -> Floats:
    """Enough rows, evenly spaced, to judge a mean by."""
    return M[:: len(M) // 200 + 1]


def rows_are_full(U: Floats, s: int) -> bool:
    """Whether most rows drop sharply after their s largest entries, or all end sooner, alike."""
    counts = np.count_nonzero(np.abs(U) > ROUNDING, axis=1)
    if counts.min() == counts.max() < s:
        return True
    if s >= U.shape[1]:
        return False
    ordered = np.sort(np.abs(U), axis=1)
    return bool(np.mean(ordered[:, -s] > 2 * ordered[:, -s - 1] + 1e-9) > 0.75)


def clear_of_zeros(U: Floats, floors: Floats) -> Flags:
    """The entries that stand out from their column's crowd of small ones, and from its floor.

    The columns have mean square one. A column without such a crowd keeps every entry.
    """
    n, k = U.shape
    # A row's errors grow with its size.
    squares = np.square(U.T, order="C") / (row_energies(U) / k + ROUNDING)
    ordered = np.sort(squares, axis=1)
    beyond = ordered * (np.arange(n) / EDGE**2 + 1) > ordered.cumsum(axis=1)
    # Any direction can be fitted to k - 1 rows.
    beyond[:, : max(min(3 * k // 2, n // 2), 1)] = False
    ends = beyond.argmax(axis=1)
    edges = ordered[np.arange(k), ends - 1]
    bars = np.where((ends > 0) & (edges < 1), np.maximum(edges, floors**2), -1)
    return (squares > bars[:, None]).T


def log_size(U: Floats) -> float:
    """The mean logarithm of the magnitudes, which falls as entries come closer to zero."""
    return float(np.log(np.abs(U, dtype=np.float32) + np.float32(10 * ROUNDING)).mean())
