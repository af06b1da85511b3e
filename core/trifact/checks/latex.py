"""Typeset the formulas that the checks evaluate."""

import ast

from trifact.checks.check import Claim
from trifact.checks.expressions import parse_expression
from trifact.checks.statistics import ANY_STATISTIC
from trifact.model.constants import CONSTANTS
from trifact.study.parameters import PARAMETERS

_SUM, _PRODUCT, _POWER, _ATOM = range(4)


def formula_latex(formula: str) -> str:
    return _typeset(parse_expression(formula).tree)[0]


def claim_latex(claim: Claim) -> str:
    relation = r"\leq" if claim.at_most else r"\geq"
    return f"{_typeset(claim.observed.tree)[0]} {relation} {_typeset(claim.bound.tree)[0]}"


def symbol(name: str) -> str:
    declared = ANY_STATISTIC.get(name) or PARAMETERS.get(name) or CONSTANTS.get(name)
    if declared and declared.symbol:
        return declared.symbol
    return name if len(name) == 1 else r"\mathrm{" + name.replace("_", r"\_") + "}"


def _operand(node: ast.expr, binding: int) -> str:
    text, own = _typeset(node)
    return text if own >= binding else rf"\left({text}\right)"


def _typeset(node: ast.expr) -> tuple[str, int]:
    """The LaTeX, and how tightly it binds."""
    match node:
        case ast.Name(name):
            return symbol(name), _ATOM
        case ast.Constant(value):
            digits, _, exponent = f"{value!r}".partition("e")
            if not exponent:
                return digits, _ATOM
            return (
                "" if digits == "1" else digits + r" \cdot "
            ) + f"10^{{{int(exponent)}}}", _PRODUCT
        case ast.UnaryOp(op, operand):
            return ("-" if isinstance(op, ast.USub) else "+") + _operand(
                operand, _PRODUCT
            ), _PRODUCT
        case ast.BinOp(left, ast.Add(), right):
            return f"{_operand(left, _SUM)} + {_operand(right, _SUM)}", _SUM
        case ast.BinOp(left, ast.Sub(), right):
            return f"{_operand(left, _SUM)} - {_operand(right, _PRODUCT)}", _SUM
        case ast.BinOp(left, ast.Mult(), right):
            second = _operand(right, _PRODUCT)
            gap = r" \cdot " if second[0] in "0123456789+-" else r"\, "
            return _operand(left, _PRODUCT) + gap + second, _PRODUCT
        case ast.BinOp(left, ast.Div(), right):
            return rf"\frac{{{_operand(left, _SUM)}}}{{{_operand(right, _SUM)}}}", _POWER
        case ast.BinOp(left, ast.Pow(), right):
            return f"{{{_operand(left, _ATOM)}}}^{{{_operand(right, _SUM)}}}", _POWER
        case ast.Call(ast.Name(name), arguments):
            inside = ", ".join(_operand(argument, _SUM) for argument in arguments)
            enclosed = {"sqrt": rf"\sqrt{{{inside}}}", "abs": rf"\left|{inside}\right|"}
            return enclosed.get(name, rf"\{name}\left({inside}\right)"), _POWER
    raise AssertionError(f"the parser let {ast.dump(node)} through")
