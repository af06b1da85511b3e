"""Trials and rates as Arrow tables, a bounded chunk at a time."""

import io
from collections.abc import Collection, Iterator, Sequence
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa

from trifact.checks.check import Check
from trifact.common.arrays import Integers
from trifact.inference.tally import COUNTS
from trifact.study.plan import Point
from trifact.study.trial_block import TrialBlock, columns_of, side_by_side
from trifact_service.common.records import column_name
from trifact_service.results.member import Member
from trifact_service.results.rare_rates import holders
from trifact_service.results.rates import Row, in_passes, rows_for
from trifact_service.results.trial_pages import Listed, read_trials
from trifact_service.results.view import View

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


def _as_array(indices: Sequence[int]) -> Integers:
    """NumPy would go through a range one by one."""
    return np.r_[indices.start : indices.stop] if isinstance(indices, range) else np.array(indices)


def _trial_table(
    view: View,
    labels: dict[str, pa.Array],
    indices: Sequence[Sequence[int]],
    blocks: Sequence[TrialBlock],
) -> pa.Table:
    """One row of `labels`, one sequence of `indices` and one block for each cell."""
    sizes, names = np.array([len(own) for own in indices], dtype=int), view.design.statistics
    owners = pa.array(np.repeat(np.arange(len(sizes)), sizes))
    columns = {name: column.take(owners) for name, column in labels.items()}
    columns["index"] = np.concatenate([np.empty(0, np.int64), *map(_as_array, indices)])
    causes = np.full(len(owners), None)
    for first, block in zip(sizes.cumsum() - sizes, blocks, strict=True):
        causes[[first + at for at in block.errors]] = list(block.errors.values())
    columns["error"] = pa.array(causes, pa.string())
    by_statistic = np.hstack([np.empty((len(names), 0)), *(block.values.T for block in blocks)])
    for name, column in zip(names, by_statistic, strict=True):
        missing = np.isnan(column)  # a mask is slow, even one that hides nothing
        array = pa.array(column, mask=missing if missing.any() else None)
        columns[column_name(name, _TRIAL_COLUMNS)] = array
    return pa.table(columns)


def page_as_arrow(view: View, parts: Sequence[Listed]) -> bytes:
    """The same page as `trial_pages.as_rows`, in columns."""
    points, ids = [part.point for part in parts], view.design.check_ids
    labels = {"cell": pa.array((part.member.position for part in parts), pa.int64())}
    labels |= _labels(view, points, set().union(*points), _TRIAL_COLUMNS)
    table = _trial_table(view, labels, [p.indices for p in parts], [p.block for p in parts])
    flags = np.hstack([np.empty((len(ids), 0), bool), *(part.violated for part in parts)])
    slots = np.broadcast_to(np.arange(len(ids), dtype=np.int16), flags.T.shape)[flags.T]
    starts = np.r_[0, flags.sum(axis=0, dtype=np.int16).cumsum()]
    violated = pa.DictionaryArray.from_arrays(slots, pa.array(ids, pa.string()))
    table = table.append_column("violated", pa.ListArray.from_arrays(starts, violated))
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

    def table(read: list[tuple[Member, range, list[TrialBlock]]]) -> pa.Table:
        labels = {
            "cell": pa.array((member.position for member, *_ in read), pa.int64()),
            "seed": pa.array((member.cell.seed for member, *_ in read), pa.int64()),
        } | _labels(view, [member.setting for member, *_ in read], names, _TRIAL_COLUMNS)
        if view.design.sampler:
            labels["check"] = pa.array((member.aim for member, *_ in read), pa.string())
        blocks = [side_by_side(measures, own) for *_, own in read]
        whole = _trial_table(view, labels, [indices for _, indices, _ in read], blocks)
        if violated is None or not read:
            return whole
        chosen = [_violating(view, violated, member, own) for member, _, own in read]
        return whole.filter(np.concatenate(chosen))

    def tables() -> Iterator[pa.Table]:
        read, size = [], 0
        for member in members:
            seen = prefixes[member.position].seen
            for start in range(0, seen, _ROWS_PER_CHUNK):
                indices = range(start, min(start + _ROWS_PER_CHUNK, seen))
                read.append((member, indices, read_trials(view, member, indices)))
                if (size := size + len(indices)) >= _ROWS_PER_CHUNK:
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
