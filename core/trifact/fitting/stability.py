"""How far other fits of the same data agree with these factors."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from trifact.common.arrays import Floats, Integers
from trifact.fitting.factors import Factors
from trifact.fitting.fit import fit_matrix
from trifact.fitting.inputs import has_gaps
from trifact.fitting.known import KnownEntries
from trifact.fitting.stage_bar import progress_bar
from trifact.solving.linear import Matrix, row_energies

ROWS_KEPT = 0.8


@dataclass(frozen=True)
class Stability:
    """Each component's agreement with other fits, from 0 to 1: runs × k.

    Agreement is |cosine| with the matching column of the other fit, in A or in B, whichever is
    lower. An unused component has none: NaN.
    """

    restarts: Floats
    resampled: Floats


def measure_stability(
    R: Matrix, factors: Factors, runs: int, rng: np.random.Generator, progress: bool = False
) -> Stability:
    """Fit R again from `runs` other starts, and fit `runs` samples of its nonzero rows."""
    R = KnownEntries.of(R) if has_gaps(R) else R
    k, live = len(factors.S), np.flatnonzero(R.counts()[0] if has_gaps(R) else abs(R).sum(axis=1))
    restarts, resampled = [], []
    with progress_bar("Stability", runs, progress) as bar:
        for _ in range(runs):
            restarts.append(
                _agreement(factors, slice(None), fit_matrix(R, k, factors.sparsity, rng))
            )
            # Without replacement, because repeated rows would be fitted as structure.
            rows = np.sort(rng.choice(live, max(int(ROWS_KEPT * len(live)), 1), replace=False))
            resampled.append(
                _agreement(factors, rows, fit_matrix(_rows_of(R, rows), k, factors.sparsity, rng))
            )
            bar.update()
    return Stability(np.array(restarts), np.array(resampled))


def _rows_of(R: Matrix, rows: Integers) -> Matrix:
    """These rows, which ascend."""
    if not isinstance(R, KnownEntries):
        return R[rows]
    kept = R.only(np.isin(R.rows, rows))
    return replace(kept, rows=np.searchsorted(rows, kept.rows), shape=(len(rows), R.shape[1]))


def _agreement(factors: Factors, rows: Any, other: Factors) -> Floats:
    both = np.array([_matched(factors.A[rows], other.A), _matched(factors.B, other.B)])
    both[~np.array([factors.A.any(axis=0), factors.B.any(axis=0)])] = np.nan
    return np.fmin(*both)


def _matched(X: Floats, other: Floats) -> Floats:
    norms = np.sqrt(np.outer(row_energies(X.T), row_energies(other.T)))
    cosines = np.abs(X.T @ other) / np.where(norms > 0, norms, 1)
    return np.minimum(cosines[linear_sum_assignment(cosines, maximize=True)], 1)
