"""Every combination of a spec's axes, with the formulas worked out."""

import math
from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any

from trifact.common.errors import InputError, shown, unknown
from trifact.study.axes import MAX_POINTS, Formula, axis_values
from trifact.study.kind import Kind
from trifact.study.parameters import Parameter, Setting
from trifact.study.registry import Registry
from trifact.study.spec import Spec


class Sweep:
    """`axes` has one axis for each parameter, or for each group of paired ones."""

    def __init__(self, spec: Spec, kind: Kind, registry: Registry) -> None:
        self._kind = kind
        numeric = [name for name, parameter in kind.parameters.items() if parameter.is_numeric]
        values = {
            name: axis_values(_parameter(name, given, kind, registry), given, numeric)
            for name, given in spec.parameters.items()
        }
        self.followers = [
            name for name, axis in values.items() if any(isinstance(v, Formula) for v in axis)
        ]
        groups = _groups(spec.paired, values)
        if (size := math.prod(len(values[group[0]]) for group in groups)) > MAX_POINTS:
            reason = f"the axes make {size:,} cells; the limit is {MAX_POINTS:,}"
            raise InputError("parameters", reason)
        self.axes = [
            [
                dict(zip(group, row, strict=True))
                for row in zip(*(values[name] for name in group), strict=True)
            ]
            for group in groups
        ]

    def __iter__(self) -> Iterator[Setting]:
        return map(self.resolved, self.unresolved())

    def unresolved(self) -> Iterator[Setting]:
        for combination in product(*self.axes):
            yield {name: value for part in combination for name, value in part.items()}

    def worked_out(self, name: str, given: Setting) -> Any:
        return self._value(name, given, ())

    def resolved(self, given: Setting) -> Setting:
        """`given`, with a value in the place of each formula."""
        for name in self.followers:
            self._value(name, given, ())
        return given

    def _value(self, name: str, given: Setting, waiting: tuple[str, ...]) -> Any:
        parameters = self._kind.parameters
        if name not in given:
            shorthand = next((key for key, p in parameters.items() if name in p.sets), None)
            if shorthand in given:
                return self._value(shorthand, given, waiting)
            if sides := [side for side in parameters[name].sets if side in given]:
                reason = f"follows {name}, but the spec sets {sides[0]}; name a side"
                raise InputError(f"parameters.{waiting[-1]}", reason)
            return parameters[name].default
        if isinstance(formula := given[name], Formula):
            field = f"parameters.{name}"
            if name in waiting:
                raise InputError(field, f"follows itself: {' → '.join([*waiting, name])}")
            others = {
                other: self._value(other, given, (*waiting, name))
                for other in sorted(formula.expression.names)
            }
            if unset := [other for other, value in others.items() if value is None]:
                raise InputError(field, f"follows {unset[0]}, which is not set")
            try:
                given[name] = formula.value(others)
            except ValueError as error:
                where = ", ".join(f"{other}={value}" for other, value in others.items())
                raise InputError(field, f"{formula.expression.text} {error}, at {where}") from None
        return given[name]


def _parameter(name: str, given: Any, kind: Kind, registry: Registry) -> Parameter:
    """A parameter of a related kind is read too, and has no effect."""
    if name in kind.parameters:
        return kind.parameters[name]
    field, relatives = f"parameters.{name}", registry.relatives(kind)
    for other in relatives:
        if parameter := other.parameters.get(name):
            if parameter.never_ignored and set(axis_values(parameter, given)) != {
                parameter.default
            }:
                raise InputError(field, f"only `kind: {other.name}` can have {name}")
            return parameter
    known = [name for other in (kind, *relatives) for name in other.parameters]
    raise InputError(field, unknown("parameter", name, known))


def _groups(paired: list[list[str]], values: Mapping[str, list[Any]]) -> list[tuple[str, ...]]:
    group_of: dict[str, tuple[str, ...]] = {}
    for group in paired:
        for name in group:
            if name not in values:
                raise InputError("paired", f"{shown(name)} is not among the spec's parameters")
            if name in group_of:
                raise InputError("paired", f"{name} is paired twice")
            group_of[name] = tuple(group)
        if len({len(values[name]) for name in group}) > 1:
            lengths = " and ".join(f"{name} has {len(values[name])}" for name in group)
            raise InputError("paired", f"paired axes need as many values each, but {lengths}")
    return list(dict.fromkeys(group_of.get(name, (name,)) for name in values))
