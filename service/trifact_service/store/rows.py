"""Write and read rows of trials in bulk, straight through the database's driver."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any

import numpy as np
import sqlalchemy as sa
from sqlalchemy import Connection, Select, Table, bindparam, select

from trifact.checks.vocabulary import failed
from trifact.common.arrays import Floats
from trifact.study.parts import Measure
from trifact.study.trial_block import TrialBlock
from trifact_service.store.packed_values import read_packed
from trifact_service.store.schema import timings, trial_table

COPY_HEADER, _COPY_TRAILER = b"PGCOPY\n\xff\r\n\0" + bytes(8), b"\xff\xff"


def insert_trials(
    connection: Connection, measure: Measure, blocks: Sequence[tuple[int, TrialBlock]]
) -> None:
    """Each block goes to the cell with the id beside it. NaN is stored as NULL."""
    table, quoting = trial_table(measure), connection.dialect.identifier_preparer
    target = f"{quoting.format_table(table)} ({', '.join(map(quoting.format_column, table.c))})"
    cursor: Any = connection.connection.cursor()
    if connection.dialect.name == "sqlite":
        insert = f"INSERT INTO {target} VALUES (?, ?, NULL{', ?' * len(measure.statistics)})"
        cursor.executemany(insert, chain.from_iterable(_rows(*pair) for pair in blocks))
        cursor.executemany(
            f"UPDATE {quoting.format_table(table)} SET error = ? WHERE cell_id = ? AND trial = ?",
            ((cause, id, index) for id, block in blocks for index, cause in block.errors.items()),
        )
    else:
        with cursor.copy(f"COPY {target} FROM STDIN (FORMAT BINARY)") as copy:
            copy.write(COPY_HEADER)
            for cell_id, block in blocks:
                copy.write(copied(cell_id, block))
            copy.write(_COPY_TRAILER)
    cursor.close()
    timed = [
        {"cell_id": cell_id, "trial": index, "cpu_seconds": seconds}
        for cell_id, block in blocks
        if block.seconds is not None
        for index, seconds in enumerate(block.seconds.tolist(), block.start)
        if index not in block.errors
    ]
    if timed:
        connection.execute(timings.insert(), timed)


def _rows(cell_id: int, block: TrialBlock) -> Iterator[list[float]]:
    """The driver binds floats fastest. SQLite makes integers of the keys, and NULL of NaN."""
    rows = np.empty((len(block.values), 2 + block.values.shape[1]))
    rows[:, 0], rows[:, 1], rows[:, 2:] = cell_id, np.arange(block.start, block.stop), block.values
    return map(np.ndarray.tolist, rows)


def copied(cell_id: int, block: TrialBlock) -> bytes:
    """Binary COPY rows: a count of fields, then each one's length (-1 for NULL) and its bytes."""
    count, width = block.values.shape
    head = [
        ("fields", ">i2"),
        ("cell", ">i4", 2),
        ("size", ">i4"),
        ("trial", ">i8"),
        ("error", ">i4"),
    ]
    rows = np.empty(count, [*head, ("values", [("size", ">i4"), ("value", ">f8")], (width,))])
    rows["fields"], rows["cell"], rows["size"], rows["error"] = 3 + width, (4, cell_id), 8, -1
    rows["trial"], missing = np.arange(block.start, block.stop), np.isnan(block.values)
    rows["values"]["size"], rows["values"]["value"] = np.where(missing, -1, 8), block.values
    if not (block.errors or missing.any()):
        return rows.tobytes()
    causes = {index - block.start: cause.encode() for index, cause in sorted(block.errors.items())}
    rows["error"][list(causes)] = list(map(len, causes.values()))
    first, sent = np.dtype(head).itemsize, np.ones((count, rows.itemsize), dtype=bool)
    sent[:, first:] = ((np.arange(12) < 4) | ~missing[..., None]).reshape(count, -1)
    places = (np.r_[0, sent.sum(axis=1).cumsum()] + first)[list(causes)]
    parts = np.split(rows.view(np.uint8)[sent.ravel()], places)
    return b"".join(chain(*zip(map(bytes, parts), [*causes.values(), b""], strict=True)))


@lru_cache(maxsize=512)
def _error_rows(table: Table) -> Select[Any]:
    cell, trial, error = table.c[:3]
    chosen = (cell == bindparam("cell"), trial >= bindparam("start"), trial < bindparam("stop"))
    return select(trial, error).where(*chosen, error.is_not(None))


def read_errors(
    connection: Connection, measure: Measure, cell_id: int, start: int, stop: int
) -> dict[int, str]:
    bounds = {"cell": cell_id, "start": start, "stop": stop}
    rows: Any = connection.execute(_error_rows(trial_table(measure)), bounds).all()
    return dict(rows)


def read_columns(
    connection: Connection,
    measure: Measure,
    cell_id: int,
    start: int,
    stop: int,
    names: Iterable[str],
) -> dict[str, Any]:
    """The measure's statistics among `names`, and the mark of its error rows."""
    # Errors first: a retry that lands between the two reads then still counts as an error.
    is_error = np.zeros(stop - start, dtype=bool)
    is_error[[i - start for i in read_errors(connection, measure, cell_id, start, stop)]] = True
    own = sorted(measure.statistics.keys() & names)
    values = read_packed(connection, trial_table(measure), cell_id, range(start, stop), own)
    return dict(zip(own, values, strict=True)) | {failed(measure.name): is_error}


def read_listed(
    connection: Connection, measure: Measure, cell_id: int, indices: Sequence[int]
) -> TrialBlock:
    """The trials with these ascending indices, as a block that numbers them from 0."""
    causes = read_errors(connection, measure, cell_id, indices[0], indices[-1] + 1)
    places = {index: bisect_left(indices, index) for index in causes}
    errors = {at: causes[index] for index, at in places.items() if indices[at] == index}
    values = read_packed(connection, trial_table(measure), cell_id, indices, [*measure.statistics])
    return TrialBlock(0, values.T, errors)


def read_seconds(connection: Connection, cell_id: int, start: int, stop: int) -> Floats:
    """The CPU times that are known among the trials start..stop-1."""
    chosen = (timings.c.cell_id == cell_id, timings.c.trial.between(start, stop - 1))
    return np.fromiter(connection.scalars(select(timings.c.cpu_seconds).where(*chosen)), float)


def delete_trials(
    connection: Connection, table: str, cell_ids: Sequence[int], start: int, stop: int = 2**62
) -> None:
    rows = sa.table(table, sa.column("cell_id"), sa.column("trial", sa.BigInteger))
    chosen = (rows.c.cell_id.in_(cell_ids), rows.c.trial >= start, rows.c.trial < stop)
    connection.execute(rows.delete().where(*chosen))
