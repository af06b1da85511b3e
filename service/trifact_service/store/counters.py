"""Move an experiment's prefix of each cell forward, together with its counts."""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
from sqlalchemy import Connection, Row, bindparam, func, select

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
from trifact.study.parts import Measure
from trifact.study.selection import select_one
from trifact.study.spec import Stop
from trifact.study.trial_block import TrialBlock, columns_of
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

# A cell is given up when this many trials, its first, are errors in every check.
GIVE_UP_AFTER = 32
# One transaction does about a second of work, in units of one trial judged at one point.
_WORK_PER_ADVANCE = 600_000
_WORK_TO_READ_A_TRIAL = 10
_WORK_PER_POINT = 50

_links = experiment_cells.c
_LINKS = select(experiment_cells, *cells.c["kind", "seed", "parameters"]).join(cells)
_SAVE = experiment_cells.update().where(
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
    query = query.where(
        ~_links.stopped, _links.seen < wanted_trials(experiment), _links.seen < stored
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
    design, rule = (
        design_of(experiment),
        experiment.spec["stop"] and Stop(**experiment.spec["stop"]),
    )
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
        available = min(link.stored, link.wanted or experiment.trials)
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
        last = _last_trial(design, rule, link, counts, columns)
        if last is not None:
            columns = {name: column[: last + 1] for name, column in columns.items()}
        groups += _groups(design, link, columns)
        state = {"experiment": experiment.id, "at": link.position, "stopped": last is not None}
        state["seen"] = link.seen + length(columns)
        state["errors"] = link.errors + int(_error_rows(design, columns).sum())
        moved.append((link, counts, state))
    if not moved:
        return [], False

    added, first = tally(design.checks, groups), 0
    for _, counts, state in moved:
        total = counts + added[first : (first := first + len(counts))]
        state |= {"counts": encode_counts(total), "fingerprint": design.fingerprint}
    connection.execute(_SAVE, [state for _, _, state in moved])
    stopped = [(link, state) for link, _, state in moved if state["stopped"]]
    requests.update(
        connection,
        experiment.id,
        trials_done=experiment.trials_done + sum(s["seen"] - link.seen for link, _, s in moved),
        trials_total=experiment.trials_total
        - sum((link.wanted or experiment.trials) - state["seen"] for link, state in stopped),
        errors=experiment.errors + sum(s["errors"] - link.errors for link, _, s in moved),
    )
    return [link.cell_id for link, _ in stopped], left_behind


def _last_trial(
    design: Design, rule: Stop | None, link: Link, counts: Integers, columns: Columns
) -> int | None:
    """The place among these trials at which the cell ends, if it does."""
    lacking = GIVE_UP_AFTER - link.seen
    if 0 < lacking <= length(columns) and link.errors == link.seen:
        first = {name: column[:lacking] for name, column in columns.items()}
        if _error_rows(design, first).all():
            total = counts + tally(design.checks, _groups(design, link, first))
            if (total[..., ERRORS] == GIVE_UP_AFTER).all():
                return int(lacking - 1)
    if rule is None:
        return None
    # The rule's check and Δ are always among those counted.
    check = select_one(design.kind, rule.check)
    at = next(i for i, point in enumerate(link.points) if rule.delta in (None, point.get("delta")))
    so_far = counts[at, design.check_ids.index(check.id)]
    verdicts = check.verdicts(check.scope(*_groups(design, link, columns)[at]))
    judged = link.seen - so_far[UNDEFINED] - so_far[ERRORS]
    taken, is_met, *_ = follow_rule(rule, verdicts, so_far[VIOLATIONS], judged)
    return taken - 1 if is_met else None


def _groups(design: Design, link: Link, columns: Columns) -> list[tuple[Numbers, Columns]]:
    cell = Cell(link.kind, link.seed, link.parameters)
    return [(design.kind.numbers(cell, point), columns) for point in link.points]


def _error_rows(design: Design, columns: Columns) -> Flags:
    return reduce(np.logical_or, (columns[failed(measure.name)] for measure in design.measures))


def mend(connection: Connection, cell_id: int, measure: Measure, indices: Sequence[int]) -> None:
    """These error rows of a measure have become trials. Correct the counts of all who saw them."""
    for link in connection.execute(_LINKS.where(cells.c.id == cell_id)).all():
        row = requests.find(connection, link.experiment_id)
        design = design_of(row)
        if measure.table not in design.tables:
            continue
        if seen := sorted(index for index in indices if index < link.seen):
            blocks = [read_listed(connection, own, cell_id, seen) for own in design.measures]
            after = columns_of(design.measures, blocks)
            mended = len(seen) - int(_error_rows(design, after).sum())
            state = {"experiment": row.id, "at": link.position, "errors": link.errors - mended}
            requests.update(connection, row.id, errors=row.errors - mended)
            if row.spec["stop"] or link.stopped or link.fingerprint != design.fingerprint:
                # The stopping index may move, so these counts must be built from the start.
                connection.execute(_SAVE, state | {"fingerprint": ""})
                if row.status in (*ACTIVE, "completed"):
                    requests.reopen(connection, row)
                continue
            before = after | {failed(measure.name): np.ones(len(seen), dtype=bool)}
            counts = decode_counts(link.counts, len(link.points), len(design.checks))
            counts = counts + tally(design.checks, _groups(design, link, after))
            counts -= tally(design.checks, _groups(design, link, before))
            connection.execute(_SAVE, state | {"counts": encode_counts(counts)})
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
        connection.execute(_SAVE.where(_links.seen == bindparam("counted")), states)
