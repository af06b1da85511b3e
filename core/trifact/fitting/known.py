"""A matrix of which only some entries are known."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from trifact.common.arrays import Floats, Integers

# A sparse matrix with gaps has n·m known entries, less a few. Each takes about 150 bytes in a fit.
MAX_FILLED = 50_000_000


@dataclass(frozen=True)
class KnownEntries:
    """`values[i]` stands at (`rows[i]`, `columns[i]`), each pair once. The rest is unknown.

    Positions count from 0, and `shape` is that of the whole matrix, which is never formed.

    >>> KnownEntries(np.array([0, 2]), np.array([1, 1]), np.array([3.5, 0.0]), (3, 2)).counts()
    (array([1, 0, 1]), array([0, 2]))
    """

    rows: Integers
    columns: Integers
    values: Floats
    shape: tuple[int, int]

    @classmethod
    def of(cls, R: Any) -> "KnownEntries":
        """The entries of a matrix that are not NaN. The zeros of a sparse matrix are among them."""
        if isinstance(R, KnownEntries):
            gaps = np.isnan(R.values)
            return R.only(~gaps) if gaps.any() else R
        if sparse.issparse(R):
            if R.shape[0] * R.shape[1] > MAX_FILLED:
                raise ValueError(
                    f"the zeros of a sparse matrix are known entries, and beside unknown ones "
                    f"the limit is {MAX_FILLED:,}; replace any NaN, or list only what is known"
                )
            R = R.toarray()
        rows, columns = np.nonzero(~np.isnan(R))
        return cls(rows, columns, R[rows, columns], R.shape)

    def checked(self) -> "KnownEntries":
        """The same entries as arrays of the declared types, or an error that says what is amiss."""
        rows, columns = checked_positions(self.rows, self.columns, self.shape)
        values = np.asarray(self.values, dtype=np.float64)
        if values.ndim != 1 or values.shape != rows.shape:
            raise ValueError("rows, columns and values must be three lists of one length")
        keys = np.sort(rows * self.shape[1] + columns)
        if len(repeated := keys[1:][keys[1:] == keys[:-1]]):
            i, j = divmod(repeated[0], self.shape[1])
            raise ValueError(f"row {i}, column {j} (counting from 0) is listed more than once")
        return KnownEntries(rows, columns, values, (int(self.shape[0]), int(self.shape[1])))

    @property
    def positions(self) -> tuple[Integers, Integers]:
        return self.rows, self.columns

    def counts(self) -> tuple[Integers, Integers]:
        """How many entries each row has, and each column."""
        n, m = self.shape
        return np.bincount(self.rows, minlength=n), np.bincount(self.columns, minlength=m)

    def only(self, chosen: Any) -> "KnownEntries":
        """The entries that this index or mask picks, in a matrix of the same shape."""
        return KnownEntries(
            self.rows[chosen], self.columns[chosen], self.values[chosen], self.shape
        )


def checked_positions(rows: Any, columns: Any, shape: tuple[int, int]) -> tuple[Integers, Integers]:
    """Positions from 0 within this shape, as two arrays that are broadcast against each other."""
    checked = []
    for name, positions, size in zip(("rows", "columns"), (rows, columns), shape, strict=True):
        positions = np.asarray(positions)
        if positions.size and positions.dtype.kind not in "iu":
            raise ValueError(f"{name} must be whole positions from 0, not {positions.dtype}")
        if len(outside := positions[(positions < 0) | (positions >= size)]):
            raise ValueError(f"{name} must lie between 0 and {size - 1}, but one is {outside[0]}")
        checked.append(positions.astype(np.int64, copy=False))
    rows, columns = np.broadcast_arrays(*checked)
    return rows, columns
