"""The steps of Theorem 19's proof, on the estimate with which the solver ends.

Side a is the problem Y_U = X_A D_B, and Δ_A = X_A - X̂_A.
"""

from dataclasses import replace
from typing import Any

from trifact.checks.check import Check
from trifact.checks.families import joined, with_twin
from trifact.checks.mirror import both_sides
from trifact.checks.vocabulary import Constant, Statistic
from trifact.kinds.appendix.random_matrices import FEWEST_ROWS_STRAY, UNEVEN_COLUMNS
from trifact.kinds.shared import UNIT_FLOOR
from trifact.model.constants import EQUATION_149
from trifact.study.parts import Code, Measure


def _measure(name: str, *statistics: Statistic) -> Measure:
    """Each runs the solver again, so it costs what its kind does, and stores all that it reads."""
    code = Code(f"trifact.kinds.appendix.estimate_trials:{name}")
    return Measure(f"appendix_{name}", ("recovery",), tuple(both_sides(*statistics)), code)


def _limits(name: str, symbol: str, of: str) -> tuple[Statistic, Statistic]:
    return (
        Statistic(f"{name}_low_a", f"{symbol}^{{-}}", f"Lower limit on {of}", floor=UNIT_FLOOR),
        Statistic(f"{name}_high_a", f"{symbol}^{{+}}", f"Upper limit on {of}", floor=UNIT_FLOOR),
    )


_LEAK = r"\|(\hat{X}_A^\dagger \Delta_A)^{(i)}_{\setminus i}\|"
_CROSS = r"\|(\hat{X}_A^T \Delta_A)^{(i)}_{\setminus i}\|"
_OVERLAP = r"\|(\hat{X}_A)_i^T (\hat{X}_A)_{\setminus i}\|"
_COLUMN = r"\|(X_A)_i\| + 2 \|\Delta_A\|_\infty \sqrt{n s_A^2 / k}"
_AT_91, _AT_92 = (f"at the atom of D_B that is tightest in Eq. {number}" for number in (91, 92))
MEASURES = (
    _measure(
        "update",
        Statistic("gap_entry_a", r"\|\Delta_A\|_\infty", "Largest entry of Δ_A = X_A - X̂_A"),
        Statistic("gap_norm_a", r"\|\Delta_A\|_2", "Spectral norm of Δ_A"),
        Statistic("gap_outside_a", r"N_{\mathrm{out}}^{(A)}", "Nonzeros of Δ_A off X_A's support"),
        Statistic("truth_sigma_min_a", r"\sigma_{\min}(X_A)", "The k-th singular value of X_A"),
        Statistic("truth_sigma_max_a", r"\|X_A\|_2", "Spectral norm of X_A"),
        Statistic("truth_d_norm_a", r"\|D_B\|_2", "Spectral norm of D_B, the dictionary of Y_U"),
        Statistic("estimate_rank_a", r"\mathrm{rank}(\hat{X}_A)", "Rank of X̂_A", greatest="k"),
        Statistic(
            "estimate_sigma_min_a", r"\sigma_{\min}(\hat{X}_A)", "The k-th singular value of X̂_A"
        ),
        Statistic("estimate_sigma_max_a", r"\|\hat{X}_A\|_2", "Spectral norm of X̂_A"),
        Statistic("leak_max_a", rf"\max_i {_LEAK}", "Most that X̂_A†Δ_A mixes into one atom"),
        Statistic(
            "eq91_distance_a",
            r"\mathrm{dist}(\hat{D}_B^{(i)}, D_B^{(i)})",
            f"Distance after a least-squares update, {_AT_91}",
            greatest="1",
        ),
        Statistic("eq91_leak_a", _LEAK, f"What is mixed in, {_AT_91}"),
        Statistic("eq92_leak_a", _LEAK, f"What is mixed in, {_AT_92}"),
        Statistic("eq92_cross_a", _CROSS, f"G₂, {_AT_92}"),
        Statistic("eq92_overlap_a", _OVERLAP, f"G₃, {_AT_92}"),
        Statistic(
            "cross_ratio_a",
            rf"\max_i \frac{{{_CROSS}}}{{{_COLUMN}}}",
            "Largest G₂/G of Eq. 238 over the columns of X_A",
        ),
        Statistic(
            "overlap_ratio_a",
            rf"\max_i \frac{{{_OVERLAP}}}{{{_COLUMN}}}",
            "Largest G₃/G of Eq. 239 over the columns of X_A",
        ),
    ),
    _measure(
        "isometry",
        Statistic("isometry_order_a", r"s^{(A)}", "The s of δ_s: nonzeros in A's fullest row"),
        Statistic("isometry_shift_a", r"\epsilon^{(U)}", "Worst atom of the estimate of D_B"),
        *_limits("isometry", r"\delta_s(D_B)", "δ_s of D_B"),
        *_limits("estimate_isometry", r"\delta_s(\hat{D}_B)", "δ_s of the estimate of D_B"),
    ),
    _measure(
        "lasso",
        *_limits("double_isometry", r"\delta_{2s}(\hat{D}_B)", "δ_2s of the estimate of D_B"),
        Statistic(
            "lasso_noise_a",
            r"\epsilon^{(A)}",
            "Theorem 33's ε: the largest residual of a true row of X_A on the estimate of D_B",
        ),
        Statistic(
            "lasso_error_a",
            r"\max_i \|\tilde{X}_A^{(i)} - X_A^{(i)}\|",
            "Largest row error of the Lasso on Y_U at that ε",
        ),
        Statistic("coding_order_a", r"s^{(A)}", "Lemma 42's s: nonzeros in A's fullest row"),
        Statistic("coding_shift_a", r"\epsilon_D^{(U)}", "Lemma 42's ε/√s: the worst atom on Y_U"),
        Statistic("coding_least_a", r"\min |(X_A)_{ij}|", "Smallest nonzero of X_A"),
        Statistic("coding_greatest_a", r"\|X_A\|_\infty", "Largest entry of X_A"),
        Statistic("coding_coherence_a", r"\mu(D_B)", "Coherence of D_B", floor=UNIT_FLOOR),
        Statistic(
            "coding_error_a",
            r"\|\hat{X}_A - X_A\|_\infty",
            "Largest entry error of Lemma 42's thresholded Lasso on Y_U",
        ),
        Statistic(
            "coding_wrong_a", r"W^{(U)}", "Rows of Y_U whose support it misses", greatest="n"
        ),
    ),
)


