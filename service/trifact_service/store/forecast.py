"""What a plan will cost in time and disk, beyond the trials that are stored already."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, select

from trifact.common.errors import InputError
from trifact.inference.tally import COUNTS
from trifact.study.parts import Measure
from trifact.study.plan import Plan
from trifact_service.common.formatting import size_text
from trifact_service.store.database import Database
from trifact_service.store.designs import Design, ExperimentRow, design_of
from trifact_service.store.links import ROWS_PER_STATEMENT
from trifact_service.store.schema import cells, series

_BYTES_A_CELL = 700


@dataclass(frozen=True)
class Forecast:
    """`cpu_seconds` is None for a plug-in, whose speed is unknown, and for a search."""

    cpu_seconds: float | None
    bytes: int


def row_bytes(measures: Sequence[Measure]) -> int:
    return sum(25 + 9 * len(measure.statistics) + 30 * measure.timed for measure in measures)


def forecast(connection: Connection, plan: Plan, design: Design) -> Forecast:
    trials, rows, seconds, size = plan.spec.trials, design.rows_of(plan.spec.trials), 0.0, 0
    for first in range(0, len(plan.cells), ROWS_PER_STATEMENT):
        some = plan.cells[first : first + ROWS_PER_STATEMENT]
        found = select(cells.c.key, series.c.table_name, series.c.stored).join(series)
        found = found.where(cells.c.key.in_([planned.cell.key for planned in some]))
        stored = {(key, table): count for key, table, count in connection.execute(found)}
        for planned in some:
            setting = plan.kind.setting(planned.cell)
            size += _BYTES_A_CELL + 8 * len(planned.points) * len(plan.checks) * len(COUNTS)
            for measure in plan.measures:
                lacking = max(rows - stored.get((planned.cell.key, measure.table), 0), 0)
                size += lacking * row_bytes([measure])
                seconds += (lacking + trials - rows) * plan.kind.cost(setting, measure).seconds
    return Forecast(None if design.runs_plugins or plan.spec.solve else seconds, size)


def growth(row: ExperimentRow, trials: int) -> int:
    """The bytes that an extension to so many trials adds."""
    design = design_of(row)
    rows = design.rows_of(trials) - design.rows_of(row.trials)
    return int(row.outline["cells"] * rows * row_bytes(design.measures))


def refuse_if_no_room(database: Database, spec: Mapping[str, Any], size: int) -> None:
    """Only for SQLite: a PostgreSQL server does not tell how much room it has.

    Under a rule or a search, `trials` is a cap that few cells reach.
    """
    if not database.is_sqlite or spec.get("stop") or spec.get("solve"):
        return
    free = shutil.disk_usage(Path(str(database.url.database)).parent).free
    with database.reading() as connection:
        reusable = "SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size"
        free += connection.exec_driver_sql(reusable).scalar_one()
    if size > free:
        raise InputError(
            "trials",
            f"their rows would take {size_text(size)}, and the database's disk has "
            f"{size_text(free)} free; add `keep: 10000` to the spec, to store that many rows of "
            "each cell and only count the rest",
        )
