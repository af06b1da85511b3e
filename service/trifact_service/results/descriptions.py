"""The checks and the names that inequalities may use, described for people and programs."""

from functools import lru_cache
from typing import Any

from trifact.checks.latex import claim_latex, formula_latex, symbol
from trifact.kinds.statements import STATEMENTS
from trifact.study.kind import Kind
from trifact.study.registry import Registry


@lru_cache(maxsize=8)
def describe_checks(registry: Registry) -> list[dict[str, Any]]:
    return [
        {
            "id": check.id,
            "kind": kind.name,
            "title": check.title,
            "equation": check.equation,
            "claims": check.claim.split("; "),
            "latex": list(map(claim_latex, check.claims)),
            "defined_where": list(map(claim_latex, check.guards)),
            "conditions": list(map(claim_latex, check.premises)),
            "failure_probability": formula_latex(check.failure, kind.vocabulary)
            if check.failure
            else None,
            "corrects": check.id.removesuffix(".corrected")
            if check.id.endswith(".corrected")
            else None,
            "note": check.note or None,
            "is_default": check.is_default,
        }
        for kind in registry.kinds.values()
        for check in kind.checks.values()
    ]


def describe_statements(registry: Registry) -> list[dict[str, Any]]:
    """Each numbered statement of the paper, with its checks or the reason that it has none."""
    checks = list(filter(is_representative, describe_checks(registry)))
    return [
        {
            "name": f"{statement.form} {statement.number}",
            "subject": statement.subject,
            "prefix": statement.prefix,
            "checks": [c for c in checks if c["id"].partition(".")[0] == statement.prefix],
            "reason": statement.reason or None,
        }
        for statement in STATEMENTS
    ]


@lru_cache(maxsize=8)
def describe_names(registry: Registry) -> list[dict[str, Any]]:
    """Statistics, then parameters, then constants. Kinds that mean the same by one share it."""
    found: dict[tuple[Any, ...], dict[str, Any]] = {}
    for role in ("statistic", "parameter", "constant"):
        for kind in registry.kinds.values():
            for name, meaning, formula in _names(kind, role):
                entry: dict[str, Any] = {
                    "name": name,
                    "role": role,
                    "kinds": [],
                    "meaning": meaning,
                }
                entry |= {"symbol": symbol(name, kind.vocabulary), "formula": formula}
                entry["latex"] = formula and formula_latex(formula, kind.vocabulary)
                found.setdefault((name, role, meaning), entry)["kinds"].append(kind.name)
    return list(found.values())


def _names(kind: Kind, role: str) -> list[tuple[str, str, Any]]:
    words = kind.vocabulary
    if role == "statistic":
        return [(name, item.meaning, None) for name, item in words.statistics.items()]
    if role == "constant":
        return [(name, item.meaning, item.formula) for name, item in words.constants.items()]
    meanings = {name: parameter.meaning for name, parameter in kind.parameters.items()}
    for name, parameter in kind.parameters.items():
        meanings |= {f"{name}_{v}": f"1 if {name} is {v}, else 0" for v in parameter.choices}
    return [
        (name, meanings[name], None) for name in words.parameters if name not in words.constants
    ]


def describe_kinds(registry: Registry) -> list[dict[str, Any]]:
    return [
        {
            "name": kind.name,
            "meaning": kind.meaning,
            "parameters": [
                {key: getattr(p, key) for key in ("name", "meaning", "group", "default", "allowed")}
                for p in kind.parameters.values()
            ],
            "measures": [
                {"name": name, "version": own.version, "table": own.table}
                | {"statistics": list(own.statistics)}
                for name, own in kind.measures.items()
            ],
            "options": [
                {"name": name, "of": own.of, "version": own.version, "meaning": own.meaning}
                for name, own in kind.options.items()
            ],
        }
        for kind in registry.kinds.values()
    ]


def is_representative(check: dict[str, Any]) -> bool:
    """Side b, and the parts of a `both`, say nothing new to a reader."""
    return not {"b", "lower", "upper"} & set(check["id"].split("."))
