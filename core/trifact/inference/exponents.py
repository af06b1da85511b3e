"""A printed probability of failure, taken apart into terms of the form factor · exp(-C · x)."""

import ast
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from trifact.checks.check import Check
from trifact.checks.expressions import parse_expression
from trifact.checks.vocabulary import Scope


class Term(NamedTuple):
    factor: str
    exponent: str


@dataclass(frozen=True)
class PrintedForm:
    """Where the text has an unknown C, the terms are those that hold it."""

    text: str
    terms: tuple[Term, ...]
    has_constant: bool

    @property
    def names(self) -> frozenset[str]:
        texts = (text for term in self.terms for text in term)
        return frozenset().union(*(parse_expression(text).names for text in texts))

    @property
    def exponent(self) -> str:
        """The least of the terms', which is the one that decides the tail."""
        texts = list(dict.fromkeys(term.exponent for term in self.terms))
        return texts[0] if len(texts) == 1 else f"min({', '.join(texts)})"

    def at(self, scope: Scope) -> tuple[float, float]:
        """The factor and the exponent. What varies between trials is taken at its median."""
        factors, exponents = np.array(
            [[_median(scope.evaluate(text)) for text in term] for term in self.terms]
        ).T
        least = exponents.min()
        return float(factors[np.isclose(exponents, least, atol=0)].sum()), float(least)


def _median(values: object) -> float:
    numbers = np.atleast_1d(np.asarray(values, dtype=float))
    numbers = numbers[~np.isnan(numbers)]
    return float(np.median(numbers)) if numbers.size else np.nan


def printed_form(check: Check, catalogue: Mapping[str, Check]) -> PrintedForm | None:
    """One side of a two-sided statement takes the whole statement's. None without an exponent."""
    whole = catalogue.get(check.id.replace(".lower.", ".both.").replace(".upper.", ".both."), check)
    text = check.failure or whole.failure or "0"
    tree, has_constant = parse_expression(text).tree, "C" in parse_expression(text).names
    terms = [
        _term(part, call)
        for part in _summands(tree)
        for call in ast.walk(part)
        if _is_exp(call) and (not has_constant or "C" in parse_expression(ast.unparse(call)).names)
    ]
    return PrintedForm(text, tuple(terms), has_constant) if terms else None


def given_form(exponent: str) -> PrintedForm:
    return PrintedForm(f"exp(-C * ({exponent}))", (Term("1", exponent),), True)


def _is_exp(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and ast.unparse(node.func) == "exp"


def _summands(node: ast.expr) -> list[ast.expr]:
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        return _summands(node.left) + _summands(node.right)
    return [node]


def _term(summand: ast.expr, call: ast.AST) -> Term:
    def factor(node: ast.expr) -> ast.expr:
        if _is_exp(node):
            return ast.Constant(int(node is call))
        if isinstance(node, ast.BinOp):
            return ast.BinOp(factor(node.left), node.op, factor(node.right))
        return node

    assert isinstance(call, ast.Call)
    return Term(ast.unparse(factor(summand)), ast.unparse(_without_c(_negated(call.args[0]))))


def _negated(node: ast.expr) -> ast.expr:
    match node:
        case ast.UnaryOp(ast.USub(), operand):
            return operand
        case ast.BinOp(left, ast.Mult() | ast.Div() as op, right):
            return ast.BinOp(_negated(left), op, right)
    return ast.UnaryOp(ast.USub(), node)


def _without_c(node: ast.expr) -> ast.expr:
    match node:
        case ast.Name("C"):
            return ast.Constant(1)
        case ast.BinOp(ast.Name("C"), ast.Mult(), other) | ast.BinOp(
            other, ast.Mult(), ast.Name("C")
        ):
            return other
        case ast.BinOp(left, op, right):
            return ast.BinOp(_without_c(left), op, _without_c(right))
    return node
