"""A `recovery` trial: the chosen solver, measured against the truth."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from trifact.common.arrays import Floats
from trifact.kinds.recovery.estimate import Estimate
from trifact.model.auxiliary import Auxiliary, AuxiliarySide
from trifact.model.coherence import measure_latent
from trifact.model.trial import Trial
from trifact.paper.alignment import Alignment, coefficient_errors, latent_errors
from trifact.paper.alternating import least_squares
from trifact.solving.product import Product


@dataclass(frozen=True)
class _Scored:
    """One side's estimate in the truth's order and signs, and its errors."""

    truth: AuxiliarySide
    alignment: Alignment
    X: Floats
    D: Floats
    errors: dict[str, float]

    @classmethod
    def of(cls, auxiliary: Auxiliary, side: int, X: Floats, D: Floats) -> "_Scored":
        truth = (auxiliary.u, auxiliary.v)[side]
        alignment = Alignment.of(D, truth.dictionary)
        X = alignment.columns(X)
        errors = coefficient_errors(X, truth.coefficients, "ab"[side])
        errors |= alignment.statistics("d_error", "ba"[side])
        return cls(truth, alignment, X, alignment.rows(D), errors)

    @cached_property
    def projection(self) -> Floats:
        """X̂†Y."""
        return least_squares(self.X, self.truth.observations)


def measure(trial: Trial, details: dict[str, Any] | None) -> dict[str, float]:
    auxiliary, size = trial.auxiliary, len(trial.A) * len(trial.B)
    found = measure_latent(trial.latent)
    steps: tuple[list[tuple[dict[str, float], Floats]], ...] = ([], [])

    def watch(side: int, X: Floats, D: Floats) -> None:
        scored = _Scored.of(auxiliary, side, X, D)
        steps[side].append((scored.errors, scored.projection))

    def equation_17(u: Floats, v: Floats) -> Floats:
        # Ŝ = X̂_A† R X̂_B†ᵀ, with R = nm Y_U Σ⁻¹ Y_Vᵀ.
        return size * (u / auxiliary.singular_values) @ v.T

    solve = trial.options["method"].code.load()
    estimate: Estimate = solve(trial, found, None if details is None else watch)
    u, v = (_Scored.of(auxiliary, side, *own) for side, own in enumerate(estimate.sides))
    if estimate.latent is None:
        latent = equation_17(u.projection, v.projection)
        fits = u.X @ u.projection, v.X @ v.projection
        found["residual"] = _relative_residual(auxiliary, *fits, _left_out(trial))
    else:
        latent = v.alignment.columns(u.alignment.rows(estimate.latent))
        found["residual"] = _distance(trial, u.X @ latent, v.X)
    final = u.errors | v.errors | latent_errors(latent, auxiliary.latent, size)
    found |= final | {"sigma_min_r": auxiliary.singular_values[-1]}
    found |= {"oracle_error_b": _oracle(auxiliary.u), "oracle_error_a": _oracle(auxiliary.v)}
    if details is not None:
        details |= {"X_A_estimate": u.X, "X_B_estimate": v.X, "S_tilde_estimate": latent}
        details |= {"D_A_estimate": v.D, "D_B_estimate": u.D}
        rows = []
        for t in range(max(map(len, steps)) if all(steps) else 0):
            # A side that is done keeps its result.
            (errors_u, first), (errors_v, second) = (own[min(t, len(own) - 1)] for own in steps)
            errors = latent_errors(equation_17(first, second), auxiliary.latent, size)
            rows.append(errors_u | errors_v | errors)
        rows += [final] * (rows[-1:] != [final])
        details |= {f"curve_{name}": np.array([row[name] for row in rows]) for name in final}
    return found


def _oracle(truth: AuxiliarySide) -> float:
    """The mean atom error of least squares on the true coefficients."""
    atoms = least_squares(truth.coefficients, truth.observations)
    atoms /= np.maximum(np.linalg.norm(atoms, axis=1, keepdims=True), 1e-300)
    return float(np.linalg.norm(atoms - truth.dictionary, axis=1).mean())


def _distance(trial: Trial, left: Floats, right: Floats) -> float:
    """‖R - left rightᵀ‖/‖R‖."""
    if trial.parameters["noise"]:
        return float(
            np.linalg.norm(trial.complete - left @ right.T) / np.linalg.norm(trial.complete)
        )
    R = Product(trial.A @ trial.latent, trial.B)
    return R.distance(left, right) / math.sqrt(R.energy())


def _left_out(trial: Trial) -> float:
    """The squared norm of the part of R that its truncated SVD leaves out."""
    if not trial.parameters["noise"]:
        return 0.0
    values = trial.auxiliary.singular_values
    return max(float(np.vdot(trial.complete, trial.complete) - np.vdot(values, values)), 0.0)


def _relative_residual(
    auxiliary: Auxiliary, fit_u: Floats, fit_v: Floats, left_out: float
) -> float:
    """‖R - P_A R P_B‖/‖R‖ as a sum of two orthogonal parts, so that nothing cancels.

    R - P_A R P_B = (I - P_A) R + P_A R (I - P_B), and `fit_u` is P_A Y_U.
    """
    values, size = auxiliary.singular_values, len(fit_u) * len(fit_v)
    miss_u, miss_v = auxiliary.u.observations - fit_u, auxiliary.v.observations - fit_v
    second = np.vdot(fit_u.T @ fit_u, miss_v.T @ miss_v / np.outer(values, values))
    missed = size * np.vdot(miss_u, miss_u) + size**2 * max(float(second), 0.0)
    return math.sqrt((missed + left_out) / (np.vdot(values, values) + left_out))
