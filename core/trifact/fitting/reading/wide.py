"""From the cells of a wide table to a matrix with its labels."""

import numpy as np

from trifact.common.arrays import Floats
from trifact.common.errors import shown
from trifact.fitting.reading.content import LabelledMatrix, ReadOptions
from trifact.fitting.reading.grid import TOTAL, Grid
from trifact.fitting.reading.labels import mostly_text, rough_numbers
from trifact.fitting.reading.numerals import decimal_mark, entry
from trifact.fitting.reading.roles import Roles, find_roles, joined_labels, text_column_question


def read_wide(grid: Grid, options: ReadOptions) -> LabelledMatrix:
    """Whatever could be read in two ways is refused with its cause."""
    roles = find_roles(grid, options)
    body = grid.lines[roles.header_rows :]
    rows = None
    if roles.labels:
        parts = [grid.column(j, roles.header_rows) for j in roles.labels]
        rows = joined_labels(parts, whole=bool(options.label_columns))
        if "" in rows:
            raise ValueError(f"line {body[rows.index('')].number} has no label")
    columns = column_labels(grid, roles)
    values = _values(grid, roles, options, rows, columns)
    refuse_totals(values, grid, roles, rows)
    # Without labels, rows and columns go by their positions, which a blank one would shift.
    notes = list(roles.notes)
    if not rows and body[-1].number - body[0].number >= len(body):
        notes.append("lines that are blank or remarks were left out")
    if not columns and grid.positions[-1] - grid.positions[0] >= len(grid.positions):
        notes.append("blank columns were left out")
    return LabelledMatrix(values, rows, columns, tuple(notes))


def column_labels(grid: Grid, roles: Roles) -> list[str] | None:
    if not roles.header_rows:
        return None
    parts = [[line.cells[j] for j in roles.data] for line in grid.lines[: roles.header_rows]]
    if not roles.labels:
        parts[0][0] = parts[0][0].removeprefix("# ")  # as `numpy.savetxt` writes a header
    if len(parts) > 1:
        for j in range(1, len(roles.data)):
            parts[0][j] = parts[0][j] or parts[0][j - 1]  # a merged cell is written once
    labels = joined_labels(parts)
    if "" in labels:
        position = grid.positions[roles.data[labels.index("")]] + 1
        raise ValueError(
            f"line {grid.lines[0].number}: column {position} has no label; "
            f"pass --drop {position} if it is not data"
        )
    return labels


def _values(
    grid: Grid,
    roles: Roles,
    options: ReadOptions,
    rows: list[str] | None,
    columns: list[str] | None,
) -> Floats:
    body, data = grid.lines[roles.header_rows :], roles.data
    span = slice(data[0], data[-1] + 1)
    unbroken = data[-1] - data[0] < len(data)

    def cells_of(i: int) -> list[str]:
        return body[i].cells[span] if unbroken else [body[i].cells[j] for j in data]

    def marked(cells: list[str]) -> list[str]:
        """Of a line of whole numbers, each different one says all that it can."""
        text = "".join(cells)
        return cells if "." in text or "," in text else list(set(cells))

    decimal = options.decimal or decimal_mark(
        (cell for i in range(len(body)) for cell in marked(cells_of(i))),
        line_of=lambda cell: next(line.number for line in body if cell in line.cells),
    )
    values = np.empty((len(body), len(data)))
    for i in range(len(body)):
        values[i] = _plain_values(cells_of(i), decimal)
    for i in np.flatnonzero(~np.isfinite(values).all(axis=1)).tolist():
        line, cells = body[i], cells_of(i)
        for j in np.flatnonzero(~np.isfinite(values[i])).tolist():
            try:
                values[i, j] = entry(cells[j], decimal, options.absent)
            except ValueError as error:
                if mostly_text(grid.column(data[j], roles.header_rows)):
                    raise text_column_question(grid, roles, data[j]) from None
                row = f", row {shown(rows[i])}" if rows else ""
                column = shown(columns[j]) if columns else grid.positions[data[j]] + 1
                hint = "; if the first column holds labels, pass --row-labels" * (data[j] == 0)
                if i == 0:
                    option = (
                        f"--header-rows {grid.titles + roles.header_rows + 1}"
                        if columns
                        else "--header"
                    )
                    hint += f"; if this line holds labels, pass {option}"
                raise ValueError(
                    f"line {line.number}{row}, column {column}: {error}{hint}"
                ) from None
    return values


def _plain_values(cells: list[str], decimal: str) -> Floats | float:
    """The cells that need no thought, several times quicker than `entry`. The rest are NaN."""
    text = "".join(cells)
    if "_" in text or (decimal == "," and "." in text):  # NumPy would take 1_000 and 1.000
        return np.nan
    if decimal == ",":
        cells = [cell.replace(",", ".") for cell in cells]
    if "" in cells or "NA" in text:
        cells = [cell if cell and cell != "NA" else "nan" for cell in cells]
    try:
        return np.array(cells, float)
    except ValueError:
        return np.nan


def refuse_totals(values: Floats, grid: Grid, roles: Roles, rows: list[str] | None) -> None:
    """A first or last row or column that is named as a total, and is one."""
    header = [[line.cells[j] for j in roles.data] for line in grid.lines[: roles.header_rows]]
    for i in (0, -1):
        if rows and TOTAL.fullmatch(rows[i]):
            # A spreadsheet's sum takes in the headings too, if they are numbers.
            with_header = np.vstack([values, *map(rough_numbers, header)])
            if _is_sum(values[i], values) or _is_sum(values[i], with_header):
                raise ValueError(f"row {rows[i]!r} is the sum of the others, not data; remove it")
        name = next((line[i] for line in header if TOTAL.fullmatch(line[i])), None)
        if name and _is_sum(values[:, i], values.T):
            option = f"--drop {grid.positions[roles.data[i]] + 1}"
            raise ValueError(f"column {name!r} is the sum of the others, not data; pass {option}")


def _is_sum(line: Floats, lines: Floats) -> bool:
    """Whether most of what is known of one of these lines is the sum of the rest."""
    margin = 1e-3 * np.nansum(np.abs(lines), axis=0)
    agrees = np.abs(np.nansum(lines, axis=0) - 2 * line) <= margin
    telling = ~np.isnan(line) & (margin > 0)
    return len(lines) > 2 and bool(2 * (agrees & telling).sum() > telling.sum())
