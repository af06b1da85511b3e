"""Can these factors be trusted? Ask other fits of the same data, and a matching simulation."""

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
RECOVERY_TRIALS = 20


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


def recovery_spec(R: Matrix, factors: Factors, name: str) -> dict[str, Any]:
    """The experiment that plants factors of these sizes, under as much noise as this fit leaves."""
    (n, k), m, (s_a, s_b) = factors.A.shape, len(factors.B), factors.sparsity
    parameters: dict[str, Any] = {"n": n, "m": m, "k": k, "s_a": s_a, "s_b": s_b, "noise": 0}
    rank = int(np.linalg.matrix_rank(factors.S, rtol=1e-10))
    if rank < k:
        parameters["rank"] = rank
    known = KnownEntries.of(R) if has_gaps(R) else None
    if known:
        parameters["observed"] = float(f"{len(known.values) / (n * m):.3g}")
    if not factors.exact:
        share = _noise_share_with_gaps(known, factors) if known else _noise_share(factors)
        if share >= 1:
            raise ValueError("the fit has too many free numbers to tell its noise from its signal")
        parameters["noise"] = float(f"{np.sqrt(share / (1 - share)):.3g}")
    return {"name": name, "kind": "recovery", "trials": RECOVERY_TRIALS, "parameters": parameters}


def _noise_share(factors: Factors) -> float:
    """The fit has absorbed one share of the noise for each of its free numbers."""
    (n, k), m, (s_a, s_b) = factors.A.shape, len(factors.B), factors.sparsity
    free = n * s_a + m * s_b + k * (k - 2)
    return factors.relative_error**2 / (1 - min(free / (n * m), 1) + 1e-12)


def _noise_share_with_gaps(known: KnownEntries, factors: Factors) -> float:
    """Shrinkage leaves no count of free numbers. But the share of the noise that the fit absorbs
    lowers its own error about as much as it raises the held-out one."""
    errors = factors.validation
    assert errors is not None
    unit = np.abs(known.values).max()
    # The planted model has no offsets, so it stands for what they leave.
    whole = (
        errors.offsets if factors.offsets else unit * np.sqrt(np.mean((known.values / unit) ** 2))
    )
    return float(errors.fitted / whole * (errors.held_out / whole))
