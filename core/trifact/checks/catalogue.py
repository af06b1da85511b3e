"""Every bound of the paper, written once for side a. This gives the evaluation, API and docs."""

from dataclasses import replace

from trifact.checks.check import Check
from trifact.checks.mirror import both_sides, mirror


def _joined(*inequalities: str) -> str:
    return "; ".join(filter(None, inequalities))


def _two_sided(check: Check, *, lower: str, upper: str) -> list[Check]:
    """The parts lower, upper and both. The paper's probability speaks of `both`."""
    statement = check.id
    return both_sides(
        replace(check, id=f"{statement}.lower.a", claim=lower, failure=""),
        replace(check, id=f"{statement}.upper.a", claim=upper, failure=""),
        replace(check, id=f"{statement}.both.a", claim=_joined(lower, upper)),
    )


def _with_twin(printed: list[Check], why: str, **repairs: str) -> list[Check]:
    """A bound as printed, then its corrected twin. `repairs` are written for side a."""
    twins = []
    for check in printed:
        own = mirror if check.id.endswith(".b") else str
        changes = {field: own(text) for field, text in repairs.items()}
        twins.append(replace(check, id=f"{check.id}.corrected", note=own(why), **changes))
    return [
        replace(check, note="Wrong as printed: see the corrected twin.") for check in printed
    ] + twins


# The chance that Lemma 9 fails. Most other statements inherit it from one side.
_A_STRAYS = "k * exp(-C * delta**2 * sigma_a**2 * n / (k * amp_max_a**2))"
_B_STRAYS = mirror(_A_STRAYS)
_EQUATION_149 = "delta_x < l_s * (1 - delta) * rho_ab / (u_s * (1 + delta))"
_NEEDS_RANK = "The proof needs B to have full column rank."
_FULL_RANK = "rank_b >= k"

_LEMMA_9 = _two_sided(
    Check(
        "lemma9",
        "Singular values of A",
        "28-29",
        "",
        failure=_A_STRAYS,
        note="Its probability is empty unless there are far more rows than components, "
        "so at the default sizes it fails in nearly every trial.",
    ),
    lower="sigma_min_a >= sigma_a * sqrt((1 - delta) * n * s_a / k)",
    upper="sigma_max_a <= sigma_a * sqrt((1 + delta) * n * s_a / k)",
)

_COROLLARY_10 = Check(
    "corollary10",
    "A and B have full column rank, and R has the rank of S",
    "30",
    "rank_a >= k; rank_b >= k; rank_r >= d",
    failure=f"{_A_STRAYS} + {_B_STRAYS}",
)

_LEMMA_11 = _with_twin(
    _two_sided(
        Check("lemma11", "Row lengths of F_A", "31-32", "", failure=_A_STRAYS),
        lower="f_norm_min_a >= l_s * sigma_a * sqrt((1 - delta) * n * s_a / k)",
        upper="f_norm_max_a <= u_s * sigma_a * sqrt((1 + delta) * n * s_a / k)",
    ),
    _NEEDS_RANK,
    defined=_FULL_RANK,
)

_COROLLARY_12 = _with_twin(
    _two_sided(
        Check("corollary12", "Row lengths of the scaled F_A", "33-34", "", failure=_A_STRAYS),
        lower="f_norm_min_a / sqrt(n * m) >= l_s * sigma_a * sqrt((1 - delta) * s_a / (m * k))",
        upper="f_norm_max_a / sqrt(n * m) <= u_s * sigma_a * sqrt((1 + delta) * s_a / (m * k))",
    ),
    _NEEDS_RANK,
    defined=_FULL_RANK,
)

_ENTRIES = _two_sided(
    Check("entries", "Nonzero entries of X_A", "35-38", "", failure=_B_STRAYS),
    lower="x_entry_min_a >= entry_lower_a",
    upper="x_entry_max_a <= entry_upper_a",
)

