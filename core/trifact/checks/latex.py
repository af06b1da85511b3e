"""Typeset the formulas that the checks evaluate."""

import ast

from trifact.checks.check import Claim
from trifact.checks.expressions import parse_expression
from trifact.checks.vocabulary import Vocabulary

_SUM, _PRODUCT, _POWER, _ATOM = range(4)


def formula_latex(formula: str, vocabulary: Vocabulary) -> str:
    return _typeset(parse_expression(formula).tree, vocabulary)[0]


def claim_latex(claim: Claim) -> str:
    sides = (_typeset(side.tree, claim.vocabulary)[0] for side in (claim.observed, claim.bound))
    return (r" \leq " if claim.at_most else r" \geq ").join(sides)


def symbol(name: str, vocabulary: Vocabulary) -> str:
    plain = name if len(name) == 1 else r"\mathrm{" + name.replace("_", r"\_") + "}"
    return vocabulary.symbol(name) or plain


def _typeset(node: ast.expr, vocabulary: Vocabulary) -> tuple[str, int]:
    """The LaTeX, and how tightly it binds."""

    def part(inner: ast.expr, binding: int) -> str:
        text, own = _typeset(inner, vocabulary)
        return text if own >= binding else rf"\left({text}\right)"

    match node:
        case ast.Name(name):
            return symbol(name, vocabulary), _ATOM
        case ast.Constant(value):
            digits, _, exponent = f"{value!r}".partition("e")
            if not exponent:
                return digits, _ATOM
            return (
                "" if digits == "1" else digits + r" \cdot "
            ) + f"10^{{{int(exponent)}}}", _PRODUCT
        case ast.UnaryOp(op, operand):
            return ("-" if isinstance(op, ast.USub) else "+") + part(operand, _PRODUCT), _PRODUCT
        case ast.BinOp(left, ast.Add(), right):
            return f"{part(left, _SUM)} + {part(right, _SUM)}", _SUM
        case ast.BinOp(left, ast.Sub(), right):
            return f"{part(left, _SUM)} - {part(right, _PRODUCT)}", _SUM
        case ast.BinOp(left, ast.Mult(), right):
            second = part(right, _PRODUCT)
            gap = r" \cdot " if second[0] in "0123456789+-" else r"\, "
            return part(left, _PRODUCT) + gap + second, _PRODUCT
        case ast.BinOp(left, ast.Div(), right):
            return rf"\frac{{{part(left, _SUM)}}}{{{part(right, _SUM)}}}", _POWER
        case ast.BinOp(left, ast.Pow(), right):
            return f"{{{part(left, _ATOM)}}}^{{{part(right, _SUM)}}}", _POWER
        case ast.Call(ast.Name(name), arguments):
            inside = ", ".join(part(argument, _SUM) for argument in arguments)
            enclosed = {"sqrt": rf"\sqrt{{{inside}}}", "abs": rf"\left|{inside}\right|"}
            return enclosed.get(name, rf"\{name}\left({inside}\right)"), _POWER
    raise AssertionError(f"the parser let {ast.dump(node)} through")
