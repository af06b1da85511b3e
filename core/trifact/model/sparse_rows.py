"""A block of rows with the same number of stored entries each, and its two quadratic forms."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import njit

from trifact.common.arrays import Floats, Integers


@dataclass(frozen=True)
class SparseRows:
    """Row i holds `values[i]` at the distinct `columns[i]`, then padding: zeros at any column."""

    columns: Integers
    values: Floats
    k: int

    @classmethod
    def of(cls, matrix: Floats) -> "SparseRows":
        width = max(1, _fullest_row(matrix))
        columns, values = np.empty((len(matrix), width), np.int64), np.empty((len(matrix), width))
        _gather(matrix, columns, values)
        return cls(columns, values, matrix.shape[1])

    @property
    def count(self) -> int:
        return len(self.values)

    @property
    def width(self) -> int:
        return int(self.values.shape[1])

    @cached_property
    def dense(self) -> Floats:
        matrix = np.zeros((self.count, self.k))
        _scatter(self.columns, self.values, matrix)
        return matrix

    def blocks(self) -> "tuple[SparseRows]":
        return (self,)

    def take(self, rows: Integers) -> "SparseRows":
        return SparseRows(self.columns.take(rows, 0), self.values.take(rows, 0), self.k)

    def split(self, parts: int) -> tuple[Integers, Floats]:
        """The columns and the values, as `parts` matrices of equally many rows."""
        shape = parts, self.count // parts, self.width
        return self.columns.reshape(shape), self.values.reshape(shape)

    def _suit_blas(self, parts: int) -> list[int]:
        # A sparse row costs s² scattered steps and a dense one k² steps that are far cheaper.
        limit = math.sqrt(8 * self.k + self.k**2 / 16)
        if self.width <= limit:
            return []
        values = self.split(parts)[1]
        if values[..., -1].all():
            return list(range(parts))
        nonzeros = np.count_nonzero(values, axis=(1, 2))
        return list(np.flatnonzero(nonzeros > limit * values.shape[1]))

    def gram(self) -> Floats:
        """AᵀA."""
        return np.asarray(self.grams(1)[0])

    def grams(self, parts: int) -> Floats:
        out, (columns, values) = np.zeros((parts, self.k, self.k)), self.split(parts)
        if not (by_blas := self._suit_blas(parts)):
            return fill_grams(columns, values, out)
        for at, dense in enumerate(self.dense.reshape(parts, -1, self.k)):
            if at in by_blas:
                np.matmul(dense.T, dense, out=out[at])
            else:
                fill_grams(*(array[at : at + 1] for array in (columns, values, out)))
        return out

    def largest_quadratic_forms(self, forms: Floats) -> Floats:
        """For each part, the largest a·form·aᵀ of its rows. Forms are positive semidefinite."""
        out, (columns, values) = np.empty(len(forms)), self.split(len(forms))
        if not (by_blas := self._suit_blas(len(forms))):
            return _fill_largest_forms(columns, values, forms, out)
        for at, dense in enumerate(self.dense.reshape(len(forms), -1, self.k)):
            if at in by_blas:
                out[at] = np.vecdot(dense @ forms[at], dense).max()
            else:
                _fill_largest_forms(*(own[at : at + 1] for own in (columns, values, forms, out)))
        return out


@njit(cache=True)
def _fullest_row(matrix: Floats) -> int:
    fullest = 0
    for i in range(len(matrix)):
        nonzeros = 0
        for j in range(matrix.shape[1]):
            nonzeros += matrix[i, j] != 0
        fullest = max(fullest, nonzeros)
    return fullest


@njit(cache=True)
def _gather(matrix: Floats, columns: Integers, values: Floats) -> None:
    """A row's nonzeros, then as many of its zeros as fill the width."""
    for i in range(len(matrix)):
        filled = 0
        for padding in (False, True):
            for j in range(matrix.shape[1]):
                if filled == columns.shape[1]:
                    break
                if (matrix[i, j] == 0) == padding:
                    columns[i, filled], values[i, filled] = j, matrix[i, j]
                    filled += 1


@njit(cache=True)
def _scatter(columns: Integers, values: Floats, out: Floats) -> None:
    for i in range(len(columns)):
        for j in range(columns.shape[1]):
            out[i, columns[i, j]] += values[i, j]


@njit(cache=True)
def fill_grams(columns: Integers, values: Floats, out: Floats) -> Floats:
    """`out` must hold zeros. Unsigned indices spare Numba its test for negative ones."""
    for at in range(len(out)):
        for i in range(columns.shape[1]):
            for p in range(columns.shape[2]):
                column, value = np.uint64(columns[at, i, p]), values[at, i, p]
                if value == 0:
                    break
                out[at, column, column] += 0.5 * value * value
                for q in range(p):
                    out[at, column, np.uint64(columns[at, i, q])] += value * values[at, i, q]
        for i in range(out.shape[1]):
            for j in range(i + 1):
                out[at, i, j] = out[at, j, i] = out[at, i, j] + out[at, j, i]
    return out


@njit(cache=True)
def _fill_largest_forms(columns: Integers, values: Floats, forms: Floats, out: Floats) -> Floats:
    for at in range(len(out)):
        largest = 0.0
        for i in range(columns.shape[1]):
            total = 0.0
            for p in range(columns.shape[2]):
                column, value = np.uint64(columns[at, i, p]), values[at, i, p]
                if value == 0:
                    break
                partial = 0.5 * value * forms[at, column, column]
                for q in range(p):
                    partial += values[at, i, q] * forms[at, column, np.uint64(columns[at, i, q])]
                total += value * partial
            largest = max(largest, 2 * total)
        out[at] = largest
    return out
