"""Read tables whose columns have types: Parquet files, and narrow arrays that may be long."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from trifact.common.arrays import Floats
from trifact.fitting.reading.blocks import Listing
from trifact.fitting.reading.content import LabelledMatrix, ReadOptions, refuse_pick
from trifact.fitting.reading.grid import Grid, Line, cell_text
from trifact.fitting.reading.long import LongLayout, read_long
from trifact.fitting.reading.long_signs import SAMPLED_LINES, ask_if_long, sampled
from trifact.fitting.reading.roles import find_roles, joined_labels, text_column_question
from trifact.fitting.reading.wide import column_labels, refuse_totals

_SAMPLED_CELLS = 100_000


def read_parquet(path: Path, options: ReadOptions) -> LabelledMatrix:
    """The first lines are judged as text would be, and the numbers are taken as they are stored."""
    refuse_pick(options)
    frame = pd.read_parquet(path)
    if frame.empty:
        raise ValueError("it is empty")
    frame.columns = [" / ".join(map(str, c)) if isinstance(c, tuple) else str(c) for c in frame]
    named = any(frame.index.names)
    indexed = named or not (options.long or isinstance(frame.index, pd.RangeIndex))
    if indexed:
        names = [name or "" for name in frame.index.names]
        frame = frame.reset_index(names=names, allow_duplicates=True)
    options = replace(options, header=True, header_rows=1)
    if indexed and options.row_labels is None:
        options = replace(options, row_labels=True)
    grid = _sample(frame)
    if options.long:
        return _read_long_frame(frame, grid, options)
    ask_if_long(grid, options)
    roles = find_roles(grid, options)
    kinds = [dtype.kind for dtype in frame.dtypes]
    for j in (j for j in roles.data if kinds[j] not in "biuf"):
        if pd.api.types.infer_dtype(frame.iloc[:, j]) not in ("decimal", "boolean", "empty"):
            raise text_column_question(grid, roles, j)
    values = frame.iloc[:, roles.data].to_numpy(float, na_value=np.nan)
    if options.absent == "zero":
        values = np.where(np.isnan(values), 0, values)
    parts = [_texts(frame.iloc[:, j]) for j in roles.labels]
    rows = joined_labels(parts, whole=bool(options.label_columns)) if parts else None
    columns = column_labels(grid, roles)
    refuse_totals(values, grid, roles, rows)
    return LabelledMatrix(values, rows, columns, roles.notes)


def read_long_array(values: Floats, options: ReadOptions) -> LabelledMatrix:
    frame = pd.DataFrame(values, columns=[""] * values.shape[1], copy=False)
    return _read_long_frame(frame, _sample(frame), options)


def _read_long_frame(frame: pd.DataFrame, grid: Grid, options: ReadOptions) -> LabelledMatrix:
    layout = LongLayout(grid.find("--long", options.long or ""), header_rows=1)
    columns = []
    for j in layout.columns:
        column = pa.chunked_array(pa.table({"": frame.iloc[:, j]})[0])
        is_coded = pa.types.is_dictionary(column.type)
        columns.append(column.cast(column.type.value_type) if is_coded else column)
    return read_long(Listing(np.arange(1, len(frame) + 1), columns), grid, layout, options)


def _sample(frame: pd.DataFrame) -> Grid:
    count = min(SAMPLED_LINES, max(20, _SAMPLED_CELLS // frame.shape[1]))
    cells = frame.iloc[sampled(len(frame), count)].to_numpy(object, na_value=None).tolist()
    lines = [Line(i, list(map(cell_text, row))) for i, row in enumerate([list(frame), *cells])]
    return Grid(lines, list(range(frame.shape[1])))


def _texts(column: pd.Series) -> list[str]:
    return [cell_text(value) for value in column.to_numpy(object, na_value=None).tolist()]
