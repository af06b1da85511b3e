"""The verb that tries plug-ins before a long run."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from trifact_service.cli.connection import read_spec
from trifact_service.cli.options import Format, Output
from trifact_service.cli.printing import emit, print_table
from trifact_service.common.problems import ServiceError
from trifact_service.common.records import Record


def check_plugin(
    file: Annotated[Path, Argument(help="A file of plug-ins.", metavar="FILE")],
    spec: Annotated[
        Path | None, Option(help="Try them in this spec's cells, not at their defaults.")
    ] = None,
    trials: Annotated[int, Option(min=2, max=10_000, help="For each, run twice.")] = 8,
    format: Output = Format.table,
) -> None:
    """Try each plug-in of a file: do its trials work and repeat exactly, and what does one cost?

    Nothing is stored. The exit status is 1 unless all is well.

    Example: trifact check-plugin examples/fastica.py
    """
    from trifact_service.runtime.rehearsal import rehearse

    rows = rehearse(file, read_spec(spec) if spec else None, trials)

    def columns(row: Record) -> Record:
        return {name: row[name] for name in ("name", "role", "version", "trials", "errors")} | {
            "repeats exactly": row["repeats"],
            "ms a trial": row["seconds"] and 1000 * row["seconds"],
        }

    emit(rows, format, lambda rows: print_table(list(map(columns, rows))))
    if faults := [f"{row['name']}: {row['fault']}" for row in rows if row["fault"]]:
        raise ServiceError("\n".join(faults))