_LEMMA_13 = _two_sided(
    Check("lemma13", "Singular values of X_A", "39-40", "", defined=_EQUATION_149),
    lower="x_sigma_min_a >= l_s * sigma_a * sigma_b * sqrt(1 - delta)"
    " * sqrt(rho_ab - (1 + delta) * u_s * delta_x / ((1 - delta) * l_s)) * min(s_a, s_b) / k",
    upper="x_sigma_max_a <= sigma_x",
)

_LEMMA_14 = _two_sided(
    Check(
        "lemma14",
        "Squared column norms of X_A",
        "41",
        "",
        failure=f"{_B_STRAYS} + 2 * exp(-0.5 * n * k**3 * column_slack**2"
        " / (s_a * sigma_a**4 * u_s**4 * sigma_b**4 * (1 + delta)**2 * s_b**2"
        " + (amp_max_a**2 * k + s_a * sigma_a**2) * u_s**2 * sigma_b**2 * (1 + delta)"
        " * s_b * k * column_slack / 3))",
    ),
    lower="x_column_min_a >= l_s**2 * sigma_a**2 * sigma_b**2 * (1 - delta) * s_a * s_b / k**2"
    " - column_slack",
    upper="x_column_max_a <= u_s**2 * sigma_a**2 * sigma_b**2 * (1 + delta) * s_a * s_b / k**2"
    " + column_slack",
)

_LEMMA_15 = _with_twin(
    both_sides(
        Check("lemma15.a", "Coherence of D_A", "44", "d_coherence_a <= mu_d", failure=_A_STRAYS)
    ),
    _NEEDS_RANK,
    defined=_FULL_RANK,
)

_LEMMA_16 = _with_twin(
    both_sides(
        Check(
            "lemma16.a",
            "Spectral norm of D_A",
            "45",
            "d_norm_a <= sqrt(1 + mu_d * (d - 1))",
            failure=_A_STRAYS,
        )
    ),
    "The proof bounds the 1-norm of a k-vector with √d. The repair has k - 1 for d - 1.",
    claim="d_norm_a <= sqrt(1 + mu_d * (k - 1))",
    defined=_FULL_RANK,
)

_LEMMA_17 = both_sides(
    Check(
        "lemma17.a",
        "Row lengths of Y_U",
        "46-47",
        "y_row_norm_a < u_s * amp_max_a * sigma_b"
        " * sqrt((1 + delta) * (1 + s_a * mu_d) * s_a * s_b / (n * k))",
        failure=_B_STRAYS,
    )
)

_SUBMATRIX = "sqrt(min(rows, n) * s_a * s_b / (n * k**2))"
_LEMMA_18 = _with_twin(
    both_sides(
        Check(
            "lemma18.a",
            "Spectral norm of sampled rows of Y_U",
            "48",
            f"y_submatrix_norm_a <= gamma * {_SUBMATRIX}",
        )
    ),
    "γ inherits Lemma 16's d - 1, repaired here. The last exponent of Eqs. 49-50 is also k times "
    "too large, so with few rows and a nearly orthogonal S even this bound is not promised.",
    claim=f"y_submatrix_norm_a <= u_s * sigma_a * sigma_b * gamma_hat_k * {_SUBMATRIX}",
    defined="rank_a >= k",
)

_WIELANDT = "2 * (kappa - 1) / (kappa + 1)"
_THEOREM_21 = [
    Check("theorem21.support", "X keeps the supports of A and B", "73", "support_changes <= 0"),
    *both_sides(
        Check(
            "theorem21.norm.a",
            "Norm shift from A to X_A",
            "74",
            "1 / kappa <= norm_shift_a <= kappa",
            failure=_B_STRAYS,
        )
    ),
    Check(
        "theorem21.condition",
        "Shift of the condition number of S",
        "74",
        "1 / kappa <= condition_shift <= kappa",
        failure=f"{_A_STRAYS} + {_B_STRAYS}",
    ),
    *_with_twin(
        both_sides(
            Check(
                "theorem21.angle.a",
                "Angle shift from A to X_A, over sampled pairs of rows",
                "75",
                "angle_shift_acute_a <= s_a * distortion_a / k; "
                "angle_shift_obtuse_a <= 2 * s_a * distortion_a / k",
                failure=_B_STRAYS,
            )
        ),
        "The proof takes k nonzeros in each row, where there are only s. "
        "The repair is Wielandt's inequality.",
        claim=f"angle_shift_acute_a <= {_WIELANDT}; angle_shift_obtuse_a <= {_WIELANDT}",
        defined="rank_a >= k",
    ),
]

