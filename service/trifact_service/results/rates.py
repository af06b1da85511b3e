"""Violation rates: from the stored counts where those apply, and from the trials where not."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import count as count_from
from itertools import islice
from typing import Any, TypeVar

import numpy as np

from trifact.checks.check import Check
from trifact.common.arrays import Integers
from trifact.common.errors import InputError
from trifact.inference.delta import smallest_delta
from trifact.inference.tally import (
    COUNTS,
    length,
    rate_rows,
    tally,
)
from trifact.study.plan import Point
from trifact_service.common.errand import errand
from trifact_service.common.problems import Unavailable
from trifact_service.results.member import Member, Target
from trifact_service.results.rare_rates import rare_rows
from trifact_service.results.view import View
from trifact_service.store.counters import keep_rebuilt
from trifact_service.store.links import decode_counts
from trifact_service.store.schema import ACTIVE

Row = dict[str, Any]
Item = TypeVar("Item")
_Wanted = dict[Member, tuple[int, list[tuple[int, Point]]]]  # trials, and each point with its place

CURVE_DELTAS = [0.001, 0.002, 0.005, *(step / 100 for step in (*range(1, 50), *range(50, 100, 5)))]
_TARGETS_PER_PASS = 1000
_VERDICTS_PER_TURN = 2**21


def curve_deltas(view: View) -> list[float]:
    """A sampler's curve ends at the largest Δ that it aimed at."""
    aimed = {own.cell.parameters.get("delta") for own in view.members if own.aim} - {None}
    if not aimed:
        return CURVE_DELTAS
    ends = sorted(filter(None, aimed))
    return sorted({*ends, *(delta for delta in CURVE_DELTAS if delta < ends[-1])})


def count(
    view: View, targets: Sequence[Target], checks: Sequence[Check]
) -> tuple[Integers, list[int]]:
    """Counts of shape (targets, checks, COUNTS), and the number of trials behind each target."""
    counts, trials, wanted = _counted_already(view, targets, checks)
    _count_from_trials(view, wanted, checks, counts)
    return counts, trials


def leave_note(view: View, checks: Sequence[Check]) -> None:
    """Leave now the note that counting every target would, for an answer that is streamed."""
    if view.design.keep is not None and not view.design.sampler:
        for targets in in_passes(view.targets()):
            _counted_already(view, targets, checks)


def _counted_already(
    view: View, targets: Sequence[Target], checks: Sequence[Check]
) -> tuple[Integers, list[int], _Wanted]:
    """What `count` gives from the stored counts alone, and what it has still to count."""
    own = view.design.check_ids
    slots = {id: slot for slot, id in enumerate(own)}
    kept = all(check.id in slots for check in checks)
    counted = (member for member, point in targets if kept and point in member.points)
    stored = _kept_counts(view, list(dict.fromkeys(counted)))
    prefixes = view.prefixes(member for member, _ in targets if member not in stored)
    trials, seen = [], dict[Member, int]()
    counts = np.zeros((len(targets), len(checks), len(COUNTS)), dtype=np.int64)
    chosen = np.array([slots.get(check.id, 0) for check in checks], dtype=int)
    uncounted: dict[Member, list[tuple[int, Point]]] = {}
    for at, (member, point) in enumerate(targets):
        if member in stored and point in member.points:
            counts[at] = stored[member][1][member.points.index(point), chosen]
            trials.append(stored[member][0])
        else:
            is_known = member in stored
            seen[member] = (
                view.rows_of(stored[member][0]) if is_known else prefixes[member.position].seen
            )
            trials.append(seen[member])
            uncounted.setdefault(member, []).append((at, point))
    return counts, trials, {member: (seen[member], own) for member, own in uncounted.items()}


