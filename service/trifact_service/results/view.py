"""One experiment as a request sees it: the chosen cells and points, each with its prefix."""

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice, product
from math import prod
from typing import Any, NamedTuple

import numpy as np
from cachetools import LRUCache
from sqlalchemy import bindparam, select

from trifact.checks.check import Check
from trifact.checks.vocabulary import failed
from trifact.common.errors import InputError
from trifact.inference.intervals import CLOPPER_PEARSON, CONFIDENCE_SEQUENCE
from trifact.plugins.installed import Installed
from trifact.study.axes import MAX_POINTS
from trifact.study.cells import Cell
from trifact.study.kind import Kind
from trifact.study.plan import MAX_POINTS_PER_CELL, Point
from trifact.study.selection import select_checks, select_one
from trifact_service.common.errand import errand
from trifact_service.common.problems import NotFound
from trifact_service.results.columns import ColumnReader
from trifact_service.results.member import Member, Target
from trifact_service.store import requests
from trifact_service.store.database import Database
from trifact_service.store.designs import Design, ExperimentRow, design_of
from trifact_service.store.links import ROWS_PER_STATEMENT
from trifact_service.store.packed_values import DELETED_MEANWHILE
from trifact_service.store.schema import cells, experiment_cells
from trifact_worker.local import LocalWorker

TRIALS_PER_READ = 2**15
_ONLY_ROWS = (
    "This uses the first {:,} trials of each cell where it needs rows: `keep` stored no more."
)

_links = experiment_cells.c
_LAYOUT = (
    select(
        _links.position,
        _links.points,
        _links.probes,
        *cells.c["id", "kind", "seed", "parameters", "engine", "versions"],
    )
    .join(cells)
    .where(_links.experiment_id == bindparam("id"))
    .order_by(_links.position)
)
_SOME = (
    _links.experiment_id == bindparam("id"),
    _links.position.in_(bindparam("at", expanding=True)),
)
_PREFIXES = select(*_links["position", "seen", "errors", "samples"]).where(*_SOME)
_COUNTED = select(*_links["position", "seen", "counts", "fingerprint"]).where(*_SOME)

Filters = Mapping[str, Sequence[Any]]


class Prefix(NamedTuple):
    """`seen` trials have rows, of `counted` in all. `samples` are what is kept of the others."""

    seen: int
    counted: int
    errors: int
    samples: dict[str, Any]


class Archive:
    """The read side of one database, with what it is safe to remember between requests."""

    def __init__(self, database: Database, installed: Installed) -> None:
        self.database, self.installed, self.worker = database, installed, LocalWorker()
        self.columns = ColumnReader(database)
        self._lock = threading.Lock()
        self._layouts: LRUCache[object, list[Member]] = LRUCache(2 * MAX_POINTS, len)

    def view(self, id: str) -> "View":
        with self.database.reading() as connection:
            row = requests.find(connection, id)
            design = design_of(row)
            key = id, *design.versions.values()  # a plug-in's new version brings new cells
            if row.spec.get("solve"):  # and so does a search's next round
                key += (row.revision,)
            with self._lock:
                if (members := self._layouts.get(key)) is None:
                    self._layouts[key] = members = [
                        Member(at, cell_id, design.kind, Cell(*content), points, probes)
                        for at, points, probes, cell_id, *content in connection.execute(
                            _LAYOUT, {"id": id}
                        )
                    ]
        return View(self, row, design, members, {})


