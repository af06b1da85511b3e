"""The values that a parameter takes: one value, a list, an inclusive range, or a formula."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np

from trifact.checks.expressions import Expression, parse_formula
from trifact.common.errors import InputError, shown, unknown
from trifact.study.parameters import Parameter, Value

MAX_POINTS = 100_000
_RANGE_KEYS = ("from", "to", "step", "factor")


@dataclass(frozen=True)
class Formula:
    """A value that follows other parameters."""

    parameter: Parameter
    expression: Expression

    def value(self, others: Mapping[str, Any]) -> Value:
        """A whole parameter takes the nearest whole number."""
        with np.errstate(all="ignore"):
            value = float(self.expression.evaluate(others))
        if math.isfinite(value):  # 15 digits, so that 3 * 0.1 names the same cell as 0.3
            value = math.floor(value + 0.5) if self.parameter.form == "whole" else _tidy(value)
        return self.parameter.typed(value)


def _tidy(value: float | Decimal) -> float:
    return float(f"{value:.15g}")


def axis_values(parameter: Parameter, given: Any, names: Collection[str] = ()) -> list[Any]:
    """Values, and formulas over the numeric parameters in `names`."""

    def read(value: Any) -> Value | Formula:
        if names and parameter.is_numeric and isinstance(value, str):
            expression = parse_formula(value, names)
            if expression.names:
                return Formula(parameter, expression)
        return parameter.typed(value)

    try:
        if isinstance(given, dict):
            given = _range(parameter, given)
        if isinstance(given, list | tuple):
            if not given:
                raise ValueError("is an empty list")
            return list(map(read, given))
        return [read(given)]
    except ValueError as error:
        raise InputError(f"parameters.{parameter.name}", str(error)) from None


def _range(parameter: Parameter, given: dict[Any, Any]) -> list[float]:
    """Computed in decimal, so that steps of 0.1 reach 0.3 and not 0.30000000000000004."""
    for key, value in given.items():
        if key not in _RANGE_KEYS:
            raise ValueError(unknown("key of a range", key, _RANGE_KEYS))
        if isinstance(value, bool) or not isinstance(value, int | float) or not abs(value) < 1e100:
            raise ValueError(f"`{key}` must be a finite number, not {shown(value)}")
    if {"step", "factor"} <= given.keys():
        raise ValueError("a range takes `step` or `factor`, not both")
    whole, keys = parameter.form == "whole", ("from", "to", "step")
    if "factor" in given:
        keys = ("from", "to", "factor")
    elif whole:
        given = {"step": 1} | given
    if missing := [key for key in keys if key not in given]:
        raise ValueError(f"a range needs `{missing[0]}`" + " or `factor`" * (missing[0] == "step"))
    start, end, step = (Decimal(str(given[key])) for key in keys)
    if "factor" in given:
        return _geometric(start, end, step, whole)
    if step == 0 or (end - start) * step < 0:
        raise ValueError(f"steps of {step} never lead from {start} to {end}")
    return [float(start + i * step) for i in _places((end - start) / step)]


def _geometric(start: Decimal, end: Decimal, factor: Decimal, whole: bool) -> list[float]:
    if start * end <= 0 or factor <= 0 or factor == 1 or (end / start - 1) * (factor - 1) < 0:
        raise ValueError(f"factors of {factor} never lead from {start} to {end}")
    places = _places((end / start).ln() / factor.ln() + Decimal("1e-9"))
    values = (start * factor**i for i in places)
    rounded = (math.floor(value + Decimal("0.5")) if whole else _tidy(value) for value in values)
    return list(dict.fromkeys(rounded))


def _places(steps: Decimal) -> range:
    if steps >= MAX_POINTS:
        raise ValueError(f"the range has {steps + 1:.3g} values; the limit is {MAX_POINTS:,}")
    return range(int(steps) + 1)


def value_schema(parameter: Parameter) -> dict[str, Any]:
    """One value, as JSON Schema."""
    if parameter.choices:
        return {"enum": list(parameter.choices)}
    if not parameter.is_numeric:
        return {"type": "boolean" if parameter.form == "flag" else "string"}
    ends = ("exclusiveMinimum", "exclusiveMaximum") if parameter.strict else ("minimum", "maximum")
    one = {"type": "integer" if parameter.form == "whole" else "number"}
    return one | {ends[0]: parameter.least, ends[1]: parameter.greatest}


def axis_schema(parameter: Parameter) -> dict[str, Any]:
    """The same forms as JSON Schema, for the API's documentation."""
    one, number = value_schema(parameter), {"type": "number"}
    forms = [one, {"type": "array", "items": one, "minItems": 1}]
    if parameter.is_numeric:
        span = {
            "type": "object",
            "properties": {"from": one, "to": one, "step": number, "factor": number},
            "required": ["from", "to"],
            "additionalProperties": False,
        }
        forms += [span, {"type": "string", "description": "A formula over other parameters"}]
    return {
        "anyOf": forms + [{"type": "null"}] * (parameter.default is None),
        "description": parameter.meaning,
    }
