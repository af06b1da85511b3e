"""Theorem 20: its conditions and its conclusions."""

from trifact.checks.check import Check
from trifact.checks.families import joined, with_twin
from trifact.checks.mirror import both_sides, mirror

EQUATION_63 = (
    "s_max_a <= amp_min_a * l_s / (amp_max_a * u_s) * sqrt((1 - delta) / (2 * mu_d * (1 + delta)))"
)
_EQUATION_64 = "rho_lower_a <= rho_a <= rho_upper_a"
LEMMA_37 = "s_max_a**3 <= k / 1536"
_THEOREM_20_CONDITIONS = joined(
    *(EQUATION_63, mirror(EQUATION_63), _EQUATION_64, mirror(_EQUATION_64)),
    *("0.96875 <= rho_p <= 0.96875", "delta_n < 1 - max(s_max_a, s_max_b)**3 / k"),
)
_SHORTFALL = "(1 - s_max_b**3 / k - delta_n)"
EQUATION_291 = (
    "u_s**2 * (12 * amp_max_b * sigma_b * gamma_hat_k + 4 * sigma_b**2 * gamma_hat_k**2)"
    f" / (amp_min_b**2 * l_s**2 * (1 - delta) * {_SHORTFALL}) * sqrt(s_max_b / k)"
)
_THEOREM_20 = [
    *with_twin(
        both_sides(
            Check("theorem20.sparsity.a", "Condition: A is sparse enough", "63", EQUATION_63)
        ),
        "The proof uses Lemma 37, whose condition the theorem drops.",
        claim=joined(EQUATION_63, LEMMA_37),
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
            assumes=(1, 2, 3, 4),
        ),
    ),
    *with_twin(
        both_sides(
            Check(
                "theorem20.error.a",
                "Conclusion: every atom of D_A is approximated",
                "66",
                f"d_error_max_a <= theta14_b / {_SHORTFALL} * sqrt(s_max_b / k)",
                defined="delta_n < 1 - s_max_b**3 / k",
                conditions=_THEOREM_20_CONDITIONS,
                assumes=(1, 2, 3, 4),
            )
        ),
        "Lemma 48 bounds the squared error, and θ14 changes with the scale of the coefficients. "
        "The repair is the root of Eq. 291, under Lemma 37's condition.",
        claim=f"d_error_max_a <= sqrt({EQUATION_291})",
        conditions=joined(_THEOREM_20_CONDITIONS, mirror(LEMMA_37)),
    ),
]

CHECKS = _THEOREM_20
