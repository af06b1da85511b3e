"""What a trial stores. None of it depends on Δ, so every check is a query over these columns."""

from dataclasses import dataclass, replace

from trifact.checks.mirror import both_sides


@dataclass(frozen=True)
class Statistic:
    """`least` and `greatest` enclose every possible value; below `floor`, a gap is rounding."""

    name: str
    symbol: str
    meaning: str
    least: str = "0"
    greatest: str = ""
    floor: str = ""


_UNIT_FLOOR = "1e-12"
# An iterative solver settles some way above the rounding of a single operation.
_SOLVER_FLOOR = "1e-10"
_ENTRY_FLOOR = "1e-10 * amp_max_a * u_s * sigma_b * sqrt(s_b / (n * k))"

_LATENT = [
    Statistic("l_s", "l_s", "Least length of a row or column of S"),
    Statistic("u_s", "u_s", "Greatest length of a row or column of S"),
    Statistic(
        "coherence_s",
        r"\frac{\mu_s}{\sqrt{d}}",
        "Largest absolute cosine between two rows or two columns of S",
        greatest="1",
        floor=_UNIT_FLOOR,
    ),
    Statistic("rank_s", "d", "Rank of S", greatest="k"),
]

_ANGLE_SHIFT = Statistic("", "", "", greatest="2 * min(s_max_a - 1, 1)", floor=_UNIT_FLOOR)
_BOUNDS = [
    Statistic("rank_r", r"\mathrm{rank}(R)", "Rank of R", greatest="k"),
    Statistic("condition_shift", r"\delta_S", "√(κ(S̃)/κ(S)), with κ = σ₁/σ_d (Eq. 72)"),
    Statistic("support_changes", r"N_{\mathrm{lost}}", "Columns of A and B that vanish in X"),
    *both_sides(
        Statistic("rank_a", r"\mathrm{rank}(A)", "Rank of A", greatest="k"),
        Statistic("sigma_min_a", r"\sigma_{\min}(A)", "The k-th singular value of A"),
        Statistic("sigma_max_a", r"\sigma_{\max}(A)", "Largest singular value of A"),
        Statistic("f_norm_min_a", r"\min_i \|F_A^{(i)}\|", "Shortest row of F_A"),
        Statistic("f_norm_max_a", r"\max_i \|F_A^{(i)}\|", "Longest row of F_A"),
        Statistic("x_entry_min_a", r"\min |(X_A)_{ij}|", "Smallest entry on the support of X_A"),
        Statistic("x_entry_max_a", r"\max |(X_A)_{ij}|", "Largest entry of X_A"),
        Statistic("x_sigma_min_a", r"\sigma_{\min}(X_A)", "The k-th singular value of X_A"),
        Statistic("x_sigma_max_a", r"\sigma_{\max}(X_A)", "Largest singular value of X_A"),
        Statistic("x_column_min_a", r"\min_j \|(X_A)_j\|^2", "Least squared column norm of X_A"),
        Statistic("x_column_max_a", r"\max_j \|(X_A)_j\|^2", "Greatest squared column norm of X_A"),
        Statistic(
            "d_coherence_a",
            r"\max_{i \neq j} |\langle D_A^{(i)}, D_A^{(j)} \rangle|",
            "Coherence of D_A",
            greatest="1",
            floor=_UNIT_FLOOR,
        ),
        Statistic("d_norm_a", r"\|D_A\|_2", "Spectral norm of D_A", "1", "sqrt(k)"),
        Statistic("y_row_norm_a", r"\max_i \|Y_U^{(i)}\|", "Longest row of Y_U"),
        Statistic("y_submatrix_norm_a", r"\|Y_U^{(I)}\|_2", "Spectral norm of sampled rows of Y_U"),
        Statistic("norm_shift_a", r"\delta_{l_2}^{(A)}", "Norm shift from A to X_A (Eq. 69)", "1"),
        replace(
            _ANGLE_SHIFT,
            name="angle_shift_acute_a",
            symbol=r"\delta_{\cos \geq 0}^{(A)}",
            meaning="Largest angle shift (Eq. 70) over sampled pairs with cosine ≥ 0 in A, or 0",
        ),
        replace(
            _ANGLE_SHIFT,
            name="angle_shift_obtuse_a",
            symbol=r"\delta_{\cos < 0}^{(A)}",
            meaning="Largest angle shift (Eq. 70) over sampled pairs with cosine < 0 in A, or 0",
        ),
    ),
]


def _atom_error(name: str, symbol: str, meaning: str) -> Statistic:
    return Statistic(name, symbol, meaning, greatest="sqrt(2)", floor=_SOLVER_FLOOR)


_DICTIONARY = both_sides(
    _atom_error("d_error_max_a", r"\epsilon_A^D", "Worst atom of the estimate of D_A (Eq. 24)"),
    _atom_error("d_error_mean_a", "E_{D_A}", "Mean atom error of the estimate of D_A (Eq. 60)"),
    Statistic("atoms_found_a", r"\hat{k}_A", "Atoms that Algorithm 3 found for D_A, if it ran"),
    Statistic("rho_a", r"\rho_U", "Correlation threshold used on Y_U, if Algorithm 3 ran"),
    Statistic("rho_from_window_a", "w_U", "1 if rho_a came from Eqs. 64-65, 0 if from the data"),
)

_RECOVERY = [
    Statistic("sigma_min_r", r"\sigma_{\min}(R)", "Smallest retained singular value of R"),
    Statistic(
        "s_error_max",
        r"\epsilon_S",
        "Largest entry error of the estimate of S̃, over nm (Eq. 27)",
        floor="1e-10 / sigma_min_r",
    ),
    Statistic("s_error_relative", "E_S", "Relative error of S̃ (Eq. 62)", floor=_SOLVER_FLOOR),
    Statistic("residual", "E_R", "Relative Frobenius residual of the fit", floor=_SOLVER_FLOOR),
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
            floor=_SOLVER_FLOOR,
        ),
        Statistic(
            "x_error_mean_a",
            "E_{X_A}",
            "Mean relative row error of X_A (Eq. 59)",
            floor=_SOLVER_FLOOR,
        ),
        Statistic(
            "support_accuracy_a", r"\alpha_A", "Share of A's support found (Eq. 61)", "0", "1"
        ),
        Statistic("wrong_supports_a", "W_A", "Rows of X_A with the wrong support", greatest="n"),
        Statistic("iterations_a", "T_A", "Iterations spent on Y_U"),
        _atom_error(
            "oracle_error_a", r"E_{D_A}^{*}", "d_error_mean_a of least squares on the true X_B"
        ),
        _atom_error("start_error_max_a", r"\epsilon_{A_0}^D", "Worst atom of the start for D_A"),
        _atom_error("start_error_mean_a", "E_{D_{A_0}}", "Mean atom error of the start for D_A"),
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

_SPECTRAL = both_sides(
    Statistic("edges_a", "|E_U|", "Edges in the correlation graph of Y_U"),
    _atom_error("random_error_a", r"E_{D_A}^{\mathrm{random}}", "d_error_mean_a of random atoms"),
)

STATISTICS: dict[str, dict[str, Statistic]] = {
    kind: {statistic.name: statistic for statistic in statistics}
    for kind, statistics in {
        "bounds": _LATENT + _BOUNDS,
        "recovery": _LATENT + _DICTIONARY + _RECOVERY,
        "spectral": _LATENT + _DICTIONARY + _SPECTRAL,
    }.items()
}
ANY_STATISTIC = {name: value for table in STATISTICS.values() for name, value in table.items()}
