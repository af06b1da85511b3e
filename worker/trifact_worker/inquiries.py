"""What the scheduler asks a node, between batches."""

import os
from collections.abc import Callable, Sequence

import psutil

from trifact_worker.watchdog import Death, read_note

Answer = tuple[str, bool, bytes]


def _travelling() -> Callable[[Sequence[str]], Answer]:
    """An inner function travels as code, so a node with any release can answer it."""

    def probe(notes: Sequence[str]) -> Answer:
        """The engine's version, and whether none of the batches with these notes has begun.

        The padding is too large to ride on the reply, so it takes the route of a batch's results.
        """
        from trifact_worker import tasks

        is_held_up = False
        if notes:
            from trifact_worker.watchdog import has_begun

            is_held_up = not any(map(has_begun, notes))
        return tasks.engine_version(), is_held_up, bytes(200_000)

    return probe


probe = _travelling()


def autopsy(note: str, needed: int) -> Death | None:
    """Raises MemoryError if a batch that needs so many bytes would be killed whatever it did."""
    death = read_note(note)
    if needed:
        from ray._common.utils import get_system_memory
        from ray._private.utils import get_used_memory

        total, machine = get_system_memory(), psutil.virtual_memory()
        used = get_used_memory() if total < machine.total else total - machine.available
        limit = float(os.environ.get("RAY_memory_usage_threshold", 0.95))  # noqa: SIM112
        if used + needed > limit * total:
            raise MemoryError(f"{used / total:.0%} of its memory is used; Ray kills at {limit:.0%}")
    return death
