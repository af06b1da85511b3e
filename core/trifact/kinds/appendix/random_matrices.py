"""The appendix's statements on A and its support, which need no solver."""

from collections.abc import Callable
from dataclasses import replace

from trifact.checks.check import Check
from trifact.checks.families import joined, two_sided, with_twin
from trifact.checks.mirror import both_sides
from trifact.checks.vocabulary import Constant, Statistic
from trifact.model.constants import EQUATION_149
from trifact.study.parameters import Setting, tolerance
from trifact.study.parts import Code, Cost, Measure


def _measure(name: str, spectra: Callable[[int], int], *statistics: Statistic) -> Measure:
    """`spectra(k)` counts its passes over the rows, each with the spectrum of a k×k matrix."""

    def cost(setting: Setting) -> Cost:
        k, s, rows = setting["k"], max(setting["s_a"], setting["s_b"]), setting["n"] + setting["m"]
        each = 1e-4 + 3e-10 * k**3 + 4e-9 * rows * s
        return Cost(8 * (32 * k * k + 2**23), 1e-4 + 1e-8 * rows * s + spectra(k) * each)

    code = Code(f"trifact.kinds.appendix.coefficient_trials:{name}")
    return Measure(f"appendix_{name}", ("bounds",), tuple(both_sides(*statistics)), code, cost=cost)


MEASURES = (
    _measure(
        "columns",
        lambda _: 0,
        Statistic("atom_uses_min_a", r"\min_j |I_j^{(A)}|", "Fewest nonzeros in a column of A"),
        Statistic(
            "atom_uses_max_a", r"\max_j |I_j^{(A)}|", "Most nonzeros in a column of A", greatest="n"
        ),
    ),
    _measure(
        "support",
        lambda _: 2,
        Statistic("support_norm_a", r"\|\chi_A\|_2", "Spectral norm of the support matrix of A"),
    ),
    _measure(
        "moments",
        lambda _: 8,
        Statistic(
            "moment_deviation_a",
            r"\|A^T A / n - \Sigma_A\|_2",
            "Distance of the sample second moment of the rows of A from the true one",
            floor="1e-12 * sigma_a**2",
        ),
        Statistic("moment_norm_a", r"\|\Sigma_A\|_2", "Norm of the second moment of a row of A"),
        Statistic("sigma_second_a", r"\sigma_2(A)", "Second singular value of A, or its only one"),
        Statistic(
            "x_moment_min_a",
            r"\sigma_{\min}(\Sigma_{X_A})",
            "Least singular value of the second moment of a row of X_A, given its scales",
        ),
        Statistic(
            "x_moment_max_a",
            r"\sigma_{\max}(\Sigma_{X_A})",
            "Greatest singular value of the second moment of a row of X_A, given its scales",
        ),
    ),
    _measure(
        "atom_rows",
        lambda k: 4 * k,
        Statistic(
            "atom_support_norm_a",
            r"\max_i \|\chi_A^{(I_i)}\|_2",
            "Largest spectral norm of the support of the rows of A that use one atom",
        ),
        Statistic(
            "atom_support_rest_a",
            r"\max_i \|(\chi_A^{(I_i)})_{\setminus i}\|_2",
            "atom_support_norm_a without that atom's own column",
        ),
        Statistic(
            "atom_rows_norm_a",
            r"\max_i \|X_A^{(I_i)}\|_2",
            "Largest spectral norm of the rows of X_A that use one atom",
        ),
        Statistic(
            "atom_rows_rest_a",
            r"\max_i \|(X_A^{(I_i)})_{\setminus i}\|_2",
            "atom_rows_norm_a without that atom's own column",
        ),
    ),
)

PARAMETERS = (
    tolerance(
        "count_slack", r"\delta", "Lemma 32's δ, which may pass 1; by default, delta", None, 1e9
    ),
)
_PAIR = "s_a * (s_a - 1) * mean_a**2"
CONSTANTS = (
    Constant("count_slack", r"\delta", "Lemma 32's tolerance", "delta"),
    *both_sides(
        Constant(
            "moment_max_a",
            r"\lambda_{\max}^{(A)}",
            "Eq. 102: the greatest singular value of the second moment of a row of A",
            f"(s_a * sigma_a**2 + {_PAIR}) / k",
        ),
        Constant(
            "moment_min_a",
            r"\lambda_{\min}^{(A)}",
            "Eq. 103: its other singular values",
            f"s_a * sigma_a**2 / k - {_PAIR} / (k * max(k - 1, 1))",
        ),
        Constant(
            "row_energy_a",
            r"M^{(A)}",
            "Theorem 28's bound on the squared length of a row of A",
            "s_max_a * amp_max_a**2",
        ),
        Constant(
            "t_a",
            "t_A",
            "Theorem 28's t, chosen as in the proof of Lemma 9",
            "delta * sqrt(n * moment_norm_a / row_energy_a)",
        ),
    ),
)

