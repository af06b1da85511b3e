"""Find the rectangle of cells in the lines of a text file or a sheet."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from trifact.common.errors import shown, unknown
from trifact.fitting.reading.content import ReadOptions
from trifact.fitting.reading.labels import could_be_labels, mostly_text
from trifact.fitting.reading.numerals import is_text

TOTAL = re.compile(r"(grand |row |column )?(totals?|sums?|all):?", re.I)


@dataclass(frozen=True)
class Line:
    """The trimmed cells of one line, and its number in the file."""

    number: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    @property
    def end(self) -> int:
        """The position of its last filled cell."""
        end = len(self.cells)
        while end and not self.cells[end - 1]:
            end -= 1
        return end

    def is_remark(self, width: int) -> bool:
        """Blank, or a comment. "# of visits" may label a line that is as wide as the others."""
        if not any(self.cells):
            return True
        misfit = self.cells[0].startswith(("# ", "##")) and len(self.cells) != width
        return misfit or (self.cells[0].startswith("#") and self.end == 1)

    def require_width(self, width: int) -> None:
        """A short line is never padded, because it may have been cut, or have lost any cell."""
        if len(self.cells) < width or (len(self.cells) > width and self.end > width):
            count = self.end if self.end > width else len(self.cells)
            raise ValueError(f"line {self.number} has {count} cells, where the others have {width}")


@dataclass(frozen=True)
class Grid:
    """Lines of equal length. Column j stands at `positions[j]` in the file, counting from 0."""

    lines: list[Line]
    positions: list[int]
    notes: tuple[str, ...] = ()
    titles: int = 0

    def least_header_rows(self, options: ReadOptions) -> int:
        """Of a table that has a header. `--header-rows` may count the titles, which are gone."""
        return max(1, (options.header_rows or 1) - self.titles)

    def column(self, j: int, start: int = 0) -> list[str]:
        return [line.cells[j] for line in self.lines[start:]]

    def keeping(self, columns: Sequence[int]) -> "Grid":
        if len(columns) == len(self.positions):
            return self
        lines = [Line(line.number, [line.cells[j] for j in columns]) for line in self.lines]
        return replace(self, lines=lines, positions=[self.positions[j] for j in columns])

    def find(self, option: str, names: str) -> list[int]:
        """The columns that an option lists between commas."""
        found = [self._find(option, name.strip()) for name in names.split(",")]
        if len(set(found)) < len(found):
            raise ValueError(f"{option} names a column twice")
        return found

    def _find(self, option: str, name: str) -> int:
        if name.isdecimal() and int(name) - 1 in self.positions:
            return self.positions.index(int(name) - 1)
        for line in self.lines[:3]:
            alike = [j for j, cell in enumerate(line.cells) if cell.lower() == name.lower()]
            matches = [j for j in alike if line.cells[j] == name] or alike
            if len(matches) > 1:
                raise ValueError(f"{option}: several columns are {shown(name)}; give a position")
            if matches:
                return matches[0]
        if name.isdecimal() or not mostly_text(self.lines[0].filled):
            span = f"{self.positions[0] + 1} to {self.positions[-1] + 1}"
            raise ValueError(f"{option}: there is no column {shown(name)}; they run from {span}")
        raise ValueError(f"{option}: {unknown('column', name, self.lines[0].filled)}")

    def spelled(self, columns: Iterable[int], headed: bool) -> str:
        """The columns as an option lists them: by heading where a shell takes that as it is."""
        headings = self.lines[0].cells

        def name(j: int) -> str:
            plain = (
                re.fullmatch(r"[^\W\d][\w.-]*", headings[j]) and headings.count(headings[j]) == 1
            )
            return headings[j] if headed and plain else str(self.positions[j] + 1)

        return ",".join(map(name, columns))


def cell_text(value: object) -> str:
    """A typed cell as text, so that one set of rules serves every kind of table."""
    if isinstance(value, float):
        text = repr(value).removesuffix(".0")
        # A fourth decimal leaves no doubt that the point in 1.234 is no thousands separator.
        return text + "0" if text[-4:-3] == "." and "e" not in text else text
    return "" if value is None else str(value).strip().removesuffix(" 00:00:00")


def find_grid(lines: Iterable[Line], options: ReadOptions) -> Grid:
    """The table without comments, titles, footnotes, and lines or columns that are blank."""
    table = [line for line in lines if any(line.cells)]
    widths = sorted(len(line.cells) for line in table[-50:] if line.cells[0][:1] != "#") or [0]
    table = [line for line in table if not line.is_remark(widths[len(widths) // 2])]
    if not table:
        raise ValueError("it is empty")
    start = _title_lines(table)
    prose = _prose_lines(table[start:])
    notes = [f"line {line.number} was taken as a title" for line in table[:start]]
    notes += [f"line {number} was taken as a remark" for number in sorted(prose)]
    table = _rectangular([line for line in table[start:] if line.number not in prose], options)
    grid = Grid(table, list(range(len(table[0].cells))), tuple(notes), start)
    used = [j for j in grid.positions if any(line.cells[j] for line in table)]
    if len(used) < 2:
        raise ValueError(
            "it has only one column; cells are split at tabs, '::', ';', '|', ',' or spaces"
        )
    return grid.keeping(used)


def _title_lines(table: list[Line]) -> int:
    """How many leading lines are a lone remark, or stand above a header that is wider."""
    width = max(len(line.filled) for line in table[:20] + table[-50:])
    width = min(width, int(np.median([len(line.cells) for line in table[-50:]])))
    for count, line in enumerate(table[:-1]):
        filled = line.filled
        wordy = any(map(is_text, filled))
        lone = len(filled) == 1 and wordy and (width > 2 or line.cells[0] != "")
        narrow = len(filled) < (width if line.cells[0] else width - 1)
        above_header = (wordy and narrow) and any(
            len(below.filled) >= width - 1 and _is_header(below, table[-1])
            for below in table[count + 1 : count + 20]
        )
        # Split at spaces, a sentence may have any number of cells.
        too_long = mostly_text(filled) and len(filled) > max(
            len(last.cells) for last in table[count + 1 :][-50:]
        )
        if not (lone or too_long or above_header):
            return count
    return len(table) - 1


def _is_header(line: Line, last: Line) -> bool:
    """Words, in the columns that do not hold words all the way down."""
    pairs = zip(line.cells[::-1], last.cells[::-1], strict=False)
    above_numbers = [cell for cell, below in pairs if not is_text(below)]
    return mostly_text(above_numbers or line.filled[1:])


def _prose_lines(table: list[Line]) -> set[int]:
    """The numbers of footnotes and subtitles, which a sheet pads just like a row of unknowns."""
    lone = {i for i, line in enumerate(table) if i and line.end == 1 and is_text(line.cells[0])}
    if not lone or len(lone) > len(table) - 2:
        return set()
    labels = [line.cells[0] for i, line in enumerate(table) if i not in lone]
    spaces, colons = max(text.count(" ") for text in labels), any(":" in text for text in labels)
    after_blank = {i for i in range(1, len(table)) if table[i].number > table[i - 1].number + 1}
    if 2 * len(after_blank - lone) > len(table):  # double spacing sets nothing apart
        after_blank = set()
    prose: set[int] = set()
    for i in sorted(lone):
        text = table[i].cells[0]
        set_apart = i in after_blank or (i + 1 in after_blank and i == 1) or i - 1 in prose
        if set_apart or text.count(" ") > spaces + 1 or (":" in text and not colons):
            prose.add(i)
    return {table[i].number for i in prose}


def _rectangular(table: list[Line], options: ReadOptions) -> list[Line]:
    if len(table) < 2:
        raise ValueError("it has only one line of data")
    first, *body = table
    ends = [line.end for line in body]
    usual = sorted(len(line.cells) for line in body)[len(body) // 2]
    width = min(usual, max(ends))
    names = [line.cells[0] for line in body]
    # R leaves out the corner cell, so its header is one cell short.
    short = first.end == width - 1 and len(first.cells) < len(body[0].cells)
    heads = mostly_text(first.filled) if options.has_header is None else options.has_header
    numbered = options.has_header is None and mostly_text(names) and not is_text(first.cells[0])
    if short and ((heads and could_be_labels(names)) or numbered):
        first = Line(first.number, ["", *first.cells])
    elif heads or first.end <= usual:
        width = max(width, first.end)
    for line in (first, *body):
        line.require_width(width)
    return [
        line if len(line.cells) == width else Line(line.number, line.cells[:width])
        for line in (first, *body)
    ]
