"""Print results for a person, or as JSON for a program."""

import json
import re
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from trifact_service.cli.options import Format
from trifact_service.common.formatting import (
    interval_text,
    number_text,
    rate_text,
    setting_text,
)
from trifact_service.common.records import Record, column_name, judged

_NUMERIC = re.compile(r"[-\d.,e+ –†]*")


def emit(rows: Iterable[Record], format: Format, as_text: Callable[[list[Record]], None]) -> None:
    if format is Format.table:
        return as_text(list(rows))
    separator = "["
    for row in rows:
        sys.stdout.write(f"{separator}\n{json.dumps(row)}")
        separator = ","
    print("[]" if separator == "[" else "\n]")
    return None


def print_table(rows: Sequence[Mapping[str, Any]]) -> None:
    """Plain columns that are never cut short, with numbers to the right."""
    if not rows:
        print("Nothing matches.")
        return
    columns = []
    for name in dict.fromkeys(name for row in rows for name in row):
        cells = [number_text(row.get(name)) for row in rows]
        pad = str.rjust if all(map(_NUMERIC.fullmatch, cells)) else str.ljust
        width = max(map(len, [name, *cells]))
        columns.append([pad(text, width) for text in (name, "─" * width, *cells)])
    print("\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True)))


def paragraph(text: str) -> None:
    print(
        textwrap.fill(
            text, min(shutil.get_terminal_size((100, 24)).columns, 100), break_on_hyphens=False
        )
    )


def print_by_setting(
    rows: Sequence[Record], columns: Callable[[Record], Mapping[str, Any]]
) -> None:
    """Parameters that differ between rows become columns, and the others a line above."""
    points = [row["parameters"] for row in rows]
    names = dict.fromkeys(name for point in points for name in point)
    varying = [name for name in names if len({point.get(name) for point in points}) > 1]
    if points and (
        fixed := setting_text(points[0], (name for name in names if name not in varying))
    ):
        paragraph(f"At {fixed}:")
    print_table(
        [
            ({"check": row["check"]} if "check" in row else {})
            | {column_name(n, {"check", *own}): str(row["parameters"].get(n, "-")) for n in varying}
            | dict(own)
            for row, own in zip(rows, map(columns, rows), strict=True)
        ]
    )


def print_with_notes(rows: Sequence[Record], columns: Callable[[Record], Record]) -> None:
    """A row with a note is marked with its number, and the notes follow."""
    notes = dict.fromkeys(row["note"] for row in rows if row["note"])
    marks = {note: f"[{number}]" for number, note in enumerate(notes, 1)}
    print_by_setting(
        rows, lambda row: columns(row) | ({"note": marks.get(row["note"], "")} if marks else {})
    )
    for note, mark in marks.items():
        paragraph(f"{mark} {note}")


def print_rare_rates(rows: Sequence[Record]) -> None:
    extras = [name for name in ("undefined", "errors") if any(row[name] for row in rows)]

    def columns(row: Record) -> Record:
        return (
            {"cell": row["cell"], "runs": row["trials"], "rate": row["rate_text"]}
            | {"95% interval": row["interval_text"]}
            | {name: row[name] for name in extras}
        )

    print_with_notes(rows, columns)


def print_rates(rows: Sequence[Record]) -> None:
    if rows and rows[0]["interval"] == "splitting":
        return print_rare_rates(rows)
    extras = [name for name in ("undefined", "errors", "vacuous") if any(row[name] for row in rows)]
    if any(row["conditions_met"] < judged(row) for row in rows):
        extras += ["conditions_met", "violations_in_conditions"]

    def columns(row: Record) -> Record:
        mark = " †" if row["interval"] == "confidence-sequence" else ""
        return (
            {name: f"{row[name]:,}" for name in ("violations", "trials")}
            | {
                "rate": rate_text(row["rate"]),
                "95% interval": interval_text(row["ci_low"], row["ci_high"]) + mark,
            }
            | {name: row[name] for name in extras}
        )

    print_by_setting(rows, columns)
    if any(row["interval"] == "confidence-sequence" for row in rows):
        paragraph(
            "† A confidence sequence, which stays valid however the run is stopped or extended."
        )
    return None
