"""Read statistics column by column, and remember recent ones: a new Δ asks for the same again."""

import threading
from collections.abc import Iterable
from typing import Any

import numpy as np
from cachetools import LRUCache

from trifact.checks.check import FAILED
from trifact_service.store.database import Database
from trifact_service.store.rows import read_errors, read_values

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
        self, kind: str, cell_id: int, start: int, stop: int, names: Iterable[str]
    ) -> dict[str, Any]:
        """Only ranges without an error row are remembered, since no other row ever changes."""
        with self._lock:
            found: dict[str, Any] = {
                name: self._cache.get((cell_id, start, stop, name)) for name in (*names, FAILED)
            }
        missing = sorted(
            name for name, column in found.items() if column is None and name != FAILED
        )
        if not missing and found[FAILED] is not None:
            return found
        with self._database.reading() as connection:
            errors = read_errors(connection, kind, cell_id, start, stop)
            if missing:
                values = read_values(connection, kind, cell_id, start, stop, missing)
                found |= {
                    name: column.copy() for name, column in zip(missing, values.T, strict=True)
                }
        found[FAILED] = np.zeros(stop - start, dtype=bool)
        found[FAILED][[index - start for index in errors]] = True
        if not errors:
            with self._lock:
                self._cache.update(((cell_id, start, stop, name), found[name]) for name in found)
        return found
