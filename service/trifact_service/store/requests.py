"""Record what users ask for. The scheduler does the work."""

import hashlib
import secrets
import time
from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from itertools import islice
from typing import Any

from sqlalchemy import Connection, bindparam, case, func, select, true

from trifact.common.errors import InputError
from trifact.plugins.installed import Installed
from trifact.plugins.plugin import Plugin
from trifact.study.cells import ENGINE_VERSION
from trifact.study.plan import Plan, refuse_too_many_trials
from trifact_service.common.problems import Conflict, NotFound
from trifact_service.store import links
from trifact_service.store.database import Database
from trifact_service.store.designs import ExperimentRow, declarations, design_of
from trifact_service.store.forecast import growth, refuse_if_no_room
from trifact_service.store.purging import purge
from trifact_service.store.schema import (
    ACTIVE,
    DELETED,
    control,
    experiment_cells,
    experiments,
    series,
)
from trifact_service.store.searches import Round

_VISIBLE = experiments.c.status != DELETED
_BY_ID = select(experiments).where(experiments.c.id == bindparam("id"), _VISIBLE)


@cache
def package_version() -> str:
    return version("trifact")


def find(connection: Connection, id: str) -> ExperimentRow:
    row = connection.execute(_BY_ID, {"id": id}).first() if id.isalnum() else None
    if row is None:
        raise NotFound(f"there is no experiment {id[:40]!r}")
    return row


def newest(
    connection: Connection,
    by: str,
    before: int | None,
    limit: int,
    search: str = "",
    **equal: str | None,
) -> Sequence[ExperimentRow]:
    """`by` is `number` for the order of submission, or `revision` for that of requests.

    Each word of `search` must be in the name or the id. `equal` gives values for other columns.
    """
    column, words = experiments.c[by], search.casefold().split()
    wanted = [experiments.c[name] == value for name, value in equal.items() if value]
    query = select(experiments).where(column < before if before else true(), _VISIBLE, *wanted)
    query = query.order_by(column.desc()).limit(None if words else limit)
    with connection.execute(query) as rows:  # SQLite's own search knows the case of ASCII only
        found = (r for r in rows if all(w in f"{r.spec['name']} {r.id}".casefold() for w in words))
        return list(islice(found, limit))


def kinds_stored(connection: Connection) -> Sequence[str]:
    return connection.scalars(
        select(experiments.c.kind).where(_VISIBLE).distinct().order_by("kind")
    ).all()


def count_by_status(connection: Connection) -> dict[str, tuple[int, int]]:
    """For each status, the number of experiments and the trials that they still lack."""
    lacking = func.sum(experiments.c.trials_total - experiments.c.trials_done)
    rows = connection.execute(
        select(experiments.c.status, func.count(), lacking).where(_VISIBLE).group_by("status")
    )
    return {status: (count, int(trials)) for status, count, trials in rows}


def requests_so_far(connection: Connection) -> int:
    return int(connection.execute(select(control.c.requests)).scalar_one())


def outline(plan: Plan) -> dict[str, Any]:
    checks = [check.id for check in plan.checks]
    searched = {}
    if plan.spec.solve:  # the cells that it adds are labelled as these are
        searched["labels"] = sorted({name for c in plan.cells for p in c.points for name in p})
    return searched | {
        "cells": len(plan.cells),
        "checks": checks,
        "swept": plan.swept,
        "derived": plan.derived,
        "ignored": plan.ignored,
    }


def submit(
    database: Database, plan: Plan, plugins: Sequence[Plugin], idempotency_key: str | None = None
) -> ExperimentRow:
    """`plugins` are those that the plan was made with."""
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
                design=declarations(plan, plugins),
                status="queued",
                first_trials=spec.trials,
                trials=spec.trials,
                trials_done=0,
                trials_total=plan.trials_total,
                errors=0,
                created_at=time.time(),
            )
        )
        link_first_cells(connection, id, plan)
        return find(connection, id)


def link_first_cells(connection: Connection, id: str, plan: Plan) -> None:
    if plan.spec.solve:
        _search_further(connection, find(connection, id))
    else:
        links.link(connection, id, plan.cells, plan.measures)
        retry_errors(connection, find(connection, id))


def cancel(database: Database, id: str) -> ExperimentRow:
    with database.writing() as connection:
        if find(connection, id).status in ACTIVE:
            update(connection, id, status="cancelled", finished_at=time.time())
        return find(connection, id)


def rename(database: Database, id: str, name: str) -> ExperimentRow:
    with database.writing() as connection:
        update(connection, id, spec=find(connection, id).spec | {"name": name})
        return find(connection, id)