@dataclass(frozen=True)
class View:
    archive: Archive
    row: ExperimentRow
    design: Design
    all_members: list[Member]
    filters: Filters

    @property
    def kind(self) -> Kind:
        return self.design.kind

    def where(self, /, **filters: Sequence[Any]) -> "View":
        return replace(self, filters={**self.filters, **filters})

    def at_deltas(self, deltas: Sequence[float]) -> "View":
        if "delta" not in self.kind.evaluation:
            raise InputError("delta", f"belongs to the kind {self.kind.name}, and needs a sweep")
        return self.where(delta=deltas)

    def everywhere(self) -> "View":
        """Every cell, at the same points."""
        return replace(self, filters=self.evaluation_filters)

    @cached_property
    def members(self) -> list[Member]:
        chosen = self.all_members
        if self.row.spec.get("solve"):  # by search and value, and not in the order of the visits
            chosen = sorted(chosen, key=lambda member: min(member.probes or ()))
        for name, allowed in self.filters.items():
            if name not in self.kind.evaluation:
                chosen = [member for member in chosen if member.matches(name, allowed)]
        return chosen

    @property
    def evaluation_filters(self) -> Filters:
        return {name: v for name, v in self.filters.items() if name in self.kind.evaluation}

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
            if member.probes:
                order = dict.fromkeys(point for *_, point in sorted(member.probes))
                return [member.points[at] for at in order]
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
        """Each point once. Where a sampler's cells share one, the first stands for all."""
        every = ((member, point) for member in self.members for point in self.points(member))
        if not self.design.sampler:
            return every
        first: dict[object, Target] = {}
        for member, point in every:
            first.setdefault((member.unaimed, frozenset(point.items())), (member, point))
        return iter(first.values())

    @cached_property
    def aimed(self) -> dict[tuple[Any, str | None], list[Member]]:
        """Under a sampler, all the cells of each setting and check."""
        found: dict[tuple[Any, str | None], list[Member]] = {}
        for member in self.all_members:
            found.setdefault((member.unaimed, member.aim), []).append(member)
        return found

    def checks(self, wanted: Sequence[str] | None = None) -> list[Check]:
        """By default the spec's own, though any check of the kind can be asked for."""
        if not wanted:
            if self.design.sampler and "cell" in self.filters:
                aimed_at = {member.aim for member in self.members}
                return [check for check in self.design.reported if check.id in aimed_at]
            return self.design.reported
        others = self.design.registry.relatives(self.kind)
        return [
            self._measured(c, "check") for c in select_checks(self.kind, wanted, "check", others)
        ]

    def some_checks(self, wanted: Sequence[str] | None) -> list[Check]:
        """For an answer that is nothing without one."""
        if not (checks := self.checks(wanted)):
            raise InputError("check", f"the spec has none; name one, such as {self.kind.example!r}")
        return checks

    def paired_with(self, name: str | None) -> list[str]:
        """The other parameters of its group in the spec's `paired`."""
        group: list[str] = next((own for own in self.row.spec["paired"] if name in own), [])
        return [other for other in group if other != name]

    def check(self, text: str, field: str) -> Check:
        others = self.design.registry.relatives(self.kind)
        return self._measured(select_one(self.kind, text, field, others), field)

    def _measured(self, check: Check, field: str) -> Check:
        if not self.design.sampler:
            self.require_measured(check.statistics, field)
        return check

    def require_measured(self, statistics: Iterable[str], field: str) -> None:
        if lacking := sorted(set(statistics) - self.design.statistics.keys()):
            if self.design.sampler:
                reason = f"this reads {lacking[0]} in plain trials, and the experiment has runs of "
                raise InputError(field, f"{reason}splitting; run its spec without `sampler`")
            raise InputError(
                field,
                f"the experiment did not measure {lacking[0]}; submit its spec again with "
                f"`statistics: [{lacking[0]}]`, which measures only that, on the same trials",
            )

    def interval(self, seen: int) -> str:
        spec, first = self.row.spec, self.row.first_trials
        is_open_ended = spec["stop"] or spec.get("solve")
        planned = seen in (first, self.design.rows_of(first)) and not is_open_ended
        return CLOPPER_PEARSON if planned else CONFIDENCE_SEQUENCE

    def rows_of(self, trials: int) -> int:
        """How many of them have rows. If not all, the answer will say so."""
        if (rows := self.design.rows_of(trials)) < trials:
            errand().notes[_ONLY_ROWS.format(rows)] = None
        return rows

    def prefixes(self, members: Iterable[Member], *, quietly: bool = False) -> dict[int, Prefix]:
        """By position. `quietly` is for an answer that does not rest on the rows alone."""
        rows_of = self.design.rows_of if quietly else self.rows_of
        return {
            at: Prefix(rows_of(seen), seen, errors, samples or {})
            for at, seen, errors, samples in self._links(members, _PREFIXES).values()
        }

    def counts(self, members: Iterable[Member]) -> dict[int, Any]:
        """By position: `seen` and, from the same commit, `counts` and their `fingerprint`."""
        return self._links(members, _COUNTED)

    def _links(self, members: Iterable[Member], query: Any) -> dict[int, Any]:
        positions, found = sorted({member.position for member in members}), dict[int, Any]()
        for first in range(0, len(positions), ROWS_PER_STATEMENT):
            some = {"id": self.row.id, "at": positions[first : first + ROWS_PER_STATEMENT]}
            with self.archive.database.reading() as connection:
                found |= {row.position: row for row in connection.execute(query, some)}
        if len(found) < len(positions):
            raise NotFound(DELETED_MEANWHILE)
        return found

    def blocks(
        self, member: Member, seen: int, names: Iterable[str], start: int = 0
    ) -> Iterator[tuple[int, dict[str, Any]]]:
        """The first index and the columns of each block, from the one holding `start`.

        With each statistic comes the mark of its measure's error rows.
        """
        names = set(names)
        self.require_measured(names, "check")
        measures = [own for own in self.design.measures if not names.isdisjoint(own.statistics)]
        for first in range(start - start % TRIALS_PER_READ, seen, TRIALS_PER_READ):
            stop, columns = min(first + TRIALS_PER_READ, seen), dict[str, Any]()
            errand().take_turn(stop - first)
            for measure in measures:
                columns |= self.archive.columns.read(
                    measure,
                    member.cell_id,
                    first,
                    stop,
                    names,
                    values_in_all=(seen - start) * len(names),
                )
            yield first, columns

    def whole_columns(self, member: Member, seen: int, names: Iterable[str]) -> dict[str, Any]:
        columns: dict[str, Any] = {name: np.empty(seen) for name in names}
        statistics = list(columns)
        self.require_measured(statistics, "check")
        for measure in {self.design.statistics[name].measure for name in statistics}:
            columns[failed(measure)] = np.empty(seen, dtype=bool)
        for first, block in self.blocks(member, seen, statistics):
            for name, column in columns.items():
                column[first : first + TRIALS_PER_READ] = block[name]
        return columns