_KNOWN_MEAN = "mean_a >= 0"  # a user's law has none to give under positive signs
_GAMMA = "t_a * sqrt(row_energy_a / n)"
_ROWS = Check(
    "",
    "",
    "",
    "",
    defined=_KNOWN_MEAN,
    failure="k * exp(-C * t_a**2)",
    constant_from="theorem28.deviation",
)
_THEOREM_28 = both_sides(
    replace(
        _ROWS,
        id="theorem28.deviation.a",
        title="The sample second moment of the rows of A is near the true one",
        equation="84",
        claim=f"moment_deviation_a <= max(sqrt(moment_norm_a) * {_GAMMA}, ({_GAMMA})**2)",
        note="With this t the bound is Δ‖Σ‖, so under the paper's model it is Lemma 9.",
    ),
    replace(
        _ROWS,
        id="theorem28.norm.a",
        title="Spectral norm of A",
        equation="85",
        claim="sigma_max_a <= sqrt(moment_norm_a * n) + t_a * sqrt(row_energy_a)",
    ),
)

_LEMMA_31 = both_sides(
    Check(
        "lemma31.a",
        "Spectral norm of any matrix on the support of A",
        "88",
        "support_norm_a <= 2 * sqrt(n * s_a**2 / k)",
        failure="k * exp(-C * n / (k * s_a))",
        note="Among those with entries of at most 1, the support matrix has the largest norm.",
        constant_from="lemma31",
        assumes=(1,),
    )
)


def _lemma_32(divisor: str, note: str) -> list[Check]:
    failure = f"2 * k * exp(-count_slack**2 * n * s_a / ({divisor} * k))"
    return two_sided(
        Check(
            "lemma32",
            "Nonzeros in each column of A",
            "89",
            "",
            failure=failure,
            note=note,
            assumes=(1,),
        ),
        lower="atom_uses_min_a >= (1 - count_slack) * s_a * n / k",
        upper="atom_uses_max_a <= (1 + count_slack) * s_a * n / k",
    )


_LEMMA_32 = _lemma_32("4", "Its probability is wrong for a large δ: see the corrected twin.")
_LEMMA_32 += [
    replace(check, id=f"{check.id}.corrected")
    for check in _lemma_32(
        "(2 + count_slack)",
        "The lemma allows any δ, but Chernoff's bound gives δ²/4 only up to δ = 4.1. The "
        "inequality stays, and the repair is to its probability.",
    )
]

_LEMMA_39 = both_sides(
    Check(
        "lemma39.a",
        "Singular values of the second moment of a row of A",
        "102-103",
        joined(
            "(1 - delta) * moment_max_a <= sigma_max_a**2 / n <= (1 + delta) * moment_max_a",
            "sigma_second_a**2 / n <= (1 + delta) * moment_min_a",
            "sigma_min_a**2 / n >= (1 - delta) * moment_min_a",
        ),
        note="The lemma is an identity for Σ, which a trial only estimates. So the check allows a "
        "relative error of Δ, and the lemma predicts that its rate falls to 0 as the rows grow "
        "in number. The mean is 0 unless the signs are positive.",
        assumes=(1,),
    )
)

_LEMMA_41 = two_sided(
    Check(
        "lemma41",
        "Singular values of the second moment of a row of X_A",
        "129-130",
        "",
        defined=_KNOWN_MEAN,
        note="The scales are the trial's own, as in the proof of Lemma 13, and Σ is exact given "
        "them. Both bounds are attained unless the signs are positive.",
        assumes=(1,),
    ),
    lower="x_moment_min_a >= f_norm_min_b**2 / (n * m) * moment_min_a"
    f" / (1 + {_PAIR} / (max(k - 1, 1) * moment_max_a))",
    upper="x_moment_max_a <= f_norm_max_b**2 / (n * m) * moment_max_a",
)

_OWN_COLUMN = (
    "The rows that use atom i are not a fixed set: their column i is full. The repair leaves "
    "that column out, which is all that Lemmas 44 and 46 need, and takes a union bound over i."
)
UNEVEN_COLUMNS = "2 * k * exp(-n * s_a / (16 * k))"
# ⌊sn/2k⌋ is taken as sn/2k - 1, so that no more is promised than is printed.
FEWEST_ROWS_STRAY = "k * exp(-C * (s_a * n / (2 * k) - 1) / (k * s_a))"
_SUPPORT_45 = "sqrt(6 * n * s_a**3 / k**2)"
_ROWS_45 = "sigma_x * sqrt(1.5 * s_a / k)"
_LEMMA_45 = [
    *with_twin(
        both_sides(
            Check(
                "lemma45.support.a",
                "The support of the rows of A that use one atom, with μ from Lemma 31",
                "197, 207",
                f"atom_support_norm_a <= {_SUPPORT_45}",
                failure=f"{FEWEST_ROWS_STRAY} + {UNEVEN_COLUMNS}",
                constant_from="lemma31",
                assumes=(1,),
            )
        ),
        _OWN_COLUMN,
        claim=f"atom_support_rest_a <= {_SUPPORT_45}",
        failure=f"k * {FEWEST_ROWS_STRAY} + {UNEVEN_COLUMNS}",
    ),
    *with_twin(
        both_sides(
            Check(
                "lemma45.coefficients.a",
                "The rows of X_A that use one atom, with μ from Lemma 13",
                "197, 218",
                f"atom_rows_norm_a <= {_ROWS_45}",
                defined=EQUATION_149,
                assumes=(1, 2, 3),
            )
        ),
        f"{_OWN_COLUMN} Like Lemma 13, it promises nothing until each atom has many rows.",
        claim=f"atom_rows_rest_a <= {_ROWS_45}",
    ),
]

CHECKS = [*_THEOREM_28, *_LEMMA_31, *_LEMMA_32, *_LEMMA_39, *_LEMMA_41, *_LEMMA_45]
