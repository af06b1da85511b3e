"""Code rows that may have gaps, with S, B and the columns' offsets as fitted."""

import numpy as np
from scipy import sparse

from trifact.common.arrays import Floats, Integers
from trifact.fitting.completion.observations import patterns
from trifact.fitting.completion.row_fits import code, fresh_start, products
from trifact.fitting.completion.shrunk import FORBIDDEN
from trifact.fitting.factors import Factors, RowPrior, code_rows
from trifact.fitting.inputs import has_gaps
from trifact.fitting.known import KnownEntries
from trifact.solving.linear import Matrix, dense, row_energies

FOLDS = 5
# Rows are scored in blocks of about this many entries.
BLOCK = 1_000_000


def code_new_rows(R: Matrix, factors: Factors) -> tuple[Floats, Floats]:
    """Each row's coefficients and its own offset, which depend on that row alone."""
    S, B, s = factors.S, factors.B, factors.sparsity[0]
    plain = _is_plain(factors)
    if plain and not has_gaps(R):
        return code_rows(R, S, B, s), np.zeros(R.shape[0])

    known, unit = KnownEntries.of(R), np.abs(S).max() or 1.0
    prior = factors.prior or _no_prior(factors)
    values = known.values - column_levels(factors)[known.columns]
    weighted = values / unit * prior.scales[known.columns]
    targets = sparse.csr_array((weighted, known.positions), shape=known.shape)
    design = np.column_stack([B @ (S.T / unit), np.ones(len(B))]) * prior.scales[:, None]
    n, k = known.shape[0], len(S)
    pulls = np.zeros((n, k + 1)) if prior.pulls is None else patterns(targets) @ prior.pulls
    found, _ = code(targets, design, prior.penalty, pulls, fresh_start(n, k, s))
    A, offsets = found[:, :-1], found[:, -1] * unit * (factors.offsets is not None)
    whole = known.counts()[0] == known.shape[1]
    if plain and whole.any():
        A[whole] = code_rows(targets[np.flatnonzero(whole)] * unit, S, B, s)
    return A, offsets


def hidden_error(R: Matrix, factors: Factors) -> float:
    """The root mean squared error of the known entries, each predicted from 4/5 of its row."""
    (n, m), S, B, s = R.shape, factors.S, factors.B, factors.sparsity[0]
    folds, unit = column_folds(m), np.abs(S).max() or 1.0
    if _is_plain(factors) and not has_gaps(R):
        step = max(BLOCK // m, 1)
        blocks = (R[start : start + step] / unit for start in range(0, n, step))
        total = sum(hidden_squares(block, folds, S / unit, B, s).sum() for block in blocks)
        return float(unit * np.sqrt(total / n / m))

    known, total = KnownEntries.of(R), 0.0
    if not len(known.values):
        raise ValueError("no entry is known, so there is nothing to score")
    unit = max(unit, np.abs(known.values).max())
    for columns in folds:
        hide = np.isin(known.columns, columns)
        (A, offsets), hidden = code_new_rows(known.only(~hide), factors), known.only(hide)
        residual = hidden.values - products(*hidden.positions, A @ S, B) - offsets[hidden.rows]
        total += np.sum(((residual - column_levels(factors)[hidden.columns]) / unit) ** 2)
    return float(unit * np.sqrt(total / len(known.values)))


def column_folds(m: int) -> list[Integers]:
    """The same at every call, so that scores can be compared."""
    return np.array_split(np.random.default_rng(0).permutation(m), min(FOLDS, m))


def hidden_squares(R: Matrix, folds: list[Integers], S: Floats, B: Floats, s: int) -> Floats:
    """The squared error of each complete row, when each fold of it is predicted from the others."""
    squares = np.zeros(R.shape[0])
    for columns in folds:
        seen, residual = B.copy(), dense(R[:, columns])
        seen[columns] = 0
        if (seen @ S.T).any():
            residual = residual - code_rows(R, S, seen, s) @ S @ B[columns].T
        squares += row_energies(residual)
    return squares


def column_levels(factors: Factors) -> Floats:
    """The mean and each column's offset: the fit of a row of which nothing is known."""
    offsets = factors.offsets
    return offsets.mean + offsets.columns if offsets else np.zeros(len(factors.B))


def _is_plain(factors: Factors) -> bool:
    return factors.prior is None and factors.offsets is None


def _no_prior(factors: Factors) -> RowPrior:
    penalty = np.zeros((len(factors.S) + 1,) * 2)
    penalty[-1, -1] = 0 if factors.offsets else FORBIDDEN
    return RowPrior(np.ones(len(factors.B)), penalty)
