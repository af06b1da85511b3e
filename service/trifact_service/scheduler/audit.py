"""Before a plug-in's stored trials are reused, run a few again: its imports may have changed."""

from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import Connection

from trifact.study.trial_block import differing
from trifact_service.scheduler.work import Work
from trifact_service.store.intake import Wanted
from trifact_service.store.rows import read_errors, read_listed

_TRIALS_IN_ALL = 200
_FEW = 3
_SHARE = 0.02


def audits(connection: Connection, wanted: Sequence[Wanted]) -> list[Wanted]:
    """Of each series that runs a plug-in, a few trials from the first to the last."""
    reused = [item for item in wanted if item.job.plugins and item.stored and not item.job.counting]
    found = []
    for item in reused:
        count = max(1, min(_FEW + int(_SHARE * item.stored), _TRIALS_IN_ALL // len(reused)))
        errors = read_errors(connection, item.measure, item.cell_id, 0, item.stored)
        starts = (place * (item.stored - 1) // max(count - 1, 1) for place in range(count))
        sound = (next((i for i in range(at, item.stored) if i not in errors), -1) for at in starts)
        if indices := sorted(set(sound) - {-1}):
            found.append(replace(item, wanted=0, retry=indices))
    return found


def discrepancy(connection: Connection, work: Work) -> str | None:
    """How the trials that have come back differ from those stored, if they do."""
    for block in work.retried:
        stored = read_listed(connection, work.measure, work.cell_id, [block.start])
        if block.errors:
            return f"trial {block.start} now fails: {block.errors[block.start].splitlines()[0]}"
        if names := differing(work.measure, block.values[0], stored.values[0]):
            return f"trial {block.start} now gives another {names[0]} than is stored"
    return None
