"""What a `recovery` trial stores."""

from trifact.checks.mirror import both_sides
from trifact.checks.vocabulary import Statistic
from trifact.kinds.shared import DICTIONARY, LATENT, SOLVER_FLOOR, atom_error

_ENTRY_FLOOR = "1e-10 * sigma_a * u_s * sigma_b * sqrt(s_b / (n * k))"
_RECOVERY = [
    Statistic("sigma_min_r", r"\sigma_{\min}(R)", "Smallest retained singular value of R"),
    Statistic(
        "s_error_max",
        r"\epsilon_S",
        "Largest entry error of the estimate of S̃, over nm (Eq. 27)",
        floor="1e-10 / sigma_min_r",
    ),
    Statistic("s_error_relative", "E_S", "Relative error of S̃ (Eq. 62)", floor=SOLVER_FLOOR),
    Statistic("residual", "E_R", "Relative Frobenius residual of the fit", floor=SOLVER_FLOOR),
    *both_sides(
        Statistic(
            "x_error_max_a",
            r"\epsilon_A^X",
            "Largest entry error of X_A (Eq. 26)",
            floor=_ENTRY_FLOOR,
        ),
        Statistic(
            "x_error_relative_a",
            r"\frac{\epsilon_A^X}{\|X_A\|_\infty}",
            "x_error_max_a over the largest entry of X_A",
            floor=SOLVER_FLOOR,
        ),
        Statistic(
            "x_error_mean_a",
            "E_{X_A}",
            "Mean relative row error of X_A (Eq. 59)",
            floor=SOLVER_FLOOR,
        ),
        Statistic(
            "support_accuracy_a", r"\alpha_A", "Share of A's support found (Eq. 61)", "0", "1"
        ),
        Statistic("wrong_supports_a", "W_A", "Rows of X_A with the wrong support", greatest="n"),
        Statistic("iterations_a", "T_A", "Iterations spent on Y_U"),
        atom_error(
            "oracle_error_a", r"E_{D_A}^{*}", "d_error_mean_a of least squares on the true X_B"
        ),
        atom_error("start_error_max_a", r"\epsilon_{A_0}^D", "Worst atom of the start for D_A"),
        atom_error("start_error_mean_a", "E_{D_{A_0}}", "Mean atom error of the start for D_A"),
        Statistic(
            "start_residual_a",
            r"\max_i \|Y_U^{(i)} - X_A^{(i)} \hat{D}_{B_0}\|",
            "Largest residual of the true rows of X_A on the starting dictionary",
            floor=_ENTRY_FLOOR,
        ),
        Statistic("lasso_tolerance_a", r"\epsilon_1^{(U)}", "First ε_t on Y_U (theorem19 only)"),
        Statistic("lasso_threshold_a", r"\rho_1^{(U)}", "First ρ_t on Y_U (theorem19 only)"),
    ),
]

STATISTICS = (*LATENT, *DICTIONARY, *_RECOVERY)
