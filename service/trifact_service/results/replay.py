"""Rebuild a stored trial, and confirm that it gives the stored statistics."""

import io
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from trifact.checks.statistics import STATISTICS
from trifact_service.common.problems import NotFound, TooLarge, Unavailable
from trifact_service.results.view import Member, View
from trifact_service.store.requests import require_this_engine
from trifact_service.store.rows import read_listed

MAX_REPLAY_BYTES = 4 * 2**30
_RUNNING = threading.Lock()  # replays run in the API's own process and memory
_ADMITTED = threading.BoundedSemaphore(8)  # each one that waits holds a thread of the server


@contextmanager
def _one_at_a_time() -> Iterator[None]:
    if not _ADMITTED.acquire(blocking=False):
        raise Unavailable("too many replays are waiting; try again shortly")
    try:
        with _RUNNING:
            yield
    finally:
        _ADMITTED.release()


@dataclass(frozen=True)
class Replay:
    """An error row is not measured again, since it may kill its process: `matches` is then None."""

    member: Member
    index: int
    error: str | None
    matches: bool | None
    differing: list[str]
    statistics: dict[str, float]
    details: dict[str, Any]

    def describe(self) -> dict[str, Any]:
        curves = {
            name: values for name, values in self.details.items() if name.startswith("curve_")
        }
        return {
            "cell": self.member.position,
            "parameters": self.member.labels,
            "index": self.index,
            "error": self.error,
            "matches": self.matches,
            "differing": self.differing,
            "statistics": self.statistics,
            "curves": {
                name.removeprefix("curve_"): values.tolist() for name, values in curves.items()
            },
        }

    def as_file(self, format: str) -> bytes:
        from scipy.io import savemat

        from trifact.study.trials import matrices

        _refuse_if_too_large(self.member, with_matrices=True)
        file = io.BytesIO()
        with _one_at_a_time():
            arrays = matrices(self.member.cell, self.index) | self.details
            arrays |= self.statistics | {"matches_stored": bool(self.matches)}
            if format == "npz":
                np.savez_compressed(file, **arrays)
            else:
                savemat(file, arrays, do_compression=True)
        return file.getvalue()


def replay_trial(view: View, position: int, index: int) -> Replay:
    from trifact.study.trials import replay  # loads Numba, which no other request needs

    require_this_engine(view.row)
    if position >= len(view.all_members):
        raise NotFound(
            f"the experiment's cells are numbered 0 to {len(view.all_members) - 1}", "cell"
        )
    member = view.all_members[position]
    if index >= (seen := view.prefixes([member])[position].seen):
        raise NotFound(f"cell {position} has {seen:,} trials, numbered from 0", "index")
    with view.archive.database.reading() as connection:
        (stored,), (error,) = read_listed(connection, view.row.kind, member.cell_id, [index])
    if error:
        return Replay(member, index, error, None, [], {}, {})
    _refuse_if_too_large(member, with_matrices=False)
    with _one_at_a_time():
        statistics, details = replay(member.cell, index)
    # Another processor rounds differently. A statistic with a floor can be pure rounding itself.
    declared = STATISTICS[view.row.kind]
    floors = [1e-9 if statistic.floor else 0.0 for statistic in declared.values()]
    same = np.isclose(list(statistics.values()), stored, rtol=1e-9, atol=floors, equal_nan=True)
    differing = [name for name, agrees in zip(declared, same, strict=True) if not agrees]
    return Replay(member, index, None, not differing, differing, statistics, details)


def _refuse_if_too_large(member: Member, *, with_matrices: bool) -> None:
    p = member.cell.parameters
    needed = member.cell.memory_bytes + with_matrices * 40 * (p["n"] + p["m"]) * p["k"]
    if needed > MAX_REPLAY_BYTES:
        limit = MAX_REPLAY_BYTES // 2**30
        raise TooLarge(
            f"this replay would need {needed / 2**30:,.1f} GiB; the limit is {limit} GiB"
        )
