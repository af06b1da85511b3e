"""What a kind is put together from. Each part is a value, and its code is loaded only to run."""

from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass, replace
from functools import cached_property
from pkgutil import resolve_name
from typing import Any, NamedTuple

from trifact.checks.check import Check
from trifact.checks.vocabulary import Statistic
from trifact.study.cells import FIRST_VERSION
from trifact.study.parameters import Parameter, Setting

# Adjusts a cell's values in place, given what the spec set. None drops a value without effect.
Settle = Callable[[Setting, Mapping[str, Any]], None]


@dataclass(frozen=True)
class Code:
    """A function, as `module:name`. With a plug-in, the function that adapts that plug-in."""

    target: str
    plugin: Any = None

    def load(self) -> Any:
        function = resolve_name(self.target)
        return function(self.plugin) if self.plugin else function


class Cost(NamedTuple):
    """Of one trial: an upper estimate of its memory, and a first guess at its time."""

    bytes: int
    seconds: float


class Impossible(ValueError):
    """A cell cannot be run, because of the parameter `name`."""

    def __init__(self, name: str, reason: str) -> None:
        super().__init__(reason)
        self.name = name


@dataclass(frozen=True, eq=False)
class Measure:
    """A versioned group of statistics, with a table of its own.

    `code(trial, details)` returns them by name. It adds whatever is too large to store to
    `details`, unless that is None. A `timed` measure also returns CPU_SECONDS.

    Each of `shortcuts` gives the statistics beside it, bit for bit and sooner:
    `code(draws.bundle(indices), names)` returns columns, for up to `draws.at_once` trials.
    """

    name: str
    kinds: tuple[str, ...]
    declared: tuple[Statistic, ...]
    code: Code
    version: str = FIRST_VERSION
    timed: bool = False
    cost: Callable[[Setting], Cost] | None = None  # by default, its kind's
    shortcuts: tuple[tuple[tuple[str, ...], Code], ...] = ()

    @cached_property
    def statistics(self) -> dict[str, Statistic]:
        return {item.name: replace(item, measure=self.name) for item in self.declared}

    def shortcut(self, names: Set[str]) -> Any:
        """The first that gives all of these, or None."""
        return next((code.load() for gives, code in self.shortcuts if names <= set(gives)), None)

    @cached_property
    def table(self) -> str:
        version = "" if self.version == FIRST_VERSION else f"_{self.version}"
        return f"{self.name}{version}_trials".lower()


@dataclass(frozen=True, eq=False)
class Sampler(Measure):
    """A measure whose trial is a whole run, which estimates the rate of one check at one point.

    Its code is given the kind. `objection(check, setting, numbers)` says why it cannot, if so.
    """

    objection: Callable[[Check, Setting, Mapping[str, float]], str] = lambda *_: ""


CPU_SECONDS = "cpu seconds"


@dataclass(frozen=True, eq=False)
class Option:
    """A solver or a law: one choice of the parameter `of`, with parameters and code of its own.

    `slowness` is its time over its kind's estimate. A law's `constants(setting, side)` take the
    place of the formulas of those names.
    """

    name: str
    of: str
    kinds: tuple[str, ...]
    meaning: str
    code: Code
    version: str = FIRST_VERSION
    parameters: tuple[Parameter, ...] = ()
    settle: Settle | None = None
    slowness: Callable[[Setting], float] | None = None
    constants: Callable[[Mapping[str, Any], str], dict[str, float]] | None = None


@dataclass(frozen=True)
class ReplayFigure:
    """A figure of what is too large to store, with a panel for each cell, or for each point.

    `code(replays, statistics)` returns a panel's heading, and what draws it on a matplotlib figure.
    `most_replays` are the limits for one panel and for all.
    """

    name: str
    title: str
    code: Code
    most_replays: tuple[int, int] = (10, 50)
    by_point: bool = False
    on_page: bool = False


class Replayed(NamedTuple):
    """`values` are the trial's statistics and the numbers of its point."""

    number: int
    values: dict[str, float]
    details: dict[str, Any]


Sketch = tuple[str, Callable[[Any], None]]
