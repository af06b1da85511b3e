"""The scheduler's side of the store: what is wanted, and the trials that have come back."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, bindparam, select

from trifact.checks.selection import select_checks
from trifact.common.errors import InputError
from trifact.inference.tally import fingerprint
from trifact.study.cells import Cell
from trifact.study.trial_block import TrialBlock
from trifact_service.common.problems import Conflict, NotFound
from trifact_service.store import counters, requests
from trifact_service.store.requests import ROWS_PER_STATEMENT, ExperimentRow
from trifact_service.store.rows import delete_trials, insert_trials, read_errors
from trifact_service.store.schema import ACTIVE, cells, experiment_cells, experiments

log = logging.getLogger(__name__)

_links = experiment_cells.c
_ACTIVE = select(*experiments.c["id", "revision", "trials_done", "trials_total"]).where(
    experiments.c.status.in_(ACTIVE), experiments.c.revision > bindparam("since")
)
_GROW = (
    cells.update()
    .where(cells.c.id == bindparam("cell"))
    .values(stored=bindparam("stop"), errors=cells.c.errors + bindparam("failed"))
)


@dataclass(frozen=True)
class WantedCell:
    """Trials `stored`..`wanted`-1 are missing, and those in `retry` are to be run again."""

    id: int
    cell: Cell
    stored: int
    wanted: int
    retry: list[int]


def active(connection: Connection, since: int) -> dict[str, Any]:
    """The unfinished experiments that were requested after the request numbered `since`."""
    return {row.id: row for row in connection.execute(_ACTIVE, {"since": since})}


def begin(connection: Connection, id: str) -> list[WantedCell]:
    """Mark an experiment as running, or as failed if this version cannot run it."""
    row = _if_active(connection, id)
    if row is None:
        return []
    try:
        requests.require_this_engine(row)
        current = fingerprint(select_checks(row.kind, row.outline["checks"]))
    except (Conflict, InputError) as error:
        requests.update(connection, id, status="failed", message=str(error))
        return []
    if current != row.fingerprint:
        counters.forget(connection, id)
    requests.update(connection, id, status="running", fingerprint=current)
    lacking = ~_links.stopped & (cells.c.stored < row.trials)
    query = select(cells, lacking.label("lacking")).join(experiment_cells).order_by(_links.position)
    return [
        WantedCell(
            cell.id,
            Cell(cell.kind, cell.seed, cell.parameters, cell.engine),
            cell.stored,
            row.trials if cell.lacking else 0,
            list(read_errors(connection, cell.kind, cell.id, 0, cell.stored))
            if cell.retrying
            else [],
        )
        for cell in connection.execute(
            query.where(_links.experiment_id == id, lacking | cells.c.retrying)
        ).all()
    ]


def store(connection: Connection, blocks: Mapping[int, TrialBlock]) -> dict[int, TrialBlock]:
    """Append blocks to their cells, and return what was new.

    The first committed row wins, so repeating a commit whose outcome is unknown is safe.
    """
    ids, fresh = list(blocks), {}
    for first in range(0, len(ids), ROWS_PER_STATEMENT):
        chunk = cells.c.id.in_(ids[first : first + ROWS_PER_STATEMENT])
        for cell_id, stored in connection.execute(
            select(cells.c.id, cells.c.stored).where(chunk, cells.c.key.is_not(None))
        ):
            block = blocks[cell_id]
            if block.start <= stored < block.stop:
                fresh[cell_id] = block.between(stored, block.stop)
    if fresh:
        insert_trials(connection, list(fresh.items()))
        grown = [
            {"cell": id, "stop": block.stop, "failed": len(block.errors)}
            for id, block in fresh.items()
        ]
        connection.execute(_GROW, grown)
    return fresh


def count(
    connection: Connection, id: str, fresh: Mapping[int, TrialBlock] | None
) -> tuple[list[int], bool]:
    """Let an experiment see the fresh trials or, given None, some of those stored before.

    Returns the cells that its rule has stopped, and whether it is still behind the store.
    """
    row = _if_active(connection, id)
    if row is None:
        return [], False
    links = counters.behind(connection, row, None if fresh is None else list(fresh))
    try:
        stopped, left_behind = counters.advance(connection, row, links, fresh or {})
    except (ArithmeticError, AttributeError, LookupError, NotFound, TypeError, ValueError) as error:
        # Nothing is written yet. One experiment's fault must not stop the others.
        log.exception("Counting experiment %s failed", id)
        requests.update(connection, id, status="failed", message=f"counting failed: {error!r}")
        return [], False
    requests.settle(connection, id)
    return stopped, left_behind or (fresh is None and bool(links))


def replace_errors(
    connection: Connection, cell_id: int, retried: Sequence[TrialBlock], *, is_last: bool
) -> None:
    """Put retried trials in the place of error rows."""
    cell = connection.execute(
        select(cells).where(cells.c.id == cell_id, cells.c.key.is_not(None))
    ).first()
    if cell is None:
        return
    errors = read_errors(connection, cell.kind, cell_id, 0, cell.stored)
    by_index = {block.start: block for block in retried if not block.errors}
    mended = [block for index, block in by_index.items() if index in errors]
    for block in mended:
        delete_trials(connection, cell.kind, cell_id, block.start, block.stop)
    insert_trials(connection, [(cell_id, block) for block in mended])
    own = cells.update().where(cells.c.id == cell_id)
    connection.execute(own.values(retrying=not is_last, errors=len(errors) - len(mended)))
    counters.mend(connection, cell_id, mended)


def _if_active(connection: Connection, id: str) -> ExperimentRow | None:
    chosen = (experiments.c.id == id) & experiments.c.status.in_(ACTIVE)
    return connection.execute(select(experiments).where(chosen)).first()
