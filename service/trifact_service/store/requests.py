"""Record what users ask for. The scheduler does the work."""

import hashlib
import secrets
import time
from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from typing import Any

from sqlalchemy import Connection, Row, bindparam, case, exists, func, select

from trifact.common.errors import InputError
from trifact.inference.tally import fingerprint
from trifact.study.cells import ENGINE_VERSION
from trifact.study.plan import Plan, refuse_too_many_trials
from trifact_service.common.problems import Conflict, NotFound
from trifact_service.store.database import Database
from trifact_service.store.rows import delete_trials
from trifact_service.store.schema import ACTIVE, cells, control, experiment_cells, experiments

ROWS_PER_STATEMENT = 5000
_TRIALS_PER_DELETE = 200_000
_BY_ID = select(experiments).where(experiments.c.id == bindparam("id"))

ExperimentRow = Row[Any]


@cache
def package_version() -> str:
    return version("trifact")


def find(connection: Connection, id: str) -> ExperimentRow:
    row = connection.execute(_BY_ID, {"id": id}).first() if id.isalnum() else None
    if row is None:
        raise NotFound(f"there is no experiment {id[:40]!r}")
    return row


def newest(
    connection: Connection, by: str, before: int | None, limit: int
) -> Sequence[ExperimentRow]:
    """`by` is `number` for the order of submission, or `revision` for that of requests."""
    column = experiments.c[by]
    query = select(experiments).order_by(column.desc()).limit(limit)
    return connection.execute(query.where(column < before) if before else query).all()


def count_by_status(connection: Connection) -> dict[str, tuple[int, int]]:
    """For each status, the number of experiments and the trials that they still lack."""
    lacking = func.sum(experiments.c.trials_total - experiments.c.trials_done)
    rows = connection.execute(
        select(experiments.c.status, func.count(), lacking).group_by("status")
    )
    return {status: (count, int(trials)) for status, count, trials in rows}


def requests_so_far(connection: Connection) -> int:
    return int(connection.execute(select(control.c.requests)).scalar_one())


def outline(plan: Plan) -> dict[str, Any]:
    checks = [check.id for check in plan.checks]
    return {
        "cells": len(plan.cells),
        "checks": checks,
        "swept": plan.swept,
        "ignored": plan.ignored,
    }


def submit(database: Database, plan: Plan, idempotency_key: str | None = None) -> ExperimentRow:
    spec = plan.spec
    digest = hashlib.sha256(spec.model_dump_json().encode()).hexdigest()
    with database.writing() as connection:
        same_key = select(experiments).where(experiments.c.idempotency_key == idempotency_key)
        if idempotency_key and (earlier := connection.execute(same_key).first()):
            if earlier.request_digest != digest:
                raise Conflict("this Idempotency-Key was used for another spec", "Idempotency-Key")
            return earlier
        id, number = secrets.token_hex(6), _next_request(connection)
        connection.execute(
            experiments.insert().values(
                id=id,
                number=number,
                revision=number,
                idempotency_key=idempotency_key,
                request_digest=digest,
                kind=spec.kind,
                spec=spec.model_dump(mode="json"),
                outline=outline(plan),
                engine=ENGINE_VERSION,
                version=package_version(),
                fingerprint=fingerprint(plan.checks),
                status="queued",
                first_trials=spec.trials,
                trials=spec.trials,
                trials_done=0,
                trials_total=plan.trials_total,
                errors=0,
                created_at=time.time(),
            )
        )
        for first in range(0, len(plan.cells), ROWS_PER_STATEMENT):
            _link_cells(connection, id, plan, first)
        _retry_errors(connection, id)
        return find(connection, id)


def _link_cells(connection: Connection, id: str, plan: Plan, first: int) -> None:
    """A cell that exists already is shared, with all of its trials."""
    planned = plan.cells[first : first + ROWS_PER_STATEMENT]
    lookup = select(cells.c.key, cells.c.id).where(cells.c.key.in_([p.cell.key for p in planned]))
    ids = {key: cell_id for key, cell_id in connection.execute(lookup)}  # noqa: C416
    new = [
        {"key": cell.key, "kind": cell.kind, "seed": cell.seed, "engine": cell.engine}
        | {"parameters": cell.parameters, "stored": 0, "errors": 0, "retrying": False}
        for cell in (p.cell for p in planned)
        if cell.key not in ids
    ]
    if new:
        ids.update(
            map(tuple, connection.execute(cells.insert().returning(cells.c.key, cells.c.id), new))
        )
    links = [
        {"experiment_id": id, "position": position, "cell_id": ids[p.cell.key], "points": p.points}
        | NOTHING_SEEN
        for position, p in enumerate(planned, first)
    ]
    connection.execute(experiment_cells.insert(), links)


NOTHING_SEEN = {
    "seen": 0,
    "errors": 0,
    "stopped": False,
    "stop_violations": 0,
    "stop_judged": 0,
    "counts": None,
}


