"""Write and read rows of trials in bulk, straight through the database's driver."""

from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from itertools import chain, repeat
from typing import Any

import numpy as np
from sqlalchemy import Connection, Select, bindparam, select

from trifact.checks.statistics import STATISTICS
from trifact.common.arrays import Floats
from trifact.study.trial_block import TrialBlock
from trifact_service.common.problems import NotFound
from trifact_service.store.schema import trial_tables


def insert_trials(connection: Connection, blocks: Sequence[tuple[int, TrialBlock]]) -> None:
    """Each block goes to the cell with the id beside it. NaN is stored as NULL."""
    for kind in {block.kind for _, block in blocks}:
        table = trial_tables[kind]
        rows = chain.from_iterable(_rows(*pair) for pair in blocks if pair[1].kind == kind)
        target = f"{table.name} ({', '.join(table.columns.keys())})"
        cursor: Any = connection.connection.cursor()
        if connection.dialect.name == "sqlite":
            cursor.executemany(
                f"INSERT INTO {target} VALUES ({','.join('?' * len(table.c))})", rows
            )
        else:
            with cursor.copy(f"COPY {target} FROM STDIN (FORMAT BINARY)") as copy:
                copy.set_types(["int4", "int8", "text", *["float8"] * len(STATISTICS[kind])])
                for row in rows:
                    copy.write_row(row)
        cursor.close()


def _rows(cell_id: int, block: TrialBlock) -> Iterator[tuple[Any, ...]]:
    values: Any = block.values.T
    if (missing := np.isnan(values)).any():
        values = values.astype(object)
        values[missing] = None
    indices = range(block.start, block.stop)
    return zip(repeat(cell_id), indices, map(block.errors.get, indices), *values.tolist())


@lru_cache(maxsize=512)
def _in_range(kind: str, names: tuple[str, ...]) -> Select[Any]:
    table = trial_tables[kind]
    query = select(*(table.c[name] for name in names)).where(
        table.c.cell_id == bindparam("cell"),
        table.c.trial >= bindparam("start"),
        table.c.trial < bindparam("stop"),
    )
    return (
        query.where(table.c.error.is_not(None))
        if "error" in names
        else query.order_by(table.c.trial)
    )


def read_values(
    connection: Connection, kind: str, cell_id: int, start: int, stop: int, names: Sequence[str]
) -> Floats:
    """A row for each of the trials start..stop-1, and a column for each name."""
    bounds = {"cell": cell_id, "start": start, "stop": stop}
    with connection.execute(_in_range(kind, tuple(names)), bounds) as result:
        # Few rows at a time stay in the processor's cache, and never wake the garbage collector.
        rows = chain.from_iterable(iter(partial(result.cursor.fetchmany, 200), []))
        values = np.fromiter(chain.from_iterable(rows), dtype=float).reshape(-1, len(names))
    if len(values) != stop - start:
        raise NotFound("the experiment was deleted while it was being read")
    return values


def read_errors(
    connection: Connection, kind: str, cell_id: int, start: int, stop: int
) -> dict[int, str]:
    bounds = {"cell": cell_id, "start": start, "stop": stop}
    return {
        row.trial: row.error
        for row in connection.execute(_in_range(kind, ("trial", "error")), bounds)
    }


def read_block(
    connection: Connection, kind: str, cell_id: int, start: int, stop: int
) -> TrialBlock:
    # Errors first: a retry that lands between the two reads then still counts as an error.
    errors = read_errors(connection, kind, cell_id, start, stop)
    values = read_values(connection, kind, cell_id, start, stop, tuple(STATISTICS[kind]))
    return TrialBlock(kind, start, values, errors)


def delete_trials(connection: Connection, kind: str, cell_id: int, start: int, stop: int) -> None:
    table = trial_tables[kind]
    chosen = (table.c.cell_id == cell_id) & (table.c.trial >= start) & (table.c.trial < stop)
    connection.execute(table.delete().where(chosen))


def read_listed(
    connection: Connection, kind: str, cell_id: int, indices: Sequence[int]
) -> tuple[Floats, list[str | None]]:
    """The statistics and the error, if any, of each of the trials with these ascending indices."""
    table = trial_tables[kind]
    chosen = table.c.trial.between(indices[0], indices[-1])
    if indices[-1] - indices[0] >= len(indices):
        chosen = table.c.trial.in_(indices)
    query = select(table).where(table.c.cell_id == cell_id, chosen).order_by(table.c.trial)
    with connection.execute(query) as result:
        rows = result.cursor.fetchall()
    if len(rows) != len(indices):
        raise NotFound("the experiment was deleted while it was being read")
    return np.array([row[3:] for row in rows], dtype=float), [row[2] for row in rows]
