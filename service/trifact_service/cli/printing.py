"""Print results for a person, or as JSON for a program."""

import json
import re
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import islice
from typing import Any

from trifact_service.cli.options import Format
from trifact_service.client.experiment import Experiment
from trifact_service.common.formatting import (
    interval_text,
    number_text,
    rate_text,
    setting_text,
)
from trifact_service.common.records import Record, column_name

_MOST_ROWS = 60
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


def print_rare_rates(rows: Sequence[Record]) -> None:
    """Rows with a note are marked with its number."""
    notes = list(dict.fromkeys(filter(None, (row["note"] for row in rows))))
    extras = [name for name in ("undefined", "errors") if any(row[name] for row in rows)]

    def columns(row: Record) -> Record:
        return (
            {"cell": row["cell"], "runs": row["trials"], "rate": row["rate_text"]}
            | {"95% interval": row["interval_text"]}
            | {name: row[name] for name in extras}
            | (
                {"note": f"({notes.index(row['note']) + 1})" if row["note"] else ""}
                if notes
                else {}
            )
        )

    print_by_setting(rows, columns)
    for number, note in enumerate(notes, 1):
        paragraph(f"({number}) {note}")


def print_rates(rows: Sequence[Record]) -> None:
    if rows and rows[0]["interval"] == "splitting":
        return print_rare_rates(rows)
    extras = [name for name in ("undefined", "errors", "vacuous") if any(row[name] for row in rows)]
    if any(
        row["conditions_met"] < row["trials"] - row["undefined"] - row["errors"] for row in rows
    ):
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


def print_headline(experiment: Experiment) -> None:
    name = experiment.name or "Experiment"
    cells = f"{experiment.cells:,} cell{'s' * (experiment.cells > 1)}"
    done = f"{experiment.trials_done:,}" + f" of {experiment.trials_total:,}" * (
        experiment.status != "completed"
    )
    aside = experiment.waiting or experiment.message
    paragraph(
        f"{name} [{experiment.id}]: {experiment.status}, {done} trials in {cells}"
        + (f" ({aside})" if aside else "")
    )


def print_outcome(experiment: Experiment) -> None:
    print_headline(experiment)
    if experiment.spec.get("sampler"):
        _print_runs(experiment)
    else:
        _print_checks(experiment)
    if trouble := experiment.trouble():
        print(f"\n{trouble}")
        paragraph(
            f"`trifact errors {experiment.id}` lists them, and `trifact resume {experiment.id}` "
            "tries them again."
        )


def _print_runs(experiment: Experiment) -> None:
    rows = list(islice(experiment.records("violation-rates"), _MOST_ROWS + 1))
    print("\nRates by splitting")
    print_rare_rates(rows[:_MOST_ROWS])
    if len(rows) > _MOST_ROWS:
        paragraph(f"`trifact rates {experiment.id}` has the other rows.")
    if any(row["violations"] for row in rows):
        paragraph(f"`trifact counterexamples {experiment.id} -c CHECK` lists what they found.")


def _print_checks(experiment: Experiment) -> None:
    """Violated checks first, row by row if they fit, and the rest in a few lines."""
    checks = {row["check"]: row for row in experiment.records("overview")}

    def same_as_printed(id: str) -> bool:
        printed = checks.get(id.removesuffix(".corrected")) if id.endswith(".corrected") else None
        return bool(
            printed
            and all(printed[n] == checks[id][n] for n in ("violations", "undefined", "errors"))
        )

    violated = [id for id, row in checks.items() if row["violations"] and not same_as_printed(id)]
    if violated:
        print("\nViolated")
        if (
            sum(checks[id]["points"] for id in violated) <= _MOST_ROWS
            or checks[violated[0]]["points"] == 1
        ):
            rows = experiment.records("violation-rates", check=violated)
            print_rates(sorted(rows, key=lambda row: violated.index(row["check"])))
        else:
            paragraph(
                f"Each check is shown where its rate is highest. "
                f"`trifact rates {experiment.id}` has every row."
            )
            print_rates([checks[id]["worst"] for id in violated])
        if any(row["violations"] and same_as_printed(id) for id, row in checks.items()):
            paragraph("A corrected twin is left out where its counts are the same.")

    rest: dict[str, list[str]] = {}
    for id, row in checks.items():
        if not row["violations"]:
            rest.setdefault(_why_unviolated(row), []).append(id)
    if not violated and checks:
        point = next(iter(checks.values()))["worst"]["parameters"]
        moving = [*experiment.swept, *experiment.derived]
        fixed = setting_text(point, (name for name in point if name not in moving))
        where = filter(None, [fixed, *(f"every {name}" for name in experiment.swept)])
        if text := ", and ".join(where):
            paragraph(f"At {text}.")
    if not experiment.checks:
        paragraph(
            f"The spec has no checks. `trifact summary {experiment.id}` describes the statistics, "
            f"and `trifact rates {experiment.id} --check INEQUALITY` tests one of your own."
        )
    for heading, ids in rest.items():
        print(f"\n{heading}")
        paragraph(", ".join(_condensed(ids, list(checks))))

    frequent = [id for id in violated if checks[id]["worst"]["rate"] > 0.5]
    if frequent:
        print()
        notes = {
            id.partition(".")[0]: checks[id]["note"]
            for id in reversed(frequent)
            if checks[id]["note"] and not id.endswith(".corrected")
        }
        for statement, note in reversed(notes.items()):
            paragraph(f"{statement}: {note}")
        for remark in dict.fromkeys(filter(None, (checks[id]["remark"] for id in frequent))):
            paragraph(remark)


def _why_unviolated(row: Record) -> str:
    worst = row["worst"]
    if worst["rate"] is None:
        return "No verdict in any trial"
    if row["vacuous"]:
        return "Vacuous: nothing could violate them here"
    if row["undefined"] or row["errors"]:
        return "Held wherever they had a verdict"
    each = row["trials"] == worst["trials"] * row["points"]
    return (
        "Held in every trial"
        + f" (each rate is below {rate_text(worst['ci_high'])}, at 95%)" * each
    )


def _condensed(ids: list[str], everything: list[str]) -> list[str]:
    """`lemma16.*` stands for all of the experiment's checks under that prefix."""

    def shortest(id: str) -> str:
        for cut in range(id.count("."), 0, -1):
            prefix = id.rsplit(".", cut)[0] + "."
            family = [other for other in everything if other.startswith(prefix)]
            if len(family) > 2 and " " not in id and set(family) <= set(ids):
                return prefix + "*"
        return id

    return list(dict.fromkeys(map(shortest, ids)))
