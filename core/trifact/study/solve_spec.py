"""What `solve` asks for: one search along a parameter, for each setting of the others."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from trifact.checks.check import Check
from trifact.common.errors import InputError, unknown
from trifact.inference.bisection import first_values
from trifact.inference.spans import Span
from trifact.inference.splitting_runs import RAREST
from trifact.study.axes import axis_values
from trifact.study.kind import Kind
from trifact.study.parameters import Parameter, Setting
from trifact.study.spec import Solve, Spec
from trifact.study.sweep import Sweep

MAX_SEARCHES = 1000
_VIOLATIONS_BY_DEFAULT = 10  # that a cell at the level expects
_MOST_BY_DEFAULT = 10**7


@dataclass(frozen=True)
class Line:
    """The settings along the solved parameter. `given` holds the others, formulas included."""

    spec: Spec
    kind: Kind
    sweep: Sweep
    name: str
    given: Setting

    def at(self, value: float) -> Setting:
        return self.sweep.resolved(self.given | {self.name: value})

    def fault_at(self, value: float) -> InputError | None:
        try:
            self.kind.cell(self.spec.seed, self.at(value))
        except InputError as fault:
            return fault
        return None

    def is_possible(self, value: float) -> bool:
        return self.fault_at(value) is None

    def identity(self, value: float) -> tuple[object, ...]:
        """All that a verdict at this value depends on."""
        given = self.at(value)
        return self.kind.cell(self.spec.seed, given).key, *map(given.get, self.kind.evaluation)


@dataclass(frozen=True)
class Search:
    """`span` is the spec's range, less the impossible cells at its ends."""

    line: Line
    span: Span


def default_trials(solve: Solve) -> int:
    """Enough to tell the level from 0 and from 1."""
    needed = math.ceil(_VIOLATIONS_BY_DEFAULT / min(solve.rate, 1 - solve.rate) - 1e-6)
    if needed > _MOST_BY_DEFAULT:
        reason = (
            f"needs some {needed:.0e} plain trials in a cell; set `trials`, or `sampler: splitting`"
        )
        raise InputError("solve.rate", reason)
    return max(needed, Spec.model_fields["trials"].default)


def searches_of(spec: Spec, kind: Kind, sweep: Sweep, check: Check) -> list[Search]:
    """Settings that differ only in what has no effect make one search."""
    assert spec.solve
    parameter, found = _solved(spec, spec.solve, kind), dict[object, Search]()
    if len(settings := list(islice(sweep.unresolved(), MAX_SEARCHES + 1))) > MAX_SEARCHES:
        raise InputError("parameters", f"`solve` takes at most {MAX_SEARCHES:,} settings")
    for given in settings:
        line = Line(spec, kind, sweep, parameter.name, given)
        span = _span(line, parameter, spec.solve)
        ends = line.identity(span.low), line.identity(span.high)
        found.setdefault(ends, Search(line, span))
    if not any(_has_effect(search, check) for search in found.values()):
        raise InputError("solve.for", f"{parameter.name} has no effect on {check.id} here")
    return list(found.values())


def first_settings(searches: list[Search]) -> Iterator[Setting]:
    for search in searches:
        yield from map(search.line.at, filter(search.line.is_possible, first_values(search.span)))


def _solved(spec: Spec, solve: Solve, kind: Kind) -> Parameter:
    parameter = kind.parameters.get(solve.name)
    if parameter is None:
        numeric = [name for name, own in kind.parameters.items() if own.is_numeric]
        raise InputError("solve.for", unknown("parameter", solve.name, numeric))
    if not parameter.is_numeric:
        raise InputError("solve.for", f"{solve.name} is not a number; sweep it, and use `compare`")
    if solve.name in spec.parameters:
        raise InputError(f"parameters.{solve.name}", "is what `solve` looks for; leave it out")
    if spec.stop:
        raise InputError("stop", "cannot go with `solve`, which stops each cell by itself")
    if spec.sampler and solve.rate < 1000 * RAREST:
        raise InputError(
            "solve.rate", f"must be at least {1000 * RAREST:g}, as runs end near there"
        )
    return parameter


def _span(line: Line, parameter: Parameter, solve: Solve) -> Span:
    numeric = [name for name, own in line.kind.parameters.items() if own.is_numeric]
    try:
        ends = axis_values(parameter, solve.between, numeric)
        low, high = (line.sweep.worked_out(line.name, line.given | {line.name: e}) for e in ends)
    except InputError as error:
        raise InputError("solve.between", f"{line.name} {error.reason}") from None
    if low == high or not math.isfinite(high - low):
        raise InputError("solve.between", f"from {low} to {high} is not a range to search")
    whole = Span(min(low, high), max(low, high), parameter.form == "whole")
    if span := whole.clipped(line.is_possible):
        return span
    raise InputError("solve.between", f"no value makes a possible cell: {line.fault_at(high)}")


def _has_effect(search: Search, check: Check) -> bool:
    line, read = search.line, set[object]()
    for value in filter(line.is_possible, first_values(search.span)):
        key, *evaluation = line.identity(value)
        pairs = zip(line.kind.evaluation, evaluation, strict=True)
        read.add((key, *(number for name, number in pairs if name in check.names)))
    return len(read) > 1
