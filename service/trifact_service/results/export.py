"""Trials and rates as Arrow tables, a bounded chunk at a time."""

import io
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from trifact.checks.check import Check
from trifact.checks.statistics import STATISTICS
from trifact.common.arrays import Floats
from trifact.inference.tally import COUNTS, scope_of
from trifact.study.parameters import PARAMETERS
from trifact.study.trial_block import TrialBlock
from trifact_service.results.rates import Row, in_passes, rows_for
from trifact_service.results.trial_pages import Listed
from trifact_service.results.view import Member, View
from trifact_service.store.rows import read_block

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


def _trial_table(
    kind: str,
    labels: pa.Table,
    indices: Sequence[Sequence[int]],
    causes: list[str | None],
    values: list[Floats],
) -> pa.Table:
    """One row of `labels`, one sequence of `indices` and one array of `values` for each cell."""
    owners = np.repeat(np.arange(len(indices)), list(map(len, indices)) or 0)
    columns = dict(zip(labels.column_names, labels.take(owners).columns, strict=True))
    columns["index"] = np.fromiter(chain.from_iterable(indices), np.int64)
    columns["error"] = pa.array(causes, pa.string())
    by_statistic = np.concatenate([np.empty((0, len(STATISTICS[kind]))), *values]).T.copy()
    for name, column in zip(STATISTICS[kind], by_statistic, strict=True):
        columns[name] = pa.array(column, mask=np.isnan(column))
    return pa.table(columns)


def page_as_arrow(view: View, parts: Sequence[Listed]) -> bytes:
    """The same page as `trial_pages.as_rows`, in columns."""
    fields = [
        ("cell", pa.int64()),
        *_parameter_fields(name for part in parts for name in part.point),
    ]
    labels = pa.Table.from_pylist(
        [{"cell": part.member.position} | part.point for part in parts], pa.schema(fields)
    )
    causes = [cause for part in parts for cause in part.causes]
    table = _trial_table(
        view.row.kind,
        labels,
        [part.indices for part in parts],
        causes,
        [part.values for part in parts],
    )
    ids = view.row.outline["checks"]
    flags = np.concatenate([np.empty((0, len(ids)), bool), *(part.violated for part in parts)])
    violated = pa.DictionaryArray.from_arrays(flags.nonzero()[1].astype(np.int16), ids)
    table = table.append_column(
        "violated", pa.ListArray.from_arrays(np.r_[0, flags.sum(axis=1).cumsum()], violated)
    )
    file = io.BytesIO()
    with pa.ipc.new_stream(file, table.schema) as writer:
        writer.write_table(table)
    return file.getvalue()


def trial_tables(view: View, violated: Check | None) -> tuple[pa.Schema, Iterator[pa.Table]]:
    """Each trial once. With `violated`, those that violate it at any of their cell's points."""
    kind, members = view.row.kind, view.members
    prefixes = view.prefixes(members)
    parameters = _parameter_fields(name for member in members for name in member.cell.parameters)
    fixed = pa.schema([("cell", pa.int64()), ("seed", pa.int64()), *parameters])
    schema = _trial_table(kind, fixed.empty_table(), [], [], []).schema

    def table(blocks: list[tuple[Member, TrialBlock]]) -> pa.Table:
        labels = [{"cell": m.position, "seed": m.cell.seed} | m.cell.parameters for m, _ in blocks]
        indices = [range(block.start, block.stop) for _, block in blocks]
        causes = [
            block.errors.get(i) for _, block in blocks for i in range(block.start, block.stop)
        ]
        values = [block.values for _, block in blocks]
        whole = _trial_table(kind, pa.Table.from_pylist(labels, fixed), indices, causes, values)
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
