"""Refuse, before any work, the matrices and sizes that cannot be factorised."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse

from trifact.common.errors import InputError, shown
from trifact.fitting.known import KnownEntries
from trifact.solving.linear import Matrix
from trifact.solving.product import Product

MAX_COMPONENTS = 2000
# A and B are held dense: 2 GB of them, and a few times that while they are fitted.
MAX_FACTOR_ENTRIES = 250_000_000
MAX_SIDE = 20_000_000


def float_matrix(R: Any) -> Matrix:
    """R in double precision: an array, a canonical CSR array or `KnownEntries`.

    NaN marks an unknown entry, and a masked entry becomes NaN. R itself is not changed.
    """
    if len(R.shape) != 2 or 0 in R.shape:
        raise ValueError(f"a matrix needs rows and columns, but the shape is {R.shape}")
    if max(R.shape) > MAX_SIDE:
        raise ValueError(f"the shape {R.shape} is past the limit of {MAX_SIDE:,} rows or columns")
    if isinstance(R, KnownEntries):
        return R.checked()
    if R.dtype.kind not in "biuf":
        raise ValueError(f"the entries must be real numbers, but their type is {R.dtype}")
    if not sparse.issparse(R):
        return np.asarray(np.ma.filled(R.astype(np.float64, copy=False), np.nan))
    # Widened first, so that repeated coordinates of a small integer type add without overflow.
    R = sparse.csr_array(R.astype(np.float64, copy=R.format != "csr"))
    if not R.has_canonical_format:
        R = R.copy()
        R.sum_duplicates()
    return R


def entries(R: Matrix) -> Matrix:
    """The stored entries, as one vector."""
    if isinstance(R, KnownEntries):
        return R.values
    return R.data if sparse.issparse(R) else R.ravel(order="K")


def energy_of(R: Matrix) -> float:
    """‖R‖², which may overflow or vanish. It is NaN just when some entries are unknown."""
    if isinstance(R, KnownEntries):
        return np.nan
    with np.errstate(all="ignore"):
        if isinstance(R, Product):
            return float(np.nan_to_num(R.energy(), nan=np.inf))
        return float(entries(R) @ entries(R))


def has_gaps(R: Matrix) -> bool:
    """Whether some entries are unknown."""
    return bool(np.isnan(energy_of(R)))


def require_finite(
    R: Matrix, rows: Sequence[str] | None = None, columns: Sequence[str] | None = None
) -> None:
    """Name the first infinite entry, by its labels or else by its position. NaN is let through."""
    if not np.isinf(entries(R)).any():
        return
    known = isinstance(R, KnownEntries)
    stored = sparse.coo_array((R.values, (R.rows, R.columns)) if known else R)
    first = np.flatnonzero(np.isinf(stored.data))[0]
    i, j = stored.row[first], stored.col[first]
    row = shown(rows[i]) if rows else i + 1
    column = shown(columns[j]) if columns else j + 1
    counted = "" if rows and columns else " (counting from 1)"
    raise ValueError(f"row {row}, column {column}{counted} holds infinity, which cannot be fitted")


def check_count(name: str, value: Any) -> None:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < 1:
        raise InputError(name, f"must be a whole number of at least 1, not {shown(value)}")


def check_sizes(k: Any, sparsities: Sequence[Any], k_name: str, s_name: str) -> None:
    """Check k, unless it is None, and the sparsities, under the names that the user knows."""
    if k is not None:
        check_count(k_name, k)
        if k > MAX_COMPONENTS:
            raise InputError(k_name, f"{k} is past the limit of {MAX_COMPONENTS}")
    for s in sparsities:
        check_count(s_name, s)
        if k is not None and s > k:
            raise InputError(s_name, f"{s} nonzeros do not fit in a row of {k_name} = {k}")


def require_room(shape: tuple[int, int], k: int) -> None:
    if sum(shape) * k > MAX_FACTOR_ENTRIES:
        raise ValueError(
            f"{k} components of {shape[0]:,} rows and {shape[1]:,} columns are past the limit of "
            f"{MAX_FACTOR_ENTRIES:,} entries in A and B"
        )
