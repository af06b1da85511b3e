"""A kind of trial: its parameters, measures, options and checks, and the cells that they make."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from trifact.checks.check import Check
from trifact.checks.vocabulary import Constant, Statistic, Vocabulary
from trifact.common.errors import InputError
from trifact.study.cells import FIRST_VERSION, Cell
from trifact.study.parameters import Parameter, Setting
from trifact.study.parts import (
    Code,
    Cost,
    Impossible,
    Measure,
    Option,
    ReplayFigure,
    Sampler,
    Settle,
)

MAX_TRIAL_BYTES = 8 * 2**30


@dataclass(frozen=True, eq=False)
class Kind:
    """The registry fills in `measures`, `options` and the samplers `offered`. The measure of the
    kind's own name is always taken, and the others when a spec asks for their statistics.

    `draws(seed, setting, options)` makes an object whose `draw(index)` is what measures read;
    `options` has each chosen option, by parameter. `labels` label every row.
    `plotted` are the statistics that a figure shows unasked, and `headline` the checks.
    `own_numbers(setting, options)` are a cell's values in the place of constants' formulas.
    """

    name: str
    meaning: str
    declared: tuple[Parameter, ...]
    draws: Code
    estimate: Callable[[Setting], Cost]
    labels: tuple[str, ...]
    version: str = FIRST_VERSION
    settle: Settle | None = None
    array_bytes: Callable[[Setting], int] = lambda _: 0  # of what a replay hands over
    constants: tuple[Constant, ...] = ()
    own_numbers: Callable[[Setting, Mapping[str, Option]], dict[str, float]] = lambda *_: {}
    catalogue: tuple[Check, ...] = ()
    figures: tuple[ReplayFigure, ...] = ()
    plotted: tuple[str, ...] = ()
    headline: tuple[str, ...] = ()
    example: str = ""
    remark: str = ""
    measures: Mapping[str, Measure] = field(default_factory=dict)
    options: Mapping[str, Option] = field(default_factory=dict)
    offered: tuple[Sampler, ...] = ()

    @cached_property
    def samplers(self) -> dict[str, Sampler]:
        return {own.name: replace(own, code=Code(own.code.target, self)) for own in self.offered}

    def measure(self, name: str) -> Measure:
        return self.samplers.get(name) or self.measures[name]

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        """Its own, with the options among their choices, and those of every option."""
        found = {parameter.name: parameter for parameter in self.declared}
        for name, options in self._options_of.items():
            for own in (name, *found[name].sets):
                found[own] = replace(found[own], choices=tuple(options))
        for option in self.options.values():
            for own_parameter in option.parameters:
                name = own_parameter.name
                if any(name == parameter.name for parameter in self.declared):
                    raise ValueError(f"{name} is already a parameter of the kind {self.name}")
                found[name] = found.get(name, own_parameter).widened(own_parameter)
        return dict(sorted(found.items(), key=lambda item: item[1].group == "evaluation"))

    @cached_property
    def evaluation(self) -> tuple[str, ...]:
        return tuple(name for name, p in self.parameters.items() if p.group == "evaluation")

    @cached_property
    def statistics(self) -> dict[str, Statistic]:
        return statistics_of(self.measures.values())

    @cached_property
    def vocabulary(self) -> Vocabulary:
        symbols = {
            number: "" if value else self.parameters[name].symbol
            for number, name, value in self._as_numbers
        }
        symbols |= {name: self.parameters[name].symbol for name in self.evaluation}
        constants = {constant.name: constant for constant in self.constants}
        return Vocabulary(self.statistics, constants, symbols)

    @cached_property
    def checks(self) -> dict[str, Check]:
        return {check.id: replace(check, vocabulary=self.vocabulary) for check in self.catalogue}

    def measures_for(self, statistics: Iterable[str]) -> list[Measure]:
        names = {self.name, *(self.statistics[name].measure for name in statistics)}
        return [measure for name, measure in self.measures.items() if name in names]

    def cell(self, seed: int, given: Mapping[str, Any]) -> Cell:
        """Fill in defaults, expand shorthands, and drop whatever would change no result."""
        try:
            values = self._settled(given)
            self._refuse_if_too_large(values)
        except Impossible as fault:
            shorthands = (p.name for p in self.declared if fault.name in p.sets)
            name = fault.name if fault.name in given else next(shorthands, fault.name)
            setting = ", ".join(f"{name}={value}" for name, value in given.items())
            raise InputError(f"parameters.{name}", f"{fault}, in the cell ({setting})") from None
        parts: list[Kind | Option] = [self, *self.chosen(values).values()]
        versions = {part.name: part.version for part in parts if part.version != FIRST_VERSION}
        for name, default in self._implied.items():
            if values.get(name) == default:
                del values[name]
        return Cell(self.name, seed, values, versions=versions)

    def setting(self, cell: Cell) -> Setting:
        """The cell's parameters, with those that its identity only implies."""
        return self._implied | cell.parameters

    def chosen(self, setting: Mapping[str, Any]) -> dict[str, Option]:
        return {name: self.options[setting[name]] for name in self._choosers}

    def cost(self, setting: Setting, measure: Measure) -> Cost:
        if measure.cost:
            return measure.cost(setting)
        size, seconds = self.estimate(setting)
        options = self.chosen(setting).values()
        return Cost(size, seconds * math.prod(o.slowness(setting) for o in options if o.slowness))

    def numbers(self, cell: Cell, point: Mapping[str, Any]) -> dict[str, float]:
        """The parameters as an inequality sees them: NaN where unset, and a choice as 1 or 0."""
        return self.cell_numbers(cell) | self.point_numbers(point)

    def cell_numbers(self, cell: Cell) -> dict[str, float]:
        values = self.setting(cell)
        numbers = {
            number: float(values.get(name) == value if value else values.get(name, math.nan))
            for number, name, value in self._as_numbers
        }
        return numbers | self.own_numbers(values, self.chosen(values))

    def point_numbers(self, point: Mapping[str, Any]) -> dict[str, float]:
        given = ((name, point.get(name, self.parameters[name].default)) for name in self.evaluation)
        return {name: value for name, value in given if value is not None}

    def _settled(self, given: Mapping[str, Any]) -> Setting:
        values = self._defaults.copy()
        for name in self._shorthands & given.keys():
            values.update(dict.fromkeys(self.parameters[name].sets, given[name]))
        values.update((name, given[name]) for name in given.keys() & values.keys())
        options = dict.fromkeys(self.chosen(values).values())
        for parameter in (parameter for option in options for parameter in option.parameters):
            try:
                value = parameter.typed(given.get(parameter.name, parameter.default))
            except ValueError as error:
                raise Impossible(parameter.name, str(error)) from None
            values[parameter.name] = value
        for settle in filter(None, (*(option.settle for option in options), self.settle)):
            settle(values, given)
        return {name: value for name, value in values.items() if value is not None}

    def _refuse_if_too_large(self, values: Setting) -> None:
        if (size := self.estimate(values).bytes) > MAX_TRIAL_BYTES:
            counts = (name for name in values if self.parameters[name].form == "whole")
            culprit = min(counts, key=lambda name: self.estimate(values | {name: 1}).bytes)
            need, limit = size / 2**30, MAX_TRIAL_BYTES // 2**30
            reason = f"one trial would need {need:,.1f} GiB; the limit is {limit} GiB"
            raise Impossible(culprit, reason)

    @cached_property
    def _defaults(self) -> Setting:
        return {p.name: p.default for p in self.declared if p.group != "evaluation" and not p.sets}

    @cached_property
    def _implied(self) -> Setting:
        return {name: v for name, v in self._defaults.items() if self.parameters[name].implied}

    @cached_property
    def _shorthands(self) -> set[str]:
        return {parameter.name for parameter in self.declared if parameter.sets}

    @cached_property
    def _options_of(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for option in self.options.values():
            found.setdefault(option.of, []).append(option.name)
        return found

    @cached_property
    def _choosers(self) -> list[str]:
        return [own for name in self._options_of for own in self.parameters[name].sets or (name,)]

    @cached_property
    def _as_numbers(self) -> list[tuple[str, str, str | None]]:
        """Each number's name, the parameter behind it, and the choice that it stands for."""
        found: list[tuple[str, str, str | None]] = []
        for name, parameter in self.parameters.items():
            if not parameter.sets and parameter.group != "evaluation":
                found += ((f"{name}_{value}", name, value) for value in parameter.choices)
                found += [(name, name, None)] * (parameter.form != "text")
        return found


def statistics_of(measures: Iterable[Measure]) -> dict[str, Statistic]:
    return {name: item for measure in measures for name, item in measure.statistics.items()}
