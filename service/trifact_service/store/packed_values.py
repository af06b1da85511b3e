"""Read statistics as bytes that the database has packed, so that no driver converts a row.

Arrow's own SQLite driver is slower on wide rows. It also brings a second copy of SQLite, and two
copies in one process release each other's locks.
"""

import struct
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np
from sqlalchemy import Connection, Dialect, Table

from trifact.common.arrays import Floats
from trifact_service.common.errand import errand
from trifact_service.common.problems import NotFound

DELETED_MEANWHILE = "the experiment was deleted while it was being read"

_MOST_ARGUMENTS = 127  # of a function in SQLite
# SQLite packs in this process, so a statement is short. PostgreSQL may be far away.
_VALUES_A_STATEMENT = {"sqlite": 2**15, "postgresql": 2**20}
_LEAST_WIDTH = 16  # a row costs about this many values, however few are read
# SQLite has no NaN. It stores -0.0 as the integer 0, which leaves that free to stand for NULL.
_NULL = -0.0
_NULL_BITS = np.float64(_NULL).view(np.int64)


def read_packed(
    connection: Connection,
    table: Table,
    cell_id: int,
    indices: Sequence[int],
    names: Sequence[str],
) -> Floats:
    """A row for each name, and a column for each of these ascending indices. NULL is NaN."""
    values, own = np.empty((len(names), len(indices))), errand()
    read = _from_sqlite if connection.dialect.name == "sqlite" else _from_postgresql
    for rows in _slices(len(names), _MOST_ARGUMENTS - 1):
        source, columns = _identifiers(connection.dialect, table, tuple(names[rows]))
        step = _VALUES_A_STATEMENT[connection.dialect.name] // max(len(columns), _LEAST_WIDTH)
        for part in _slices(len(indices), step):
            values[rows, part] = read(connection, source, columns, cell_id, indices[part])
            own.give_way()
    return values


def _slices(length: int, step: int) -> Iterator[slice]:
    return (slice(first, first + step) for first in range(0, length, step))


@lru_cache(maxsize=512)
def _identifiers(dialect: Dialect, table: Table, names: tuple[str, ...]) -> tuple[str, list[str]]:
    quoting = dialect.identifier_preparer
    return quoting.format_table(table), [quoting.format_column(table.c[name]) for name in names]


def _is_run(indices: Sequence[int]) -> bool:
    return indices[-1] - indices[0] < len(indices)


def _from_sqlite(
    connection: Connection, table: str, columns: list[str], cell_id: int, indices: Sequence[int]
) -> Floats:
    """The query hands each row to `struct`, with its place in the connection's own buffer."""
    driver: Any = connection.connection.driver_connection
    width, own = len(columns), connection.info
    if "packed" not in own:
        own["packed"] = bytearray(8 * _VALUES_A_STATEMENT["sqlite"])
    if ("pack", width) not in own:  # defining it again would void every prepared statement
        own["pack", width] = partial(struct.Struct(f"{width}d").pack_into, own["packed"])
        driver.create_function("pack", 1 + width, own["pack", width])
    query = (
        f"SELECT count(*), count(pack((trial - ?1 + ?2) * {8 * width}, "
        f"ifnull({', ?3), ifnull('.join(columns)}, ?3))) "
        f"FROM {table} WHERE cell_id = ?4 AND trial >= ?1 AND trial < ?1 + ?5"
    )
    length = len(indices) if _is_run(indices) else 1
    for place in range(0, len(indices), length):
        [(count, _)] = driver.execute(query, (indices[place], place, _NULL, cell_id, length))
        if count != length:
            raise NotFound(DELETED_MEANWHILE)
    found = np.frombuffer(own["packed"], count=width * len(indices))
    found[found.view(np.int64) == _NULL_BITS] = np.nan
    return found.reshape(-1, width).T


def _from_postgresql(
    connection: Connection, table: str, columns: list[str], cell_id: int, indices: Sequence[int]
) -> Floats:
    """An aggregate promises no order, so the indices are packed too."""
    driver: Any = connection.connection.driver_connection
    each = ("trial", *(f"coalesce({column}, 'NaN')" for column in columns))
    packers = ", ".join(f"string_agg(float8send({value}), '')" for value in each)
    query = f"SELECT {packers} FROM {table} WHERE cell_id = %s AND trial BETWEEN %s AND %s"
    if not _is_run(indices):
        query += f" AND trial IN ({', '.join(map(str, indices))})"
    [packed] = driver.execute(query, (cell_id, indices[0], indices[-1]), binary=True)
    trials, *found = (np.frombuffer(column or b"", ">f8") for column in packed)
    if len(trials) != len(indices):
        raise NotFound(DELETED_MEANWHILE)
    return np.take(found, trials.argsort(kind="stable"), axis=1)
