"""Notice a table that may be long, with one entry a line, before it is fitted as a matrix."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, groupby

import numpy as np

from trifact.fitting.reading.content import ReadOptions
from trifact.fitting.reading.grid import Grid, Line
from trifact.fitting.reading.labels import counts_up, mostly_text, rough_numbers
from trifact.fitting.reading.numerals import is_number, is_text

SAMPLED_LINES = 2000
WIDEST = 40
_SEARCHED = 6
_FEW, _MANY = 8, 50
_KEY_HEADING = re.compile(
    r"(user|item|movie|product|customer|book|song|doc(ument)?|word|term|gene|cell|sample|drug|site"
    r"|species|node|row|col(umn)?|source|target|src|dst|from|to|i|j|u|v|variable)[ _.]?(id|\d)?"
    r"|(.*[ _.]|[uims]|.*node)id",
    re.I,
)
_NAMELESS = re.compile(r"([vx]|col|column)[ _]?[01]", re.I)
# Seconds or milliseconds since 1970, or a date.
_TIME = re.compile(r"([7-9]\d{8}|1\d{9})(\d{3})?(\.0)?|\d{4}-\d\d-\d\d.*|\d+[/.]\d+[/.]\d{4}.*")
_VALUE_HEADING = re.compile(r"rating|value|count|weight|score|freq(uency)?", re.I)


@dataclass(frozen=True)
class _Column:
    index: int
    heading: str
    cells: list[str]

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(self.cells)

    @cached_property
    def is_text(self) -> bool:
        return mostly_text(self.cells[:: len(self.cells) // 20 + 1])

    @cached_property
    def is_whole(self) -> bool:
        if self.is_text:
            return False
        numbers = rough_numbers(self.cells[:: len(self.cells) // 200 + 1])
        known = numbers[~np.isnan(numbers)]
        return len(known) > 0.9 * len(numbers) and bool(np.all(known == np.abs(known.round())))

    @property
    def is_time(self) -> bool:
        return all(map(_TIME.fullmatch, self.cells[:20]))

    @property
    def could_be_keys(self) -> bool:
        return self.is_text or self.is_whole

    @property
    def repeats(self) -> bool:
        return len(self.counts) < len(self.cells)

    @cached_property
    def chance_of_a_tie(self) -> float:
        n = len(self.cells)
        return sum(count * (count - 1) for count in self.counts.values()) / (n * (n - 1))


def ask_if_long(grid: Grid, options: ReadOptions) -> None:
    """Refuse a table whose lines may each be a row's key, a column's key and a value."""
    if options.wide or options.label_columns or len(grid.positions) > WIDEST:
        return
    lines = [grid.lines[i] for i in sampled(len(grid.lines))]
    headed = heads_columns(lines) if options.has_header is None else options.has_header
    body = lines[grid.least_header_rows(options) if headed else 0 :]
    dropped = grid.find("--drop", options.drop) if options.drop else []
    if len(body) < 2 or len(dropped) == len(grid.positions):
        return
    columns = [
        _Column(j, lines[0].cells[j] if headed else "", [line.cells[j] for line in body])
        for j in range(len(grid.positions))
        if j not in dropped
    ]
    # A few keys may count up by chance.
    spare = len(columns) > (3 if len(body) < _FEW and columns[0].heading else 2)
    numbered = spare and not columns[0].repeats and _numbers_the_lines(columns[0], headed)
    candidates = columns[1:] if numbered else columns
    for keys in combinations(candidates[:_SEARCHED], 2):
        rest = [column for column in candidates if column not in keys]
        leading = keys == tuple(candidates[:2]) and (candidates is columns or len(rest) == 1)
        if _may_be_keys(*keys, rest, leading):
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

    def mostly(test: Callable[[str], object], j: int) -> bool:
        return 2 * sum(bool(test(line.cells[j])) for line in below) > len(below)

    if any(is_text(cell) and mostly(is_number, j) for j, cell in enumerate(first)):
        return True
    # "node1" heads a column of names, but is itself a name above "node2".
    return not any(map(is_number, first)) and all(
        _KEY_HEADING.fullmatch(first[j]) and not mostly(_KEY_HEADING.fullmatch, j) for j in (0, 1)
    )


def _numbers_the_lines(column: _Column, headed: bool) -> bool:
    return (
        column.is_whole
        and headed
        and (not column.heading or counts_up(rough_numbers(column.cells)))
    )


def _may_be_keys(first: _Column, second: _Column, rest: list[_Column], leading: bool) -> bool:
    """The narrower the table, the less it takes: few people factorise two or three columns."""
    n, keys = len(first.cells), (first, second)
    # Independent measurements would tie in both columns this often. Keys hardly ever do.
    expected = first.chance_of_a_tie * second.chance_of_a_tie * n * (n - 1) / 2
    narrow = leading and sum(not column.is_time for column in rest) <= 1
    # The first lines of a sorted table may all have one key.
    vary = narrow or n >= _MANY or min(len(key.counts) for key in keys) > 1
    could_be_keys = first.could_be_keys and second.could_be_keys and vary
    telling = expected >= (3 if leading and could_be_keys and len(rest) <= 3 else 8)
    if not (telling or could_be_keys):
        return False
    pairs = Counter(zip(first.cells, second.cells, strict=True))
    if telling and sum(count * (count - 1) / 2 for count in pairs.values()) <= expected / 10:
        return True
    if not could_be_keys or _in_one_series(keys, rest):
        return False

    once = len(pairs) > 0.9 * n
    numeric = sum(not column.is_text for column in rest)
    valued = any(_VALUE_HEADING.fullmatch(column.heading) for column in rest[:1])
    if all(_KEY_HEADING.fullmatch(key.heading) for key in keys):
        return first.repeats or valued or numeric <= 1
    if narrow and n < _FEW:  # too short to show whether its keys repeat
        return True
    if not leading:
        both_words = first.is_text and second.is_text
        return both_words and first.repeats and second.repeats and once and numeric <= 2
    if not rest or (numeric <= 3 and any(column.is_time for column in rest)):
        return True
    if first.is_text or second.is_text:
        # Names that each come once label the rows of a matrix.
        constant = min(len(key.counts) for key in keys) == 1
        if numeric <= 1:
            return first.repeats or second.is_text or constant
        return once and (_grouped(first) or ((first.repeats or constant) and numeric <= 3))
    repeating = first.repeats or second.repeats or n >= _MANY
    if n < 5:
        repeating = first.repeats and second.repeats and once and "0" not in first.counts
    if not repeating or len(pairs) < min(n / 2, _MANY):
        return False
    if first.heading and not _NAMELESS.fullmatch(first.heading):
        return len(rest) == 1 or (once and (_grouped(first) or (valued and first.repeats)))
    return len(rest) <= 2 or (once and (_grouped(first) or not all(c.is_whole for c in rest)))


def _in_one_series(keys: Sequence[_Column], rest: list[_Column]) -> bool:
    """Whether the headings run sample1, sample2, sample3."""
    stems = {column.heading.rstrip("0123456789") for column in (*keys, *rest[-1:])}
    nameless = any(_NAMELESS.fullmatch(key.heading) for key in keys) or keys[0].is_text
    return bool(rest) and len(stems) == 1 and stems != {""} and not nameless


def _grouped(column: _Column) -> bool:
    """Whether equal cells stand together, as when a long table is sorted by them."""
    runs = sum(1 for _ in groupby(column.cells))
    return 2 < runs == len(column.counts) <= len(column.cells) / 2
