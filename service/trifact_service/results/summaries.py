"""Summaries of an experiment's statistics, cell by cell."""

from collections.abc import Sequence
from typing import Any

from trifact.common.errors import InputError, unknown
from trifact.inference.moments import Spool
from trifact_service.common.errand import errand
from trifact_service.results.member import Member
from trifact_service.results.view import TRIALS_PER_READ, View
from trifact_service.store.rows import read_seconds

_SPOOLS_AT_ONCE = 16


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
        step = len(names) if seen <= TRIALS_PER_READ else _SPOOLS_AT_ONCE
        for first in range(0, len(names), step):
            spools = {name: Spool() for name in names[first : first + step]}
            for _, columns in view.blocks(member, seen, spools):
                for name, spool in spools.items():
                    spool.add(columns[name])
            found |= {name: spool.summary() for name, spool in spools.items()}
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
    prefixes, rows = view.prefixes(members), []
    for member in members:
        seen, spool = prefixes[member.position].seen, Spool()
        for start in range(0, seen, TRIALS_PER_READ):
            stop = min(start + TRIALS_PER_READ, seen)
            errand().take_turn(stop - start)
            with view.archive.database.reading() as connection:
                spool.add(read_seconds(connection, member.cell_id, start, stop))
        rows.append(
            {"cell": member.position, "parameters": member.labels, "cpu_seconds": spool.summary()}
        )
    return rows
