"""Notice a table that may be long, with one entry a line, before it is fitted as a matrix."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, groupby

import numpy as np

from trifact.fitting.reading.content import ReadOptions
from trifact.fitting.reading.grid import Grid, Line
from trifact.fitting.reading.labels import counts_up, mostly_text, rough_numbers
from trifact.fitting.reading.numerals import is_number, is_text

SAMPLED_LINES = 2000
_WIDEST = 40
_SEARCHED = 6
_MANY = 50
KEY_HEADING = re.compile(
    r"(user|item|movie|product|customer|book|song|doc(ument)?|word|term|gene|cell|sample|drug|site"
    r"|species|node|row|col(umn)?|source|target|src|dst|from|to|i|j|u|v|variable)[ _.]?(id|\d)?"
    r"|(.*[ _.]|[uims]|.*node)id",
    re.I,
)
_NAMELESS = re.compile(r"([vx]|col|column)[ _]?[01]", re.I)
_VALUE_HEADING = re.compile(r"rating|value|count|weight|score|freq(uency)?", re.I)


@dataclass(frozen=True)
class _Column:
    index: int
    heading: str
    cells: list[str]
    is_text: bool
    is_whole: bool

    @property
    def could_be_keys(self) -> bool:
        # The first lines of a sorted table may all have one key.
        varies = len(set(self.cells)) > 1 or len(self.cells) >= _MANY
        return (self.is_text or self.is_whole) and varies

    @property
    def repeats(self) -> bool:
        return len(set(self.cells)) < len(self.cells)

    @property
    def chance_of_a_tie(self) -> float:
        n = len(self.cells)
        return sum(count * (count - 1) for count in Counter(self.cells).values()) / (n * (n - 1))


def ask_if_long(grid: Grid, options: ReadOptions) -> None:
    """Refuse a table whose lines may each be a row's key, a column's key and a value."""
    if options.wide or options.label_columns or len(grid.positions) > _WIDEST:
        return
    lines = [grid.lines[i] for i in sampled(len(grid.lines))]
    headed = heads_columns(lines) if options.has_header is None else options.has_header
    body = lines[options.header_rows or headed :]
    if len(body) < 2:
        return
    dropped = grid.find("--drop", options.drop) if options.drop else []
    columns = [
        _column(j, lines[0].cells[j] if headed else "", [line.cells[j] for line in body])
        for j in range(len(grid.positions))
        if j not in dropped
    ]
    if len(columns) > 2 and not columns[0].repeats and _numbers_the_lines(columns[0], headed):
        candidates = columns[1:]
    else:
        candidates = columns
    for keys in combinations(candidates[:_SEARCHED], 2):
        rest = [column for column in candidates if column not in keys]
        leading = keys == tuple(candidates[:2]) and (candidates is columns or len(rest) == 1)
        if _may_be_keys(*keys, rest, leading, headed):
            numeric = [column for column in rest if not column.is_text]
            value = [c for c in numeric if _VALUE_HEADING.fullmatch(c.heading)] or numeric
            spelled = grid.spelled([column.index for column in (*keys, *value[:1])], headed)
            raise ValueError(
                "it may be a long table, with one entry a line; pass --long ROW,COLUMN[,VALUE], "
                f"such as --long {spelled}, or --wide if it is the matrix itself"
            )


def sampled(count: int, size: int = SAMPLED_LINES) -> list[int]:
    """The first lines, where keys repeat if they are sorted, and others from all over."""
    half = size // 2
    return [*range(min(count, half)), *range(half, count, max(1, (count - 1) // half))]


def heads_columns(lines: Sequence[Line]) -> bool:
    """Whether the first line has a word above numbers, or only the usual names of columns."""
    first, below = lines[0].cells, lines[1:50]
    return any(
        is_text(cell) and 2 * sum(is_number(line.cells[j]) for line in below) > len(below)
        for j, cell in enumerate(first)
    ) or all(KEY_HEADING.fullmatch(cell) and is_text(cell) for cell in first[:2])


def _column(index: int, heading: str, cells: list[str]) -> _Column:
    numbers = rough_numbers(cells)
    numbers = numbers[~np.isnan(numbers)]
    whole = len(numbers) > 0.9 * len(cells) and bool(np.all(numbers == np.abs(numbers.round())))
    return _Column(index, heading, cells, mostly_text(cells), whole)


def _numbers_the_lines(column: _Column, headed: bool) -> bool:
    return (
        column.is_whole
        and headed
        and (not column.heading or counts_up(rough_numbers(column.cells)))
    )


def _may_be_keys(
    first: _Column, second: _Column, rest: list[_Column], leading: bool, headed: bool
) -> bool:
    n, keys = len(first.cells), (first, second)
    pairs = Counter(zip(first.cells, second.cells, strict=True))
    distinct = len(pairs) / n
    # Independent measurements would tie in both columns this often. Keys hardly ever do.
    expected = first.chance_of_a_tie * second.chance_of_a_tie * n * (n - 1) / 2
    if expected >= 8 and sum(count * (count - 1) / 2 for count in pairs.values()) <= expected / 10:
        return True
    if not (first.could_be_keys and second.could_be_keys):
        return False
    repeats = [key.repeats for key in keys]
    numeric = sum(not column.is_text for column in rest)
    if all(KEY_HEADING.fullmatch(key.heading) for key in keys) and not _in_one_series(keys, rest):
        return all(repeats) or numeric <= 1 or (first.repeats and numeric == 2)
    if first.is_text and second.is_text:
        return (leading and numeric <= 1) or (all(repeats) and distinct > 0.9 and numeric <= 4)
    if not leading:
        return False
    if first.is_text or second.is_text:
        # Names that each come once label the rows of a matrix.
        often = len(set(first.cells if first.is_text else second.cells)) <= 0.8 * n
        often = often or any(len(set(key.cells)) == 1 for key in keys)
        return often and (numeric <= 1 or (distinct > 0.9 and (numeric == 2 or _grouped(first))))
    headed = headed and not _NAMELESS.fullmatch(first.heading)
    repeating = n >= _MANY or (all(repeats) if headed else any(repeats))
    if n < 5 or not repeating or (distinct < 0.5 and len(pairs) < _MANY):
        return False
    if len(rest) <= (1 if headed else 2):
        return not (headed and _in_one_series(keys, rest))
    if headed:
        valued = _VALUE_HEADING.fullmatch(rest[0].heading) is not None
        return distinct > 0.9 and all(repeats) and (valued or _grouped(first))
    return distinct > 0.9 and (_grouped(first) or not all(column.is_whole for column in rest))


def _in_one_series(keys: Sequence[_Column], rest: list[_Column]) -> bool:
    """Whether the headings run sample1, sample2, sample3."""
    stems = {column.heading.rstrip("0123456789") for column in (*keys, *rest[-1:])}
    return bool(rest) and len(stems) == 1 and stems != {""}


def _grouped(column: _Column) -> bool:
    """Whether equal cells stand together, as when a long table is sorted by them."""
    runs = sum(1 for _ in groupby(column.cells))
    return 2 < runs == len(set(column.cells)) <= len(column.cells) / 2
