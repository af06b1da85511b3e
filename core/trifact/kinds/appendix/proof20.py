"""The steps of Theorem 20's proof, on the correlation graph that Algorithm 3 builds.

Side a is the problem Y_U = X_A D_B.
"""

from dataclasses import replace

from trifact.checks.check import Check
from trifact.checks.families import joined, two_sided, with_twin
from trifact.checks.mirror import both_sides, mirror
from trifact.checks.vocabulary import Statistic
from trifact.kinds.bounds.lemmas import B_STRAYS
from trifact.kinds.shared import SOLVER_FLOOR
from trifact.kinds.spectral.theorem20 import EQUATION_63, EQUATION_291, LEMMA_37
from trifact.model.model_parameters import dense_cost
from trifact.study.parameters import Setting
from trifact.study.parts import Code, Cost, Measure

PAIRS = 50  # sampled from each class, for Lemmas 37, 38 and 48


def _cost(setting: Setting) -> Cost:
    size, seconds = dense_cost(setting)
    products = setting["n"] ** 2 + setting["m"] ** 2
    return Cost(size + 2**26, seconds + 0.03 + 2e-10 * products * (setting["k"] + 30))


def _measure(name: str, *statistics: Statistic) -> Measure:
    code = Code(f"trifact.kinds.appendix.graph_trials:{name}")
    return Measure(
        f"appendix_{name}", ("spectral",), tuple(both_sides(*statistics)), code, cost=_cost
    )


def _sample(name: str, which: str) -> tuple[Statistic, Statistic]:
    return (
        Statistic(
            f"{name}_pairs_a",
            rf"P_{{\mathrm{{{name}}}}}^{{(U)}}",
            f"Sampled pairs of rows of Y_U that {which}, with two or more shared neighbours: "
            f"at most {PAIRS}",
        ),
        Statistic(
            f"{name}_neighbours_a",
            rf"N_{{\mathrm{{{name}}}}}^{{(U)}}",
            f"Fewest shared neighbours among the {name}_pairs_a",
        ),
    )


_PRODUCT = r"|\langle Y_U^{(i)}, Y_U^{(j)} \rangle|"
_PRODUCT_FLOOR = "1e-12 * u_s**2 * sigma_a**2 * sigma_b**2 * s_b / (n * k)"
MEASURES = (
    _measure(
        "products",
        Statistic(
            "product_one_min_a",
            rf"\min_{{\mathrm{{one}}}} {_PRODUCT}",
            "Least product over all pairs of rows of Y_U that share one atom, or infinity",
            floor=_PRODUCT_FLOOR,
        ),
        Statistic(
            "product_none_max_a",
            rf"\max_{{\mathrm{{none}}}} {_PRODUCT}",
            "Greatest product over all pairs of rows of Y_U that share no atom, or 0",
            floor=_PRODUCT_FLOOR,
        ),
    ),
    _measure(
        "neighbours",
        *_sample("unique", "share one atom"),
        *_sample("other", "are connected and share none or several"),
        Statistic(
            "unique_score_min_a",
            r"\min_{\mathrm{unique}} r_U",
            "Least score of Algorithm 4 among the unique_pairs_a",
            greatest="1",
        ),
        Statistic(
            "other_score_max_a",
            r"\max_{\mathrm{other}} r_U",
            "Greatest score of Algorithm 4 among the other_pairs_a",
            greatest="1",
        ),
        Statistic(
            "unique_share_min_a",
            r"\min \frac{|\tilde{N}_U|}{|N_U|}",
            "Least share of neighbours that have only the pair's atom in common with each row, "
            "among the unique_pairs_a",
            greatest="1",
        ),
        Statistic(
            "unique_error_max_a",
            r"\max \min_z \|D_B^{(p)} - z u\|^2",
            "Greatest squared error of the atom that one of the unique_pairs_a gives",
            greatest="2",
            floor=f"{SOLVER_FLOOR}**2",
        ),
    ),
)

