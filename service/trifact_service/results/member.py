"""A cell as a member of an experiment, and the filters that it matches."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from trifact.common.errors import InputError
from trifact.study import aims
from trifact.study.cells import Cell
from trifact.study.kind import Kind
from trifact.study.plan import Point


@dataclass(frozen=True, eq=False)
class Member:
    """A cell in an experiment. The API calls its `position` the cell's number."""

    position: int
    cell_id: int
    kind: Kind
    cell: Cell
    points: list[Point]
    probes: list[list[Any]] | None  # under `solve`: the search, value and point of each use

    @property
    def labels(self) -> Point:
        own, evaluation = self.cell.parameters, self.kind.evaluation
        labels = {n: v for n, v in self.points[0].items() if n not in evaluation or n in own}
        return labels | ({"check": self.aim} if self.aim else {})

    @property
    def aim(self) -> str | None:
        """The check that its runs aim at, under a sampler."""
        return self.cell.parameters.get(aims.CHECK)

    @cached_property
    def unaimed(self) -> tuple[Any, ...]:
        return aims.unaimed(self.kind, self.cell)

    @property
    def setting(self) -> Point:
        return self.kind.setting(self.cell)

    def numbers(self, point: Point) -> dict[str, float]:
        return _cell_numbers(self) | self.kind.point_numbers(point)

    def matches(self, name: str, allowed: Sequence[Any]) -> bool:
        if name == "cell":
            return self.position in allowed
        if name in self.points[0]:
            return self.points[0][name] in allowed
        setting = self.setting
        values = {setting.get(own) for own in self.kind.parameters[name].sets or (name,)}
        if values != {None}:
            return len(values) == 1 and values.pop() in allowed
        return any(value is None or self._is_unchanged_by(name, value) for value in allowed)

    def _is_unchanged_by(self, name: str, value: Any) -> bool:
        """A cell belongs at every value of a parameter that has no effect on it."""
        try:
            changed = self.kind.cell(self.cell.seed, self.cell.parameters | {name: value})
        except InputError:
            return False
        return aims.unaimed(self.kind, changed) == self.unaimed


Target = tuple[Member, Point]


@lru_cache(maxsize=64)  # a question asks for one cell's many times, and there may be 100,000 cells
def _cell_numbers(member: Member) -> dict[str, float]:
    return member.kind.cell_numbers(member.cell)
