"""Table 1, and the defaults that depend on other parameters."""

from trifact.checks.mirror import both_sides
from trifact.checks.vocabulary import Constant


def _theta(number: int, formula: str, sided: bool = True) -> Constant:
    name, symbol = f"theta{number}", rf"\theta_{{{number}}}"
    if sided:
        name, symbol = f"{name}_a", symbol + "^{(A)}"
    return Constant(name, symbol, "Table 1", formula)


EQUATION_149 = "delta_x < l_s * (1 - delta) * rho_ab / (u_s * (1 + delta))"
_SCALE = "u_s * sigma_a * sigma_b"
_MARGIN = "(rho_ab - (1 + delta) * u_s * delta_x / ((1 - delta) * l_s))"
_SPREAD = "sqrt((1 + delta) / (1 - delta))"
_PEAK = "amp_max_a * u_s * sigma_b"
_LOOSE_NORM = f"({_SCALE} * sqrt(1 + 1.1 * delta) + 2)"
_X_NORM = f"({_SCALE} * sqrt((1 + delta) * (1 + delta_x)) + 2)"

# A value in the spec takes the place of these.
_DEFAULTS = [
    Constant("delta_x", r"\Delta_X", "Lemma 13's second tolerance", "delta"),
    Constant("delta_y", r"\Delta_Y", "Lemma 18's second tolerance", "delta"),
    Constant("delta_n", r"\Delta_N", "Theorem 20's tolerance", "0.01"),
    Constant("eta", r"\eta", "Theorem 19's contraction", "0.99 / sqrt(max(s_max_a, s_max_b))"),
    Constant(
        "column_slack",
        r"\delta",
        "Lemma 14's slack",
        "0.1 * u_s**2 * sigma_a**2 * sigma_b**2 * delta * s_a * s_b / k**2",
    ),
]

_SHARED = [
    Constant("d", "d", "Rank of S", "rank_s"),
    Constant("rho_ab", r"\rho_{AB}", "Ratio of the sparsities", "min(s_a, s_b) / max(s_a, s_b)"),
    Constant("mu_d", r"\mu_D", "Bound on coherence", "2 * delta / (1 - delta) + coherence_s"),
    Constant("gamma", r"\gamma", "Table 1", f"{_SCALE} * gamma_hat"),
    Constant(
        "gamma_hat",
        r"\hat{\gamma}",
        "Table 1",
        "(1 + delta_y) * sqrt((1 + delta) * (1 + mu_d * (d - 1)))",
    ),
    Constant(
        "gamma_hat_k",
        r"\hat{\gamma}_k",
        "gamma_hat with k - 1 for d - 1",
        "(1 + delta_y) * sqrt((1 + delta) * (1 + mu_d * (k - 1)))",
    ),
    Constant(
        "sigma_x",
        r"\sigma_X",
        "Bound on the spectral norm of X",
        f"{_SCALE} * sqrt((1 + delta) * (1 + delta_x)) * max(s_a, s_b) / k",
    ),
    Constant("kappa", r"\kappa", "Bound on the spread of F's rows", f"u_s / l_s * {_SPREAD}"),
    _theta(0, f"rho_ab**2 * l_s**2 * sigma_a**2 * sigma_b**2 * (1 - delta) * {_MARGIN}", False),
    _theta(1, f"u_s * sqrt(1 + delta_x) / (rho_ab * l_s * sqrt{_MARGIN}) * {_SPREAD}", False),
    _theta(4, f"1.3 * {_LOOSE_NORM} * {_X_NORM}", False),
]

_SIDED = both_sides(
    Constant(
        "sigma_a",
        r"\sigma_A",
        "Root mean square of the nonzeros of A. Each law has its own; this is uniform's",
        "sqrt((amp_min_a**2 + amp_min_a * amp_max_a + amp_max_a**2) / 3)",
    ),
    Constant("mean_a", r"\mu_A", "Mean of the nonzeros of A, unless its signs are positive", "0"),
    Constant(
        "moment4_a",
        r"\mu_4^{(A)}",
        "Fourth moment of the nonzeros of A, likewise",
        "(amp_min_a**4 + amp_min_a**3 * amp_max_a + amp_min_a**2 * amp_max_a**2"
        " + amp_min_a * amp_max_a**3 + amp_max_a**4) / 5",
    ),
    Constant(
        "s_max_a",
        r"s_{\max}^{(A)}",
        "The most nonzeros in a row of A: k under Bernoulli supports, where s_a is their mean",
        "s_a",
    ),
    Constant(
        "entry_upper_a",
        "M_A",
        "Upper bound on the entries of X_A",
        f"{_PEAK} * sqrt((1 + delta) * s_b / (n * k))",
    ),
    Constant(
        "entry_lower_a",
        "m_A",
        "Lower bound on the nonzeros of X_A",
        "amp_min_a * l_s * sigma_b * sqrt((1 - delta) * s_b / (n * k))",
    ),
    Constant(
        "distortion_a",
        "D_A",
        "Table 1's constant for angle shifts",
        "(u_s**2 - l_s**2 + (u_s**2 + l_s**2) * delta) * amp_max_a**2"
        " / (l_s**2 * (1 - delta) * amp_min_a**2)",
    ),
    Constant(
        "rho_lower_a",
        r"\rho_U^{\min}",
        "Lower end of the window for ρ on Y_U (Eqs. 64-65)",
        "entry_upper_a**2 * mu_d * s_max_a**2",
    ),
    Constant(
        "rho_upper_a",
        r"\rho_U^{\max}",
        "Upper end of the window for ρ on Y_U (Eqs. 64-65)",
        "entry_lower_a**2 - rho_lower_a",
    ),
    _theta(2, f"8.5 * amp_max_a * u_s / (rho_ab * l_s * sigma_a * sqrt{_MARGIN}) * {_SPREAD}"),
    _theta(3, f"21 * {_LOOSE_NORM} * {_PEAK} * sqrt(1 + delta)"),
    _theta(5, f"17 * {_X_NORM} * sqrt(1 + delta) * {_PEAK}"),
    _theta(6, "2 * theta5_a / theta0"),
    _theta(7, "2 * theta3_a / theta0"),
    _theta(8, "4 * theta4 * theta5_a / theta0**2"),
    _theta(9, "sqrt(1 + mu_d * (d - 1)) * (theta7_a + theta8_a)"),
    _theta(10, "amp_min_a * l_s / (17.2 * amp_max_a * u_s) * sqrt((1 - delta) / (1 + delta))"),
    _theta(11, f"8.5 * {_PEAK} * sqrt(1 + delta)"),
    _theta(12, "min(1 / (4 * theta2_a), 1 / (16 * theta1 * theta2_a), 1 / (5 * theta6_a))"),
    _theta(13, "0.18 / (theta7_a + theta8_a)**2"),
    _theta(
        14,
        "12 * amp_max_a * u_s**2 * sigma_a**2 * gamma_hat * (1 + 4 * gamma_hat)"
        " / (amp_min_a**2 * l_s**2 * (1 - delta))",
    ),
)

CONSTANTS = (*_DEFAULTS, *_SHARED, *_SIDED)
