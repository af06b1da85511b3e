"""Decide whether the first row and the first column of a table are labels or data."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from trifact.common.arrays import Floats
from trifact.fitting.reading.numerals import is_number, is_text, number

# The first line is compared with at most this many others.
_COMPARED = 30
_NAMES_AN_INDEX = re.compile(r"(.*[ _.])?(id|index|label|name|row|no\.?)|#|unnamed: 0", re.I)


def mostly_text(cells: Sequence[str]) -> bool:
    """One stray word among numbers is a bad entry, not a sign of labels."""
    return sum(map(is_text, cells)) > sum(map(is_number, cells))


def names_an_index(corner: str) -> bool:
    return _NAMES_AN_INDEX.fullmatch(corner) is not None


def could_be_labels(cells: Sequence[str]) -> bool:
    """Words, or numbers that identify: different whole numbers, or an ordered series."""
    if any(map(is_text, cells)):
        return True
    line = _numbers(cells)
    return _different_integers(line) or _ordered(line)


def stands_out(first: Sequence[str], others: Iterator[Sequence[str]]) -> bool:
    """Whether a line of numbers looks like labels in a way that the parallel lines do not."""
    line = _numbers(first)
    rest = [_numbers(cells) for cells in islice(others, _COMPARED)]
    if not rest or np.isnan(line).any():
        return False
    rest_values = np.concatenate(rest)
    if any(len(cell) > 1 and cell.isdigit() and cell[0] == "0" for cell in first):
        return True
    if _integers(line) and line.min() > 2 * np.abs(np.nan_to_num(rest_values)).max():
        return True
    # A sign of labels, the shortest line in which it counts, and how common it may be elsewhere.
    tests = [(_counts_up, 3, 0.5), (_ordered, 8, 0.5), (_different_integers, 6, 0.1)]
    if not _integers(rest_values[~np.isnan(rest_values)]):
        tests.append((_different_integers, 3, 0.1))
    return any(
        len(line) >= shortest and test(line) and np.mean([test(other) for other in rest]) < share
        for test, shortest, share in tests
    )


def _numbers(cells: Sequence[str]) -> Floats:
    """Roughly: only order and wholeness matter here, so any comma is taken as a decimal mark."""
    return np.array([number(cell, "," if "," in cell else ".") for cell in cells])


def _integers(line: Floats) -> bool:
    return bool(np.all(line == np.round(line)))


def _different_integers(line: Floats) -> bool:
    return _integers(line) and len(np.unique(line)) == len(line)


def _counts_up(line: Floats) -> bool:
    return bool(np.all(np.diff(line) == 1))


def _ordered(line: Floats) -> bool:
    return bool(np.all(np.diff(line) > 0) or (len(line) > 5 and np.all(np.diff(line) < 0)))
