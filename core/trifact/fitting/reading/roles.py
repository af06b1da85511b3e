"""Decide which lines and columns of a wide table are labels, and which are data."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from trifact.common.errors import shown
from trifact.fitting.reading.content import ReadOptions
from trifact.fitting.reading.grid import Grid
from trifact.fitting.reading.labels import (
    could_be_labels,
    counts_up,
    is_index,
    may_head_annotations,
    may_identify,
    mostly_text,
    rough_numbers,
    stands_out,
)
from trifact.fitting.reading.numerals import is_number, is_text

# A measurement that is not plain, such as "<0.5" or "12 kg", is no annotation.
_MEASURED = re.compile(r"[^\w]*\d[\d.,]*( .*|[^\W\d]{0,3}|\W)")
_REPLICATE = re.compile(r"|rep|replicate|batch", re.I)
_CONDITION = re.compile(r"(time|timepoint|hour|day|week|year|dose|run|plate)s?\b.*", re.I)


@dataclass(frozen=True)
class Roles:
    """How many lines head the table, and the columns of its grid that hold labels and data."""

    header_rows: int
    labels: list[int]
    data: list[int]
    notes: tuple[str, ...]


def find_roles(grid: Grid, options: ReadOptions) -> Roles:
    """What the options leave open is read off the cells, or asked."""
    dropped = grid.find("--drop", options.drop) if options.drop else []
    kept = [j for j in range(len(grid.positions)) if j not in dropped]
    labelled = options.row_labels
    if options.label_columns:
        labels = grid.find("--label-columns", options.label_columns)
        first, annotations, labelled = labels[:1], labels[1:], True
    else:
        words = takewhile(lambda j: _is_annotation(grid, j), kept[1:])
        annotations = [] if options.row_labels is False else list(words)
        first = kept[:1]
    rest = [j for j in kept if j not in first + annotations]
    if not rest:
        raise ValueError("it holds labels but no numbers")
    header, labelled = _find_labels(grid, first + rest, options.has_header, labelled)
    if annotations and not labelled:
        raise _ask_about(grid, annotations[0], first + annotations, header, "holds text")
    labels, data = (first + annotations, rest) if labelled else ([], first + rest)

    header_rows = _header_rows(grid, labels, data, options) if header else 0
    if 1 < header_rows < len(grid.lines) and not any(_cells(grid, header_rows, data)):
        header_rows += 1  # pandas gives the name of the index a line of its own
    if header_rows >= len(grid.lines):
        raise ValueError("it holds labels but no numbers")
    roles = Roles(header_rows, labels, data, _notes(grid, header_rows, labels))
    if header and not options.label_columns and options.row_labels is not False:
        _ask_about_identifiers(grid, roles)
    return roles


def joined_labels(parts: Sequence[Sequence[str]], whole: bool = False) -> list[str]:
    """The first of these lists that tells its items apart, or else all of them side by side."""
    telling = (part for part in parts if "" not in part and len(set(part)) == len(part))
    if not whole and (part := next(telling, None)):
        return list(part)
    return [" / ".join(filter(None, cells)) for cells in zip(*parts, strict=True)]


def text_column_question(grid: Grid, roles: Roles, j: int) -> ValueError:
    return _ask_about(grid, j, [*roles.labels, j], roles.header_rows > 0, "holds text")


def _ask_about(grid: Grid, j: int, labels: list[int], headed: bool, what: str) -> ValueError:
    name = shown(grid.lines[0].cells[j]) if headed else grid.positions[j] + 1
    return ValueError(
        f"column {name} ({_start_of(grid.column(j, headed))}) {what}; pass "
        f"--drop {grid.spelled([j], headed)} or --label-columns {grid.spelled(labels, headed)}"
    )


def _cells(grid: Grid, i: int, columns: list[int]) -> list[str]:
    return [grid.lines[i].cells[j] for j in columns]


def _is_annotation(grid: Grid, j: int) -> bool:
    cells = grid.column(j, 1)
    if any(map(is_number, cells)):
        return False
    words = [cell for cell in cells[len(cells) // 4 :] if is_text(cell)]
    return 2 * sum(_MEASURED.fullmatch(cell) is None for cell in words) > len(words)


def _find_labels(
    grid: Grid, columns: list[int], header: bool | None, labelled: bool | None
) -> tuple[bool, bool]:
    """Whether there is a header, and whether the first of these columns holds labels."""
    corner, *top = _cells(grid, 0, columns)
    side = grid.column(columns[0], 1)
    if header is None and mostly_text([corner, *top] if is_number(corner) else top):
        header = True
    if labelled is None and mostly_text([corner, *side] if is_number(corner) else side):
        labelled = True

    doubtful_top = doubtful_side = False
    if not corner or is_index(corner, side, (grid.column(j, 1) for j in columns[1:])):
        # The corner of a labelled table, unless it is the unknown first entry of a bare one.
        top_fits = could_be_labels(top) if header is None else header
        side_fits = could_be_labels(side) if labelled is None else labelled
        if (top_fits or labelled) and (side_fits or header) and False not in (header, labelled):
            return True, True
        if not corner and all(all(line.cells) for line in grid.lines[1:]):
            doubtful_top, doubtful_side = top_fits or side_fits, bool(header)

    # What is left are numbers, which may be years or identifiers as well as data.
    skip = 1 if labelled or not is_number(corner) else 0
    lines = (_cells(grid, i, columns[skip:]) for i in range(len(grid.lines)))
    headed_by_numbers = labelled and all(map(is_number, top)) and could_be_labels(top)
    if header is None and (doubtful_top or headed_by_numbers or stands_out(next(lines), lines)):
        raise ValueError(
            f"line {grid.lines[0].number} ({_start_of([corner, *top])}) may be column labels or "
            "data; pass --header or --no-header"
        )
    body = (grid.column(j, 1 if header or not is_number(corner) else 0) for j in columns)
    if labelled is None and (doubtful_side or stands_out(next(body), body)):
        raise ValueError(
            f"the first column ({_start_of(side)}) may be row labels or data; "
            "pass --row-labels or --no-row-labels"
        )
    return bool(header), bool(labelled)


def _header_rows(grid: Grid, labels: list[int], data: list[int], options: ReadOptions) -> int:
    """Lines of words join the header. A line of numbers that may belong to it is asked about."""
    count = grid.least_header_rows(options)
    while count < min(len(grid.lines) - 1, options.header_rows or len(grid.lines)):
        line = grid.lines[count]
        if not _only_words(_cells(grid, count, data)):
            if not _may_extend_header(grid, count, labels, data):
                break
            if options.header_rows is None:
                raise ValueError(
                    f"line {line.number} ({_start_of(line.cells)}) may be more column labels or "
                    f"data; pass --header-rows {count + 1} or --header-rows {count}"
                )
        count += 1
    return count


def _only_words(cells: list[str]) -> bool:
    return not any(map(is_number, cells)) and 2 * sum(map(is_text, cells)) >= len(cells)


def _may_extend_header(grid: Grid, i: int, labels: list[int], data: list[int]) -> bool:
    """Whether line i numbers the columns within each repeated heading, as replicates or doses."""
    cells = _cells(grid, i, data)
    below = (_cells(grid, j, data) for j in range(i + 1, len(grid.lines)))
    name = "".join(_cells(grid, i, labels))
    if labels and any(cells) and _REPLICATE.fullmatch(name):
        return True
    groups, heading = defaultdict(list), ""
    headings = joined_labels([_cells(grid, above, data) for above in range(i)])
    for written, cell in zip(headings, cells, strict=True):
        heading = written or heading  # a merged cell is written once
        groups[heading].append(cell)
    repeated = [group for group in groups.values() if len(group) > 1]
    if _CONDITION.fullmatch(name):
        return bool(repeated) or stands_out(cells, below)
    if not repeated or any(len(set(group) - {""}) < len(group) for group in repeated):
        return False
    alike = len(repeated) > 1 and all(group[:2] == repeated[0][:2] for group in repeated)
    numbered = all(group[0] == "1" and counts_up(rough_numbers(group)) for group in repeated)
    return alike or numbered or stands_out(cells, below)


def _ask_about_identifiers(grid: Grid, roles: Roles) -> None:
    sample = Grid(grid.lines[roles.header_rows :][:200], grid.positions)
    suspects = {j for j in roles.data if may_head_annotations(grid.lines[0].cells[j])}
    # The first column of all has been judged already.
    for j in sorted(suspects - {(roles.labels or roles.data)[0]}):
        others = (sample.column(other) for other in roles.data if other not in suspects)
        if may_identify(grid.lines[0].cells[j], sample.column(j), others):
            question = _ask_about(grid, j, [*roles.labels, j], True, "may be an identifier")
            settled = grid.spelled(roles.labels, True)
            as_data = f"--label-columns {settled}" if settled else "--no-row-labels"
            raise ValueError(f"{question}, or {as_data} if it is data")


def _notes(grid: Grid, header_rows: int, labels: list[int]) -> tuple[str, ...]:
    notes = [f"{header_rows} lines were taken as the header"] if header_rows > 1 else []
    if len(labels) > 1:
        notes.append(f"columns {grid.spelled(labels, header_rows > 0)} were taken as labels")
    return (*grid.notes, *notes)


def _start_of(cells: Sequence[str]) -> str:
    return ", ".join(cell[:20] for cell in cells[:3]) + ", ..."