def resume(
    database: Database, installed: Installed, id: str, trials: int | None = None
) -> ExperimentRow:
    """Carry on, trying error rows again. With `trials`, ask for that many in each cell."""
    with database.writing() as connection:
        row = find(connection, id)
        design_of(row).require_runnable(installed)
        if trials is not None:
            own = experiment_cells.c
            done = connection.scalar(select(func.max(own.seen)).where(own.experiment_id == id))
            if trials < (done or 0):
                reason = f"is the new total for each cell, so it must be at least {done:,}"
                raise InputError("trials", f"{reason}, which a cell has already")
            refuse_too_many_trials(row.outline["cells"], trials)
            refuse_if_no_room(database, row.spec, growth(row, trials))
            update(connection, id, trials=trials, spec=row.spec | {"trials": trials})
            too_many = own.experiment_id == id, own.wanted > trials  # that a search has asked for
            connection.execute(experiment_cells.update().where(*too_many).values(wanted=trials))
            recount_totals(connection, id)
        retry_errors(connection, row)
        reopen(connection, row)
        settle(connection, id)
        return find(connection, id)


def reopen(connection: Connection, row: ExperimentRow) -> None:
    """Have the scheduler look at the experiment afresh."""
    status = "running" if row.status == "running" else "queued"
    update(connection, row.id, status=status, message=None, revision=_next_request(connection))


def delete(database: Database, id: str) -> None:
    """Trials go too, unless another experiment shares their cell."""
    with database.writing() as connection:
        find(connection, id)
        update(connection, id, status=DELETED, idempotency_key=None)
    purge(database)


def update(connection: Connection, id: str, **values: Any) -> None:
    connection.execute(experiments.update().where(experiments.c.id == id).values(values))


def recount_totals(connection: Connection, id: str) -> None:
    own, trials = experiment_cells.c, links.wanted_trials(find(connection, id))
    wanted = case((own.stopped, own.seen), else_=trials)
    sums = select(*map(func.sum, (own.seen, wanted, own.errors))).where(own.experiment_id == id)
    done, total, errors = map(int, connection.execute(sums).one())
    update(connection, id, trials_done=done, trials_total=total, errors=errors)


def settle(connection: Connection, id: str) -> None:
    """An experiment is complete when it has seen all that it asked for and no retry is pending.

    That is when a search may ask for more.
    """
    row = find(connection, id)
    if row.status not in ACTIVE:
        return
    retrying = select(series.c.cell_id).where(series.c.retrying, *_series_of(row)).limit(1)
    while row.trials_done == row.trials_total and not connection.execute(retrying).first():
        is_search = bool(row.spec.get("solve"))
        if is_search and connection.execute(links.cells_of(id).where(*links.outdated(row))).first():
            break  # the scheduler builds those counts again first
        if not (is_search and _search_further(connection, row)):
            update(connection, id, status="completed", finished_at=row.finished_at or time.time())
            return
        row = find(connection, id)
        reopen(connection, row)
    if row.finished_at:
        update(connection, id, finished_at=None)


def _search_further(connection: Connection, row: ExperimentRow) -> bool:
    """Ask for the next round. False when every search is over."""
    coming = Round(connection, row)
    if not coming.plan(connection):
        return False
    first_new = coming.save(connection)
    update(connection, row.id, outline=row.outline | {"cells": coming.cells})
    recount_totals(connection, row.id)
    retry_errors(connection, row, first_new)
    return True


def _series_of(row: ExperimentRow, first: int = 0) -> tuple[Any, Any]:
    own = links.cells_of(row.id).where(experiment_cells.c.position >= first)
    return series.c.cell_id.in_(own), series.c.table_name.in_(design_of(row).tables)


def retry_errors(connection: Connection, row: ExperimentRow, first: int = 0) -> None:
    """Those of the cells from the position `first`."""
    chosen = series.c.errors > 0, *_series_of(row, first)
    flagged = series.update().where(*chosen).values(retrying=True)
    if connection.execute(flagged).rowcount:
        # All who share such a cell now wait for the retry, so each must be able to bring it about.
        retried = select(series.c.cell_id).where(series.c.retrying)
        own = experiment_cells.c
        waiting = select(own.experiment_id).where(own.cell_id.in_(retried))
        sharers = select(experiments.c.id).where(
            experiments.c.status.in_(ACTIVE), experiments.c.id.in_(waiting)
        )
        for sharer in connection.scalars(sharers.order_by(experiments.c.id == row.id)).all():
            update(connection, sharer, revision=_next_request(connection))


def _next_request(connection: Connection) -> int:
    connection.execute(control.update().values(requests=control.c.requests + 1))
    return requests_so_far(connection)
