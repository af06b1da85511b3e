"""A `recovery` trial: Algorithm 1 around the chosen method, measured against the truth."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from trifact.common.arrays import Floats
from trifact.kinds.recovery.methods import METHODS
from trifact.model.auxiliary import Auxiliary
from trifact.model.coherence import measure_latent
from trifact.model.generator import Instance
from trifact.model.streams import normal
from trifact.paper.alignment import Alignment, coefficient_errors, latent_errors
from trifact.paper.alternating import least_squares
from trifact.paper.side_problem import SideProblem, side_problems
from trifact.solver import truncated_svd


@dataclass(frozen=True)
class _Scored:
    """An estimate's errors, and X̂†Y in the truth's order and signs."""

    errors: dict[str, float]
    projection: Floats


def measure(
    instance: Instance, parameters: Mapping[str, Any], details: dict[str, Any] | None = None
) -> dict[str, float]:
    A, S, B = instance.a.dense, instance.latent, instance.b.dense
    size = len(A) * len(B)
    auxiliary, energy_left_out = _observe(instance, A, B, parameters["noise"], details)
    found = measure_latent(S)
    problems = side_problems(auxiliary, parameters, found.copy(), instance.key)
    found["sigma_min_r"] = auxiliary.singular_values[-1]

    def latent_estimate(u: _Scored, v: _Scored) -> Floats:
        # Ŝ = X̂_A† R X̂_B†ᵀ, with R = nm Y_U Σ⁻¹ Y_Vᵀ (Eq. 17).
        return size * (u.projection / auxiliary.singular_values) @ v.projection.T

    (X_A, D_B, u, steps_u), (X_B, D_A, v, steps_v) = (
        _solve(problem, found, keep_steps=details is not None) for problem in problems
    )
    latent = latent_estimate(u, v)
    found |= u.errors | v.errors | latent_errors(latent, auxiliary.latent, size)
    found["residual"] = _relative_residual(
        auxiliary, X_A @ u.projection, X_B @ v.projection, energy_left_out
    )
    if details is not None:
        details |= {"X_A_estimate": X_A, "X_B_estimate": X_B, "S_tilde_estimate": latent}
        details |= {"D_A_estimate": D_A, "D_B_estimate": D_B}
        rows = []
        for t in range(max(len(steps_u), len(steps_v))):  # a side that is done keeps its result
            u, v = steps_u[min(t, len(steps_u) - 1)], steps_v[min(t, len(steps_v) - 1)]
            rows.append(
                u.errors | v.errors | latent_errors(latent_estimate(u, v), auxiliary.latent, size)
            )
        details |= {f"curve_{name}": np.array([row[name] for row in rows]) for name in rows[0]}
    return found


def _observe(
    instance: Instance, A: Floats, B: Floats, noise: float, details: dict[str, Any] | None
) -> tuple[Auxiliary, float]:
    """The auxiliary problem, and the squared norm of the part of R that its SVD leaves out."""
    S = instance.latent
    if noise == 0:
        return Auxiliary.exact(A, S, B), 0.0
    R = A @ S @ B.T
    R += noise * math.sqrt(np.vdot(R, R) / R.size) * normal(instance.key("noise"), *R.shape)
    svd = truncated_svd(R, len(S), np.random.default_rng(instance.key("svd") % 2**64))
    auxiliary = Auxiliary.observed(A, S, B, svd.left, svd.values, svd.right)
    if details is not None:
        details |= auxiliary.matrices() | {"R": R}
    return auxiliary, max(float(np.vdot(R, R) - np.vdot(svd.values, svd.values)), 0.0)


def _solve(
    problem: SideProblem, found: dict[str, float], *, keep_steps: bool
) -> tuple[Floats, Floats, _Scored, list[_Scored]]:
    """The aligned X̂ and D̂, their score, and the score after each iteration if wanted."""
    truth, steps = problem.truth, []

    def score(X: Floats, D: Floats) -> tuple[Floats, Floats, _Scored]:
        alignment = Alignment.of(D, truth.dictionary)
        X = alignment.columns(X)
        errors = coefficient_errors(X, truth.coefficients, problem.side)
        errors |= alignment.statistics("d_error", problem.other)
        return X, alignment.rows(D), _Scored(errors, least_squares(X, truth.observations))

    def observe(X: Floats, D: Floats) -> None:
        steps.append(score(X, D)[2])

    try:
        X, D = METHODS[problem.parameters["method"]](
            problem, found, observe if keep_steps else None
        )
        usable = bool(np.isfinite(X).all() and np.isfinite(D).all())
    except (np.linalg.LinAlgError, ArithmeticError):
        usable = False
    if not usable:  # a solver that breaks down has failed to recover, which is not an error
        X, D = np.zeros_like(truth.coefficients), np.zeros_like(truth.dictionary)
    X, D, final = score(X, D)
    if not steps or steps[-1].errors != final.errors:
        steps.append(final)

    oracle = least_squares(truth.coefficients, truth.observations)
    oracle /= np.maximum(np.linalg.norm(oracle, axis=1, keepdims=True), 1e-300)
    found[f"oracle_error_{problem.other}"] = np.linalg.norm(
        oracle - truth.dictionary, axis=1
    ).mean()
    return X, D, final, steps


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
