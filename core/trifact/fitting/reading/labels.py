"""The signs by which a line or a column of numbers is told to be labels, not data."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from trifact.common.arrays import Floats
from trifact.fitting.reading.numerals import is_number, is_text, number

# The first line is compared with at most this many others.
_COMPARED = 30
_IDENTIFIER = re.compile(r"(?i:.+[ _.-](id|key|label|name)|entrez.*|time.?stamp)|.*[a-z]I[dD]")
_INDEX = re.compile(r"id|index|label|name|row|no\.|#|unnamed: 0", re.I)
# These also head measurements: nitric oxide, a heat index, a mass number.
_MAYBE_INDEX = re.compile(r"(.*[ _.])?(index|row|no\.?|nr\.?|number|code)", re.I)


def mostly_text(cells: Sequence[str]) -> bool:
    """One stray word among numbers is a bad entry, not a sign of labels."""
    return sum(map(is_text, cells)) > sum(map(is_number, cells))


def is_index(heading: str, cells: Sequence[str]) -> bool:
    """Whether a first column is labels by its heading, which only its numbers can bear out."""
    line = rough_numbers(cells)
    if _IDENTIFIER.fullmatch(heading) or _INDEX.fullmatch(heading):
        return any(map(is_text, cells)) or _integers(line)
    return bool(_MAYBE_INDEX.fullmatch(heading)) and _integers(line) and _ordered(line)


def may_identify(heading: str, cells: Sequence[str], others: Iterator[Sequence[str]]) -> bool:
    """Whether a later column has both the heading and the whole numbers of an identifier."""
    named = _IDENTIFIER.fullmatch(heading)
    if not (named or _INDEX.fullmatch(heading) or _MAYBE_INDEX.fullmatch(heading)):
        return False
    line = rough_numbers(cells)
    line = line[~np.isnan(line)]
    if len(line) < 2 or not _integers(line):
        return False
    if _INDEX.fullmatch(heading):
        return stands_out(cells, others)
    return bool(named) or (len(line) > 3 and counts_up(line))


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
    return np.array([number(cell, "," if "," in cell else ".") for cell in cells])


def _integers(line: Floats) -> bool:
    return bool(np.all(line == np.round(line)))


def different_integers(line: Floats) -> bool:
    return _integers(line) and len(np.unique(line)) == len(line)


def counts_up(line: Floats) -> bool:
    return bool(np.all(np.diff(line) == 1))


def _ordered(line: Floats) -> bool:
    return bool(np.all(np.diff(line) > 0) or (len(line) > 5 and np.all(np.diff(line) < 0)))
