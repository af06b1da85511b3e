"""Expand a spec into its cells, or say why it cannot be run."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

from trifact.checks.check import Check
from trifact.common.errors import InputError, unknown
from trifact.study.aims import aimed, sampler_of
from trifact.study.axes import MAX_POINTS
from trifact.study.cells import Cell
from trifact.study.kind import Kind
from trifact.study.parts import Measure, Option, Sampler
from trifact.study.registry import Registry
from trifact.study.selection import select_checks, select_one
from trifact.study.solve_spec import default_trials, first_settings, searches_of
from trifact.study.spec import Spec, Stop, parse_spec
from trifact.study.sweep import Sweep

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
    """`versions` are those of everything that the trials will run, by name."""

    spec: Spec
    kind: Kind
    cells: list[PlannedCell]
    checks: list[Check]
    measures: list[Measure]
    versions: dict[str, str]
    swept: list[str]
    derived: list[str]  # they vary because they follow what is swept
    ignored: list[str]

    @property
    def trials_total(self) -> int:
        return len(self.cells) * self.spec.trials


def plan_experiment(document: Any, registry: Registry) -> Plan:
    """The plan holds the spec with its defaults filled in."""
    spec = parse_spec(document, registry.parameters)
    kind, stop = registry.kind(spec.kind), spec.stop
    sampler = sampler_of(spec, kind, registry)
    if stop and stop.delta:
        if "delta" not in kind.evaluation:
            raise InputError("stop.delta", f"the kind {kind.name} has a delta of its own")
        spec = spec.model_copy(update={"parameters": _with(spec.parameters, delta=stop.delta)})
    sweep, others = Sweep(spec, kind, registry), registry.relatives(kind)
    checks = select_checks(kind, spec.checks, others=others)
    if stop:  # what decides the stop is always reported
        decider = select_one(kind, stop.check, "stop.check", others)
        checks += [decider] * all(check.id != decider.id for check in checks)
    settings: Iterable[Point] = sweep
    if solve := spec.solve:  # the plan holds the cells that its searches begin with
        decider = select_one(kind, solve.check, "solve.check", others)
        checks = list({c.id: c for c in [decider, *(checks if spec.checks else ())]}.values())
        settings = first_settings(searches_of(spec, kind, sweep, decider))
        if "trials" not in spec.model_fields_set:
            spec = spec.model_copy(update={"trials": default_trials(solve)})
    elif sampler and spec.checks is None:
        raise InputError("checks", "must be named, since each needs runs of its own")
    planned = cells_at(spec, kind, settings, checks)
    refuse_too_many_trials(len(planned), spec.trials)
    if stop:
        _report_at_stop(stop, kind, planned)

    points = [point for cell in planned for point in cell.points]
    used = set().union(*points)
    swept = [name for axis in sweep.axes if len(axis) > 1 for name in axis[0] if name in used]
    swept = [solve.name, *swept] if solve else swept

    def varies(name: str) -> bool:
        return name not in swept and len({point.get(name) for point in points} - {None}) > 1

    swept += ["delta"] * (bool(stop) and "delta" not in sweep.followers and varies("delta"))
    derived = list(filter(varies, sweep.followers))
    ignored = [name for name, v in spec.parameters.items() if name not in used and v is not None]
    measures = _measures(spec, kind, checks)
    options = {o for cell in planned for o in kind.chosen(kind.setting(cell.cell)).values()}
    parts: list[Measure | Option] = [*measures, *sorted(options, key=lambda option: option.name)]
    versions = {part.name: part.version for part in parts}
    if sampler:  # it runs the others' code, and is the only one that is stored
        measures, versions = [sampler], {sampler.name: sampler.version} | versions
    spec = _with_defaults(spec, kind, planned)
    return Plan(spec, kind, planned, checks, measures, versions, swept, derived, ignored)


def refuse_too_many_trials(cells: int, trials: int) -> None:
    if cells * trials > MAX_TOTAL_TRIALS:
        reason = f"{cells:,} cells of {trials:,} trials exceed the limit of {MAX_TOTAL_TRIALS:,}"
        raise InputError("trials", reason)


def _with(values: dict[str, Any], **defaults: Any) -> dict[str, Any]:
    return values | {name: value for name, value in defaults.items() if name not in values}


def cells_at(
    spec: Spec, kind: Kind, settings: Iterable[Point], checks: list[Check]
) -> list[PlannedCell]:
    shows_delta = "delta" in kind.labels or any("delta" in check.names for check in checks)
    defaults = {"delta": kind.parameters["delta"].default} if shows_delta else {}
    cells: dict[str, PlannedCell] = {}
    for given in settings:
        cell = kind.cell(spec.seed, given)
        points = cells.setdefault(cell.key, PlannedCell(cell, [])).points
        if (point := _with(_point(kind, cell, given), **defaults)) not in points:
            points.append(point)
        if len(points) > MAX_POINTS_PER_CELL:
            reason = f"more than {MAX_POINTS_PER_CELL:,} settings of the evaluation parameters"
            raise InputError("parameters", f"{reason}; the curve against Δ needs no sweep")
    if spec.sampler:
        return aimed_cells(kind, kind.samplers[spec.sampler], list(cells.values()), checks)
    return list(cells.values())


def aimed_cells(
    kind: Kind, sampler: Sampler, planned: list[PlannedCell], checks: list[Check]
) -> list[PlannedCell]:
    """A cell for each check, and for each point that differs in what the check reads."""
    if (size := len(checks) * sum(len(plain.points) for plain in planned)) > MAX_POINTS:
        raise InputError(
            "checks", f"with the axes they make {size:,} cells; the limit is {MAX_POINTS:,}"
        )
    cells: dict[str, PlannedCell] = {}
    for plain in planned:
        for point, check in product(plain.points, checks):
            cell = aimed(kind, sampler, plain.cell, check, point)
            cells.setdefault(cell.key, PlannedCell(cell, [])).points.append(point)
    return list(cells.values())


def _point(kind: Kind, cell: Cell, given: Mapping[str, Any]) -> Point:
    """The parameters that label a row: the kind's own labels, and what the spec sets to effect."""
    values, point = kind.setting(cell), Point()
    for label in kind.labels:
        sides = kind.parameters[label].sets
        if not given.keys().isdisjoint(sides):
            point |= {side: values[side] for side in sides}
        elif (name := sides[0] if sides else label) in values:
            point[label] = values[name]
    for name, value in given.items():
        if name in values:
            point[name] = values[name]
        elif value is not None and (parameter := kind.parameters.get(name)):
            open_sides = (side in values and side not in given for side in parameter.sets)
            if parameter.group == "evaluation" or any(open_sides):
                point[name] = value
    return point


