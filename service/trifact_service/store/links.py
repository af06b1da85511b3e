"""Tie an experiment to its cells. A cell that exists already is shared, with all of its trials."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from sqlalchemy import Connection, exists, false, func, literal, select

from trifact.common.arrays import Integers
from trifact.inference.tally import COUNTS
from trifact.study.parts import Measure
from trifact.study.plan import PlannedCell
from trifact_service.store.designs import ExperimentRow, design_of
from trifact_service.store.schema import cells, experiment_cells, series, trial_table

ROWS_PER_STATEMENT = 900  # the oldest SQLite takes 999 values in one
NOTHING_SEEN = {"seen": 0, "errors": 0, "stopped": False, "fingerprint": "", "counts": None}
NOTHING_SEEN |= {"samples": None}

_links = experiment_cells.c


def cells_of(id: str) -> Any:
    return select(_links.cell_id).where(_links.experiment_id == id)


def wanted_trials(experiment: ExperimentRow) -> Any:
    """The trials that a link asks for, in SQL."""
    return func.coalesce(_links.wanted, experiment.trials)


def outdated(row: ExperimentRow) -> tuple[Any, ...]:
    """Picks the links whose counts other formulas made."""
    is_stale = _links.fingerprint != design_of(row).fingerprint
    return _links.experiment_id == row.id, _links.seen > 0, is_stale


def decode_counts(blob: bytes | None, points: int, checks: int) -> Integers:
    """Of the first `points`: a search may have added more since its reader looked."""
    shape = (points, checks, len(COUNTS))
    if not blob:
        return np.zeros(shape, dtype=np.int64)
    return np.frombuffer(blob, dtype="<i8", count=math.prod(shape)).reshape(shape)


def encode_counts(counts: Integers) -> bytes:
    return counts.astype("<i8").tobytes()


def link(
    connection: Connection,
    id: str,
    planned: Sequence[PlannedCell],
    measures: Sequence[Measure],
    position: int = 0,
) -> None:
    """`position` is the first cell's."""
    for first in range(0, len(planned), ROWS_PER_STATEMENT):
        _link_some(connection, id, planned[first : first + ROWS_PER_STATEMENT], position + first)
    for measure in measures if planned else ():
        trial_table(measure).create(connection, checkfirst=True)
        known = exists().where(
            series.c.cell_id == _links.cell_id, series.c.table_name == measure.table
        )
        empty = cells_of(id).add_columns(literal(measure.table), literal(0), literal(0), false())
        connection.execute(series.insert().from_select(series.c.keys(), empty.where(~known)))


def _link_some(connection: Connection, id: str, planned: Sequence[PlannedCell], first: int) -> None:
    lookup = select(cells.c.key, cells.c.id).where(cells.c.key.in_([p.cell.key for p in planned]))
    ids = dict(connection.execute(lookup).all())
    new = [
        {"key": cell.key, "kind": cell.kind, "seed": cell.seed, "engine": cell.engine}
        | {"parameters": cell.parameters, "versions": cell.versions}
        for cell in (p.cell for p in planned)
        if cell.key not in ids
    ]
    if new:
        connection.execute(cells.insert(), new)
        ids = dict(connection.execute(lookup).all())
    links = [
        {"experiment_id": id, "position": position, "cell_id": ids[p.cell.key], "points": p.points}
        | NOTHING_SEEN
        for position, p in enumerate(planned, first)
    ]
    connection.execute(experiment_cells.insert(), links)


def unlink(connection: Connection, id: str, at_most: int | None = None) -> bool:
    """Whether it had any link. A cell that no other shares loses its key, which dooms it."""
    others, own = experiment_cells.alias(), [_links.experiment_id == id]
    if at_most:
        first = connection.scalar(select(func.min(_links.position)).where(*own)) or 0
        own.append(_links.position < first + at_most)
    shared = exists().where(others.c.cell_id == cells.c.id, others.c.experiment_id != id)
    doomed = cells.c.id.in_(select(_links.cell_id).where(*own)), ~shared
    connection.execute(cells.update().where(*doomed).values(key=None))
    return bool(connection.execute(experiment_cells.delete().where(*own)).rowcount)