_CONNECTS, _SEPARATES = "product_one_min_a > rho_a", "product_none_max_a <= rho_a"
_THRESHOLD = joined(_CONNECTS, _SEPARATES)
_ASSUMPTION_36 = two_sided(
    Check(
        "assumption36",
        "The ρ used on Y_U connects the rows that share one atom, and none that share no atom",
        "before 96",
        "",
    ),
    lower=_CONNECTS,
    upper=_SEPARATES,
)


def _lemma_37(pairs: str, note: str) -> list[Check]:
    """`pairs` counts the independent pairs among N neighbours. γ is 1/64, its best value."""
    return both_sides(
        *(
            Check(
                f"lemma37.{name}.a",
                f"Algorithm 4's score on Y_U, over sampled pairs that {which}",
                "97",
                claim,
                defined=f"{name}_pairs_a >= 1",
                conditions=joined(LEMMA_37, _THRESHOLD),
                failure=f"2 * {name}_pairs_a"
                f" * exp(-2 * {pairs.format(N=f'{name}_neighbours_a')} / 64**2)",
                note=note,
                assumes=(1,),
            )
            for name, which, claim in (
                ("unique", "share one atom", "unique_score_min_a >= 62 / 64"),
                ("other", "are connected otherwise", "other_score_max_a <= 61 / 64"),
            )
        )
    )


_LEMMA_37 = _lemma_37("({N} * ({N} - 1) / 2)", "Its probability is wrong: see the corrected twin.")
_LEMMA_37 += [
    replace(check, id=f"{check.id}.corrected")
    for check in _lemma_37(
        "(({N} - 1) / 2)",
        "The probability treats all pairs of neighbours as independent, where only disjoint pairs "
        "are. The inequality stays, and the repair is Hoeffding's bound for such averages.",
    )
]

_SAMPLED = "unique_pairs_a >= 1"
_LEMMA_38 = with_twin(
    both_sides(
        Check(
            "lemma38.a",
            "Most shared neighbours in Y_U have only the pair's atom in common with it",
            "100-101",
            "unique_share_min_a >= 1 - s_a**3 / k - delta_n",
            defined=_SAMPLED,
            failure="unique_pairs_a * exp(-2 * delta_n**2 * unique_neighbours_a)",
            assumes=(1,),
        )
    ),
    "The lemma sets no condition on ρ, and needs Assumption 36.",
    defined=joined(_SAMPLED, _THRESHOLD),
)

_LEMMA_47 = two_sided(
    Check(
        "lemma47",
        "Every ρ in the window for Y_U satisfies Assumption 36",
        "267-269",
        "",
        conditions=joined(EQUATION_63, mirror(EQUATION_63)),
        failure=B_STRAYS,
        assumes=(1, 2, 3, 4),
    ),
    lower="product_one_min_a >= rho_upper_a",
    upper="product_none_max_a <= rho_lower_a",
)

_TOLERANCE_48 = "delta_n < 1 - max(s_max_a, s_max_b)**3 / k"
_LEMMA_48 = with_twin(
    both_sides(
        Check(
            "lemma48.a",
            "Squared error of an atom of D_B, over sampled pairs that share only it",
            "275-276",
            "unique_error_max_a < theta14_a / (1 - s_max_a**3 / k - delta_n) * sqrt(s_max_a / k)",
            defined=joined(_SAMPLED, "delta_n < 1 - s_max_a**3 / k"),
            conditions=_TOLERANCE_48,
            assumes=(1, 2, 3, 4),
        )
    ),
    "θ14 changes with the scale of the coefficients. The repair is Eq. 291, with k - 1 in γ, and "
    "like Lemma 38 it needs Assumption 36.",
    claim=f"unique_error_max_a < {mirror(EQUATION_291)}",
    conditions=joined(_TOLERANCE_48, _THRESHOLD),
)

CHECKS = [*_ASSUMPTION_36, *_LEMMA_37, *_LEMMA_38, *_LEMMA_47, *_LEMMA_48]
