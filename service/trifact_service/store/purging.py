"""Remove the cells that have lost their key, in steps that hold up no other writer for long."""

import time

from sqlalchemy import Connection, select

from trifact_service.store.database import Database
from trifact_service.store.links import ROWS_PER_STATEMENT
from trifact_service.store.rows import delete_trials
from trifact_service.store.schema import cells, series, timings

_TRIALS_PER_STEP = 100_000


def purge(database: Database) -> None:
    while True:
        with database.writing() as connection:
            if not _purge_some(connection):
                return
        time.sleep(0.05)  # let other writers in


def _purge_some(connection: Connection) -> bool:
    """False once there is nothing left."""
    doomed = select(cells.c.id).where(cells.c.key.is_(None)).limit(ROWS_PER_STATEMENT)
    ids, budget = connection.scalars(doomed).all(), _TRIALS_PER_STEP
    own = select(series).where(series.c.cell_id.in_(ids), series.c.stored > 0)
    for cell_id, table, stored, *_ in connection.execute(own).all():
        kept = max(stored - budget, 0)
        for name in (table, timings.name):
            delete_trials(connection, name, cell_id, kept, stored)
        shortened = series.update().where(series.c.cell_id == cell_id, series.c.table_name == table)
        connection.execute(shortened.values(stored=kept))
        if (budget := budget - stored) <= 0:
            return True
    connection.execute(series.delete().where(series.c.cell_id.in_(ids)))
    connection.execute(cells.delete().where(cells.c.id.in_(ids)))
    return bool(ids)
