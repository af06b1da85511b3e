"""Add what the workers have counted past a cell's rows, and reuse what another experiment has."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, select

from trifact.study.counting import KEPT_CAUSES, KEPT_VIOLATIONS, CountedBlock
from trifact_service.store import counters, requests
from trifact_service.store.designs import ExperimentRow, design_of
from trifact_service.store.links import NOTHING_SEEN, decode_counts
from trifact_service.store.schema import experiment_cells, experiments

_links = experiment_cells.c


def add_counted(
    connection: Connection, row: ExperimentRow, blocks: Mapping[int, Sequence[CountedBlock]]
) -> tuple[dict[int, int], list[int]]:
    """Each cell's blocks follow one another. They wait until its prefix has reached them.

    Returns how far each cell has now been seen, and the cells that stop.
    """
    design, seen, moved = design_of(row), {}, []
    for link in counters.links_to(connection, row, list(blocks)):
        counts = decode_counts(link.counts, len(link.points), len(design.checks))
        state: dict[str, Any] = {name: getattr(link, name) for name in NOTHING_SEEN}
        kept: dict[str, Any] = {"causes": [], "violating": {}} | (link.samples or {})
        for block in blocks[link.cell_id]:
            if (
                block.start != state["seen"]
                or state["stopped"]
                or block.stop > (link.wanted or row.trials)
            ):
                continue
            if block.bits is not None:
                so_far = state["seen"], state["errors"], counts
                last = counters.last_trial(row, link, *so_far, block.error_rows(), block.verdicts)
                if last is not None:
                    block, state["stopped"] = block.until(block.start + last + 1), True
            counts = counts + block.counts
            state |= {"seen": block.stop, "errors": state["errors"] + block.errors}
            kept["causes"] = [*kept["causes"], *block.causes][:KEPT_CAUSES]
            for (point, check), indices in block.violating.items():
                earlier = kept["violating"].get(key := f"{point} {check}", [])
                kept["violating"][key] = (earlier + indices)[:KEPT_VIOLATIONS]
        seen[link.cell_id] = state["seen"]
        if state["seen"] > link.seen:
            moved.append((link, counts, state | {"samples": kept}))
    return seen, counters.save(connection, row, moved)


def adopt_counts(connection: Connection, row: ExperimentRow) -> bool:
    """Start each untouched link from another experiment's counts of the same question."""
    design, other = design_of(row), experiment_cells.alias()
    if row.spec.get("solve"):
        return False  # its links gain points, and each wants its own number of trials
    if design.runs_plugins and not design.rows_of(row.trials):
        return False  # there are no rows by which to audit them
    sharing = experiment_cells.join(other, other.c.cell_id == _links.cell_id)
    usable = (
        *(_links.experiment_id == row.id, _links.seen == 0),
        *(other.c.seen.between(1, row.trials), other.c.fingerprint == design.fingerprint),
    )
    donors = select(other.c.experiment_id).select_from(sharing).where(*usable)
    alike = [
        donor.id
        for donor in connection.execute(select(experiments).where(experiments.c.id.in_(donors)))
        if all(donor.spec.get(key) == row.spec.get(key) for key in ("stop", "keep"))
        and donor.design["measures"] == row.design["measures"]
        and donor.design["versions"] == row.design["versions"]
    ][-50:]
    query = select(_links.position.label("at"), _links.points.label("own"), other)
    query = query.select_from(sharing).where(*usable, other.c.experiment_id.in_(alike))
    states = {
        link.at: {name: getattr(link, name) for name in NOTHING_SEEN}
        | {"experiment": row.id, "at": link.at}
        for link in (connection.execute(query.order_by(other.c.seen)) if alike else ())
        # Errors that were only counted cannot be tried again, except by counting afresh.
        if link.own == link.points and not (link.samples and link.samples["causes"])
    }
    if states:
        connection.execute(counters.SAVE, list(states.values()))
        requests.recount_totals(connection, row.id)
        requests.settle(connection, row.id)
    return bool(states)
