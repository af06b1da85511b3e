"""The arithmetic that bounds are written in, by us and by users.

Python's parser reads the text. Nothing is executed: a fixed set of nodes is turned into NumPy
calls, and every other node is refused.
"""

import ast
import math
import operator
import re
import warnings
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial, reduce
from itertools import pairwise
from typing import Any

import numpy as np

from trifact.common.errors import shown, unknown

MAX_LENGTH = 500
MAX_DEPTH = 40

Values = Mapping[str, Any]
_Evaluator = Callable[[Values], Any]

FUNCTIONS: dict[str, np.ufunc] = {
    "abs": np.absolute,
    "exp": np.exp,
    "log": np.log,
    "max": np.maximum,
    "min": np.minimum,
    "sqrt": np.sqrt,
}
_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_AT_MOST: dict[type[ast.AST], bool] = {ast.Lt: True, ast.LtE: True, ast.Gt: False, ast.GtE: False}


class ExpressionError(ValueError):
    """A mistake in an expression. The message points at it."""

    def __init__(self, reason: str, text: str, offset: int) -> None:
        super().__init__(f"{reason}, at column {offset + 1}: {text[:offset]}▶{text[offset:]}")


@dataclass(frozen=True)
class Expression:
    tree: ast.expr
    names: frozenset[str]
    evaluate: _Evaluator

    @property
    def text(self) -> str:
        return ast.unparse(self.tree)

    @cached_property
    def bare_name(self) -> str | None:
        return self.tree.id if isinstance(self.tree, ast.Name) else None


@dataclass(frozen=True)
class Comparison:
    left: Expression
    right: Expression
    at_most: bool


class _Reader:
    def __init__(self, text: str, known: Collection[str] | None) -> None:
        self.text, self.known = text, known

    def mistake(self, node: ast.expr, reason: str) -> ExpressionError:
        offset = len(self.text.encode()[: node.col_offset].decode())  # the parser counts bytes
        return ExpressionError(reason, self.text, offset)

    def tree(self) -> ast.expr:
        try:
            with warnings.catch_warnings(action="error", category=SyntaxWarning):
                return ast.parse(self.text, mode="eval").body
        except SyntaxError as error:
            offset = error.offset - 1 if error.offset else len(self.text)
            raise ExpressionError(error.msg, self.text, offset) from None

    def comparisons(self, node: ast.expr) -> list[Comparison]:
        if isinstance(node, ast.BoolOp) and isinstance(node.op, ast.And):
            return [comparison for part in node.values for comparison in self.comparisons(part)]
        if not isinstance(node, ast.Compare) or any(type(op) not in _AT_MOST for op in node.ops):
            raise self.mistake(node, "expected an inequality with <= or >=")
        sides = pairwise(map(self.expression, [node.left, *node.comparators]))
        return [
            Comparison(left, right, _AT_MOST[type(op)])
            for (left, right), op in zip(sides, node.ops, strict=True)
        ]

    def expression(self, node: ast.expr) -> Expression:
        names: set[str] = set()
        evaluate = self._compile(node, names, 0)
        return Expression(node, frozenset(names), evaluate)

    def _compile(self, node: ast.expr, names: set[str], depth: int) -> _Evaluator:
        if depth > MAX_DEPTH:
            raise self.mistake(node, f"nested more than {MAX_DEPTH} deep")
        if isinstance(node, ast.Constant) and type(node.value) in (int, float):
            number = np.float64(repr(node.value))
            if not math.isfinite(number):
                raise self.mistake(node, "the number is too large")
            return lambda _: number
        if isinstance(node, ast.Name):
            name = node.id
            if self.known is not None and name not in self.known:
                raise self.mistake(node, unknown("name", name, self.known))
            names.add(name)
            # NumPy's arithmetic gives NaN or infinity where Python's would raise.
            return lambda values: np.float64(values[name])
        function, operands = self._operation(node)
        first, *others = (self._compile(operand, names, depth + 1) for operand in operands)
        if not others:
            return lambda values: function(first(values))
        return reduce(partial(_applied, function), others, first)

    def _operation(self, node: ast.expr) -> tuple[Callable[..., Any], list[ast.expr]]:
        match node:
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)], [left, right]
            case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)], [operand]
            case ast.BinOp(op=ast.BitXor()):
                raise self.mistake(node, "write a power with **, not ^")
            case ast.Call(ast.Name(name), arguments, []):
                if name not in FUNCTIONS:
                    raise self.mistake(node, unknown("function", name, FUNCTIONS))
                unary = FUNCTIONS[name].nin == 1
                if not arguments or unary != (len(arguments) == 1):
                    wanted = "one argument" if unary else "two or more arguments"
                    raise self.mistake(node, f"{name} takes {wanted}")
                return FUNCTIONS[name], arguments
        raise self.mistake(node, f"only numbers, names, + - * / ** and {', '.join(FUNCTIONS)} work")


def _applied(function: Callable[..., Any], left: _Evaluator, right: _Evaluator) -> _Evaluator:
    return lambda values: function(left(values), right(values))


@lru_cache(maxsize=1024)
def parse_expression(text: str) -> Expression:
    reader = _Reader(text, None)
    return reader.expression(reader.tree())


def parse_formula(text: str, known: Collection[str]) -> Expression:
    """Read a user's arithmetic over the `known` names."""
    reader = _reader_of("formula", text.strip(), known)
    return reader.expression(reader.tree())


def parse_inequality(text: str, known: Collection[str] | None = None) -> list[Comparison]:
    """Read `a <= b`, a chain such as `a <= b <= c`, or several of them joined by `and`."""
    reader = _reader_of("inequality", text, known)
    return reader.comparisons(reader.tree())


def _reader_of(what: str, text: str, known: Collection[str] | None) -> _Reader:
    if len(text) > MAX_LENGTH:
        raise ValueError(f"the {what} {shown(text)} is longer than {MAX_LENGTH} characters")
    if not text.isprintable():
        raise ValueError(f"the {what} {shown(text)} holds a character that cannot be printed")
    if stray := re.search("[#;]", text):
        raise ExpressionError(f"{stray[0]} has no place here", text, stray.start())
    return _Reader(text, known)
