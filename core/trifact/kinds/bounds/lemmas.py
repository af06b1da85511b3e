"""The bounds of §6 and Theorem 21, each written once, for side a."""

from dataclasses import replace
from typing import Any

from trifact.checks.check import Check
from trifact.checks.families import joined, two_sided, with_twin
from trifact.checks.mirror import both_sides, mirror
from trifact.model.constants import EQUATION_149

_NEEDS_RANK = "The proof needs B to have full column rank."
_FULL_RANK = "rank_b >= k"

# Lemma 9, and the chance that it fails. Most other statements follow from it, on one side or both.
_LOWER_9 = "sigma_min_a >= sigma_a * sqrt((1 - delta) * n * s_a / k)"
_UPPER_9 = "sigma_max_a <= sigma_a * sqrt((1 + delta) * n * s_a / k)"
_A_STRAYS = "k * exp(-C * delta**2 * sigma_a**2 * n / (k * amp_max_a**2))"
B_STRAYS = mirror(_A_STRAYS)


def _from_lemma_9(sides: str, assumptions: int, **changes: str) -> dict[str, Any]:
    """The fields of a statement that follows from Lemma 9, under the first few assumptions."""
    views = [mirror if side == "b" else str for side in sides]
    return {
        "failure": " + ".join(view(_A_STRAYS) for view in views),
        "rests_on": joined(*(view(joined(_LOWER_9, _UPPER_9)) for view in views)),
        "constant_from": "lemma9.both",
        "assumes": tuple(range(1, assumptions + 1)),
    } | changes


_LEMMA_9 = two_sided(
    Check(
        "lemma9",
        "Singular values of A",
        "28-29",
        "",
        **_from_lemma_9("a", 2),
        note="Its probability is empty unless there are far more rows than components, "
        "so at the default sizes it fails in nearly every trial.",
    ),
    lower=_LOWER_9,
    upper=_UPPER_9,
)

_COROLLARY_10 = Check(
    "corollary10",
    "A and B have full column rank, and R has the rank of S",
    "30",
    "rank_a >= k; rank_b >= k; rank_r >= d",
    **_from_lemma_9("ab", 2),
)

_LEMMA_11 = with_twin(
    two_sided(
        Check("lemma11", "Row lengths of F_A", "31-32", "", **_from_lemma_9("a", 3)),
        lower="f_norm_min_a >= l_s * sigma_a * sqrt((1 - delta) * n * s_a / k)",
        upper="f_norm_max_a <= u_s * sigma_a * sqrt((1 + delta) * n * s_a / k)",
    ),
    _NEEDS_RANK,
    defined=_FULL_RANK,
)

_COROLLARY_12 = with_twin(
    two_sided(
        Check("corollary12", "Row lengths of the scaled F_A", "33-34", "", **_from_lemma_9("a", 3)),
        lower="f_norm_min_a / sqrt(n * m) >= l_s * sigma_a * sqrt((1 - delta) * s_a / (m * k))",
        upper="f_norm_max_a / sqrt(n * m) <= u_s * sigma_a * sqrt((1 + delta) * s_a / (m * k))",
    ),
    _NEEDS_RANK,
    defined=_FULL_RANK,
)

_ENTRIES = two_sided(
    Check("entries", "Nonzero entries of X_A", "35-38", "", **_from_lemma_9("b", 3)),
    lower="x_entry_min_a >= entry_lower_a",
    upper="x_entry_max_a <= entry_upper_a",
)

_LEMMA_13 = two_sided(
    Check(
        "lemma13",
        "Singular values of X_A",
        "39-40",
        "",
        defined=EQUATION_149,
        **_from_lemma_9("b", 3, failure=""),
    ),
    lower="x_sigma_min_a >= l_s * sigma_a * sigma_b * sqrt(1 - delta)"
    " * sqrt(rho_ab - (1 + delta) * u_s * delta_x / ((1 - delta) * l_s)) * min(s_a, s_b) / k",
    upper="x_sigma_max_a <= sigma_x",
)


