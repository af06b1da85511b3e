"""The parameters of an experiment: their types, ranges and defaults."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from trifact.checks.mirror import both_sides
from trifact.common.errors import shown, unknown

Value = int | float | str | None
KINDS = ("bounds", "recovery", "spectral")
MAX_SEED = 2**53 - 1  # the last integer that a JavaScript client reads exactly


@dataclass(frozen=True)
class Parameter:
    """A number from `least` to `greatest` (ends excluded if `strict`), or one of `choices`."""

    name: str
    symbol: str
    meaning: str
    default: Value
    least: float = 0
    greatest: float = 1
    whole: bool = False
    strict: bool = False
    choices: tuple[str, ...] = ()
    group: Literal["data", "method", "evaluation"] = "data"
    kinds: tuple[str, ...] = KINDS

    @property
    def allowed(self) -> str:
        if self.choices:
            return "one of " + ", ".join(self.choices)
        least, greatest = (
            f"{end:,}" if self.whole else f"{end:g}" for end in (self.least, self.greatest)
        )
        if self.strict:
            return f"a number strictly between {least} and {greatest}"
        return f"a {'whole ' if self.whole else ''}number from {least} to {greatest}"

    def typed(self, value: Any) -> Value:
        """The canonical form of a value, in which 3.0 and 3 are the same."""
        if value is None and self.default is None:
            return None
        if self.choices and isinstance(value, str):
            if value not in self.choices:
                raise ValueError(unknown(self.name, value, self.choices))
            return value
        if not self.choices and isinstance(value, int | float) and not isinstance(value, bool):
            inside = self.least <= value <= self.greatest
            if inside and self.whole and value == int(value):
                return int(value)
            if (
                inside
                and not self.whole
                and not (self.strict and value in (self.least, self.greatest))
            ):
                return value + 0.0  # also turns -0.0 into 0.0
        raise ValueError(f"must be {self.allowed}, not {shown(value)}")


def _count(name: str, meaning: str, default: int | None, greatest: int, **more: Any) -> Parameter:
    return Parameter(name, more.pop("symbol", ""), meaning, default, 1, greatest, True, **more)


def _tolerance(
    name: str, symbol: str, meaning: str, default: Value = None, **more: Any
) -> Parameter:
    more.setdefault("group", "evaluation")
    return Parameter(name, symbol, meaning, default, strict=True, **more)


_BOUNDS, _RECOVERY, _SPECTRAL, _SOLVING = KINDS[:1], KINDS[1:2], KINDS[2:], KINDS[1:]
_METHOD: dict[str, Any] = {"group": "method", "kinds": _RECOVERY}
_ALGORITHM_3: dict[str, Any] = {"group": "method", "kinds": _SOLVING}

# Each of these sets both sides, unless the same name with a suffix sets one.
_SHORTHANDS = [
    _count("s", "Nonzeros in each row of", 3, 10**6, symbol="s_A"),
    Parameter("amp_min", r"M_{\min}^{(A)}", "Least magnitude of the nonzeros of", 1.0, 1e-12, 1e12),
    Parameter(
        "amp_max", r"M_{\max}^{(A)}", "Greatest magnitude of the nonzeros of", 1.5, 1e-12, 1e12
    ),
]
SHORTHANDS = tuple(parameter.name for parameter in _SHORTHANDS)


def _with_sides(shorthand: Parameter) -> list[Parameter]:
    one = replace(shorthand, name=f"{shorthand.name}_a", meaning=f"{shorthand.meaning} A")
    return [replace(shorthand, symbol="", meaning=f"{shorthand.meaning} A and B"), *both_sides(one)]


_ALL = [
    _count("n", "Rows of R and of A", 1500, 10**9),
    _count("m", "Columns of R, and rows of B", 1200, 10**9),
    _count("k", "Components: S is k×k", 50, 10**6),
    *(parameter for shorthand in _SHORTHANDS for parameter in _with_sides(shorthand)),
    Parameter("perturbation", "", "The weight p in S = O + p·L", 0.2, 0, 1e6),
    _count("rank", "When set, S = U Vᵀ of this rank", None, 10**6),
    Parameter("latent_seed", "", "When set, every trial has the same S", None, 0, MAX_SEED, True),
    Parameter(
        "noise", "", "Gaussian noise, relative to R's RMS entry", 0.0, 0, 1e3, kinds=_RECOVERY
    ),
    _count(
        "rows",
        "Rows sampled for Lemma 18 (all, if there are fewer)",
        20,
        10**6,
        symbol="|I|",
        kinds=_BOUNDS,
    ),
    _count("pairs", "Pairs of rows sampled for Theorem 21", 50, 10**6, kinds=_BOUNDS),
    Parameter(
        "method", "", "The solver", "auto", choices=("auto", "paper", "theorem19"), **_METHOD
    ),
    Parameter(
        "init",
        "",
        "Algorithm 2's start (`perturbed` by default for theorem19)",
        "random",
        choices=("random", "spectral", "perturbed"),
        **_METHOD,
    ),
    Parameter(
        "init_error",
        "",
        "Distance of each `perturbed` atom from the truth",
        1e-3,
        0,
        math.sqrt(2),
        **_METHOD,
    ),
    _count("iterations", "Iterations of Algorithm 2", 20, 10**5, symbol="T", **_METHOD),
    Parameter("duplicate_ratio", "", "Share of starting atoms made identical", 0.0, **_METHOD),
    _tolerance(
        "solver_delta",
        "",
        "The Δ in a solver's thresholds (0.01 for Algorithm 3)",
        0.1,
        **_ALGORITHM_3,
    ),
    _tolerance("xi", r"\xi", "Algorithm 3's atom separation", 0.6, **_ALGORITHM_3),
    Parameter("rho_p", r"\rho_p", "Algorithm 4's threshold", 62 / 64, **_ALGORITHM_3),
    _tolerance("delta", r"\Delta", "The tolerance Δ of the bounds", 0.1),
    _tolerance("delta_x", r"\Delta_X", "Lemma 13's Δ_X; by default, delta"),
    _tolerance("delta_y", r"\Delta_Y", "Lemma 18's Δ_Y; by default, delta"),
    _tolerance(
        "column_slack",
        r"\delta",
        "Lemma 14's δ; by default, Theorem 19's value",
        greatest=1e100,
        kinds=_BOUNDS,
    ),
    _tolerance("eta", r"\eta", "Theorem 19's η; by default, 0.99/√max(s_a, s_b)", kinds=_RECOVERY),
    _tolerance("delta_n", r"\Delta_N", "Theorem 20's Δ_N; by default, 0.01", kinds=_SPECTRAL),
]
PARAMETERS = {parameter.name: parameter for parameter in _ALL}
EVALUATION = tuple(name for name, value in PARAMETERS.items() if value.group == "evaluation")


def _numeric(kind: str) -> Iterator[tuple[str, str, str | None]]:
    for name, parameter in PARAMETERS.items():
        if kind in parameter.kinds and name not in SHORTHANDS and name not in EVALUATION:
            yield from ((f"{name}_{choice}", name, choice) for choice in parameter.choices)
            if not parameter.choices:
                yield name, name, None


_NUMERIC = {kind: tuple(_numeric(kind)) for kind in KINDS}


def numeric_names(kind: str) -> list[str]:
    """The parameters as an inequality sees them. A choice is 1 or 0, as in `method_paper`."""
    return [number for number, _, _ in _NUMERIC[kind]] + ["delta"]


def as_numbers(kind: str, values: Mapping[str, Any]) -> dict[str, float]:
    """Values for `numeric_names`, NaN where unset, and the evaluation parameters that are set."""
    numbers = {
        number: float(values.get(name) == choice if choice else values.get(name, math.nan))
        for number, name, choice in _NUMERIC[kind]
    }
    return numbers | {name: values[name] for name in EVALUATION if name in values}