def _equation_184(delta: str) -> str:
    s, shift = "isometry_order_a", "isometry_shift_a"
    return f"{delta} + 2 * {shift} * sqrt(2 * {s} * (1 - {delta})) - 2 * {s} * {shift}**2"


def _equation_184_repaired(delta: str) -> str:
    s, shift = "isometry_order_a", "isometry_shift_a"
    return f"{delta} + 2 * {shift} * sqrt({s} * (1 + {delta})) + {s} * {shift}**2"


CONSTANTS = both_sides(
    Constant("g1_a", "G_1^{(A)}", "‖(X̂ᵀX̂)⁻¹‖ on Y_U", "1 / estimate_sigma_min_a**2"),
    Constant("g4_a", "G_4^{(A)}", "‖X̂‖‖Δ‖ on Y_U", "estimate_sigma_max_a * gap_norm_a"),
    Constant(
        "isometry_peak_a",
        r"\delta_s^{*}(D_B)",
        "The δ_s between its limits at which Eq. 184, which is concave, is greatest",
        "min(max(1 - 2 * isometry_order_a * isometry_shift_a**2, isometry_low_a), isometry_high_a)",
    ),
)


def _decided(name: str, least: str, greatest: str) -> dict[str, Any]:
    """A claim on a quantity that is only enclosed, as is its bound, by `least` and `greatest`.

    It has a verdict where the limits agree on one. The margin exceeds a claim's own allowance for
    rounding, so that a lower limit just past the bound is never read as having held.
    """
    return {
        "claim": f"{name}_low_a <= {greatest}",
        "defined": f"max({name}_low_a - ({greatest}) - 1e-6, {least} - {name}_high_a) >= 0",
    }


_ENCLOSED = (
    "Isometry constants are exact for small k and s. Otherwise a trial holds only by its upper "
    "limit, fails only by its lower limit, and is undefined when the bound lies between them."
)
_THEOREM_33 = both_sides(
    replace(
        Check(
            "theorem33.isometry.a",
            "Condition: the estimate of D_B is nearly an isometry on 2s rows",
            "before 90",
            "",
            note=_ENCLOSED,
        ),
        **_decided("double_isometry", "0.2", "0.2"),
    ),
    Check(
        "theorem33.error.a",
        "Conclusion: the Lasso on the estimate of D_B finds each row of X_A",
        "90",
        "lasso_error_a <= 8.5 * lasso_noise_a",
        conditions="double_isometry_high_a <= 0.2",
    ),
)