def _lemma_14(factor: str, fourth_moment: str, **fields: Any) -> list[Check]:
    """Its probability adds `factor` times Bernstein's bound on one tail of one column (Eq. 159)."""
    failure = (
        f"{B_STRAYS} + {factor} * exp(-0.5 * n * k**3 * column_slack**2"
        f" / (s_a * {fourth_moment} * u_s**4 * sigma_b**4 * (1 + delta)**2 * s_b**2"
        " + (amp_max_a**2 * k + s_a * sigma_a**2) * u_s**2 * sigma_b**2 * (1 + delta)"
        " * s_b * k * column_slack / 3))"
    )
    fields |= _from_lemma_9("b", 3, failure=failure)
    return two_sided(
        Check("lemma14", "Squared column norms of X_A", "41", "", **fields),
        lower="x_column_min_a >= l_s**2 * sigma_a**2 * sigma_b**2 * (1 - delta) * s_a * s_b / k**2"
        " - column_slack",
        upper="x_column_max_a <= u_s**2 * sigma_a**2 * sigma_b**2 * (1 + delta) * s_a * s_b / k**2"
        " + column_slack",
    )


_LEMMA_14 = _lemma_14("2", "sigma_a**4", note="Its probability is wrong: see the corrected twin.")
_LEMMA_14 += [
    replace(check, id=f"{check.id}.corrected")
    for check in _lemma_14(
        "2 * k",
        "moment4_a",
        defined="rank_a >= k",
        note="The proof bounds one column where the lemma claims all k, and takes σ⁴ for the "
        "larger fourth moment. The inequality stays. The repair is to its probability, and like "
        "Corollary 12 it needs A to have full column rank.",
    )
]

_LEMMA_15 = with_twin(
    both_sides(
        Check(
            "lemma15.a", "Coherence of D_A", "44", "d_coherence_a <= mu_d", **_from_lemma_9("a", 4)
        )
    ),
    _NEEDS_RANK,
    defined=_FULL_RANK,
)

_LEMMA_16 = with_twin(
    both_sides(
        Check(
            "lemma16.a",
            "Spectral norm of D_A",
            "45",
            "d_norm_a <= sqrt(1 + mu_d * (d - 1))",
            **_from_lemma_9("a", 4),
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
        " * sqrt((1 + delta) * (1 + s_max_a * mu_d) * s_max_a * s_b / (n * k))",
        **_from_lemma_9("b", 4),
    )
)

_SUBMATRIX = "sqrt(min(rows, n) * s_a * s_b / (n * k**2))"
_LEMMA_18 = with_twin(
    both_sides(
        Check(
            "lemma18.a",
            "Spectral norm of sampled rows of Y_U",
            "48",
            f"y_submatrix_norm_a <= gamma * {_SUBMATRIX}",
            **_from_lemma_9("b", 4, failure=""),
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
            **_from_lemma_9("b", 4),
        )
    ),
    Check(
        "theorem21.condition",
        "Shift of the condition number of S",
        "74",
        "1 / kappa <= condition_shift <= kappa",
        **_from_lemma_9("ab", 4),
    ),
    *with_twin(
        both_sides(
            Check(
                "theorem21.angle.a",
                "Angle shift from A to X_A, over sampled pairs of rows",
                "75",
                "angle_shift_acute_a <= s_max_a * distortion_a / k; "
                "angle_shift_obtuse_a <= 2 * s_max_a * distortion_a / k",
                **_from_lemma_9("b", 4),
            )
        ),
        "The proof takes k nonzeros in each row, where there are only s. "
        "The repair is Wielandt's inequality.",
        claim=f"angle_shift_acute_a <= {_WIELANDT}; angle_shift_obtuse_a <= {_WIELANDT}",
        defined="rank_a >= k",
    ),
]

CHECKS = [
    *(*_LEMMA_9, _COROLLARY_10, *_LEMMA_11, *_COROLLARY_12, *_ENTRIES, *_LEMMA_13),
    *(*_LEMMA_14, *_LEMMA_15, *_LEMMA_16, *_LEMMA_17, *_LEMMA_18, *_THEOREM_21),
]
