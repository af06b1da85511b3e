"""Read statistics column by column, and remember recent ones: a new Δ asks for the same again."""

import threading
from collections.abc import Iterable
from typing import Any

from cachetools import LRUCache

from trifact.checks.vocabulary import failed
from trifact.study.parts import Measure
from trifact_service.store.database import Database
from trifact_service.store.rows import read_columns

_CACHE_BYTES = 256 * 2**20
_ENTRY_OVERHEAD_BYTES = 400


class ColumnReader:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._lock = threading.Lock()
        self._cache: LRUCache[object, Any] = LRUCache(
            _CACHE_BYTES, lambda column: column.nbytes + _ENTRY_OVERHEAD_BYTES
        )

    def read(
        self,
        measure: Measure,
        cell_id: int,
        start: int,
        stop: int,
        names: Iterable[str],
        *,
        values_in_all: int,
    ) -> dict[str, Any]:
        """Only ranges without an error row are remembered, since no other row ever changes.

        Nor is part of a scan too large to remember, whose end would push out its start.
        """
        place, mark = (measure.table, cell_id, start, stop), failed(measure.name)
        with self._lock:
            found: dict[str, Any] = {
                name: self._cache.get((place, name))
                for name in (*measure.statistics.keys() & names, mark)
            }
        if missing := [name for name, column in found.items() if column is None]:
            with self._database.reading() as connection:
                found |= read_columns(connection, measure, cell_id, start, stop, missing)
            if 8 * values_in_all <= _CACHE_BYTES and not found[mark].any():
                # Copies, or one remembered column would keep all that were read with it.
                fresh = {(place, name): found[name].copy() for name in missing}
                with self._lock:
                    self._cache.update(fresh)
        return found
