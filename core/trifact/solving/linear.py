"""Small pieces of linear algebra that the stages of the solver share."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import blas, lapack

from trifact.common.arrays import Flags, Floats, Integers

# A NumPy array, or else a SciPy sparse array or a `Product`, which the solver never makes dense.
Matrix = Any

# A relative residual below this is rounding.
ROUNDING = 1e-12


def dense(M: Matrix) -> Floats:
    return M.toarray() if sparse.issparse(M) else M


def row_energies(M: Floats) -> Floats:
    """The squared norm of each row."""
    return np.einsum("ij,ij->i", M, M)


def unit_rows(M: Floats) -> Floats:
    """M with rows of norm one. A zero row becomes the first axis."""
    norms = np.sqrt(row_energies(M))
    rows = M / np.where(norms > 0, norms, 1)[:, None]
    rows[norms == 0, 0] = 1
    return rows


def generic_vectors(length: int) -> Iterator[Floats]:
    """Fixed Gaussian vectors, from a seed that is unlikely to have drawn the data too."""
    rng = np.random.default_rng(0x7A1FAC7)
    while True:
        yield rng.standard_normal(length)


def grams_without(M: Floats, gram: Floats, used: Flags) -> Iterator[Floats]:
    """For each column of `used`, the lower half of the Gram matrix of the rows that it omits."""
    mostly_out = 2 * np.count_nonzero(used) < used.size
    for chosen in (used if mostly_out else ~used).T.copy():
        rows = M.compress(chosen, axis=0).T
        if not rows.size:
            yield np.array(gram * mostly_out, order="F")
        elif mostly_out:
            yield blas.dsyrk(-1.0, rows, 1.0, gram.T, lower=True)
        else:
            yield blas.dsyrk(1.0, rows, lower=True)


def solve_gram(gram: Floats, right: Floats) -> Floats:
    """A solution of gram · x = right, the shortest one when the Gram matrix is singular."""
    factor, solution, failed = lapack.dposv(gram, right)
    if failed or (factor.diagonal() ** 2 / gram.diagonal()).min() <= ROUNDING:
        return np.linalg.pinv(gram, rcond=ROUNDING, hermitian=True) @ right
    return solution


def independent_rows(M: Floats) -> Integers:
    """As many rows as M has columns, which are far from dependent: the pivots of its LU factors."""
    rows = np.arange(len(M))
    for step, pivot in enumerate(lapack.dgetrf(M)[1].tolist()):
        rows[step], rows[pivot] = rows[pivot], rows[step]
    return rows[: M.shape[1]]
