"""One experiment as a request sees it: the chosen cells and points, each with its prefix."""

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, product
from math import prod
from typing import Any

import numpy as np
from cachetools import LRUCache
from sqlalchemy import bindparam, select

from trifact.checks.check import FAILED, Check
from trifact.checks.selection import select_checks
from trifact.common.errors import InputError
from trifact.inference.intervals import CLOPPER_PEARSON, CONFIDENCE_SEQUENCE
from trifact.study.axes import MAX_POINTS
from trifact.study.cells import Cell
from trifact.study.parameters import EVALUATION, PARAMETERS, SHORTHANDS, as_numbers
from trifact.study.plan import MAX_POINTS_PER_CELL, Point
from trifact_service.common.problems import NotFound
from trifact_service.results.columns import ColumnReader
from trifact_service.store import requests
from trifact_service.store.database import Database
from trifact_service.store.requests import ROWS_PER_STATEMENT
from trifact_service.store.schema import cells, experiment_cells

TRIALS_PER_READ = 2**15

_links = experiment_cells.c
_LAYOUT = (
    select(_links.position, _links.points, *cells.c["id", "kind", "seed", "parameters", "engine"])
    .join(cells)
    .where(_links.experiment_id == bindparam("id"))
    .order_by(_links.position)
)
_SOME = (
    _links.experiment_id == bindparam("id"),
    _links.position.in_(bindparam("at", expanding=True)),
)
_PREFIXES = select(_links.position, _links.seen).where(*_SOME)
_COUNTED = select(_links.position, _links.seen, _links.counts).where(*_SOME)

Filters = Mapping[str, Sequence[Any]]


@dataclass(frozen=True, eq=False)
class Member:
    """A cell in an experiment. The API calls its `position` the cell's number."""

    position: int
    cell_id: int
    cell: Cell
    points: list[Point]

    @property
    def labels(self) -> Point:
        return {name: value for name, value in self.points[0].items() if name not in EVALUATION}

    def numbers(self, point: Point) -> dict[str, float]:
        return as_numbers(self.cell.kind, self.cell.parameters | point)

    def matches(self, name: str, allowed: Sequence[Any]) -> bool:
        values = self.cell.parameters
        if name == "cell":
            return self.position in allowed
        if name in SHORTHANDS and name not in self.points[0]:
            return values[f"{name}_a"] == values[f"{name}_b"] and values[f"{name}_a"] in allowed
        if name in self.points[0] or name in values:
            return self.points[0].get(name, values.get(name)) in allowed
        return any(value is None or self._is_unchanged_by(name, value) for value in allowed)

    def _is_unchanged_by(self, name: str, value: Any) -> bool:
        """A cell belongs at every value of a parameter that has no effect on it."""
        cell = self.cell
        try:
            changed = Cell.of(cell.kind, cell.seed, cell.parameters | {name: value})
        except InputError:
            return False
        return changed.parameters == cell.parameters


Target = tuple[Member, Point]


