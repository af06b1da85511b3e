"""Summaries of an experiment's statistics, cell by cell."""

from collections.abc import Sequence
from typing import Any

from trifact.common.errors import InputError, unknown
from trifact.inference.moments import summarise
from trifact_service.results.view import Member, View
from trifact_service.store.rows import read_seconds

_VALUES_IN_MEMORY = 2**24


def statistic_names(view: View, wanted: Sequence[str] | None) -> list[str]:
    for name in wanted or ():
        if name not in view.kind.statistics:
            raise InputError("statistic", unknown("statistic", name, view.kind.statistics))
    view.require_measured(wanted or (), "statistic")
    return list(dict.fromkeys(wanted or view.design.statistics))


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


def timings(view: View, members: Sequence[Member]) -> list[dict[str, Any]]:
    """The CPU seconds of each cell's trials. Those stored by the first release have none."""
    prefixes = view.prefixes(members)
    with view.archive.database.reading() as connection:
        return [
            {"cell": member.position, "parameters": member.labels}
            | {
                "cpu_seconds": summarise(
                    read_seconds(connection, member.cell_id, prefixes[member.position].seen)
                )
            }
            for member in members
        ]
