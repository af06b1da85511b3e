"""What a `bounds` trial stores. None of it depends on Δ."""

from dataclasses import replace

from trifact.checks.mirror import both_sides
from trifact.checks.vocabulary import Statistic
from trifact.kinds.shared import LATENT, UNIT_FLOOR

_ANGLE_SHIFT = Statistic("", "", "", greatest="2 * min(s_max_a - 1, 1)", floor=UNIT_FLOOR)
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
            floor=UNIT_FLOOR,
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


STATISTICS = (*LATENT, *_BOUNDS)
