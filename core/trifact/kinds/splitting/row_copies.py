"""A or B, for each draw of a population, with Gram matrices that follow their rows."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numba import njit

from trifact.common.arrays import Floats, Integers
from trifact.model.generator import StreamedRows
from trifact.model.sparse_rows import SparseRows, fill_grams

Rng = np.random.Generator
Undo = Callable[[Integers], None]  # takes a change back for these draws
Block = tuple[Any, Floats]  # columns and values, each of shape (draws, rows, width)

_ENTRIES_AT_ONCE = 2**16  # few enough for the processor's cache


class RowCopies:
    """`grams` is empty unless it is asked for. Rows are padded to the fullest of any draw."""

    def __init__(self, source: StreamedRows, draws: int, rng: Rng, with_grams: bool) -> None:
        self.source, self.count = source, source.count
        width = source.take(np.arange(min(self.count, 1000))).values.shape[1]
        self.columns = np.zeros((draws, 0, width), np.int32)
        self.values = np.zeros((draws, 0, width))
        self.columns, self.values = self.fresh(self.count, rng)
        self.grams = np.zeros((draws * with_grams, source.k, source.k))
        _add_rows(self.grams, self.columns, self.values, 1.0)

    def of(self, draws: list[int]) -> SparseRows:
        """The rows of each of these draws in turn."""
        values = self.values[draws].reshape(len(draws) * self.count, -1)
        width = values.shape[1]
        while width > 1 and not values[:, width - 1].any():
            width -= 1
        columns = self.columns[draws, :, :width].astype(np.int64).reshape(-1, width)
        return SparseRows(columns, np.ascontiguousarray(values[:, :width]), self.source.k)

    def fresh(self, rows: int, rng: Rng) -> Block:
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

    def exchange(self, places: Integers, block: Block) -> Undo:
        """Swap the rows at each draw's `places` with `block`'s."""
        before = self.grams.copy()
        _add_rows(self.grams, *block, 1.0)
        _swap(self.columns, self.values, places, *block, np.arange(len(places)), False)
        _add_rows(self.grams, *block, -1.0)

        def undo(draws: Integers) -> None:
            _swap(self.columns, self.values, places, *block, draws, True)
            if len(before):
                self.grams[draws] = before[draws]

        return undo

    def copy(self, sources: Integers, targets: Integers) -> None:
        """Draw by draw, since indexing them all at once would first copy every source."""
        arrays: list[Any] = [self.grams, self.columns, self.values]
        for array in filter(len, arrays):
            for source, target in zip(sources.tolist(), targets.tolist(), strict=True):
                array[target] = array[source]

    def extremes(self, largest: bool) -> tuple[Integers, Integers, Floats]:
        """The row and the place of each draw's extreme magnitude, and the next most extreme."""
        return _extremes(self.values, 1.0 if largest else -1.0)


def _widened(array: Any, width: int) -> Any:
    return np.pad(array, [(0, 0)] * (array.ndim - 1) + [(0, width - array.shape[-1])])


@njit(cache=True)
def _add_rows(grams: Floats, columns: Integers, values: Floats, sign: float) -> None:
    k = grams.shape[1]
    scratch = np.empty((1, k, k))
    for draw in range(len(grams)):
        scratch.fill(0.0)
        own = fill_grams(columns[draw : draw + 1], values[draw : draw + 1], scratch)[0]
        for p in range(k):
            for q in range(k):
                grams[draw, p, q] += sign * own[p, q]


@njit(cache=True)
def _swap(
    columns: Integers,
    values: Floats,
    places: Integers,
    block_columns: Integers,
    block_values: Floats,
    draws: Integers,
    backwards: bool,
) -> None:
    """A place can come twice, so only a swap in the reverse order undoes one."""
    for draw in draws:
        own_columns, own_values = columns[draw], values[draw]
        new_columns, new_values, rows = block_columns[draw], block_values[draw], places[draw]
        for turn in range(len(rows)):
            i = np.uint64(len(rows) - 1 - turn if backwards else turn)
            row = np.uint64(rows[i])
            for p in range(values.shape[2]):
                own_columns[row, p], new_columns[i, p] = new_columns[i, p], own_columns[row, p]
                own_values[row, p], new_values[i, p] = new_values[i, p], own_values[row, p]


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
