"""Move an experiment's prefix of each cell forward, together with its counts."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sqlalchemy import Connection, Row, bindparam, select

from trifact.checks.selection import select_checks, select_one
from trifact.common.arrays import Integers
from trifact.common.errors import InputError
from trifact.inference.stopping import follow_rule
from trifact.inference.tally import COUNTS, ERRORS, Columns, Numbers, fingerprint, scope_of, tally
from trifact.study.parameters import as_numbers
from trifact.study.spec import Stop
from trifact.study.trial_block import TrialBlock
from trifact_service.store import requests
from trifact_service.store.requests import NOTHING_SEEN, ROWS_PER_STATEMENT, ExperimentRow
from trifact_service.store.rows import read_block
from trifact_service.store.schema import ACTIVE, cells, experiment_cells

# One transaction does about a second of work, in units of one trial judged at one point.
_WORK_PER_ADVANCE = 600_000
_WORK_TO_READ_A_TRIAL = 10
_WORK_PER_POINT = 50

_links = experiment_cells.c
_SAVE = experiment_cells.update().where(
    _links.experiment_id == bindparam("experiment"), _links.position == bindparam("at")
)


def decode_counts(blob: bytes | None, points: int, checks: int) -> Integers:
    shape = (points, checks, len(COUNTS))
    return (
        np.frombuffer(blob, dtype="<i8").reshape(shape) if blob else np.zeros(shape, dtype=np.int64)
    )


def behind(
    connection: Connection, experiment: ExperimentRow, cell_ids: Sequence[int] | None = None
) -> Sequence[Row[Any]]:
    """The experiment's links to cells that hold trials which it wants and has not seen."""
    query = select(experiment_cells, cells.c.parameters, cells.c.stored).join(cells)
    query = query.where(
        ~_links.stopped, _links.seen < experiment.trials, _links.seen < cells.c.stored
    )
    if cell_ids is None:
        query = query.where(_links.experiment_id == experiment.id).limit(ROWS_PER_STATEMENT)
        return connection.execute(query).all()
    # The concatenation keeps SQLite from walking all the experiment's links by their primary key.
    query = query.where(_links.experiment_id + "" == experiment.id)
    starts = range(0, len(cell_ids), ROWS_PER_STATEMENT)
    chunks = (_links.cell_id.in_(cell_ids[at : at + ROWS_PER_STATEMENT]) for at in starts)
    return [link for chunk in chunks for link in connection.execute(query.where(chunk))]


def advance(
    connection: Connection,
    experiment: ExperimentRow,
    links: Sequence[Row[Any]],
    fresh: Mapping[int, TrialBlock],
) -> tuple[list[int], bool]:
    """Count each link's next trials, from `fresh` if they are there.

    Returns the cells that stop, and whether any link is left behind for lack of time.
    """
    kind, checks = experiment.kind, select_checks(experiment.kind, experiment.outline["checks"])
    rule = experiment.spec["stop"] and Stop(**experiment.spec["stop"])
    budget, groups, moved, left_behind = _WORK_PER_ADVANCE, [], [], False
    for link in links:
        if budget <= 0:
            left_behind = True
            break
        block, available = fresh.get(link.cell_id), min(link.stored, experiment.trials)
        if block and block.start > link.seen:
            block = None
        cost = len(link.points) + (0 if block else _WORK_TO_READ_A_TRIAL)
        end = min(available, link.seen + 1 + budget // cost)
        budget -= cost * (end - link.seen) + _WORK_PER_POINT * len(link.points)
        left_behind |= end < available
        block = (
            block.between(link.seen, end)
            if block
            else read_block(connection, kind, link.cell_id, link.seen, end)
        )
        state = {name: getattr(link, name) for name in NOTHING_SEEN}
        if rule:
            point = link.points[0] | ({"delta": rule.delta} if rule.delta else {})
            scope = scope_of(as_numbers(kind, link.parameters | point), block.columns())
            verdicts = select_one(kind, rule.check).verdicts(scope)
            taken, state["stopped"], state["stop_violations"], state["stop_judged"] = follow_rule(
                rule, verdicts, link.stop_violations, link.stop_judged
            )
            block = block.between(block.start, block.start + taken)
        groups += _groups(link, block)
        moved.append(
            (link, state | {"seen": block.stop, "errors": link.errors + len(block.errors)})
        )
    if not moved:
        return [], False

    counts, first = tally(checks, groups), 0
    for link, state in moved:
        points = len(link.points)
        total = decode_counts(link.counts, points, len(checks)) + counts[first : first + points]
        state |= {
            "counts": total.astype("<i8").tobytes(),
            "experiment": experiment.id,
            "at": link.position,
        }
        first += points
    connection.execute(_SAVE, [state for _, state in moved])
    stopped = [(link, state) for link, state in moved if state["stopped"]]
    requests.update(
        connection,
        experiment.id,
        trials_done=experiment.trials_done
        + sum(state["seen"] - link.seen for link, state in moved),
        trials_total=experiment.trials_total
        - sum(experiment.trials - state["seen"] for _, state in stopped),
        errors=experiment.errors + sum(state["errors"] - link.errors for link, state in moved),
    )
    return [link.cell_id for link, _ in stopped], left_behind


def _groups(link: Row[Any], block: TrialBlock) -> list[tuple[Numbers, Columns]]:
    columns = block.columns()
    return [(as_numbers(block.kind, link.parameters | point), columns) for point in link.points]


def mend(connection: Connection, cell_id: int, mended: Sequence[TrialBlock]) -> None:
    """Error rows have become these trials. Correct the counts of all who saw them."""
    watching = select(experiment_cells, cells.c.parameters).join(cells).where(cells.c.id == cell_id)
    for link in connection.execute(watching).all():
        row = requests.find(connection, link.experiment_id)
        if seen := [block for block in mended if block.start < link.seen]:
            state = {"experiment": row.id, "at": link.position, "errors": link.errors - len(seen)}
            requests.update(connection, row.id, errors=row.errors - len(seen))
            if row.spec["stop"] or not are_current(row):
                # The stopping index may move, so these counts must be built from the start.
                connection.execute(_SAVE, state)
                requests.update(connection, row.id, fingerprint="")
                if row.status in (*ACTIVE, "completed"):
                    requests.reopen(connection, row)
                continue
            checks = select_checks(row.kind, row.outline["checks"])
            counts = tally(checks, _groups(link, TrialBlock.joined(seen)))
            counts += decode_counts(link.counts, len(link.points), len(checks))
            counts[..., ERRORS] -= len(seen)
            connection.execute(_SAVE, state | {"counts": counts.astype("<i8").tobytes()})
        if are_current(row):
            requests.settle(connection, row.id)


def are_current(experiment: ExperimentRow) -> bool:
    """Whether the experiment's counts were made by this version's formulas."""
    try:
        checks = select_checks(experiment.kind, experiment.outline["checks"])
    except InputError:  # it names a check that this version no longer has
        return False
    return bool(experiment.fingerprint == fingerprint(checks))


def forget(connection: Connection, id: str) -> None:
    """Drop an experiment's counts, so that they are built again."""
    own = experiment_cells.update().where(_links.experiment_id == id)
    connection.execute(own.values(NOTHING_SEEN))
    requests.recount_totals(connection, id)
