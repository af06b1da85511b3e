"""The names that an inequality may use, and their values in some trials."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from trifact.checks.expressions import parse_expression


@dataclass(frozen=True)
class Statistic:
    """A number that each trial stores.

    `least` and `greatest` enclose every possible value; below `floor`, a gap is rounding. All three
    are formulas. `measure` names the measure that it belongs to, which fills it in.
    """

    name: str
    symbol: str
    meaning: str
    least: str = "0"
    greatest: str = ""
    floor: str = ""
    measure: str = ""


@dataclass(frozen=True)
class Constant:
    """A formula over other names. A value of the same name takes its place."""

    name: str
    symbol: str
    meaning: str
    formula: str


def failed(measure: str) -> str:
    """The name of the column that marks a measure's error rows."""
    return f"{measure} failed"


def broken(assumption: int, side: str) -> str:
    """The name of the number that is 1 where a cell's model breaks an assumption on one side."""
    return f"assumption {assumption} broken on {side}"


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """`parameters` gives each parameter's symbol."""

    statistics: Mapping[str, Statistic]
    constants: Mapping[str, Constant]
    parameters: Mapping[str, str]

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset({*self.statistics, *self.constants, *self.parameters})

    def symbol(self, name: str) -> str:
        if name in self.statistics:
            return self.statistics[name].symbol
        derived = self.constants[name].symbol if name in self.constants else ""
        return self.parameters.get(name) or derived

    def is_derived(self, name: str) -> bool:
        """Whether it is a constant, other than one that only stands in for a parameter."""
        if name not in self.constants:
            return False
        return name in self.parameters or self.constants[name].formula not in self.parameters

    def behind(self, names: Iterable[str]) -> frozenset[str]:
        """These names, and all that they are derived from."""
        found = set(names)
        for name in found & self.constants.keys():
            found |= self.behind(parse_expression(self.constants[name].formula).names)
        return frozenset(found)

    def statistics_behind(self, names: Iterable[str]) -> frozenset[str]:
        return frozenset(self.behind(names) & self.statistics.keys())

    def scope(self, *values: Mapping[str, Any]) -> "Scope":
        scope = Scope(self.constants)
        for some in values:
            scope.update(some)
        return scope


class Scope(dict[Any, Any]):
    """Parameters and columns of statistics by name. Constants are derived when first asked for."""

    def __init__(self, constants: Mapping[str, Constant]) -> None:
        self._constants = constants

    def __missing__(self, name: str) -> Any:
        self[name] = value = self.evaluate(self._constants[name].formula)
        return value

    def evaluate(self, formula: str) -> Any:
        if (formula,) not in self:
            with np.errstate(all="ignore"):
                self[formula,] = parse_expression(formula).evaluate(self)
        return self[formula,]


NO_NAMES = Vocabulary({}, {}, {})
