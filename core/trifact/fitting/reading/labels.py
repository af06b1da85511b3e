"""The signs by which a line or a column of numbers is told to be labels, not data."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

import numpy as np

from trifact.common.arrays import Floats
from trifact.fitting.reading.numerals import is_number, is_text, number

# The first line is compared with at most this many others.
_COMPARED = 30
_IDENTIFIER = re.compile(
    r"(?-i:.*[a-z]I[dD])|(.+[ _.-]|gene|tax|pm|user|item|sample|patient|subject|probe|cell|uu)id"
    r"|(.+[ _.-])?(key|label|name|identifier|accession)|entrez.*|time.?stamp"
    r"|zip|(zip|post|bar).?code",
    re.I,
)
# Annotations, unless their numbers are like the data.
_PLACE_OR_DATE = re.compile(r"start|end|pos|position|year|date|(.+[ _.-])?code", re.I)
_INDEX = re.compile(r"id|index|row|no\.|#|unnamed: 0", re.I)
# These also head measurements: nitric oxide, a heat index, a mass number.
_MAYBE_INDEX = re.compile(r"(.*[ _.])?(index|row|no\.?|nr\.?|number|code)", re.I)


def mostly_text(cells: Sequence[str]) -> bool:
    """One stray word among numbers is a bad entry, not a sign of labels."""
    cells = cells[:: len(cells) // 1000 + 1]
    numbers = sum(map(is_number, cells))
    return 2 * numbers < len(cells) and sum(map(is_text, cells)) > numbers


def is_index(heading: str, cells: Sequence[str], others: Iterator[Sequence[str]]) -> bool:
    """Whether a first column is labels by its heading, which only its numbers can bear out."""
    named, bare = _IDENTIFIER.fullmatch(heading), _INDEX.fullmatch(heading)
    if not (named or bare or _MAYBE_INDEX.fullmatch(heading)):
        return False
    if any(map(is_text, cells)):
        return bool(named or bare)
    line = rough_numbers(cells)
    if not _integers(line):
        return False
    if not bare:
        return bool(named) or _ordered(line)
    if different_integers(line) or np.all(np.diff(line) >= 0):
        return True
    # Whole numbers that repeat in no order are data, if the other columns hold the like.
    rest = np.concatenate([rough_numbers(other) for other in islice(others, _COMPARED)])
    rest = rest[~np.isnan(rest)]
    return not _integers(rest) or line.max() > 2 * rest.max(initial=0)


def may_identify(heading: str, cells: Sequence[str], others: Iterator[Sequence[str]]) -> bool:
    """Whether a column with the heading of an annotation also has the whole numbers of one."""
    line = rough_numbers(cells)
    line = line[~np.isnan(line)]
    if len(line) < 2 or not _integers(line):
        return False
    if _IDENTIFIER.fullmatch(heading):
        return True
    if _INDEX.fullmatch(heading) or _PLACE_OR_DATE.fullmatch(heading):
        return stands_out(cells, others)
    return len(line) > 3 and counts_up(line)


def may_head_annotations(heading: str) -> bool:
    patterns = (_IDENTIFIER, _INDEX, _PLACE_OR_DATE, _MAYBE_INDEX)
    return any(pattern.fullmatch(heading) for pattern in patterns)


def could_be_labels(cells: Sequence[str]) -> bool:
    """Words, or numbers that identify: different whole numbers, or an ordered series."""
    if any(map(is_text, cells)):
        return True
    line = rough_numbers(cells)
    return different_integers(line) or _ordered(line)


def stands_out(first: Sequence[str], others: Iterator[Sequence[str]]) -> bool:
    """Whether a line of numbers looks like labels in a way that the parallel lines do not."""
    line = rough_numbers(first)
    rest = [rough_numbers(cells) for cells in islice(others, _COMPARED)]
    if not rest or np.isnan(line).any():
        return False
    rest_values = np.concatenate(rest)
    rest_values = rest_values[~np.isnan(rest_values)]
    # Lines are compared on their known entries, so that gaps alone set none apart.
    rest = [other[~np.isnan(other)] for other in rest]
    if any(len(cell) > 1 and cell.isdigit() and cell[0] == "0" for cell in first):
        return True
    if _integers(line) and line.min() > 2 * np.abs(rest_values).max(initial=0):
        return True
    # A sign of labels, the shortest line in which it counts, and how common it may be elsewhere.
    tests = [(counts_up, 3, 0.5), (_ordered, 8, 0.5), (different_integers, 6, 0.1)]
    if not _integers(rest_values):
        tests.append((different_integers, 3, 0.1))
    return any(
        len(line) >= shortest and test(line) and np.mean([test(other) for other in rest]) < share
        for test, shortest, share in tests
    )


def rough_numbers(cells: Sequence[str]) -> Floats:
    """Roughly: only order and wholeness matter here, so any comma is taken as a decimal mark."""
    if "_" not in "".join(cells):
        with suppress(ValueError):
            return np.array(cells, float)
    return np.array([number(cell, "," if "," in cell else ".") for cell in cells])


def _integers(line: Floats) -> bool:
    return bool(np.all(line == np.round(line)))


def different_integers(line: Floats) -> bool:
    return _integers(line) and len(np.unique(line)) == len(line)


def counts_up(line: Floats) -> bool:
    return bool(np.all(np.diff(line) == 1))


def _ordered(line: Floats) -> bool:
    return bool(np.all(np.diff(line) > 0) or (len(line) > 5 and np.all(np.diff(line) < 0)))