_NOISELESS = "noise <= 0"
_RECOVERY = [
    Check(
        "recovery.exact",
        "Every support is right, and X, D and S̃ are within 1e-8",
        "23-27, 62",
        "wrong_supports_a <= 0; wrong_supports_b <= 0; x_error_relative_a <= 1e-8; "
        "x_error_relative_b <= 1e-8; d_error_max_a <= 1e-8; d_error_max_b <= 1e-8; "
        "s_error_relative <= 1e-8",
        defined=_NOISELESS,
        note="The paper's Lasso shrinks every coefficient, so the method paper is never "
        "exact. recovery.approximate is its fair test.",
    ),
    Check(
        "recovery.approximate",
        "Both dictionaries have a mean atom error of at most 0.05",
        "60",
        "d_error_mean_a <= 0.05; d_error_mean_b <= 0.05",
    ),
]

_RUNS_ALGORITHM_2 = "method_paper + method_theorem19 >= 1"
_EQUATION_51 = (
    "max(s_a, s_b) <= min(0.05 / mu_d,"
    " (min(theta13_a, theta13_b) * eta**2 * k / (1 + mu_d * (d - 1)))**(1 / 3))"
)
_EQUATION_52 = (
    "start_error_max_a <= min(1 / (40 * sqrt(s_b)), theta10_b / s_b, theta12_b / sqrt(s_b**3),"
    " 1 / (theta11_b * sqrt(s_a * s_b**2)), sqrt(k) / (5 * theta9_b * max(s_a, s_b)**2))"
)
_CONCLUSION = Check(
    "",
    "",
    "",
    "",
    defined=_RUNS_ALGORITHM_2,
    conditions=_joined(
        *("method_theorem19 >= 1", _NOISELESS, "eta < 1 / sqrt(max(s_a, s_b))", _EQUATION_149),
        *(_EQUATION_51, _EQUATION_52, mirror(_EQUATION_52)),
    ),
)
_DECAY = "(eta * sqrt(s_a))**(iterations - 1) * start_error_max_b * entry_upper_a"
_LOST_FACTOR = "Lemma 42 is applied with a factor s lost."
_THEOREM_19 = [
    Check(
        "theorem19.sparsity",
        "Condition: the sparsity is low enough",
        "51",
        _EQUATION_51,
        defined=_EQUATION_149,
        note="Condition (51) needs k above 94,000·s⁴, so it fails at every size that can be run.",
    ),
    *both_sides(
        Check(
            "theorem19.start.a",
            "Condition: the start is close to D_A",
            "52-53",
            _EQUATION_52,
            defined=_joined(_RUNS_ALGORITHM_2, _EQUATION_149),
        )
    ),
    *_with_twin(
        both_sides(
            Check(
                "theorem19.feasible.a",
                "The true rows of X_A satisfy the first Lasso's constraint",
                "§7.1.1",
                "start_residual_a <= entry_upper_a * start_error_max_b",
                defined=_RUNS_ALGORITHM_2,
                conditions=_NOISELESS,
            )
        ),
        _LOST_FACTOR,
        claim="start_residual_a <= s_a * entry_upper_a * start_error_max_b",
    ),
    *both_sides(
        replace(
            _CONCLUSION,
            id="theorem19.support.a",
            title="Conclusion: every support of X_A is found",
            equation="before 54",
            claim="wrong_supports_a <= 0",
        )
    ),
    *_with_twin(
        both_sides(
            replace(
                _CONCLUSION,
                id="theorem19.coefficients.a",
                title="Conclusion: the error of X_A decays geometrically",
                equation="54-55",
                claim=f"x_error_max_a <= 8.5 * {_DECAY}",
            )
        ),
        _LOST_FACTOR,
        claim=f"x_error_max_a <= 8.5 * s_a * {_DECAY}",
    ),
    replace(
        _CONCLUSION,
        id="theorem19.latent",
        title="Conclusion: the error of S̃ decays geometrically",
        equation="58",
        claim="s_error_max < 3 * max((eta * sqrt(s_b))**iterations * start_error_max_a,"
        " (eta * sqrt(s_a))**iterations * start_error_max_b) / sigma_min_r",
    ),
]

