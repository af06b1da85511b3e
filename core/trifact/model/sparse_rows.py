"""A block of rows with the same number of stored entries each, and its two quadratic forms."""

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

    @cached_property
    def dense(self) -> Floats:
        matrix = np.zeros((self.count, self.k))
        _scatter(self.columns, self.values, matrix)
        return matrix

    @property
    def _suits_blas(self) -> bool:
        # A sparse row costs s² scattered steps and a dense one k² steps that are far cheaper.
        limit = 8 * self.k + self.k**2 / 16
        if self.values.shape[1] ** 2 <= limit:
            return False
        return bool(
            self.values[:, -1].all() or (self.values != 0).sum() ** 2 > limit * self.count**2
        )

    def blocks(self) -> "tuple[SparseRows]":
        return (self,)

    def take(self, rows: Integers) -> "SparseRows":
        return SparseRows(self.columns.take(rows, 0), self.values.take(rows, 0), self.k)

    def gram(self) -> Floats:
        """AᵀA."""
        if self._suits_blas:
            return self.dense.T @ self.dense
        return gram_of(self.columns, self.values, np.zeros((self.k, self.k)))

    def largest_quadratic_form(self, form: Floats) -> float:
        """max over rows a of a·form·aᵀ, for a symmetric positive semidefinite form."""
        if self._suits_blas:
            return float(np.vecdot(self.dense @ form, self.dense).max())
        return _largest_quadratic_form(self.columns, self.values, form)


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
def gram_of(columns: Integers, values: Floats, out: Floats) -> Floats:
    # Unsigned indices spare Numba its test for negative ones.
    for i in range(len(columns)):
        for p in range(columns.shape[1]):
            column, value = np.uint64(columns[i, p]), values[i, p]
            if value == 0:
                break
            out[column, column] += 0.5 * value * value
            for q in range(p):
                out[column, np.uint64(columns[i, q])] += value * values[i, q]
    for i in range(len(out)):
        for j in range(i + 1):
            out[i, j] = out[j, i] = out[i, j] + out[j, i]
    return out


@njit(cache=True)
def _largest_quadratic_form(columns: Integers, values: Floats, form: Floats) -> float:
    largest = 0.0
    for i in range(len(columns)):
        total = 0.0
        for p in range(columns.shape[1]):
            if values[i, p] == 0:
                break
            column = np.uint64(columns[i, p])
            partial = 0.5 * values[i, p] * form[column, column]
            for q in range(p):
                partial += values[i, q] * form[column, np.uint64(columns[i, q])]
            total += values[i, p] * partial
        largest = max(largest, 2 * total)
    return largest