_FULL_RANK = "estimate_rank_a >= k"
_MARGIN_94 = "truth_sigma_min_a**2 - gap_norm_a**2 - 2 * gap_norm_a * truth_sigma_max_a"
_LEMMA_34 = both_sides(
    Check(
        "lemma34.distance.a",
        "Distance of each atom of D_B from its least-squares update",
        "91",
        "eq91_distance_a <= eq91_leak_a * truth_d_norm_a"
        " / (1 - g1_a * g4_a - eq91_leak_a * truth_d_norm_a)",
        defined=joined(_FULL_RANK, "g1_a * g4_a + leak_max_a * truth_d_norm_a < 1"),
    ),
    Check(
        "lemma34.leak.a",
        "What the error of X_A mixes into each atom",
        "92",
        "eq92_leak_a <= g1_a * (eq92_cross_a + g4_a * g1_a * eq92_overlap_a)",
        defined=_FULL_RANK,
    ),
    Check(
        "lemma34.norm.a",
        "Spectral norm of the estimate of X_A",
        "93",
        "estimate_sigma_max_a <= truth_sigma_max_a + gap_norm_a",
    ),
    Check(
        "lemma34.inverse.a",
        "Inverse Gram matrix of the estimate of X_A",
        "94",
        f"estimate_sigma_min_a**2 >= {_MARGIN_94}",
        defined=f"{_MARGIN_94} > 0",
    ),
)

_CONDITIONS_42 = joined(
    "2 * coding_coherence_a * coding_order_a <= 0.1",
    "sqrt(coding_order_a) * coding_shift_a"
    " <= min(1 / 40, coding_least_a / (17.2 * coding_greatest_a * sqrt(coding_order_a)))",
)
_LEMMA_42 = both_sides(
    Check(
        "lemma42.support.a",
        "The thresholded Lasso on the estimate of D_B finds every support of X_A",
        "182",
        "coding_wrong_a <= 0",
        conditions=_CONDITIONS_42,
    ),
    Check(
        "lemma42.error.a",
        "Error of the thresholded Lasso on the estimate of D_B",
        "183",
        "coding_error_a <= 8.5 * coding_order_a * coding_greatest_a * coding_shift_a",
        conditions=_CONDITIONS_42,
    ),
)

_ENDS_184 = f"min({_equation_184('isometry_low_a')}, {_equation_184('isometry_high_a')})"
_LEMMA_43 = with_twin(
    both_sides(
        replace(
            Check("lemma43.a", "Isometry constant of the estimate of D_B", "184", ""),
            **_decided("estimate_isometry", _ENDS_184, _equation_184("isometry_peak_a")),
        )
    ),
    f"The proof takes the smaller of two shifts where the larger is needed. {_ENCLOSED}",
    **_decided(
        "estimate_isometry",
        _equation_184_repaired("isometry_low_a"),
        _equation_184_repaired("isometry_high_a"),
    ),
)

_ON_SUPPORT = "gap_outside_a <= 0"
_CROSS_BOUND = "gap_entry_a * sqrt(6 * n * s_a**3 / k**2)"
_LEMMAS_44_AND_46 = both_sides(
    Check(
        "lemma44.a",
        "Each column of the estimate of X_A against the other columns of its error",
        "195-196",
        f"cross_ratio_a <= {_CROSS_BOUND}",
        conditions=_ON_SUPPORT,
        failure=f"k * exp(-C * n / (k * s_a)) + {FEWEST_ROWS_STRAY} + {UNEVEN_COLUMNS}",
        assumes=(1, 2, 3, 4),
    ),
    Check(
        "lemma46.a",
        "Each column of the estimate of X_A against its other columns",
        "209-210",
        f"overlap_ratio_a <= {_CROSS_BOUND} + sigma_x * sqrt(1.5 * s_a / k)",
        defined=EQUATION_149,
        conditions=_ON_SUPPORT,
        assumes=(1, 2, 3, 4),
    ),
)

CHECKS = [*_THEOREM_33, *_LEMMA_34, *_LEMMA_42, *_LEMMA_43, *_LEMMAS_44_AND_46]
