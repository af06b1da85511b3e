"""From the cells of a text file or a sheet to a matrix with its labels."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from trifact.common.arrays import Floats
from trifact.common.errors import shown
from trifact.fitting.reading.content import LabelledMatrix, ReadOptions
from trifact.fitting.reading.labels import could_be_labels, mostly_text, names_an_index, stands_out
from trifact.fitting.reading.numerals import decimal_mark, is_number, is_text, number

_TOTAL = re.compile(r"(grand |row |column )?(totals?|sums?|all):?", re.I)


@dataclass(frozen=True)
class Line:
    """The trimmed cells of one line, and its number in the file."""

    number: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]


def read_table(lines: Iterable[Line], options: ReadOptions) -> LabelledMatrix:
    """The matrix in these lines. Whatever could be read in two ways is refused with its cause."""
    table = [line for line in lines if any(line.cells) and not _is_comment(line)]
    titles = _title_lines(table)
    notes = [f"line {line.number} was taken as a title" for line in table[:titles]]
    table = _rectangular(table[titles:], options)
    header, labelled = _find_labels(table, options)

    body, skip = table[header:], int(labelled)
    if not body or len(body[0].cells) == skip:
        raise ValueError("it holds labels but no numbers")
    columns = table[0].cells[skip:] if header else None
    rows = [line.cells[0] for line in body] if labelled else None
    if columns and "" in columns:
        raise ValueError(f"line {table[0].number}: column {columns.index('') + 1} has no label")
    if rows and "" in rows:
        raise ValueError(f"line {body[rows.index('')].number} has no label")
    cells = ((line.number, cell) for line in body for cell in line.cells[skip:])
    decimal = options.decimal or decimal_mark(cells)
    values = np.array([_values(line, skip, columns, decimal, line is body[0]) for line in body])
    _refuse_totals(values, rows, "row")
    _refuse_totals(values.T, columns, "column")
    return LabelledMatrix(values, rows, columns, tuple(notes))


def _is_comment(line: Line) -> bool:
    return line.cells[0].startswith("#") and len(line.filled) == 1


def _title_lines(table: list[Line]) -> int:
    """How many leading lines are a lone remark, or stand above a header that is wider."""
    if not table:
        raise ValueError("it is empty")
    width = int(np.median([len(line.filled) for line in table[-50:]]))
    for count, line in enumerate(table[:-1]):
        filled = line.filled
        wordy = any(map(is_text, filled))
        lone = len(filled) == 1 and wordy and (width > 2 or line.cells[0] != "")
        above_header = wordy and any(
            len(below.filled) >= width - 1 and mostly_text(below.filled[1:])
            for below in table[count + 1 : count + 20]
        )
        # Split at spaces, a sentence may have any number of cells.
        too_long = mostly_text(filled) and len(filled) > max(
            len(last.cells) for last in table[count + 1 :][-50:]
        )
        narrow = len(filled) < (width if line.cells[0] else width - 1)
        if not (lone or too_long or (above_header and narrow)):
            return count
    return len(table) - 1


def _rectangular(table: list[Line], options: ReadOptions) -> list[Line]:
    """Lines of equal length, without columns that are blank throughout."""
    if len(table) < 2:
        raise ValueError("it has only one line of data")
    ends = [_end(line) for line in table]
    width = int(np.sort(ends[1:])[len(ends[1:]) // 2])
    first, names = table[0], [line.cells[0] for line in table[1:]]
    # R leaves out the corner cell, so its header is one cell short.
    short = ends[0] == width - 1 and len(first.cells) < len(table[1].cells)
    heads = mostly_text(first.filled) if options.header is None else options.header
    numbered = options.header is None and mostly_text(names) and not is_text(first.cells[0])
    if short and ((heads and could_be_labels(names)) or numbered):
        table = [Line(first.number, ["", *first.cells]), *table[1:]]
    elif heads:
        width = max(width, ends[0])
    for line, end in zip(table, ends, strict=True):
        if end > width:
            raise ValueError(f"line {line.number} has {end} cells, where the others have {width}")
    padded = [line.cells[:width] + [""] * (width - len(line.cells)) for line in table]
    used = [j for j in range(width) if any(cells[j] for cells in padded)]
    if len(used) < 2:
        raise ValueError("it has only one column; cells are split at tabs, ';', '|', ',' or spaces")
    if len(used) < width:
        padded = [[cells[j] for j in used] for cells in padded]
    return [Line(line.number, cells) for line, cells in zip(table, padded, strict=True)]


def _end(line: Line) -> int:
    return next(end for end in range(len(line.cells), 0, -1) if line.cells[end - 1])


def _find_labels(table: list[Line], options: ReadOptions) -> tuple[bool, bool]:
    """Whether there is a header, and whether there is a column of labels."""
    corner, *top = table[0].cells
    side = [line.cells[0] for line in table[1:]]
    header, labelled = options.header, options.row_labels
    if header is None and mostly_text([corner, *top] if is_number(corner) else top):
        header = True
    if labelled is None and mostly_text([corner, *side] if is_number(corner) else side):
        labelled = True

    if not corner or names_an_index(corner):
        # The corner of a labelled table, unless it is the missing first entry of a bare one.
        top_fits = could_be_labels(top) if header is None else header
        side_fits = could_be_labels(side) if labelled is None else labelled
        if (top_fits or labelled) and (side_fits or header) and False not in (header, labelled):
            return True, True

    # What is left are numbers, which may be years or identifiers as well as data.
    skip = 1 if labelled or not is_number(corner) else 0
    odd_top = stands_out(table[0].cells[skip:], (line.cells[skip:] for line in table[1:]))
    headed_by_numbers = labelled and all(map(is_number, top)) and could_be_labels(top)
    if header is None and (odd_top or headed_by_numbers):
        raise ValueError(
            f"line {table[0].number} ({_start_of(table[0].cells)}) may be column labels or data; "
            "pass --header or --no-header"
        )
    body = table[1:] if header or not is_number(corner) else table
    columns = ([line.cells[j] for line in body] for j in range(len(top) + 1))
    if labelled is None and stands_out(next(columns), columns):
        raise ValueError(
            f"the first column ({_start_of(side)}) may be row labels or data; "
            "pass --row-labels or --no-row-labels"
        )
    return bool(header), bool(labelled)


def _start_of(cells: Sequence[str]) -> str:
    return ", ".join(cell[:20] for cell in cells[:3]) + ", ..."


def _values(line: Line, skip: int, columns: list[str] | None, decimal: str, first: bool) -> Floats:
    cells = line.cells[skip:]
    try:
        # Several times quicker than `number`, but takes "1_000" too.
        plain = decimal == "." and "_" not in "".join(cells)
        values = np.array(cells if plain else [number(cell, decimal) for cell in cells], float)
    except ValueError:
        values = np.array([number(cell, decimal) for cell in cells])
    if np.isfinite(values).all():
        return values
    j = int(np.flatnonzero(~np.isfinite(values))[0])
    row = f", row {shown(line.cells[0])}" if skip else ""
    where = f"line {line.number}{row}, column {shown(columns[j]) if columns else j + skip + 1}"
    if not cells[j]:
        raise ValueError(f"{where} is empty; write 0 if that is what it means")
    why = f" with the decimal mark {decimal!r}" if is_number(cells[j]) else ""
    hint = "; if the first column holds labels, pass --row-labels" if j + skip == 0 else ""
    hint += "; if the first line holds labels, pass --header" if first and not columns else ""
    raise ValueError(f"{where}: {shown(cells[j])} is not a finite number{why}{hint}")


def _refuse_totals(values: Floats, labels: list[str] | None, kind: str) -> None:
    if labels is None or len(labels) < 3:
        return
    for i in (i for i in (0, -1) if _TOTAL.fullmatch(labels[i])):
        margin = 1e-3 * np.abs(values).sum(axis=0)
        if np.all(np.abs(values.sum(axis=0) - 2 * values[i]) <= margin):
            raise ValueError(f"{kind} {labels[i]!r} is the sum of the others, not data; remove it")
