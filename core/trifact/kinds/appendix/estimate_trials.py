"""What the steps of Theorem 19's proof speak of, measured on a solver's estimate."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from trifact.common.arrays import Floats
from trifact.kinds.appendix.isometry import isometry_limits
from trifact.kinds.recovery.estimate import Estimate
from trifact.model.auxiliary import AuxiliarySide
from trifact.model.coherence import measure_latent
from trifact.model.ranks import rank_tolerance
from trifact.model.trial import Trial
from trifact.paper.alignment import Alignment
from trifact.paper.lasso import constrained_lasso

# Any ε above the true error satisfies a statement, and the Lasso's must stay above rounding.
_LEAST_ERROR = 1e-9

# From the truth, X̂ and D̂ in the truth's order and signs, and the side's s.
_OfSide = Callable[[AuxiliarySide, Floats, Floats, float], dict[str, float]]


def _on_each_side(of_side: _OfSide, trial: Trial, _: dict[str, Any] | None) -> dict[str, float]:
    solve = trial.options["method"].code.load()
    estimate: Estimate = solve(trial, measure_latent(trial.latent), None)
    truths, found = (trial.auxiliary.u, trial.auxiliary.v), dict[str, float]()
    for side, truth, (X, D) in zip("ab", truths, estimate.sides, strict=True):
        alignment = Alignment.of(D, truth.dictionary)
        aligned = alignment.columns(X), alignment.rows(D)
        own = of_side(truth, *aligned, trial.parameters[f"s_{side}"])
        found |= {f"{name}_{side}": value for name, value in own.items()}
    return found


def _lengths(matrix: Floats) -> Floats:
    return np.asarray(np.linalg.norm(matrix, axis=1))


def _off_diagonal(matrix: Floats) -> Floats:
    return matrix - np.diag(matrix.diagonal())


def _ratios(above: Floats, below: Floats) -> Floats:
    """With 0/0 = 0: an inequality whose sides are both 0 holds."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(above == 0, 0.0, above / below)


def _fullest_row(X: Floats) -> int:
    return max(1, int(np.count_nonzero(X, axis=1).max()))


def _update(truth: AuxiliarySide, estimate: Floats, _: Floats, s: float) -> dict[str, float]:
    X, D = truth.coefficients, truth.dictionary
    (n, k), gap = X.shape, X - estimate
    left, values, right = np.linalg.svd(estimate, full_matrices=False)
    kept = values > rank_tolerance(k) * values[0]
    true_values, gap_entry = np.linalg.svd(X, compute_uv=False), np.abs(gap).max()
    gap_norm, d_norm = np.linalg.norm(gap, 2), np.linalg.norm(D, 2)
    is_full = kept.sum() == k
    t1 = values[0] * gap_norm / values[-1] ** 2 if is_full else 0.0

    # X̂†X = I + X̂†Δ. Everything is taken from Δ, so that it keeps its digits however small it is.
    mixing = right[kept].T / values[kept] @ (left[:, kept].T @ gap)
    mixing[np.abs(mixing) <= rank_tolerance(k) * t1] = 0  # rounding, where Eq. 92's bound can be 0
    leak, mixed_in = _lengths(_off_diagonal(mixing)), _off_diagonal(mixing) @ D
    across = mixed_in - np.vecdot(mixed_in, D)[:, None] * D
    distance = _ratios(_lengths(across), _lengths(D + mixing @ D))
    cross = _lengths(_off_diagonal(estimate.T @ gap))
    overlap = _lengths(_off_diagonal(estimate.T @ estimate))
    column = _lengths(X.T) + 2 * gap_entry * np.sqrt(n * s**2 / k)

    at_91 = _ratios(distance * np.maximum(1 - t1 - leak * d_norm, 0), leak).argmax()
    at_92 = _ratios(leak, cross + t1 * overlap).argmax()
    return {
        "gap_entry": gap_entry,
        "gap_norm": gap_norm,
        "gap_outside": np.count_nonzero(gap[X == 0]),
        "truth_sigma_min": true_values[-1] if n >= k else 0.0,
        "truth_sigma_max": true_values[0],
        "truth_d_norm": d_norm,
        "estimate_rank": kept.sum(),
        "estimate_sigma_min": values[-1] if is_full else 0.0,
        "estimate_sigma_max": values[0],
        "leak_max": leak.max(),
        "eq91_distance": distance[at_91],
        "eq91_leak": leak[at_91],
        "eq92_leak": leak[at_92],
        "eq92_cross": cross[at_92],
        "eq92_overlap": overlap[at_92],
        "cross_ratio": _ratios(cross, column).max(),
        "overlap_ratio": _ratios(overlap, column).max(),
    }


def _limits(name: str, dictionary: Floats, s: int) -> dict[str, float]:
    return dict(zip((f"{name}_low", f"{name}_high"), isometry_limits(dictionary, s), strict=True))


def _isometry(truth: AuxiliarySide, _: Floats, atoms: Floats, __: float) -> dict[str, float]:
    s = _fullest_row(truth.coefficients)
    return {
        "isometry_order": s,
        "isometry_shift": _lengths(atoms - truth.dictionary).max(),
        **_limits("isometry", truth.dictionary, s),
        **_limits("estimate_isometry", atoms, s),
    }


def _lasso(truth: AuxiliarySide, _: Floats, atoms: Floats, __: float) -> dict[str, float]:
    X, D, Y = truth.coefficients, truth.dictionary, truth.observations
    s, sizes = _fullest_row(X), np.abs(X)
    noise = max(_lengths(Y - X @ atoms).max(), _LEAST_ERROR * sizes.max())

    # Lemma 42 speaks of y = xD, without any noise in R.
    shift = max(_lengths(atoms - D).max(), _LEAST_ERROR)
    tolerance = s * sizes.max() * shift
    coded = constrained_lasso(X @ D, atoms, tolerance)
    coded[np.abs(coded) < 8.6 * tolerance] = 0
    return {
        **_limits("double_isometry", atoms, 2 * s),
        "lasso_noise": noise,
        "lasso_error": _lengths(constrained_lasso(Y, atoms, noise) - X).max(),
        "coding_order": s,
        "coding_shift": shift,
        "coding_least": sizes[X != 0].min(initial=sizes.max()),
        "coding_greatest": sizes.max(),
        "coding_coherence": np.abs(_off_diagonal(D @ D.T)).max(),
        "coding_error": np.abs(coded - X).max(),
        "coding_wrong": np.count_nonzero(((coded != 0) != (X != 0)).any(axis=1)),
    }


update, isometry, lasso = (partial(_on_each_side, own) for own in (_update, _isometry, _lasso))
