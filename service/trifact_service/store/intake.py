"""The scheduler's side of the store: what is wanted, and the trials that have come back."""

import logging
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, bindparam, case, select

from trifact.common.errors import InputError
from trifact.plugins.installed import Installed
from trifact.plugins.plugin import Plugin
from trifact.study.cells import Cell
from trifact.study.counting import CountedBlock
from trifact.study.parts import Cost, Measure
from trifact.study.trial_block import TrialBlock
from trifact_service.common.problems import Conflict, NotFound
from trifact_service.store import counted, counters, requests
from trifact_service.store.counters import SeriesKey
from trifact_service.store.designs import ExperimentRow, design_of
from trifact_service.store.links import ROWS_PER_STATEMENT, wanted_trials
from trifact_service.store.rows import delete_trials, insert_trials, read_errors
from trifact_service.store.schema import ACTIVE, cells, experiment_cells, experiments, series
from trifact_worker.tasks import Job

log = logging.getLogger(__name__)

_links = experiment_cells.c
_CELL = cells.c["kind", "seed", "parameters", "engine", "versions"]
_ACTIVE = select(*experiments.c["id", "revision", "trials_done", "trials_total"]).where(
    experiments.c.status.in_(ACTIVE), experiments.c.revision > bindparam("since")
)
_ONE_SERIES = (series.c.cell_id == bindparam("cell"), series.c.table_name == bindparam("table"))
_GROW = (
    series.update()
    .where(*_ONE_SERIES)
    .values(stored=bindparam("stop"), errors=series.c.errors + bindparam("failed"))
)
_ALIVE = select(series).join(cells).where(cells.c.key.is_not(None))


@dataclass(frozen=True)
class Wanted:
    """Of one series, trials `stored`..`wanted`-1 are missing, and `retry` are to be run again.

    For a job that counts, they are missing from one experiment's counts.
    """

    cell_id: int
    measure: Measure
    job: Job
    cost: Cost
    stored: int
    wanted: int
    retry: list[int]


def active(connection: Connection, since: int) -> dict[str, Any]:
    """The unfinished experiments that were requested after the request numbered `since`."""
    return {row.id: row for row in connection.execute(_ACTIVE, {"since": since})}


def plugins_of(connection: Connection, id: str) -> list[Plugin]:
    """Those that an unfinished experiment runs."""
    with suppress(InputError):  # `begin` says why it cannot run
        if row := _if_active(connection, id):
            design = design_of(row)
            return [plugin for name, plugin in design.plugins.items() if name in design.versions]
    return []


def begin(connection: Connection, id: str, installed: Installed) -> list[Wanted]:
    """Mark an experiment as running, or as failed if this process cannot run it.

    A series that runs a plug-in is listed even if it is complete, since it has to be audited.
    """
    row = _if_active(connection, id)
    if row is None:
        return []
    try:
        design = design_of(row)
        design.require_runnable(installed)
        counters.forget_outdated(connection, row)
    except (Conflict, InputError) as error:
        fail(connection, id, str(error))
        return []
    requests.update(connection, id, status="running")
    measures = {measure.table: measure for measure in design.measures}
    lacking = ~_links.stopped & (series.c.stored < wanted_trials(row))
    query = (
        select(series, *_CELL)
        .add_columns(case((lacking, wanted_trials(row)), else_=0))
        .select_from(experiment_cells.join(cells).join(series))
        .where(_links.experiment_id == id, series.c.table_name.in_(measures))
        .order_by(_links.position, series.c.table_name)
    )
    if not design.runs_plugins:
        query = query.where(lacking | series.c.retrying)
    wanted = []
    for cell_id, table, stored, _, retrying, *content, trials in connection.execute(query).all():
        cell, measure = Cell(*content), measures[table]
        job = design.job(cell, measure, installed)
        cost = design.kind.cost(design.kind.setting(cell), measure)
        retry = list(read_errors(connection, measure, cell_id, 0, stored)) if retrying else []
        wanted.append(Wanted(cell_id, measure, job, cost, stored, design.rows_of(trials), retry))
    return wanted + _past_rows(connection, row, installed)


