"""Read a sheet of an Excel workbook."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from trifact.fitting.reading.content import LabelledMatrix, ReadOptions, pick_one
from trifact.fitting.reading.grid import Line, cell_text
from trifact.fitting.reading.numerals import is_number
from trifact.fitting.reading.table import read_table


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
        shapes = {title: _numeric_extent(lines) for title, lines in sheets.items()}
        title = pick_one({t: shape for t, shape in shapes.items() if min(shape) > 1}, options.pick)
    try:
        matrix = read_table(sheets[title], options)
    except ValueError as error:
        raise ValueError(f"sheet {title!r}: {error}") from None
    return replace(matrix, notes=(f"sheet {title!r}", *matrix.notes))


def _lines(sheet: Any) -> list[Line]:
    # Some programs record the wrong size for a sheet, which would cut it short.
    sheet.reset_dimensions()
    rows = [[cell_text(value) for value in row] for row in sheet.iter_rows(values_only=True)]
    width = max(map(len, rows), default=0)
    return [Line(i, row + [""] * (width - len(row))) for i, row in enumerate(rows, 1) if any(row)]


def _numeric_extent(lines: list[Line]) -> tuple[int, int]:
    counts = [sum(map(is_number, line.cells)) for line in lines]
    return sum(count > 0 for count in counts), max(counts, default=0)