_EQUATION_63 = (
    "s_a <= amp_min_a * l_s / (amp_max_a * u_s) * sqrt((1 - delta) / (2 * mu_d * (1 + delta)))"
)
_EQUATION_64 = "rho_lower_a <= rho_a <= rho_upper_a"
_LEMMA_37 = "s_a**3 <= k / 1536"
_THEOREM_20_CONDITIONS = _joined(
    *(_EQUATION_63, mirror(_EQUATION_63), _EQUATION_64, mirror(_EQUATION_64)),
    *("0.96875 <= rho_p <= 0.96875", "delta_n < 1 - max(s_a, s_b)**3 / k"),
)
_SHORTFALL = "(1 - s_b**3 / k - delta_n)"
_THEOREM_20 = [
    *_with_twin(
        both_sides(
            Check("theorem20.sparsity.a", "Condition: A is sparse enough", "63", _EQUATION_63)
        ),
        "The proof uses Lemma 37, whose condition the theorem drops.",
        claim=_joined(_EQUATION_63, _LEMMA_37),
    ),
    *both_sides(
        Check(
            "theorem20.threshold.a",
            "Condition: the ρ used on Y_U lies in its window",
            "64-65",
            _EQUATION_64,
            note="ρ is chosen at solver_delta, and the window is evaluated at delta.",
        ),
        Check(
            "theorem20.atoms.a",
            "Algorithm 3 finds exactly k atoms for D_A",
            "implied by 66",
            "k <= atoms_found_a <= k",
            conditions=_THEOREM_20_CONDITIONS,
        ),
    ),
    *_with_twin(
        both_sides(
            Check(
                "theorem20.error.a",
                "Conclusion: every atom of D_A is approximated",
                "66",
                f"d_error_max_a <= theta14_b / {_SHORTFALL} * sqrt(s_b / k)",
                defined="delta_n < 1 - s_b**3 / k",
                conditions=_THEOREM_20_CONDITIONS,
            )
        ),
        "Lemma 48 bounds the squared error, and θ14 changes with the scale of the coefficients. "
        "The repair is the root of Eq. 291, under Lemma 37's condition.",
        claim="d_error_max_a <= sqrt(u_s**2 * (12 * amp_max_b * sigma_b * gamma_hat_k"
        " + 4 * sigma_b**2 * gamma_hat_k**2)"
        f" / (amp_min_b**2 * l_s**2 * (1 - delta) * {_SHORTFALL}) * sqrt(s_b / k))",
        conditions=_joined(_THEOREM_20_CONDITIONS, mirror(_LEMMA_37)),
    ),
]

CATALOGUE: dict[str, dict[str, Check]] = {
    kind: {check.id: check for check in checks}
    for kind, checks in {
        "bounds": [
            *(*_LEMMA_9, _COROLLARY_10, *_LEMMA_11, *_COROLLARY_12, *_ENTRIES, *_LEMMA_13),
            *(*_LEMMA_14, *_LEMMA_15, *_LEMMA_16, *_LEMMA_17, *_LEMMA_18, *_THEOREM_21),
        ],
        "recovery": _RECOVERY + _THEOREM_19,
        "spectral": _THEOREM_20,
    }.items()
}