class Archive:
    """The read side of one database, with what it is safe to remember between requests."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self.columns = ColumnReader(database)
        self._lock = threading.Lock()
        self._layouts: LRUCache[str, list[Member]] = LRUCache(2 * MAX_POINTS, len)

    def view(self, id: str, filters: Filters | None = None) -> "View":
        with self.database.reading() as connection:
            row = requests.find(connection, id)
            with self._lock:
                if (members := self._layouts.get(id)) is None:
                    self._layouts[id] = members = [
                        Member(at, cell_id, Cell(*content), points)
                        for at, points, cell_id, *content in connection.execute(_LAYOUT, {"id": id})
                    ]
        return View(self, row, members, filters or {})


@dataclass(frozen=True)
class View:
    archive: Archive
    row: requests.ExperimentRow
    all_members: list[Member]
    filters: Filters

    def where(self, **filters: Sequence[Any]) -> "View":
        return View(self.archive, self.row, self.all_members, {**self.filters, **filters})

    @cached_property
    def members(self) -> list[Member]:
        chosen = self.all_members
        for name, allowed in self.filters.items():
            if name != "cell" and self.row.kind not in PARAMETERS[name].kinds:
                raise InputError(name, f"has no effect on an experiment of kind {self.row.kind}")
            if name not in EVALUATION:
                chosen = [member for member in chosen if member.matches(name, allowed)]
        return chosen

    @property
    def evaluation_filters(self) -> Filters:
        return {name: values for name, values in self.filters.items() if name in EVALUATION}

    @cached_property
    def _overrides(self) -> list[Point]:
        asked = self.evaluation_filters
        if prod(map(len, asked.values())) > MAX_POINTS_PER_CELL:
            raise InputError(
                next(iter(asked)), f"more than {MAX_POINTS_PER_CELL:,} settings are asked for"
            )
        return [dict(zip(asked, values, strict=True)) for values in product(*asked.values())]

    def points(self, member: Member) -> list[Point]:
        """An evaluation parameter in the query replaces the spec's values. It filters nothing."""
        if self._overrides == [{}]:
            return member.points
        rest = {frozenset((point | self._overrides[0]).items()): point for point in member.points}
        if len(rest) * len(self._overrides) > MAX_POINTS_PER_CELL:
            reason = f"with the spec's own, this makes over {MAX_POINTS_PER_CELL:,} settings a cell"
            raise InputError(next(iter(self.evaluation_filters)), reason)
        return [point | override for point in rest.values() for override in self._overrides]

    def refuse_too_many_points(self) -> None:
        """For answers that cover every point at once, and so have no pages."""
        if next(islice(self.targets(), 2 * MAX_POINTS, None), None):
            raise InputError(
                "cell", f"this covers over {2 * MAX_POINTS:,} points; filter the cells"
            )

    def targets(self) -> Iterator[Target]:
        return ((member, point) for member in self.members for point in self.points(member))

    def checks(self, wanted: Sequence[str] | None = None) -> list[Check]:
        """By default the spec's own, though any check of the kind can be asked for."""
        return select_checks(self.row.kind, wanted or self.row.outline["checks"], "check")

    def interval(self, seen: int) -> str:
        planned = seen == self.row.first_trials and not self.row.spec["stop"]
        return CLOPPER_PEARSON if planned else CONFIDENCE_SEQUENCE

    def prefixes(self, members: Iterable[Member], *, with_counts: bool = False) -> dict[int, Any]:
        """By position: `seen` and, from the same commit, `counts`."""
        positions, found = sorted({member.position for member in members}), dict[int, Any]()
        with self.archive.database.reading() as connection:
            for first in range(0, len(positions), ROWS_PER_STATEMENT):
                some = {"id": self.row.id, "at": positions[first : first + ROWS_PER_STATEMENT]}
                rows = connection.execute(_COUNTED if with_counts else _PREFIXES, some)
                found |= {row.position: row for row in rows}
        if len(found) < len(positions):
            raise NotFound("the experiment was deleted while it was being read")
        return found

    def blocks(
        self, member: Member, seen: int, names: Iterable[str], start: int = 0
    ) -> Iterator[tuple[int, dict[str, Any]]]:
        """The first index and the columns of each block, from the one holding `start`."""
        for first in range(start - start % TRIALS_PER_READ, seen, TRIALS_PER_READ):
            stop = min(first + TRIALS_PER_READ, seen)
            yield (
                first,
                self.archive.columns.read(self.row.kind, member.cell_id, first, stop, names),
            )

    def whole_columns(self, member: Member, seen: int, names: Iterable[str]) -> dict[str, Any]:
        columns = {name: np.empty(seen) for name in names} | {FAILED: np.empty(seen, dtype=bool)}
        for first, block in self.blocks(member, seen, columns.keys() - {FAILED}):
            for name, column in columns.items():
                column[first : first + TRIALS_PER_READ] = block[name]
        return columns