def _past_rows(connection: Connection, row: ExperimentRow, installed: Installed) -> list[Wanted]:
    design, wanted = design_of(row), []
    if design.keep is None or design.keep >= row.trials:
        return []
    query = (
        select(*_links["cell_id", "seen", "points"], wanted_trials(row), *_CELL)
        .join(cells)
        .where(_links.experiment_id == row.id, ~_links.stopped, _links.seen < wanted_trials(row))
        .order_by(_links.position)
    )
    for cell_id, seen, points, trials, *content in connection.execute(query).all():
        cell = Cell(*content)
        job = design.counting_job(cell, points, installed, by_trial=bool(row.spec["stop"]))
        costs = [design.kind.cost(design.kind.setting(cell), own) for own in design.measures]
        cost = Cost(max(own.bytes for own in costs), sum(own.seconds for own in costs))
        first = max(seen, design.keep)
        wanted.append(Wanted(cell_id, design.measures[0], job, cost, first, trials, []))
    return wanted


def adopt(connection: Connection, id: str) -> bool:
    """Whether another experiment's counts have moved this one on."""
    return (row := _if_active(connection, id)) is not None and counted.adopt_counts(connection, row)


def count_past_rows(
    connection: Connection, id: str, blocks: Mapping[int, Sequence[CountedBlock]]
) -> tuple[dict[int, int], list[int]]:
    """How far each of these cells has now been seen, and those that stop."""
    if (row := _if_active(connection, id)) is None:
        return {}, []
    found = counted.add_counted(connection, row, blocks)
    requests.settle(connection, id)
    return found


def fail(connection: Connection, id: str, message: str) -> None:
    requests.update(connection, id, status="failed", message=message, finished_at=time.time())


def store(
    connection: Connection, measure: Measure, blocks: Mapping[int, TrialBlock]
) -> list[TrialBlock]:
    """Append blocks to their cells' series of a measure, and return what was new.

    The first committed row wins, so repeating a commit whose outcome is unknown is safe.
    """
    ids, fresh = list(blocks), {}
    for first in range(0, len(ids), ROWS_PER_STATEMENT):
        chunk = series.c.cell_id.in_(ids[first : first + ROWS_PER_STATEMENT])
        for row in connection.execute(_ALIVE.where(chunk, series.c.table_name == measure.table)):
            block = blocks[row.cell_id]
            if block.start <= row.stored < block.stop:
                fresh[row.cell_id] = block.between(row.stored, block.stop)
    if fresh:
        insert_trials(connection, measure, list(fresh.items()))
        grown = [
            {"cell": id, "table": measure.table, "stop": block.stop, "failed": len(block.errors)}
            for id, block in fresh.items()
        ]
        connection.execute(_GROW, grown)
    return list(fresh.values())


def count(
    connection: Connection, id: str, fresh: Mapping[SeriesKey, TrialBlock] | None
) -> tuple[list[int], bool]:
    """Let an experiment see the fresh trials or, given None, some of those stored before.

    Returns the cells that have stopped, and whether it is still behind the store.
    """
    row = _if_active(connection, id)
    if row is None:
        return [], False
    cell_ids = None if fresh is None else list({cell_id for cell_id, _ in fresh})
    links = counters.behind(connection, row, cell_ids)
    try:
        stopped, left_behind = counters.advance(connection, row, links, fresh or {})
        requests.settle(connection, id)
    except (ArithmeticError, AttributeError, LookupError, NotFound, TypeError, ValueError) as error:
        # Each works out all before it writes. One experiment's fault must not stop the others.
        log.exception("Counting experiment %s failed", id)
        fail(connection, id, f"counting failed: {error!r}")
        return [], False
    return stopped, left_behind or (fresh is None and bool(links))


def replace_errors(
    connection: Connection,
    cell_id: int,
    measure: Measure,
    retried: Sequence[TrialBlock],
    *,
    is_last: bool,
) -> None:
    """Put retried trials in the place of error rows. One that fails again gets its new cause."""
    key = {"cell": cell_id, "table": measure.table}
    found = connection.execute(_ALIVE.where(*_ONE_SERIES), key).first()
    if found is None:
        return
    errors = read_errors(connection, measure, cell_id, 0, found.stored)
    blocks = {block.start: block for block in retried if block.start in errors}
    for index in blocks:
        delete_trials(connection, measure.table, [cell_id], index, index + 1)
    insert_trials(connection, measure, [(cell_id, block) for block in blocks.values()])
    mended = [index for index, block in blocks.items() if not block.errors]
    state = {"retrying": not is_last, "errors": len(errors) - len(mended)}
    connection.execute(series.update().where(*_ONE_SERIES).values(state), key)
    counters.mend(connection, cell_id, measure, mended)


def _if_active(connection: Connection, id: str) -> ExperimentRow | None:
    chosen = (experiments.c.id == id) & experiments.c.status.in_(ACTIVE)
    return connection.execute(select(experiments).where(chosen)).first()
