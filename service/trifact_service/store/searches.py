"""Carry a `solve` forward, one complete round at a time.

The links are its whole state. Each says how many trials it wants, and which values of which
searches its points stand for. A round ends when every link has them, so neither batches nor
workers can change what comes next.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Row, select

from trifact.inference.bisection import next_round
from trifact.inference.probes import Probe, Survey, counted_probe, runs_probe
from trifact.inference.tally import ERRORS, UNDEFINED, VIOLATIONS
from trifact.study import aims
from trifact.study.plan import PlannedCell, cells_at
from trifact.study.selection import select_one
from trifact.study.solve_spec import searches_of
from trifact.study.spec import Spec
from trifact.study.sweep import Sweep
from trifact_service.store import links
from trifact_service.store.designs import ExperimentRow, design_of
from trifact_service.store.rows import read_columns
from trifact_service.store.schema import cells, experiment_cells

_links = experiment_cells.c


class Round:
    """The links as the next round needs them. Nothing is written until `save`."""

    def __init__(self, connection: Connection, row: ExperimentRow) -> None:
        self._row, self._design, self._spec = row, design_of(row), Spec(**row.spec)
        query = select(experiment_cells, *cells.c["key", "parameters"]).join(cells)
        query = query.where(_links.experiment_id == row.id).order_by(_links.position)
        self._stored: Sequence[Row[Any]] = connection.execute(query).all()
        self._states = [
            {"points": list(link.points), "probes": list(link.probes), "wanted": link.wanted}
            for link in self._stored
        ]
        self._positions = {link.key: link.position for link in self._stored}
        self._new: list[PlannedCell] = []

    @property
    def cells(self) -> int:
        return len(self._states)

    def plan(self, connection: Connection) -> bool:
        """Whether any search goes on."""
        spec, design, goes_on = self._spec, self._design, False
        assert spec.solve
        check = select_one(design.kind, spec.solve.check)
        probes, positions = self._results(connection, check.id, spec.solve.rate)
        sweep = Sweep(spec, design.kind, design.registry)
        for number, search in enumerate(searches_of(spec, design.kind, sweep, check)):
            survey = Survey(probes[number], spec.solve.rate, self._row.trials, bool(design.sampler))
            for value, total in next_round(survey, search.span, search.line.is_possible).items():
                if (number, value) not in positions:  # a sampler has a cell for each check
                    new = cells_at(spec, design.kind, [search.line.at(value)], design.reported)
                    positions[number, value] = [self._visit(one, number, value) for one in new]
                for state in (self._states[at] for at in positions[number, value]):
                    state["wanted"] = max(state["wanted"], total)
                goes_on = True
        return goes_on

    def _results(
        self, connection: Connection, check: str, level: float
    ) -> tuple[dict[int, dict[float, Probe]], dict[tuple[int, float], list[int]]]:
        """Each search's results by value, and the positions of the links behind each."""
        design, slot = self._design, self._design.check_ids.index(check)
        probes = defaultdict[int, dict[float, Probe]](dict)
        positions: dict[tuple[int, float], list[int]] = {}
        for link in self._stored:
            counts = links.decode_counts(link.counts, len(link.points), len(design.checks))
            for number, value, point in link.probes:
                positions.setdefault((number, value), []).append(link.position)
                if not design.sampler:
                    found = counts[point, slot, [VIOLATIONS, UNDEFINED, ERRORS]].tolist()
                    probes[number][value] = counted_probe(link.seen, *found)
                elif link.parameters[aims.CHECK] == check:
                    every = (link.cell_id, 0, link.seen, design.statistics)
                    runs = read_columns(connection, design.sampler, *every)
                    probes[number][value] = runs_probe(runs, level)
        return probes, positions

    def _visit(self, planned: PlannedCell, number: int, value: float) -> int:
        at: int = self._positions.setdefault(planned.cell.key, self.cells)
        if at == self.cells:
            self._new.append(planned)
            self._states.append({"points": [], "probes": [], "wanted": 0})
        # The stored spec names every default, and a row's label only what the user did.
        point = {k: v for k, v in planned.points[0].items() if k in self._row.outline["labels"]}
        points = self._states[at]["points"]
        if point not in points:
            points.append(point)
        self._states[at]["probes"].append([number, value, points.index(point)])
        return at

    def save(self, connection: Connection) -> int:
        """Returns the position of the first new link."""
        first = len(self._stored)
        links.link(connection, self._row.id, self._new, self._design.measures, first)
        for at, state in enumerate(self._states):
            if at < first and all(getattr(self._stored[at], k) == v for k, v in state.items()):
                continue
            # A further point has to be counted from the cell's first trial.
            is_recounted = at < first and state["points"] != self._stored[at].points
            changed = experiment_cells.update().filter_by(experiment_id=self._row.id, position=at)
            connection.execute(changed.values(state | (links.NOTHING_SEEN if is_recounted else {})))
        return first
