"""Expand a spec into its cells, or say why it cannot be run."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

from trifact.checks.check import Check
from trifact.checks.selection import select_checks, select_one
from trifact.common.errors import InputError, shown
from trifact.study.axes import MAX_POINTS, axis_values
from trifact.study.cells import Cell
from trifact.study.parameters import EVALUATION, PARAMETERS, SHORTHANDS, Value
from trifact.study.spec import Spec, Stop

MAX_POINTS_PER_CELL = 1000
MAX_TOTAL_TRIALS = 10**10

Point = dict[str, Any]


@dataclass(frozen=True)
class PlannedCell:
    """A cell, and the points at which it is reported: they differ only in evaluation parameters."""

    cell: Cell
    points: list[Point]


@dataclass(frozen=True)
class Plan:
    spec: Spec
    cells: list[PlannedCell]
    checks: list[Check]
    swept: list[str]
    ignored: list[str]

    @property
    def trials_total(self) -> int:
        return len(self.cells) * self.spec.trials


def plan_experiment(spec: Spec) -> Plan:
    """The plan holds the spec with its defaults filled in."""
    stop = spec.stop
    if stop and stop.delta and "delta" not in spec.parameters:
        spec = spec.model_copy(update={"parameters": spec.parameters | {"delta": stop.delta}})
    axes = _axes(spec)
    checks = select_checks(spec.kind, spec.checks)
    cells: dict[str, PlannedCell] = {}
    used: set[str] = set()
    for combination in product(*axes):
        given = {name: value for part in combination for name, value in part.items()}
        cell = Cell.of(spec.kind, spec.seed, given)
        points = cells.setdefault(cell.key, PlannedCell(cell, [])).points
        if (point := _point(cell, given)) not in points:
            points.append(point)
            used.update(point)
        if len(points) > MAX_POINTS_PER_CELL:
            reason = f"more than {MAX_POINTS_PER_CELL:,} settings of the evaluation parameters"
            raise InputError("parameters", f"{reason}; the curve against Δ needs no sweep")
    planned = list(cells.values())
    refuse_too_many_trials(len(planned), spec.trials)
    swept = [name for axis in axes if len(axis) > 1 for name in axis[0] if name in used]
    if stop:  # what decides the stop is always reported
        _check_stop(stop, planned)
        checks = list(dict.fromkeys([*checks, select_one(spec.kind, stop.check, "stop.check")]))
        for points in (cell.points for cell in planned):
            if stop.delta and all(point["delta"] != stop.delta for point in points):
                points.append(points[0] | {"delta": stop.delta})
                swept += ["delta"] * ("delta" not in swept)
    ignored = [
        name for name, value in spec.parameters.items() if name not in used and value is not None
    ]
    return Plan(_with_defaults(spec, planned), planned, checks, swept, ignored)


def refuse_too_many_trials(cells: int, trials: int) -> None:
    if cells * trials > MAX_TOTAL_TRIALS:
        reason = f"{cells:,} cells of {trials:,} trials exceed the limit of {MAX_TOTAL_TRIALS:,}"
        raise InputError("trials", reason)


def _axes(spec: Spec) -> list[list[dict[str, Value]]]:
    """One axis for each parameter, or for each group of paired ones."""
    values = {name: axis_values(name, given) for name, given in spec.parameters.items()}
    group_of: dict[str, tuple[str, ...]] = {}
    for group in spec.paired:
        for name in group:
            if name not in values:
                raise InputError("paired", f"{shown(name)} is not among the spec's parameters")
            if name in group_of:
                raise InputError("paired", f"{name} is paired twice")
            group_of[name] = tuple(group)
        if len({len(values[name]) for name in group}) > 1:
            lengths = " and ".join(f"{name} has {len(values[name])}" for name in group)
            raise InputError("paired", f"paired axes need as many values each, but {lengths}")
    groups = dict.fromkeys(group_of.get(name, (name,)) for name in values)
    if (size := math.prod(len(values[group[0]]) for group in groups)) > MAX_POINTS:
        raise InputError("parameters", f"the axes make {size:,} cells; the limit is {MAX_POINTS:,}")
    return [
        [
            dict(zip(group, row, strict=True))
            for row in zip(*(values[n] for n in group), strict=True)
        ]
        for group in groups
    ]


def _point(cell: Cell, given: Mapping[str, Value]) -> Point:
    """The parameters that label a row: the sizes, Δ, and whatever else the spec sets to effect."""
    values = cell.parameters
    point = {name: values[name] for name in ("n", "m", "k")}
    if "s_a" in given or "s_b" in given:
        point |= {"s_a": values["s_a"], "s_b": values["s_b"]}
    else:
        point["s"] = values["s_a"]
    if "method" in values:
        point["method"] = values["method"]
    for name, value in given.items():
        if name in SHORTHANDS:
            effective = not {f"{name}_a", f"{name}_b"} <= given.keys()
        else:
            effective = name in values or (
                name in EVALUATION and cell.kind in PARAMETERS[name].kinds
            )
        if effective and value is not None:
            point[name] = value
    return point | {"delta": point.get("delta", PARAMETERS["delta"].default)}


def _check_stop(stop: Stop, planned: list[PlannedCell]) -> None:
    for name in EVALUATION:
        if any(len({point.get(name) for point in cell.points}) > 1 for cell in planned):
            if name != "delta":
                raise InputError("stop", f"a rule needs one value of {name}, which the spec sweeps")
            if stop.delta is None:
                raise InputError("stop.delta", "is needed, because the spec sweeps delta")


def _with_defaults(spec: Spec, planned: list[PlannedCell]) -> Spec:
    """Add each default that is the same in every cell that uses it."""
    filled = dict(spec.parameters)
    for name, parameter in PARAMETERS.items():
        if name in filled or name[:-2] in SHORTHANDS:
            continue
        if name in (*SHORTHANDS, "delta"):
            if not {f"{name}_a", f"{name}_b"} <= filled.keys():
                filled[name] = parameter.default
        elif len(found := {cell.cell.parameters.get(name) for cell in planned} - {None}) == 1:
            filled[name] = found.pop()
    return spec.model_copy(update={"parameters": filled})