def cancel(database: Database, id: str) -> ExperimentRow:
    with database.writing() as connection:
        if find(connection, id).status in ACTIVE:
            update(connection, id, status="cancelled", finished_at=time.time())
        return find(connection, id)


def resume(database: Database, id: str, trials: int | None = None) -> ExperimentRow:
    """Carry on, trying error rows again. With `trials`, ask for that many in each cell."""
    with database.writing() as connection:
        row = find(connection, id)
        require_this_engine(row)
        if trials is not None:
            if trials < row.trials:
                reason = f"is the new total for each cell, so it must be at least {row.trials:,}"
                raise InputError("trials", reason)
            refuse_too_many_trials(row.outline["cells"], trials)
            update(connection, id, trials=trials, spec=row.spec | {"trials": trials})
            recount_totals(connection, id)
        _retry_errors(connection, id)
        reopen(connection, row)
        settle(connection, id)
        return find(connection, id)


def reopen(connection: Connection, row: ExperimentRow) -> None:
    """Have the scheduler look at the experiment afresh."""
    status = "running" if row.status == "running" else "queued"
    update(connection, row.id, status=status, message=None, revision=_next_request(connection))


def require_this_engine(row: ExperimentRow) -> None:
    if row.engine != ENGINE_VERSION:
        raise Conflict(
            f"the experiment ran on engine version {row.engine} and this is {ENGINE_VERSION}, so "
            "it can be read but not run; submit its spec again"
        )


def delete(database: Database, id: str) -> None:
    """Trials go too, unless another experiment shares their cell."""
    links = experiment_cells
    with database.writing() as connection:
        find(connection, id)
        others = links.alias()
        shared = exists().where(others.c.cell_id == cells.c.id, others.c.experiment_id != id)
        connection.execute(cells.update().where(_of(id), ~shared).values(key=None))
        connection.execute(links.delete().where(links.c.experiment_id == id))
        connection.execute(experiments.delete().where(experiments.c.id == id))
    while _purge_some(database):
        time.sleep(0.05)  # let other writers in


def _purge_some(database: Database) -> bool:
    """Remove part of the cells that have lost their key. False once there are none."""
    with database.writing() as connection:
        doomed = select(cells.c.id, cells.c.kind, cells.c.stored).where(cells.c.key.is_(None))
        budget = _TRIALS_PER_DELETE
        for cell_id, kind, stored in connection.execute(doomed).all():
            kept = max(stored - budget, 0)
            delete_trials(connection, kind, cell_id, kept, stored)
            if kept:
                connection.execute(cells.update().where(cells.c.id == cell_id).values(stored=kept))
                return True
            connection.execute(cells.delete().where(cells.c.id == cell_id))
            budget -= stored
    return False


def update(connection: Connection, id: str, **values: Any) -> None:
    connection.execute(experiments.update().where(experiments.c.id == id).values(values))


def recount_totals(connection: Connection, id: str) -> None:
    links, trials = experiment_cells.c, find(connection, id).trials
    wanted = case((links.stopped, links.seen), else_=trials)
    sums = select(*map(func.sum, (links.seen, wanted, links.errors))).where(
        links.experiment_id == id
    )
    done, total, errors = map(int, connection.execute(sums).one())
    update(connection, id, trials_done=done, trials_total=total, errors=errors)


def settle(connection: Connection, id: str) -> None:
    """An experiment is complete when it has seen all that it asked for and no retry is pending."""
    row = find(connection, id)
    if row.status not in ACTIVE:
        return
    retrying = select(cells.c.id).where(cells.c.retrying, _of(id)).limit(1)
    if row.trials_done == row.trials_total and not connection.execute(retrying).first():
        update(connection, id, status="completed", finished_at=row.finished_at or time.time())
    elif row.finished_at:
        update(connection, id, finished_at=None)


def _of(id: str) -> Any:
    links = experiment_cells.c
    return cells.c.id.in_(select(links.cell_id).where(links.experiment_id == id))


def _retry_errors(connection: Connection, id: str) -> None:
    flagged = cells.update().where(cells.c.errors > 0, _of(id)).values(retrying=True)
    if connection.execute(flagged).rowcount:
        # All who share such a cell now wait for the retry, so each must be able to bring it about.
        waiting = select(experiment_cells.c.experiment_id).join(cells).where(cells.c.retrying)
        sharers = select(experiments.c.id).where(
            experiments.c.status.in_(ACTIVE), experiments.c.id.in_(waiting)
        )
        for sharer in connection.scalars(sharers.order_by(experiments.c.id == id)).all():
            update(connection, sharer, revision=_next_request(connection))


def _next_request(connection: Connection) -> int:
    counted = control.update().values(requests=control.c.requests + 1)
    return int(connection.execute(counted.returning(control.c.requests)).scalar_one())
