"""Tie an experiment to its cells. A cell that exists already is shared, with all of its trials."""

from typing import Any

from sqlalchemy import Connection, exists, false, literal, select

from trifact.study.plan import Plan
from trifact_service.store.schema import cells, experiment_cells, series, trial_table

ROWS_PER_STATEMENT = 900  # the oldest SQLite takes 999 values in one
NOTHING_SEEN = {"seen": 0, "errors": 0, "stopped": False, "fingerprint": "", "counts": None}

_links = experiment_cells.c


def cells_of(id: str) -> Any:
    return select(_links.cell_id).where(_links.experiment_id == id)


def link(connection: Connection, id: str, plan: Plan) -> None:
    for first in range(0, len(plan.cells), ROWS_PER_STATEMENT):
        _link_some(connection, id, plan, first)
    for measure in plan.measures:
        trial_table(measure).create(connection, checkfirst=True)
        known = exists().where(
            series.c.cell_id == _links.cell_id, series.c.table_name == measure.table
        )
        empty = cells_of(id).add_columns(literal(measure.table), literal(0), literal(0), false())
        connection.execute(series.insert().from_select(series.c.keys(), empty.where(~known)))


def _link_some(connection: Connection, id: str, plan: Plan, first: int) -> None:
    planned = plan.cells[first : first + ROWS_PER_STATEMENT]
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


def unlink(connection: Connection, id: str) -> None:
    """A cell that no other experiment shares loses its key, which dooms it."""
    others = experiment_cells.alias()
    shared = exists().where(others.c.cell_id == cells.c.id, others.c.experiment_id != id)
    connection.execute(cells.update().where(cells.c.id.in_(cells_of(id)), ~shared).values(key=None))
    connection.execute(experiment_cells.delete().where(_links.experiment_id == id))
