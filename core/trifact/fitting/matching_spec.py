"""The experiment that shows how well factors like these are recovered."""

from typing import Any

import numpy as np

from trifact.fitting.factors import Factors
from trifact.fitting.inputs import has_gaps
from trifact.fitting.known import KnownEntries
from trifact.solving.linear import Matrix

RECOVERY_TRIALS = 20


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