def _kept_counts(view: View, members: Sequence[Member]) -> dict[Member, tuple[int, Integers]]:
    """Each cell's prefix and counts. Those that other formulas made are built again, and kept."""
    try:
        checks, fingerprint = view.design.checks, view.design.fingerprint
    except InputError:  # the spec names a check that this version no longer has
        return {}
    links, found, rebuilt = view.counts(members), {}, []
    stale = [m for m in members if links[m.position].fingerprint != fingerprint]
    places = count_from()
    wanted = {
        m: (view.rows_of(links[m.position].seen), [(next(places), p) for p in m.points])
        for m in stale
    }
    fresh = np.zeros((next(places), len(checks), len(COUNTS)), dtype=np.int64)
    _count_from_trials(view, wanted, checks, fresh)
    for member in members:
        link = links[member.position]
        if member in wanted:
            counts = fresh[[at for at, _ in wanted[member][1]]]
            rebuilt += [(link, counts)] * (0 < link.seen == wanted[member][0])
            found[member] = wanted[member][0], counts
        else:
            found[member] = link.seen, decode_counts(link.counts, len(member.points), len(checks))
    if rebuilt and view.row.status not in ACTIVE:
        with suppress(Unavailable), view.archive.database.writing() as connection:
            keep_rebuilt(connection, view.row, rebuilt)
    return found


def _count_from_trials(
    view: View, wanted: _Wanted, checks: Sequence[Check], counts: Integers
) -> None:
    if not checks:
        return
    names = frozenset().union(*(check.statistics for check in checks))
    groups, places, size = [], list[int](), 0
    for member, (seen, points) in wanted.items():
        numbers = [member.numbers(point) for _, point in points]
        for _, columns in view.blocks(member, seen, names):
            for (at, _), values in zip(points, numbers, strict=True):
                groups.append((values, columns))
                places.append(at)
                if (size := size + length(columns) * len(checks)) >= _VERDICTS_PER_TURN:
                    errand().take_turn()
                    np.add.at(counts, places, tally(checks, groups))
                    groups, places, size = [], [], 0
    if groups:
        np.add.at(counts, places, tally(checks, groups))


def label(member: Member, point: Point, check: Check) -> Row:
    return {"cell": member.position, "parameters": point, "check": check.id}


def rows_for(view: View, targets: Sequence[Target], checks: Sequence[Check]) -> list[Row]:
    if view.design.sampler:
        return rare_rows(view, targets, checks)
    counts, trials = count(view, targets, checks)
    each = [seen for seen in trials for _ in checks]
    numbers = rate_rows(counts.reshape(-1, len(COUNTS)), each, list(map(view.interval, each)))
    labels = (label(member, point, check) for member, point in targets for check in checks)
    return [first | second for first, second in zip(labels, numbers, strict=True)]


def in_passes(targets: Iterable[Item], size: int = _TARGETS_PER_PASS) -> Iterator[list[Item]]:
    remaining = iter(targets)
    while some := list(islice(remaining, size)):
        if len(some) == size:
            errand().take_turn()
        yield some


def page_of(
    every: Iterable[Item], per_target: int, offset: int, limit: int
) -> tuple[list[Item], slice, bool]:
    """The targets behind a page of rows, the page's place among their rows, and if more follow."""
    if not per_target:
        return [], slice(0), False
    first, skipped = divmod(offset, per_target)
    needed = -(-(skipped + limit) // per_target)
    targets = list(islice(every, first, first + needed + 1))
    more = len(targets) * per_target > skipped + limit
    return targets[:needed], slice(skipped, skipped + limit), more


def rates_page(
    view: View, checks: Sequence[Check], offset: int, limit: int
) -> tuple[list[Row], bool]:
    targets, page, more = page_of(view.targets(), len(checks), offset, limit)
    return rows_for(view, targets, checks)[page], more


def smallest_deltas(
    view: View, targets: Sequence[Target], checks: Sequence[Check], share: float
) -> list[Row]:
    """`delta_x` and `delta_y` move with Δ unless the spec or the query fixes them."""
    prefixes, rows = view.prefixes(member for member, _ in targets), []
    for member, point in targets:
        seen = prefixes[member.position].seen
        others = {name: value for name, value in point.items() if name != "delta"}
        for check in checks:
            counts_at = partial(_counts_at, view, member, seen, point, check)
            found = smallest_delta(counts_at, seen, share, view.interval(seen))
            described = {"share": share, "trials": seen, "interval": view.interval(seen)}
            rows.append(label(member, others, check) | described | found)
    return rows


def _counts_at(
    view: View, member: Member, seen: int, point: Point, check: Check, deltas: Sequence[float]
) -> Integers:
    counts = np.zeros((len(deltas), 1, len(COUNTS)), dtype=np.int64)
    points = list(enumerate(point | {"delta": delta} for delta in deltas))
    _count_from_trials(view, {member: (seen, points)}, [check], counts)
    return counts[:, 0]
