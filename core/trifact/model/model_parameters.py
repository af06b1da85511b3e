"""The parameters of R = A S Bᵀ, which every built-in kind has."""

from collections.abc import Mapping
from typing import Any

from trifact.study.parameters import (
    DELTA,
    MAX_SEED,
    Parameter,
    Setting,
    choice,
    count,
    tolerance,
    with_sides,
)
from trifact.study.parts import Code, Cost, Impossible

HELD_ENTRIES = 2**21  # a larger A or B is drawn again each time that it is read
KINDS = ("bounds", "recovery", "spectral")
DRAWS = Code("trifact.model.trial:Draws")
LABELS = ("n", "m", "k", "s")
_SUPPORTS = ("fixed", "bernoulli")


def _amplitude(name: str, symbol: str, which: str, default: float) -> tuple[Parameter, ...]:
    meaning = f"{which} magnitude of the nonzeros of"
    return with_sides(Parameter(name, symbol, meaning, default, 1e-12, 1e12))


OTHER_MODELS = (
    *with_sides(choice("values", "The law of the nonzeros of", "uniform", implied=True)),
    *with_sides(
        Parameter("degrees", "", "Degrees of freedom of student_t in", 5.0, 2, 1e6, strict=True)
    ),
    *with_sides(choice("signs", "The signs of the nonzeros of", "both", "positive", implied=True)),
    *with_sides(
        choice(
            "support", "Exactly s nonzeros, or s on average, in a row of", *_SUPPORTS, implied=True
        )
    ),
    Parameter(
        "atom_skew", "", "A row draws atom j with weight j^-atom_skew", 0.0, 0, 10, implied=True
    ),
    Parameter("condition", "", "When set, S = U Σ Vᵀ with this condition number", None, 1, 1e12),
)
DATA = (
    count("n", "Rows of R and of A", 1500, 10**9),
    count("m", "Columns of R, and rows of B", 1200, 10**9),
    count("k", "Components: S is k×k", 50, 10**6),
    *with_sides(count("s", "Nonzeros in each row of", 3, 10**6, symbol="s_A")),
    *_amplitude("amp_min", r"M_{\min}^{(A)}", "Least", 1.0),
    *_amplitude("amp_max", r"M_{\max}^{(A)}", "Greatest", 1.5),
    Parameter("perturbation", "", "The weight p in S = O + p·L", 0.2, 0, 1e6),
    count("rank", "When set, S = U Vᵀ of this rank", None, 10**6),
    Parameter(
        "latent_seed", "", "When set, every trial has the same S", None, 0, MAX_SEED, "whole"
    ),
    *OTHER_MODELS,
)
EVALUATION = (
    DELTA,
    tolerance("delta_x", r"\Delta_X", "Lemma 13's Δ_X; by default, delta"),
    tolerance("delta_y", r"\Delta_Y", "Lemma 18's Δ_Y; by default, delta"),
)


def settle(values: Setting, given: Mapping[str, Any]) -> None:
    for name in ("s_a", "s_b", "rank"):
        if (values[name] or 1) > values["k"]:
            raise Impossible(name, f"{values[name]} exceeds k = {values['k']}")
    for side in "ab":
        low, high = values[f"amp_min_{side}"], values[f"amp_max_{side}"]
        if values[f"values_{side}"] != "student_t":
            values[f"degrees_{side}"] = None
        if values[f"values_{side}"] != "uniform":
            values[f"amp_min_{side}"] = values[f"amp_max_{side}"] = None
        elif low > high:
            raise Impossible(f"amp_min_{side}", f"{low} exceeds amp_max = {high}")
    if (values["condition"] or 1) * values["k"] > 2.0**50:
        reason = f"past {2.0**50 / values['k']:.2g}, rounding hides the rank of S at this k"
        raise Impossible("condition", reason)
    if values["rank"] or values["condition"]:
        values["perturbation"] = None


def array_bytes(setting: Setting) -> int:
    return int(40 * (setting["n"] + setting["m"]) * setting["k"])


def dense_cost(setting: Setting) -> Cost:
    """Of a trial that holds A, B and the auxiliary matrices whole."""
    n, m, k = setting["n"], setting["m"], setting["k"]
    words = 32 * k * k + 24 * (n + m) * k
    if setting.get("noise") or setting.get("observed", 1) < 1:
        words += 3 * n * m
    if "rho_p" in setting:  # the correlation graph
        words += max(n, m) ** 2 // 64 + 2**22
    return Cost(8 * words, 0.01 + 1e-8 * (n + m) * k * k)
