"""The checks and the names that inequalities may use, described for people and programs."""

from functools import cache
from typing import Any

from trifact.checks.catalogue import CATALOGUE
from trifact.checks.latex import claim_latex, formula_latex, symbol
from trifact.checks.selection import names_in
from trifact.checks.statistics import ANY_STATISTIC
from trifact.model.constants import CONSTANTS
from trifact.study.parameters import KINDS, PARAMETERS, numeric_names


@cache
def describe_checks() -> list[dict[str, Any]]:
    return [
        {
            "id": check.id,
            "kind": kind,
            "title": check.title,
            "equation": check.equation,
            "claims": check.claim.split("; "),
            "latex": list(map(claim_latex, check.claims)),
            "defined_where": list(map(claim_latex, check.guards)),
            "conditions": list(map(claim_latex, check.premises)),
            "failure_probability": formula_latex(check.failure) if check.failure else None,
            "corrects": check.id.removesuffix(".corrected")
            if check.id.endswith(".corrected")
            else None,
            "note": check.note or None,
        }
        for kind, checks in CATALOGUE.items()
        for check in checks.values()
    ]


@cache
def describe_names() -> list[dict[str, Any]]:
    def entry(name: str, role: str, meaning: str, formula: str | None = None) -> dict[str, Any]:
        kinds = [kind for kind in KINDS if name in names_in(kind)]
        described = {"name": name, "role": role, "kinds": kinds, "meaning": meaning}
        typeset = formula and formula_latex(formula)
        return described | {"symbol": symbol(name), "formula": formula, "latex": typeset}

    def meaning(name: str) -> str:
        if name in PARAMETERS:
            return PARAMETERS[name].meaning
        return "1 if {} is {}, else 0".format(*name.split("_", 1))

    parameters = dict.fromkeys(name for kind in KINDS for name in numeric_names(kind))
    return [
        *(entry(name, "statistic", item.meaning) for name, item in ANY_STATISTIC.items()),
        *(entry(name, "parameter", meaning(name)) for name in parameters),
        *(entry(name, "constant", item.meaning, item.formula) for name, item in CONSTANTS.items()),
    ]


def is_representative(check: dict[str, Any]) -> bool:
    """Side b, and the parts of a `both`, say nothing new to a reader."""
    return not {"b", "lower", "upper"} & set(check["id"].split("."))
