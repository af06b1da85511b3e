"""Whether the factors were recovered, and Theorem 19."""

from dataclasses import replace

from trifact.checks.check import Check
from trifact.checks.families import joined, with_twin
from trifact.checks.mirror import both_sides, mirror
from trifact.model.constants import EQUATION_149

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
    "max(s_max_a, s_max_b) <= min(0.05 / mu_d,"
    " (min(theta13_a, theta13_b) * eta**2 * k / (1 + mu_d * (d - 1)))**(1 / 3))"
)
_EQUATION_52 = (
    "start_error_max_a <= min(1 / (40 * sqrt(s_max_b)), theta10_b / s_max_b,"
    " theta12_b / sqrt(s_max_b**3), 1 / (theta11_b * sqrt(s_max_a * s_max_b**2)),"
    " sqrt(k) / (5 * theta9_b * max(s_max_a, s_max_b)**2))"
)
_CONCLUSION = Check(
    "",
    "",
    "",
    "",
    defined=_RUNS_ALGORITHM_2,
    conditions=joined(
        *(
            "method_theorem19 >= 1",
            _NOISELESS,
            "eta < 1 / sqrt(max(s_max_a, s_max_b))",
            EQUATION_149,
        ),
        *(_EQUATION_51, _EQUATION_52, mirror(_EQUATION_52)),
    ),
    assumes=(1, 2, 3, 4),
)
_DECAY = "(eta * sqrt(s_max_a))**(iterations - 1) * start_error_max_b * entry_upper_a"
_LOST_FACTOR = "Lemma 42 is applied with a factor s lost."
_THEOREM_19 = [
    Check(
        "theorem19.sparsity",
        "Condition: the sparsity is low enough",
        "51",
        _EQUATION_51,
        defined=EQUATION_149,
        note="Condition (51) needs k above 94,000·s⁴, so it fails at every size that can be run.",
    ),
    *both_sides(
        Check(
            "theorem19.start.a",
            "Condition: the start is close to D_A",
            "52-53",
            _EQUATION_52,
            defined=joined(_RUNS_ALGORITHM_2, EQUATION_149),
        )
    ),
    *with_twin(
        both_sides(
            Check(
                "theorem19.feasible.a",
                "The true rows of X_A satisfy the first Lasso's constraint",
                "§7.1.1",
                "start_residual_a <= entry_upper_a * start_error_max_b",
                defined=_RUNS_ALGORITHM_2,
                conditions=_NOISELESS,
                assumes=(1, 2, 3, 4),
            )
        ),
        _LOST_FACTOR,
        claim="start_residual_a <= s_max_a * entry_upper_a * start_error_max_b",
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
    *with_twin(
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
        claim=f"x_error_max_a <= 8.5 * s_max_a * {_DECAY}",
    ),
    replace(
        _CONCLUSION,
        id="theorem19.latent",
        title="Conclusion: the error of S̃ decays geometrically",
        equation="58",
        claim="s_error_max < 3 * max((eta * sqrt(s_max_b))**iterations * start_error_max_a,"
        " (eta * sqrt(s_max_a))**iterations * start_error_max_b) / sigma_min_r",
    ),
]

CHECKS = _RECOVERY + _THEOREM_19