def _report_at_stop(stop: Stop, kind: Kind, planned: list[PlannedCell]) -> None:
    for name in kind.evaluation:
        if any(len({point.get(name) for point in cell.points}) > 1 for cell in planned):
            if name != "delta":
                raise InputError("stop", f"a rule needs one value of {name}, which the spec sweeps")
            if stop.delta is None:
                raise InputError("stop.delta", "is needed, because the spec sweeps delta")
    for points in (cell.points for cell in planned):
        if stop.delta and all(point["delta"] != stop.delta for point in points):
            points.append(points[0] | {"delta": stop.delta})


def _measures(spec: Spec, kind: Kind, checks: list[Check]) -> list[Measure]:
    for name in spec.statistics or ():
        if name not in kind.statistics:
            hint = ". A statistic of your own comes from --plugin"
            raise InputError("statistics", unknown("statistic", name, kind.statistics) + hint)
    read = (name for check in checks for name in check.statistics)
    return kind.measures_for([*read, *(spec.statistics or ())])


def _with_defaults(spec: Spec, kind: Kind, planned: list[PlannedCell]) -> Spec:
    """Add each default that is the same in every cell that uses it."""
    filled = dict(spec.parameters)
    sides = {side for parameter in kind.declared for side in parameter.sets}
    for name, parameter in kind.parameters.items():
        if name in filled or name in sides or parameter.implied:
            continue
        if spec.solve and name == spec.solve.name:
            continue
        if parameter.sets:
            open_sides = set(parameter.sets) - filled.keys()
            if any(open_sides & cell.cell.parameters.keys() for cell in planned):
                filled[name] = parameter.default
        elif name in kind.evaluation:
            if name in planned[0].points[0]:
                filled[name] = parameter.default
        elif len(found := {cell.cell.parameters.get(name) for cell in planned} - {None}) == 1:
            filled[name] = found.pop()
    return spec.model_copy(update={"parameters": filled})
