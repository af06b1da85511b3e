"""Stream trials and rates as CSV, JSON Lines or Parquet, and rates as a LaTeX table."""

import io
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet
from pydantic_core import to_json

from trifact.bounds.checks import Check
from trifact.bounds.statistics import STATISTICS
from trifact.inference.intervals import CONFIDENCE_SEQUENCE
from trifact.inference.tally import COUNTS
from trifact.parameters import PARAMETERS
from trifact.spreadsheet import spreadsheet_text
from trifact_service.formatting import interval_text, rate_text
from trifact_service.results.rates import Row, in_passes, rows_for
from trifact_service.results.view import View
from trifact_service.store.trials import read_block

_ROWS_PER_CHUNK = 20_000
_LATEX_ESCAPES = str.maketrans(
    {letter: "\\" + letter for letter in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "≤": r"$\leq$",
        "≥": r"$\geq$",
    }
    | {"[": "{[}", "]": "{]}", "*": "{*}", "-": "-{}", "–": "--", "Δ": r"$\Delta$", "§": r"\S{}"}
)


def _parameter_fields(names: Iterable[str]) -> list[tuple[str, pa.DataType]]:
    chosen = set(names)
    return [
        (
            name,
            pa.string() if parameter.choices else pa.int64() if parameter.whole else pa.float64(),
        )
        for name, parameter in PARAMETERS.items()
        if name in chosen
    ]


def trial_tables(view: View) -> tuple[pa.Schema, Iterator[pa.Table]]:
    kind, members = view.row.kind, view.members
    prefixes = view.prefixes(members)
    parameters = _parameter_fields(name for member in members for name in member.cell.parameters)
    fixed = pa.schema([("cell", pa.int64()), ("seed", pa.int64()), *parameters])
    measured = [(name, pa.float64()) for name in STATISTICS[kind]]
    schema = pa.schema([*fixed, ("index", pa.int64()), ("error", pa.string()), *measured])

    def table(blocks: list[tuple[dict[str, Any], Any]]) -> pa.Table:
        owners = np.repeat(np.arange(len(blocks)), [len(block.values) for _, block in blocks])
        columns = pa.Table.from_pylist([labels for labels, _ in blocks], fixed).take(owners).columns
        columns.append(np.concatenate([np.arange(block.start, block.stop) for _, block in blocks]))
        columns.append(
            [block.errors.get(i) for _, block in blocks for i in range(block.start, block.stop)]
        )
        values = np.concatenate([block.values for _, block in blocks]).T.copy()
        return pa.table(
            columns + [pa.array(column, mask=np.isnan(column)) for column in values], schema=schema
        )

    def tables() -> Iterator[pa.Table]:
        blocks, size = [], 0
        for member in members:
            labels = {"cell": member.position, "seed": member.cell.seed} | member.cell.parameters
            seen = prefixes[member.position].seen
            for start in range(0, seen, _ROWS_PER_CHUNK):
                with view.archive.database.reading() as connection:
                    block = read_block(
                        connection, kind, member.cell_id, start, min(start + _ROWS_PER_CHUNK, seen)
                    )
                blocks.append((labels, block))
                if (size := size + len(block.values)) >= _ROWS_PER_CHUNK:
                    yield table(blocks)
                    blocks, size = [], 0
        if blocks:
            yield table(blocks)

    return schema, tables()


def _rate_chunks(view: View, checks: Sequence[Check]) -> Iterator[list[Row]]:
    for targets in in_passes(view.targets(), max(1, _ROWS_PER_CHUNK // len(checks))):
        yield rows_for(view, targets, checks)


def rate_tables(view: View, checks: Sequence[Check]) -> tuple[pa.Schema, Iterator[pa.Table]]:
    schema = pa.schema(
        [
            *(("name", pa.string()), ("cell", pa.int64())),
            *_parameter_fields(name for _, point in view.targets() for name in point),
            *(("check", pa.string()), ("trials", pa.int64())),
            *((name, pa.bool_() if name == "vacuous" else pa.int64()) for name in COUNTS),
            ("interval", pa.string()),
            *((name, pa.float64()) for name in ("rate", "ci_low", "ci_high")),
        ]
    )
    name = {"name": view.row.spec["name"]}
    chunks = _rate_chunks(view, checks)
    return schema, (
        pa.Table.from_pylist([name | row["parameters"] | row for row in rows], schema)
        for rows in chunks
    )


class _Outlet(io.RawIOBase):
    """A file that hands on what is written to it."""

    def __init__(self) -> None:
        self._parts: list[bytes] = []

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._parts.append(bytes(data))
        return len(data)

    def drain(self) -> bytes:
        parts, self._parts = self._parts, []
        return b"".join(parts)


def encode(schema: pa.Schema, tables: Iterator[pa.Table], format: str) -> Iterator[bytes]:
    if format == "jsonl":
        for table in tables:
            yield b"".join(to_json(row) + b"\n" for row in table.to_pylist())
        return
    outlet = _Outlet()
    if format == "csv":
        writer, tables = csv.CSVWriter(outlet, schema), map(_inert, tables)
    else:
        repeated = [
            field.name for field in schema if field.type != pa.float64() or field.name in PARAMETERS
        ]
        writer = parquet.ParquetWriter(outlet, schema, use_dictionary=repeated)
    with writer:
        for table in tables:
            writer.write_table(table)
            yield outlet.drain()
    yield outlet.drain()


def _inert(table: pa.Table) -> pa.Table:
    for at, field in enumerate(table.schema):
        if field.type == pa.string():
            coded = table.column(at).combine_chunks().dictionary_encode()
            texts = pa.array(map(spreadsheet_text, coded.dictionary.to_pylist()), pa.string())
            table = table.set_column(at, field, texts.take(coded.indices))
    return table


def latex_table(view: View, checks: Sequence[Check]) -> Iterator[str]:
    """A `longtable`, with a column for each parameter that varies, and for Δ."""
    shown = list(dict.fromkeys([*view.row.outline["swept"], *view.evaluation_filters, "delta"]))

    def line(*cells: object) -> str:
        return " & ".join(str(cell).translate(_LATEX_ESCAPES) for cell in cells)

    title = (view.row.spec["name"] or "Violation rates").translate(_LATEX_ESCAPES)
    yield (
        "% Needs \\usepackage{longtable}.\n"
        f"\\begin{{longtable}}{{l{'r' * (len(shown) + 6)}}}\n"
        f"\\caption{{{title}. Intervals are Clopper--Pearson, or a confidence sequence where "
        "marked $\\dagger$.}\\\\\n\\hline\n"
        + line(
            "check", *shown, "trials", "violations", "undefined", "errors", "rate", "95% interval"
        )
        + " \\\\\n\\hline\n\\endhead\n"
    )
    for rows in _rate_chunks(view, checks):
        yield "".join(
            line(
                row["check"],
                *(row["parameters"].get(name, "") for name in shown),
                *(row[name] for name in ("trials", "violations", "undefined", "errors")),
                rate_text(row["rate"]),
                interval_text(row["ci_low"], row["ci_high"]),
            )
            + ("$^\\dagger$" if row["interval"] == CONFIDENCE_SEQUENCE else "")
            + " \\\\\n"
            for row in rows
        )
    yield "\\hline\n\\end{longtable}\n"
