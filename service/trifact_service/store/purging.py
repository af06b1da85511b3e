"""Remove deleted experiments and their cells, in steps that hold up no other writer for long."""

from time import monotonic, sleep
from typing import Any

from sqlalchemy import Connection, select

from trifact_service.store import links
from trifact_service.store.database import Database
from trifact_service.store.links import ROWS_PER_STATEMENT
from trifact_service.store.rows import delete_trials
from trifact_service.store.schema import (
    DELETED,
    cells,
    experiment_cells,
    experiments,
    series,
    timings,
)

_STEP_SECONDS = 0.2
_PAUSE_SECONDS = 0.12  # a waiting writer asks SQLite again every 0.1 s
_TRIALS_AT_ONCE = 20_000
_PAGES_AT_ONCE = 200
_BYTES_QUICK_TO_COPY = 2**26


def purge(database: Database) -> None:
    """Whatever an interrupted purge has left is removed by the next."""
    touched = {cells.name, series.name, experiment_cells.name}
    while True:
        with database.writing() as connection:
            deadline = monotonic() + _STEP_SECONDS
            while more := (
                _unlink_some(connection)
                or _remove_some(connection, touched)
                or (database.is_sqlite and _free_some(connection))
            ):
                if monotonic() > deadline:
                    break
        if not more:
            break
        sleep(_PAUSE_SECONDS)
    _shrink(database, touched)


def _unlink_some(connection: Connection) -> bool:
    deleted = select(experiments.c.id).where(experiments.c.status == DELETED).limit(1)
    if (id := connection.scalar(deleted)) and not links.unlink(connection, id, ROWS_PER_STATEMENT):
        connection.execute(experiments.delete().where(experiments.c.id == id))
    return bool(id)


def _remove_some(connection: Connection, touched: set[str]) -> bool:
    doomed = select(cells.c.id).where(cells.c.key.is_(None)).limit(ROWS_PER_STATEMENT)
    ids, budget = connection.scalars(doomed).all(), _TRIALS_AT_ONCE
    whole: dict[str, list[int]] = {}
    own = select(series).where(series.c.cell_id.in_(ids), series.c.stored > 0)
    for cell_id, table, stored, *_ in (found := connection.execute(own).all()):
        if stored <= budget:
            whole.setdefault(table, []).append(cell_id)
            budget -= stored
        elif not whole:
            _shorten(connection, table, [cell_id], stored - budget, touched)
            break
    for table, some in whole.items():
        _shorten(connection, table, some, 0, touched)
    if not found:
        connection.execute(series.delete().where(series.c.cell_id.in_(ids)))
        connection.execute(cells.delete().where(cells.c.id.in_(ids)))
    return bool(ids)


def _shorten(
    connection: Connection, table: str, cell_ids: list[int], kept: int, touched: set[str]
) -> None:
    for name in (table, timings.name):
        delete_trials(connection, name, cell_ids, kept)
        touched.add(name)
    chosen = series.c.cell_id.in_(cell_ids), series.c.table_name == table
    connection.execute(series.update().where(*chosen).values(stored=kept))


def _pragma(connection: Connection, text: str) -> Any:
    result = connection.exec_driver_sql(f"PRAGMA {text}")
    return result.scalar() if result.returns_rows else None


def _free_some(connection: Connection) -> bool:
    free = _pragma(connection, "auto_vacuum") and _pragma(connection, "freelist_count")
    for _ in range(min(free, _PAGES_AT_ONCE)):  # the driver takes one step, which frees one page
        connection.exec_driver_sql("PRAGMA incremental_vacuum(1)").close()
    return bool(free)


def _shrink(database: Database, tables: set[str]) -> None:
    """Hand the space back. Neither database can do this inside a transaction."""
    with database.reading() as reading:
        connection = reading.execution_options(isolation_level="AUTOCOMMIT")
        if not database.is_sqlite:
            quoted = map(connection.dialect.identifier_preparer.quote, sorted(tables))
            connection.exec_driver_sql(f"VACUUM (SKIP_LOCKED) {', '.join(quoted)}")
            return
        free, pages = _pragma(connection, "freelist_count"), _pragma(connection, "page_count")
        # A file of the first release can shrink only by being copied, and in steps from then on.
        if free and (pages - free) * _pragma(connection, "page_size") < _BYTES_QUICK_TO_COPY:
            _pragma(connection, "auto_vacuum=INCREMENTAL")
            connection.exec_driver_sql("VACUUM")
        _pragma(connection, "wal_checkpoint(PASSIVE)")
        connection.invalidate()  # the driver has its own idea of transactions again
