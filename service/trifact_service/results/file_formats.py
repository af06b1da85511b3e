"""Stream Arrow tables as CSV, JSON Lines or Parquet."""

import io
from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa
from pyarrow import compute, csv, parquet
from pydantic_core import to_json

from trifact.common.spreadsheet import spreadsheet_text
from trifact_service.results.provenance import KEY, Provenance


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


def encode(
    schema: pa.Schema, tables: Iterator[pa.Table], format: str, provenance: Provenance
) -> Iterator[bytes]:
    """Only Parquet has a place for the provenance."""
    if format == "jsonl":
        yield from map(_json_lines, tables)
        return
    outlet = _Outlet()
    if format == "csv":
        writer, tables = csv.CSVWriter(outlet, schema), map(_inert, tables)
    else:
        # Parameters come before `index`, and repeat. Statistics come after it, and do not.
        first = max(schema.get_field_index("index"), 0) or len(schema)
        repeated = [f.name for at, f in enumerate(schema) if at < first or f.type != pa.float64()]
        writer = parquet.ParquetWriter(outlet, schema, use_dictionary=repeated)
    with writer:
        for table in tables:
            writer.write_table(table)
            yield outlet.drain()
        if format == "parquet":
            writer.add_key_value_metadata({KEY: provenance.as_json()})
    yield outlet.drain()


def _each_text(column: pa.ChunkedArray, change: Callable[[str], str | bytes]) -> pa.Array:
    coded = column.combine_chunks().dictionary_encode()
    return pa.array(map(change, coded.dictionary.to_pylist()), pa.string()).take(coded.indices)


def _inert(table: pa.Table) -> pa.Table:
    for at, field in enumerate(table.schema):
        if field.type == pa.string():
            table = table.set_column(at, field, _each_text(table.column(at), spreadsheet_text))
    return table


def _json_lines(table: pa.Table) -> bytes:
    """Joined column by column, which is several times faster than a dict for each row."""
    parts: list[Any] = []
    for name, column in zip(table.column_names, table.columns, strict=True):
        if column.type == pa.float64():  # JSON has no infinity
            column = compute.if_else(compute.is_finite(column), column, None)
        text = (
            _each_text(column, to_json) if column.type == pa.string() else column.cast(pa.string())
        )
        parts += [("," if parts else "{") + f'"{name}":', text]
    lines = compute.binary_join_element_wise(
        *parts, "}\n", "", null_handling="replace", null_replacement="null"
    )
    return "".join(lines.to_pylist()).encode()
