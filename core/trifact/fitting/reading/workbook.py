"""Read a sheet of an Excel workbook."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from trifact.fitting.inputs import has_gaps
from trifact.fitting.reading.content import LabelledMatrix, ReadOptions, pick_one
from trifact.fitting.reading.grid import Line, cell_text
from trifact.fitting.reading.long_or_wide import read_table
from trifact.fitting.reading.numerals import is_number


def read_workbook(path: Path, options: ReadOptions) -> LabelledMatrix:
    from openpyxl import load_workbook

    with closing(load_workbook(path, read_only=True, data_only=True)) as book:
        titles = [sheet.title for sheet in book.worksheets]
        wanted = [title for title in titles if title == options.pick] or titles
        sheets = {title: _lines(book[title]) for title in wanted}
    if len(sheets) == 1 and options.pick in (None, *sheets):
        [title] = sheets
    else:
        # A sheet with a bad cell still counts, so that another is never read in its place.
        extents = {title: _numeric_extent(lines) for title, lines in sheets.items()}
        shapes = {title: shape for title, shape in extents.items() if min(shape) > 1}
        if options.long:  # which may have one column of numbers, or none
            shapes = {t: (len(lines), len(lines[0].cells)) for t, lines in sheets.items() if lines}
        title = pick_one(shapes, options.pick)
    try:
        matrix = read_table(sheets[title], options)
        if options.absent or options.long or has_gaps(matrix.values):
            _require_computed(path, title)
    except ValueError as error:
        raise ValueError(f"sheet {title!r}: {error}") from None
    return replace(matrix, notes=(f"sheet {title!r}", *matrix.notes))


def _require_computed(path: Path, title: str) -> None:
    """A formula that was saved without its value reads as an empty cell, but is no gap."""
    from openpyxl import load_workbook

    def cells(data_only: bool) -> Iterator[Any]:
        with closing(load_workbook(path, read_only=True, data_only=data_only)) as book:
            book[title].reset_dimensions()
            yield from chain.from_iterable(book[title].iter_rows())

    formulas = {cell.coordinate for cell in cells(False) if cell.data_type == "f"}
    for cell in cells(True) if formulas else ():
        place = getattr(cell, "coordinate", None)
        if cell.value is None and cell.data_type == "n" and place in formulas:
            raise ValueError(f"the formula in {place} has no value; open the file and save it")


def _lines(sheet: Any) -> list[Line]:
    # Some programs record the wrong size for a sheet, which would cut it short.
    sheet.reset_dimensions()
    rows = [[cell_text(value) for value in row] for row in sheet.iter_rows(values_only=True)]
    width = max(map(len, rows), default=0)
    return [Line(i, row + [""] * (width - len(row))) for i, row in enumerate(rows, 1) if any(row)]


def _numeric_extent(lines: list[Line]) -> tuple[int, int]:
    counts = [sum(map(is_number, line.cells)) for line in lines]
    return sum(count > 0 for count in counts), max(counts, default=0)
