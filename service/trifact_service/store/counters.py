"""Move an experiment's prefix of each cell forward, together with its counts."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
from sqlalchemy import Connection, Row, Select, bindparam, func, select

from trifact.checks.check import Verdicts
from trifact.checks.vocabulary import failed
from trifact.common.arrays import Flags, Integers
from trifact.inference.stopping import follow_rule
from trifact.inference.tally import (
    ERRORS,
    UNDEFINED,
    VIOLATIONS,
    Columns,
    Numbers,
    length,
    tally,
)
from trifact.study.cells import Cell
from trifact.study.counting import GIVE_UP_AFTER
from trifact.study.parts import Measure
from trifact.study.selection import select_one
from trifact.study.spec import Stop
from trifact.study.trial_block import TrialBlock, columns_of
from trifact_service.common.problems import NotFound
from trifact_service.store import requests
from trifact_service.store.designs import Design, ExperimentRow, design_of
from trifact_service.store.links import (
    NOTHING_SEEN,
    ROWS_PER_STATEMENT,
    decode_counts,
    encode_counts,
    outdated,
    wanted_trials,
)
from trifact_service.store.rows import read_columns, read_listed
from trifact_service.store.schema import ACTIVE, cells, experiment_cells, series

SeriesKey = tuple[int, str]  # a cell's id, and a measure's table
Link = Row[Any]

# One transaction does about a second of work, in units of one trial judged at one point.
_WORK_PER_ADVANCE = 600_000
_WORK_TO_READ_A_TRIAL = 10
_WORK_PER_POINT = 50

_links = experiment_cells.c
_LINKS = select(experiment_cells, *cells.c["kind", "seed", "parameters"]).join(cells)
SAVE = experiment_cells.update().where(
    _links.experiment_id == bindparam("experiment"), _links.position == bindparam("at")
)


def behind(
    connection: Connection, experiment: ExperimentRow, cell_ids: Sequence[int] | None = None
) -> Sequence[Link]:
    """The experiment's links to cells that hold trials which it wants and has not seen.

    `stored` is the shortest prefix among its measures.
    """
    own = (
        series.c.cell_id == _links.cell_id,
        series.c.table_name.in_(design_of(experiment).tables),
    )
    stored = select(func.min(series.c.stored)).where(*own).scalar_subquery()
    query = _LINKS.add_columns(stored.label("stored"))
    if (keep := design_of(experiment).keep) is not None:
        query = query.where(_links.seen < keep)
    query = query.where(
        ~_links.stopped, _links.seen < wanted_trials(experiment), _links.seen < stored
    )
    return links_to(connection, experiment, cell_ids, query)


def links_to(
    connection: Connection,
    experiment: ExperimentRow,
    cell_ids: Sequence[int] | None,
    query: Select[Any] = _LINKS,
) -> Sequence[Link]:
    """Without those whose counts are about to be built again."""
    query = query.where(
        (_links.seen == 0) | (_links.fingerprint == design_of(experiment).fingerprint)
    )
    if cell_ids is None:
        query = query.where(_links.experiment_id == experiment.id).limit(5 * ROWS_PER_STATEMENT)
        return connection.execute(query).all()
    # The concatenation keeps SQLite from walking all the experiment's links by their primary key.
    query = query.where(_links.experiment_id + "" == experiment.id)
    starts = range(0, len(cell_ids), ROWS_PER_STATEMENT)
    chunks = (_links.cell_id.in_(cell_ids[at : at + ROWS_PER_STATEMENT]) for at in starts)
    return [link for chunk in chunks for link in connection.execute(query.where(chunk))]


def advance(
    connection: Connection,
    experiment: ExperimentRow,
    links: Sequence[Link],
    fresh: Mapping[SeriesKey, TrialBlock],
) -> tuple[list[int], bool]:
    """Count each link's next trials, from `fresh` if they are there.

    Returns the cells that stop, and whether any link is left behind for lack of time.
    """
    design = design_of(experiment)
    names = set[str]().union(*(check.statistics for check in design.checks))
    budget, groups, moved, left_behind = _WORK_PER_ADVANCE, [], [], False
    for link in links:
        if budget <= 0:
            left_behind = True
            break
        at_hand = {
            measure: block
            for measure in design.measures
            if (block := fresh.get((link.cell_id, measure.table))) and block.start <= link.seen
        }
        available = design.rows_of(min(link.stored, link.wanted or experiment.trials))
        cost = len(link.points) + _WORK_TO_READ_A_TRIAL * (len(at_hand) < len(design.measures))
        end = min(available, link.seen + 1 + budget // cost)
        budget -= cost * (end - link.seen) + _WORK_PER_POINT * len(link.points)
        left_behind |= end < available
        columns: dict[str, Any] = {}
        for measure in design.measures:
            if (block := at_hand.get(measure)) and block.stop >= end:
                columns |= block.between(link.seen, end).columns(measure)
            else:
                columns |= read_columns(connection, measure, link.cell_id, link.seen, end, names)
        counts = decode_counts(link.counts, len(link.points), len(design.checks))
        verdicts = partial(_verdicts, design, link, columns)
        so_far = link.seen, link.errors, counts
        last = last_trial(experiment, link, *so_far, _error_rows(design, columns), verdicts)
        if last is not None:
            columns = {name: column[: last + 1] for name, column in columns.items()}
        groups += _groups(design, link, columns)
        state = {"stopped": last is not None, "seen": link.seen + length(columns)}
        state["errors"] = link.errors + int(_error_rows(design, columns).sum())
        moved.append((link, counts, state))
    if not moved:
        return [], False

    added, first = tally(design.checks, groups), 0
    moved = [
        (link, counts + added[first : (first := first + len(counts))], state)
        for link, counts, state in moved
    ]
    return save(connection, experiment, moved), left_behind


def save(
    connection: Connection,
    experiment: ExperimentRow,
    moved: Sequence[tuple[Link, Integers, dict[str, Any]]],
) -> list[int]:
    """Write links' new counts and states, and the totals. Returns the cells that stop."""
    if not moved:
        return []
    shared = {"experiment": experiment.id, "fingerprint": design_of(experiment).fingerprint}
    states = [
        state | shared | {"at": link.position, "counts": encode_counts(counts)}
        for link, counts, state in moved
    ]
    connection.execute(SAVE, states)
    stopped = [(link, state) for link, _, state in moved if state["stopped"]]
    requests.update(
        connection,
        experiment.id,
        trials_done=experiment.trials_done + sum(s["seen"] - link.seen for link, _, s in moved),
        trials_total=experiment.trials_total
        - sum((link.wanted or experiment.trials) - state["seen"] for link, state in stopped),
        errors=experiment.errors + sum(s["errors"] - link.errors for link, _, s in moved),
    )
    return [link.cell_id for link, _ in stopped]


