"""The values that a parameter takes: one value, a list, or an inclusive range."""

from decimal import Decimal
from typing import Any

from trifact.common.errors import InputError, shown, unknown
from trifact.study.parameters import PARAMETERS, Parameter, Value

MAX_POINTS = 100_000
_RANGE_KEYS = ("from", "to", "step")


def axis_values(name: str, given: Any) -> list[Value]:
    field = f"parameters.{name}"
    if name not in PARAMETERS:
        raise InputError(field, unknown("parameter", name, PARAMETERS))
    parameter = PARAMETERS[name]
    try:
        if isinstance(given, dict):
            given = _range(parameter, given)
        if isinstance(given, list | tuple):
            if not given:
                raise ValueError("is an empty list")
            return [parameter.typed(value) for value in given]
        return [parameter.typed(given)]
    except ValueError as error:
        raise InputError(field, str(error)) from None


def _range(parameter: Parameter, given: dict[Any, Any]) -> list[float]:
    """Computed in decimal, so that steps of 0.1 reach 0.3 and not 0.30000000000000004."""
    for key, value in given.items():
        if key not in _RANGE_KEYS:
            raise ValueError(unknown("key of a range", key, _RANGE_KEYS))
        if isinstance(value, bool) or not isinstance(value, int | float) or not abs(value) < 1e100:
            raise ValueError(f"`{key}` must be a finite number, not {shown(value)}")
    given = {"step": 1} | given if parameter.whole else given
    if missing := [key for key in _RANGE_KEYS if key not in given]:
        raise ValueError(f"a range needs `{missing[0]}`")
    start, end, step = (Decimal(str(given[key])) for key in _RANGE_KEYS)
    if step == 0 or (end - start) * step < 0:
        raise ValueError(f"steps of {step} never lead from {start} to {end}")
    steps = (end - start) / step
    if steps >= MAX_POINTS:
        raise ValueError(f"the range has {steps + 1:.3g} values; the limit is {MAX_POINTS:,}")
    return [float(start + i * step) for i in range(int(steps) + 1)]


def axis_schema(parameter: Parameter) -> dict[str, Any]:
    """The same three forms as JSON Schema, for the API's documentation."""
    one: dict[str, Any] = {"enum": list(parameter.choices)}
    if not parameter.choices:
        ends = (
            ("exclusiveMinimum", "exclusiveMaximum") if parameter.strict else ("minimum", "maximum")
        )
        one = {"type": "integer" if parameter.whole else "number"}
        one |= {ends[0]: parameter.least, ends[1]: parameter.greatest}
    span = {
        "type": "object",
        "properties": {"from": one, "to": one, "step": {"type": "number"}},
        "required": ["from", "to"],
        "additionalProperties": False,
    }
    forms = [one, {"type": "array", "items": one, "minItems": 1}] + [span] * (not parameter.choices)
    return {
        "anyOf": forms + [{"type": "null"}] * (parameter.default is None),
        "description": parameter.meaning,
    }
