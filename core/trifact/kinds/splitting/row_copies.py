"""A or B, for each draw of a population, with Gram matrices that follow their rows."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numba import njit

from trifact.common.arrays import Floats, Integers
from trifact.model.generator import StreamedRows
from trifact.model.sparse_rows import SparseRows

Block = tuple[Any, Floats]  # columns and values, each of shape (draws, rows, width)

_ENTRIES_AT_ONCE = 2**16  # fresh rows are used while they are in the processor's cache


class RowCopies:
    """`grams` is empty unless it is asked for. Rows are padded to the fullest of any draw."""

    def __init__(
        self, source: StreamedRows, draws: int, rng: np.random.Generator, with_grams: bool
    ) -> None:
        self.source, self.count = source, source.count
        width = source.take(np.arange(min(self.count, 1000))).values.shape[1]
        self.columns = np.zeros((draws, 0, width), np.int32)
        self.values = np.zeros((draws, 0, width))
        self.columns, self.values = self.fresh(self.count, rng)
        grams = [self.of(draw).gram() for draw in range(draws * with_grams)]
        self.grams = np.array(grams).reshape(-1, source.k, source.k)

    def of(self, draw: int) -> SparseRows:
        values = self.values[draw]
        width = values.shape[1]
        while width > 1 and not values[:, width - 1].any():
            width -= 1
        columns = self.columns[draw, :, :width].astype(np.int64)
        return SparseRows(columns, values[:, :width].copy(), self.source.k)

    def fresh(self, rows: int, rng: np.random.Generator) -> Block:
        """This many new rows for each draw."""
        total = len(self.values) * rows
        stream = replace(self.source, key=int(rng.integers(2**63)), count=total)
        columns = np.zeros((total, self.values.shape[2]), np.int32)
        values, step = np.zeros(columns.shape), max(1, _ENTRIES_AT_ONCE // stream.law.widest)
        for first in range(0, total, step):
            block = stream.take(np.arange(first, min(first + step, total)))
            if (width := block.values.shape[1]) > values.shape[1]:
                columns, values = _widened(columns, width), _widened(values, width)
                self.columns, self.values = (
                    _widened(self.columns, width),
                    _widened(self.values, width),
                )
            columns[first : first + step, :width] = block.columns
            values[first : first + step, :width] = block.values
        shape = len(self.values), rows, -1
        return columns.reshape(shape), values.reshape(shape)

    def exchange(self, places: Integers, block: Block) -> Floats:
        """Swap the rows at each draw's `places` with `block`'s. Returns the old Gram matrices."""
        before = self.grams.copy()
        _exchange(self.columns, self.values, places, *block, self.grams)
        return before

    def restore(self, draws: Integers, places: Integers, block: Block, grams: Floats) -> None:
        """Undo an exchange for these draws."""
        _restore(self.columns, self.values, places, *block, draws)
        if len(grams):
            self.grams[draws] = grams[draws]

    def extremes(self, largest: bool) -> tuple[Integers, Integers, Floats]:
        """The row and the place of each draw's extreme magnitude, and the next most extreme."""
        return _extremes(self.values, 1.0 if largest else -1.0)


def _widened(array: Any, width: int) -> Any:
    return np.pad(array, [(0, 0)] * (array.ndim - 1) + [(0, width - array.shape[-1])])


@njit(cache=True)
def _exchange(
    columns: Integers,
    values: Floats,
    places: Integers,
    new_columns: Integers,
    new_values: Floats,
    grams: Floats,
) -> None:
    k, width = grams.shape[1], values.shape[2]
    change = np.zeros((k, k))  # with its transpose, what the Gram matrix gains
    for draw in range(len(places)):
        for i in range(places.shape[1]):
            row = np.uint64(places[draw, i])
            for p in range(width):
                gone, come = np.uint64(columns[draw, row, p]), np.uint64(new_columns[draw, i, p])
                old, new = values[draw, row, p], new_values[draw, i, p]
                if old == 0 and new == 0:
                    break
                columns[draw, row, p], new_columns[draw, i, p] = come, gone
                values[draw, row, p], new_values[draw, i, p] = new, old
                if len(grams):
                    change[come, come] += 0.5 * new * new
                    change[gone, gone] -= 0.5 * old * old
                    for q in range(p):
                        change[come, np.uint64(columns[draw, row, q])] += new * values[draw, row, q]
                        other = np.uint64(new_columns[draw, i, q])
                        change[gone, other] -= old * new_values[draw, i, q]
        if len(grams):
            for p in range(k):
                for q in range(k):
                    grams[draw, p, q] += change[p, q] + change[q, p]
            change.fill(0.0)


@njit(cache=True)
def _restore(
    columns: Integers,
    values: Floats,
    places: Integers,
    old_columns: Integers,
    old_values: Floats,
    draws: Integers,
) -> None:
    for draw in draws:
        for i in range(places.shape[1] - 1, -1, -1):  # a place can come twice
            row = np.uint64(places[draw, i])
            for p in range(values.shape[2]):
                columns[draw, row, p] = old_columns[draw, i, p]
                values[draw, row, p] = old_values[draw, i, p]


@njit(cache=True)
def _extremes(values: Floats, sign: float) -> tuple[Integers, Integers, Floats]:
    rows, places = np.zeros(len(values), np.int64), np.zeros(len(values), np.int64)
    runners_up = np.empty(len(values))
    for draw in range(len(values)):
        first = second = 0.0 if sign > 0 else -math.inf
        for row in range(values.shape[1]):
            for p in range(values.shape[2]):
                size = sign * abs(values[draw, row, p])
                if size > second and size != 0:
                    second = min(first, size)
                    if size > first:
                        first, rows[draw], places[draw] = size, row, p
        runners_up[draw] = sign * second
    return rows, places, runners_up