def last_trial(
    row: ExperimentRow,
    link: Link,
    seen: int,
    errors: int,
    counts: Integers,
    error_rows: Flags,
    verdicts: Callable[[int, int], Verdicts],
) -> int | None:
    """The place among the next trials at which the cell ends, if it does.

    `verdicts(point, check)` are theirs, and `seen`, `errors` and `counts` are of those before.
    """
    lacking = GIVE_UP_AFTER - seen
    if 0 < lacking <= len(error_rows) and errors == seen and error_rows[:lacking].all():
        places = np.ndindex(counts.shape[:2])
        totals = (counts[at][ERRORS] + verdicts(*at).errors[:lacking].sum() for at in places)
        if all(total == GIVE_UP_AFTER for total in totals):
            return lacking - 1
    if not row.spec["stop"]:
        return None
    # The rule's check and Δ are always among those counted.
    design, rule = design_of(row), Stop(**row.spec["stop"])
    slot = design.check_ids.index(select_one(design.kind, rule.check).id)
    at = next(i for i, point in enumerate(link.points) if rule.delta in (None, point.get("delta")))
    so_far = counts[at, slot]
    judged = seen - so_far[UNDEFINED] - so_far[ERRORS]
    taken, is_met, *_ = follow_rule(rule, verdicts(at, slot), so_far[VIOLATIONS], judged)
    return taken - 1 if is_met else None


def _verdicts(design: Design, link: Link, columns: Columns, point: int, slot: int) -> Verdicts:
    cell, check = Cell(link.kind, link.seed, link.parameters), design.checks[slot]
    return check.verdicts(check.scope(design.kind.numbers(cell, link.points[point]), columns))


def _groups(design: Design, link: Link, columns: Columns) -> list[tuple[Numbers, Columns]]:
    cell = Cell(link.kind, link.seed, link.parameters)
    return [(design.kind.numbers(cell, point), columns) for point in link.points]


def _error_rows(design: Design, columns: Columns) -> Flags:
    return reduce(np.logical_or, (columns[failed(measure.name)] for measure in design.measures))


def mend(connection: Connection, cell_id: int, measure: Measure, indices: Sequence[int]) -> None:
    """These error rows of a measure have become trials. Correct the counts of all who saw them."""
    for link in connection.execute(_LINKS.where(cells.c.id == cell_id)).all():
        try:
            row = requests.find(connection, link.experiment_id)
        except NotFound:  # it is being deleted
            continue
        design = design_of(row)
        if measure.table not in design.tables:
            continue
        if seen := sorted(index for index in indices if index < design.rows_of(link.seen)):
            blocks = [read_listed(connection, own, cell_id, seen) for own in design.measures]
            after = columns_of(design.measures, blocks)
            mended = len(seen) - int(_error_rows(design, after).sum())
            state = {"experiment": row.id, "at": link.position, "errors": link.errors - mended}
            requests.update(connection, row.id, errors=row.errors - mended)
            if row.spec["stop"] or link.stopped or link.fingerprint != design.fingerprint:
                # The stopping index may move, so these counts must be built from the start.
                connection.execute(SAVE, state | {"fingerprint": ""})
                if row.status in (*ACTIVE, "completed"):
                    requests.reopen(connection, row)
                continue
            before = after | {failed(measure.name): np.ones(len(seen), dtype=bool)}
            counts = decode_counts(link.counts, len(link.points), len(design.checks))
            counts = counts + tally(design.checks, _groups(design, link, after))
            counts -= tally(design.checks, _groups(design, link, before))
            connection.execute(SAVE, state | {"counts": encode_counts(counts)})
        if not connection.execute(select(_links.position).where(*outdated(row)).limit(1)).first():
            requests.settle(connection, row.id)


def forget_outdated(connection: Connection, row: ExperimentRow) -> None:
    """Drop the counts that other formulas made, so that the scheduler builds them again."""
    stale = experiment_cells.update().where(*outdated(row)).values(NOTHING_SEEN)
    if connection.execute(stale).rowcount:
        requests.recount_totals(connection, row.id)


def keep_rebuilt(
    connection: Connection, row: ExperimentRow, rebuilt: Sequence[tuple[Link, Integers]]
) -> None:
    """Keep counts that a reader has built, unless their trials have changed or are about to."""
    now = requests.find(connection, row.id)
    if now.status not in ACTIVE and (now.revision, now.errors) == (row.revision, row.errors):
        shared = {"experiment": row.id, "fingerprint": design_of(row).fingerprint}
        states = [
            shared | {"at": link.position, "counts": encode_counts(counts), "counted": link.seen}
            for link, counts in rebuilt
        ]
        connection.execute(SAVE.where(_links.seen == bindparam("counted")), states)
