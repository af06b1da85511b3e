"""Trials and rates as Arrow tables, a bounded chunk at a time."""

import io
from collections.abc import Collection, Iterator, Sequence
from functools import reduce
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from trifact.checks.check import Check
from trifact.common.arrays import Floats
from trifact.inference.tally import COUNTS
from trifact.study.plan import Point
from trifact.study.trial_block import TrialBlock, columns_of, side_by_side
from trifact_service.common.errand import errand
from trifact_service.common.records import column_name
from trifact_service.results.rare_rates import holders
from trifact_service.results.rates import Row, in_passes, rows_for
from trifact_service.results.trial_pages import Listed
from trifact_service.results.view import Member, View
from trifact_service.store.rows import read_block

_ROWS_PER_CHUNK = 20_000


_TRIAL_COLUMNS = ("cell", "seed", "index", "error", "violated")
_TYPES = {"number": pa.float64(), "whole": pa.int64(), "flag": pa.bool_(), "text": pa.string()}
_RATE_FIELDS = [
    *(("check", pa.string()), ("trials", pa.int64())),
    *((name, pa.bool_() if name == "vacuous" else pa.int64()) for name in COUNTS),
    ("interval", pa.string()),
    *((name, pa.float64()) for name in ("rate", "ci_low", "ci_high")),
]
_SPLITTING_FIELDS = [("outcome", pa.string()), ("limit", pa.float64()), ("note", pa.string())]


def _labels(
    view: View, points: Sequence[Point], names: Collection[str], taken: Collection[str]
) -> dict[str, pa.Array]:
    """A column for each of these parameters."""
    return {
        column_name(name, taken): pa.array((p.get(name) for p in points), _TYPES[parameter.form])
        for name, parameter in view.kind.parameters.items()
        if name in names
    }


def _trial_table(
    view: View,
    labels: dict[str, pa.Array],
    indices: Sequence[Sequence[int]],
    causes: list[str | None],
    values: list[Floats],
) -> pa.Table:
    """One row of `labels`, one sequence of `indices` and one array of `values` for each cell."""
    owners, names = (
        np.repeat(np.arange(len(indices)), list(map(len, indices)) or 0),
        view.design.statistics,
    )
    columns = {name: column.take(owners) for name, column in labels.items()}
    columns["index"] = np.fromiter(chain.from_iterable(indices), np.int64)
    columns["error"] = pa.array(causes, pa.string())
    by_statistic = np.concatenate([np.empty((0, len(names))), *values]).T.copy()
    for name, column in zip(names, by_statistic, strict=True):
        columns[column_name(name, _TRIAL_COLUMNS)] = pa.array(column, mask=np.isnan(column))
    return pa.table(columns)


def page_as_arrow(view: View, parts: Sequence[Listed]) -> bytes:
    """The same page as `trial_pages.as_rows`, in columns."""
    points = [part.point for part in parts]
    labels = {"cell": pa.array((part.member.position for part in parts), pa.int64())}
    labels |= _labels(view, points, set().union(*points), _TRIAL_COLUMNS)
    causes = [cause for part in parts for cause in part.causes]
    indices, values = [part.indices for part in parts], [part.values for part in parts]
    table, ids = _trial_table(view, labels, indices, causes, values), view.design.check_ids
    flags = np.concatenate([np.empty((0, len(ids)), bool), *(part.violated for part in parts)])
    violated = pa.DictionaryArray.from_arrays(
        flags.nonzero()[1].astype(np.int16), pa.array(ids, pa.string())
    )
    table = table.append_column(
        "violated", pa.ListArray.from_arrays(np.r_[0, flags.sum(axis=1).cumsum()], violated)
    )
    file = io.BytesIO()
    with pa.ipc.new_stream(file, table.schema) as writer:
        writer.write_table(table)
    return file.getvalue()


def trial_tables(view: View, violated: Check | None) -> tuple[pa.Schema, Iterator[pa.Table]]:
    """Each trial once. With `violated`, those that violate it at any of their cell's points."""
    members, measures = view.members, view.design.measures
    if violated and view.design.sampler:
        members = list(dict.fromkeys(own for own, _ in holders(view, view.targets(), violated)))
        violated = view.design.as_stored(violated)
    prefixes = view.prefixes(members)
    names = set[str]().union(*(member.cell.parameters for member in members))

    def table(read: list[tuple[Member, list[TrialBlock]]]) -> pa.Table:
        labels = {
            "cell": pa.array((member.position for member, _ in read), pa.int64()),
            "seed": pa.array((member.cell.seed for member, _ in read), pa.int64()),
        } | _labels(view, [member.setting for member, _ in read], names, _TRIAL_COLUMNS)
        if view.design.sampler:
            labels["check"] = pa.array((member.aim for member, _ in read), pa.string())
        blocks = [side_by_side(measures, own) for _, own in read]
        indices = [range(block.start, block.stop) for block in blocks]
        causes = [block.errors.get(i) for block in blocks for i in range(block.start, block.stop)]
        whole = _trial_table(view, labels, indices, causes, [block.values for block in blocks])
        if violated is None or not read:
            return whole
        return whole.filter(np.concatenate([_violating(view, violated, *pair) for pair in read]))

    def tables() -> Iterator[pa.Table]:
        read, size = [], 0
        for member in members:
            seen = prefixes[member.position].seen
            for start in range(0, seen, _ROWS_PER_CHUNK):
                errand().take_turn()
                place = member.cell_id, start, min(start + _ROWS_PER_CHUNK, seen)
                with view.archive.database.reading() as connection:
                    read.append((member, [read_block(connection, m, *place) for m in measures]))
                if (size := size + place[2] - start) >= _ROWS_PER_CHUNK:
                    yield table(read)
                    read, size = [], 0
        if read:
            yield table(read)

    return table([]).schema, tables()


def _violating(view: View, check: Check, member: Member, blocks: list[TrialBlock]) -> Any:
    columns = columns_of(view.design.measures, blocks)
    scopes = (check.scope(member.numbers(point), columns) for point in view.points(member))
    return reduce(np.logical_or, (check.verdicts(scope).violations for scope in scopes))


def rate_chunks(view: View, checks: Sequence[Check]) -> Iterator[list[Row]]:
    size = max(1, _ROWS_PER_CHUNK // max(len(checks), 1))
    for targets in in_passes(view.targets() if checks else (), size):
        yield rows_for(view, targets, checks)


def rate_tables(view: View, checks: Sequence[Check]) -> tuple[pa.Schema, Iterator[pa.Table]]:
    names = set[str]().union(*(point for _, point in view.targets()))
    fields = _RATE_FIELDS + _SPLITTING_FIELDS * bool(view.design.sampler)
    taken = {"name", "cell", *(name for name, _ in fields)}

    def table(rows: list[Row]) -> pa.Table:
        columns = {
            "name": pa.array([view.row.spec["name"]] * len(rows), pa.string()),
            "cell": pa.array((row["cell"] for row in rows), pa.int64()),
        } | _labels(view, [row["parameters"] for row in rows], names, taken)
        numbers = {name: pa.array((row[name] for row in rows), form) for name, form in fields}
        return pa.table(columns | numbers)

    return table([]).schema, map(table, rate_chunks(view, checks))
