"""Move an experiment's prefix of each cell forward, together with its counts."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sqlalchemy import Connection, Row, bindparam, select

from trifact.arrays import Integers
from trifact.bounds.selection import select_checks, select_one
from trifact.inference.stopping import follow_rule
from trifact.inference.tally import COUNTS, scope_of, tally
from trifact.parameters import as_numbers
from trifact.spec import Stop
from trifact.trial_block import TrialBlock
from trifact_service.store import experiments as requests
from trifact_service.store.experiments import NOTHING_SEEN, ROWS_PER_STATEMENT, ExperimentRow
from trifact_service.store.schema import cells, experiment_cells
from trifact_service.store.trials import read_block

TRIALS_PER_ADVANCE = 50_000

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
    limit: int | None = None,
) -> list[int]:
    """Count each link's next trials, from `fresh` if they are there. Returns the cells that stop.

    At most TRIALS_PER_ADVANCE are read back from the database, so a link may stay behind.
    """
    kind, checks = experiment.kind, select_checks(experiment.kind, experiment.outline["checks"])
    rule = experiment.spec["stop"] and Stop(**experiment.spec["stop"])
    budget, groups, moved = TRIALS_PER_ADVANCE, [], []
    for link in links:
        end = min(link.stored, experiment.trials if limit is None else limit)
        block = fresh.get(link.cell_id)
        if block is not None and block.start <= link.seen:
            block = block.between(link.seen, end)
        elif budget > 0:
            block = read_block(
                connection, kind, link.cell_id, link.seen, min(end, link.seen + budget)
            )
            budget -= len(block.values)
        else:
            continue
        state = {name: getattr(link, name) for name in NOTHING_SEEN}
        if rule:
            point = link.points[0] | ({"delta": rule.delta} if rule.delta else {})
            scope = scope_of(as_numbers(kind, link.parameters | point), block.columns())
            verdicts = select_one(kind, rule.check).verdicts(scope)
            taken, state["stopped"], state["stop_violations"], state["stop_judged"] = follow_rule(
                rule, verdicts, link.stop_violations, link.stop_judged
            )
            block = block.between(block.start, block.start + taken)
        columns = block.columns()
        groups += [(as_numbers(kind, link.parameters | point), columns) for point in link.points]
        moved.append(
            (link, state | {"seen": block.stop, "errors": link.errors + len(block.errors)})
        )
    if not moved:
        return []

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
    return [link.cell_id for link, _ in stopped]


def forget(connection: Connection, id: str, cell_id: int | None = None) -> None:
    """Drop an experiment's counts for one cell, or for all, so that they are built again."""
    chosen = experiment_cells.update().where(_links.experiment_id == id).values(NOTHING_SEEN)
    connection.execute(chosen if cell_id is None else chosen.where(_links.cell_id == cell_id))
    requests.recount_totals(connection, id)
