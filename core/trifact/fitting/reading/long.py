"""Read a long table, which lists a row's key, a column's key and perhaps a value on each line."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trifact.common.arrays import Floats, Integers
from trifact.common.errors import shown
from trifact.fitting.reading.blocks import Listing
from trifact.fitting.reading.content import LabelledMatrix, ReadOptions, counted
from trifact.fitting.reading.grid import TOTAL, Grid, cell_text
from trifact.fitting.reading.labels import rough_numbers
from trifact.fitting.reading.long_signs import heads_columns
from trifact.fitting.reading.numerals import decimal_mark, entry, is_number, is_text
from trifact.fitting.reading.pairs import matrix_of_pairs


@dataclass(frozen=True)
class LongLayout:
    """The columns of a grid that `--long` names, and how many lines head them."""

    columns: list[int]
    header_rows: int


def find_layout(grid: Grid, options: ReadOptions) -> LongLayout:
    names = options.long or ""
    columns = grid.find("--long", names)
    if options.has_header is not None:
        return LongLayout(columns, grid.least_header_rows(options) if options.has_header else 0)
    first = grid.lines[0].cells
    by_heading = not all(name.strip().isdecimal() for name in names.split(","))
    if by_heading or heads_columns(grid.lines) or first[:2] == ["row", "column"]:
        return LongLayout(columns, 1)
    # Headings could be words above other words, or the 0, 1, 2 of a DataFrame without names.
    all_words = all(is_text(cell) for cell in first if cell)
    recurs = any(first[j] in grid.column(j, 1) for j in columns[:2])
    numbered = first[-3:] == [str(j) for j in range(len(first))][-3:] or first == [
        "",
        "0",
        "1",
        "2",
    ]
    if (all_words and not recurs) or numbered:
        raise ValueError(
            f"line {grid.lines[0].number} ({shown(', '.join(first))}) may be headings or a pair; "
            "pass --header or --no-header"
        )
    return LongLayout(columns, 0)


def read_long(
    listing: Listing, grid: Grid, layout: LongLayout, options: ReadOptions
) -> LabelledMatrix:
    """The matrix that the columns of `layout` list. Each is let go of as soon as it is read."""
    count, valued = len(listing.lines), len(layout.columns) == 3
    if not count:
        raise ValueError("it holds labels but no numbers")
    values = _values(listing, options) if valued else np.ones(count)
    headings = [grid.lines[0].cells[j] if layout.header_rows else None for j in layout.columns]
    columns, column_labels = _keys(listing, headings[1], values)
    rows, row_labels = _keys(listing, headings[0], values)
    pa.default_memory_pool().release_unused()

    absent = options.absent or ("unknown" if valued else "zero")
    # Beside unknown pairs, repeats measure one thing again. Beside zeros they may also add up.
    usual = "sum" if not valued else "mean" if absent == "unknown" else None
    shape = len(row_labels), len(column_labels)
    matrix, notes = matrix_of_pairs(rows, columns, values, shape, absent, options.repeats or usual)
    read = f"a long table of {counted(count, 'line')}, absent pairs {absent}"
    return LabelledMatrix(matrix, row_labels, column_labels, (*grid.notes, read, *notes))


def _keys(listing: Listing, heading: str | None, values: Floats) -> tuple[Integers, list[str]]:
    """Each line's place among the different keys: in order if they are numbers, else as met."""
    encoded = listing.columns.pop().dictionary_encode(null_encoding="encode").combine_chunks()
    codes = encoded.indices.to_numpy()
    keys = [cell_text(key) for key in encoded.dictionary.to_pylist()]

    def line_of(key: str) -> int:
        return listing.lines[np.argmax(codes == keys.index(key))]

    if "" in keys or ("nan" in keys and pa.types.is_floating(encoded.dictionary.type)):
        raise ValueError(f"line {line_of('' if '' in keys else 'nan')} lacks a key")
    numeric = sum(map(is_number, keys))
    if heading in keys and is_text(heading) and numeric == len(keys) - 1:
        raise ValueError(f"line {line_of(heading)} repeats the header; remove it")
    only_last = np.count_nonzero(codes == codes[-1]) == 1 and len(codes) > 2
    if only_last and TOTAL.fullmatch(keys[codes[-1]]):
        is_sum = np.isclose(np.nansum(values), 2 * values[-1], rtol=1e-3)
        if is_sum or numeric == len(keys) - 1:
            raise ValueError(f"line {listing.lines[-1]} is a total, not data; remove it")

    numbers = (
        rough_numbers([key.replace(",", "") for key in keys]) if numeric == len(keys) else None
    )
    if numbers is not None and np.isfinite(numbers).all():
        # A spreadsheet or `savetxt` writes the key 12 as 12.0 or 1.2e+01. But 1.000 may be 1000.
        grouped = any(map(str.isdecimal, keys)) and any(key[-4:-3] == "." for key in keys)
        if not grouped and np.all((numbers == numbers.round()) & (np.abs(numbers) < 2**53)):
            pairs = zip(keys, numbers.tolist(), strict=True)
            keys = [f"{value:.0f}" if "." in key else key for key, value in pairs]
        labels = list(dict.fromkeys(keys[i] for i in np.argsort(numbers, kind="stable")))
    else:
        labels = list(dict.fromkeys(keys))
    place = {label: i for i, label in enumerate(labels)}
    return np.array([place[key] for key in keys], np.int64)[codes], labels


def _values(listing: Listing, options: ReadOptions) -> Floats:
    column = listing.columns.pop()
    if not (pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
        try:
            return column.cast(pa.float64(), safe=False).to_numpy()
        except pa.ArrowException:
            raise ValueError(f"--long: the values must be numbers, not {column.type}") from None
    column = column.fill_null("")

    def line_of(cell: str) -> int:
        return listing.lines[pc.index(column, cell).as_py()]

    def cells() -> Iterator[str]:
        # The first lines nearly always tell, which spares a search of all the others.
        for part in (column[:1000], column):
            yield from part.unique().to_pylist()

    decimal = options.decimal or decimal_mark(cells(), line_of)

    def converted(cell: str) -> float:
        try:
            # A listed pair without a value is unknown, whatever the absent ones are.
            return entry(cell.strip(), decimal, options.absent if cell else None)
        except ValueError as error:
            raise ValueError(f"line {line_of(cell)}: {error}") from None

    values, done = np.empty(len(column)), 0
    for chunk in column.chunks:
        part, done = values[done : done + len(chunk)], done + len(chunk)
        part[:] = _plain_values(chunk, decimal)
        rest = ~np.isfinite(part)
        if rest.any():
            encoded = chunk.filter(rest).dictionary_encode()
            different = np.array([converted(cell) for cell in encoded.dictionary.to_pylist()])
            part[rest] = different[encoded.indices.to_numpy()]
    return values


def _plain_values(cells: pa.Array, decimal: str) -> Floats:
    """The cells that Arrow can convert. The rest are NaN."""
    if decimal == ".":
        with suppress(pa.ArrowInvalid):
            return cells.cast(pa.float64()).to_numpy()
    plain = pc.match_substring_regex(cells, rf"^-?\d+([{decimal}]\d+)?([eE][-+]?\d+)?$")
    cells = pc.if_else(plain, pc.replace_substring(cells, ",", "."), "nan")
    return cells.cast(pa.float64()).to_numpy()
