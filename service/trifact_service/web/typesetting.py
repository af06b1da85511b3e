"""Formulas as MathML, in which each symbol leads to its meaning."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache

from markupsafe import Markup

from trifact.checks.check import Claim
from trifact.checks.expressions import parse_expression
from trifact.checks.latex import claim_latex, formula_latex, symbol
from trifact.checks.vocabulary import Vocabulary
from trifact.study.kind import Kind
from trifact.study.registry import Registry
from trifact_service.results.descriptions import describe_names


@lru_cache(maxsize=4096)
def mathml(latex: str) -> Markup:
    """For LaTeX that trifact wrote from a parsed formula, never for a user's text."""
    from latex2mathml.converter import convert

    return Markup(convert(latex).replace("<math ", '<math displaystyle="true" '))


@lru_cache(maxsize=8)
def meanings(registry: Registry) -> dict[str, dict[str, tuple[str, str]]]:
    """By kind and name: the anchor of its entry in the catalogue, and what it means."""
    found: dict[str, dict[str, tuple[str, str]]] = {}
    taken = set()
    for entry in describe_names(registry):
        name, kinds = entry["name"], entry["kinds"]
        anchor = f"name-{name}" + f"-{kinds[0]}" * (name in taken)
        taken.add(name)
        for kind in kinds:
            found.setdefault(kind, {})[name] = anchor, entry["meaning"]
    return found


@dataclass(frozen=True, eq=False)
class _Marking(Vocabulary):
    """Marks each symbol with its name, which the converter carries into an attribute."""

    plain: Vocabulary

    def symbol(self, name: str) -> str:
        return rf"\href{{{name}}}{{{symbol(name, self.plain)}}}"


class Typesetter:
    """For one kind's formulas. `catalogue` is the address of that page."""

    def __init__(self, registry: Registry, kind: Kind, catalogue: str) -> None:
        words, self._catalogue = kind.vocabulary, catalogue
        self._marking = _Marking(words.statistics, words.constants, words.parameters, words)
        self._known = meanings(registry).get(kind.name, {})

    def formula(self, formula: Claim | str) -> Markup:
        if isinstance(formula, str):
            latex = formula_latex(formula, self._marking)
        else:
            latex = claim_latex(replace(formula, vocabulary=self._marking))

        def link(marked: re.Match[str]) -> str:
            return "".join(f' data-href="{href}"' for _, href, _ in self._links([marked[1]]))

        # No browser follows an href in MathML, so a script does.
        return Markup(re.sub(r' href="(\w+)"', link, mathml(latex)))

    def links(self, formulas: Iterable[Claim | str]) -> list[tuple[str, str, str]]:
        """The name, the address and the meaning of each symbol."""
        names: set[str] = set()
        for own in formulas:
            sides = [parse_expression(own)] if isinstance(own, str) else [own.observed, own.bound]
            names.update(*(side.names for side in sides))
        return self._links(sorted(names))

    def _links(self, names: Iterable[str]) -> list[tuple[str, str, str]]:
        known = ((name, *self._known[name]) for name in names if name in self._known)
        return [(name, f"{self._catalogue}#{anchor}", meaning) for name, anchor, meaning in known]
