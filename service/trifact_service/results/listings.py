"""Lists of an experiment's trials, and summaries of their statistics."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from trifact.bounds.checks import Check
from trifact.bounds.statistics import STATISTICS
from trifact.errors import InputError, unknown
from trifact.inference.summary import summarise
from trifact.inference.tally import scope_of
from trifact.spec.plan import Point
from trifact.trial_block import TrialBlock
from trifact_service.results.rates import Row, in_passes
from trifact_service.results.view import Member, View
from trifact_service.store.trials import read_listed

_VALUES_IN_MEMORY = 2**24


def trials_page(
    view: View, violated: Check | None, after: tuple[int, int], from_index: int, limit: int
) -> tuple[list[Row], tuple[int, int] | None]:
    """A page of trials from the place (target, index), and the place of the next page.

    Each trial is listed once, judged at its cell's first point. With `violated`, it is listed for
    each point at which it violates that check, so the list agrees with the rates.
    """
    checks, rows = view.checks(), list[Row]()
    for number, member, point, indices in _places(view, violated, after, from_index, limit + 1):
        room = limit - len(rows)
        if room:
            rows += _describe(view, member, point, indices[:room], checks)
        if len(indices) > room:
            return rows, (number, indices[room])
    return rows, None


def _places(
    view: View, violated: Check | None, after: tuple[int, int], from_index: int, at_most: int
) -> Iterator[tuple[int, Member, Point, Sequence[int]]]:
    number, start = after[0], max(after[1], from_index)
    targets = view.targets() if violated else ((m, view.points(m)[0]) for m in view.members)
    for some in in_passes(islice(targets, number, None), 100):
        prefixes = view.prefixes(member for member, _ in some)
        for member, point in some:
            seen = prefixes[member.position].seen
            if violated is None:
                yield number, member, point, range(start, seen)[:at_most]
            else:
                for first, columns in view.blocks(member, seen, violated.statistics, start):
                    verdicts = violated.verdicts(scope_of(member.numbers(point), columns))
                    indices = first + np.flatnonzero(verdicts.violations)
                    yield number, member, point, indices[indices >= start][:at_most].tolist()
            number, start = number + 1, from_index


def _describe(
    view: View, member: Member, point: Point, indices: Sequence[int], checks: Sequence[Check]
) -> list[Row]:
    if not indices:
        return []
    kind = view.row.kind
    with view.archive.database.reading() as connection:
        values, causes = read_listed(connection, kind, member.cell_id, indices)
    block = TrialBlock(kind, 0, values, {at: cause for at, cause in enumerate(causes) if cause})
    scope = scope_of(member.numbers(point), block.columns())
    violated = np.column_stack([check.verdicts(scope).violations for check in checks])
    ids = np.array([check.id for check in checks], dtype=object)
    return [
        {"cell": member.position, "parameters": point, "index": index, "error": cause}
        | {
            "statistics": dict(zip(STATISTICS[kind], row, strict=True)),
            "violated": ids[flags].tolist(),
        }
        for index, cause, row, flags in zip(indices, causes, values.tolist(), violated, strict=True)
    ]


def statistic_names(kind: str, wanted: Sequence[str] | None) -> list[str]:
    for name in wanted or ():
        if name not in STATISTICS[kind]:
            raise InputError("statistic", unknown("statistic", name, STATISTICS[kind]))
    return list(dict.fromkeys(wanted or STATISTICS[kind]))


def summaries(view: View, members: Sequence[Member], names: Sequence[str]) -> list[dict[str, Any]]:
    prefixes, rows = view.prefixes(members), []
    for member in members:
        seen, found = prefixes[member.position].seen, dict[str, Any]()
        step = max(1, _VALUES_IN_MEMORY // max(seen, 1))  # quantiles need whole columns
        for first in range(0, len(names), step):
            some = names[first : first + step]
            columns = view.whole_columns(member, seen, some)
            found |= {name: summarise(columns.pop(name)) for name in some}
        rows.append(
            {
                "cell": member.position,
                "parameters": member.labels,
                "trials": seen,
                "statistics": found,
            }
        )
    return rows
