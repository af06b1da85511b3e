"""Stream trials and rates as CSV, JSON Lines or Parquet."""

import io
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet
from pydantic_core import to_json

from trifact.bounds.checks import Check
from trifact.bounds.statistics import STATISTICS
from trifact.inference.tally import COUNTS, scope_of
from trifact.parameters import PARAMETERS
from trifact.spreadsheet import spreadsheet_text
from trifact.trial_block import TrialBlock
from trifact_service.results.rates import Row, in_passes, rows_for
from trifact_service.results.view import Member, View
from trifact_service.store.trials import read_block

_ROWS_PER_CHUNK = 20_000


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


def trial_tables(view: View, violated: Check | None) -> tuple[pa.Schema, Iterator[pa.Table]]:
    """Each trial once. With `violated`, those that violate it at any of their cell's points."""
    kind, members = view.row.kind, view.members
    prefixes = view.prefixes(members)
    parameters = _parameter_fields(name for member in members for name in member.cell.parameters)
    fixed = pa.schema([("cell", pa.int64()), ("seed", pa.int64()), *parameters])
    measured = [(name, pa.float64()) for name in STATISTICS[kind]]
    schema = pa.schema([*fixed, ("index", pa.int64()), ("error", pa.string()), *measured])

    def table(blocks: list[tuple[Member, TrialBlock]]) -> pa.Table:
        owners = np.repeat(np.arange(len(blocks)), [len(block.values) for _, block in blocks])
        labels = [{"cell": m.position, "seed": m.cell.seed} | m.cell.parameters for m, _ in blocks]
        columns = pa.Table.from_pylist(labels, fixed).take(owners).columns
        columns.append(np.concatenate([np.arange(block.start, block.stop) for _, block in blocks]))
        columns.append(
            [block.errors.get(i) for _, block in blocks for i in range(block.start, block.stop)]
        )
        values = np.concatenate([block.values for _, block in blocks]).T.copy()
        columns += [pa.array(column, mask=np.isnan(column)) for column in values]
        whole = pa.table(columns, schema=schema)
        if violated is None:
            return whole
        return whole.filter(np.concatenate([_violating(view, violated, *pair) for pair in blocks]))

    def tables() -> Iterator[pa.Table]:
        blocks, size = [], 0
        for member in members:
            seen = prefixes[member.position].seen
            for start in range(0, seen, _ROWS_PER_CHUNK):
                with view.archive.database.reading() as connection:
                    block = read_block(
                        connection, kind, member.cell_id, start, min(start + _ROWS_PER_CHUNK, seen)
                    )
                blocks.append((member, block))
                if (size := size + len(block.values)) >= _ROWS_PER_CHUNK:
                    yield table(blocks)
                    blocks, size = [], 0
        if blocks:
            yield table(blocks)

    return schema, tables()


def _violating(view: View, check: Check, member: Member, block: TrialBlock) -> Any:
    columns = block.columns()
    scopes = (scope_of(member.numbers(point), columns) for point in view.points(member))
    return reduce(np.logical_or, (check.verdicts(scope).violations for scope in scopes))


def rate_chunks(view: View, checks: Sequence[Check]) -> Iterator[list[Row]]:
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
    chunks = rate_chunks(view, checks)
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
