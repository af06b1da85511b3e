"""A block of rows with the same number of stored entries each, and its two quadratic forms."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import njit
from scipy.linalg.blas import dtrmm

from trifact.common.arrays import Floats, Integers

_ROWS_IN_CACHE = 2048
# Unsigned indices spare Numba its test for negative ones, and short `while` loops are not unrolled.
_ONE = np.uint64(1)


@dataclass(frozen=True)
class SparseRows:
    """Row i holds `values[i]` at the distinct `columns[i]`, then padding: zeros at any column."""

    columns: Integers
    values: Floats
    k: int

    @classmethod
    def of(cls, matrix: Floats) -> "SparseRows":
        columns, values = _gathered(matrix)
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
                out[at] = _largest_dense_form(dense, forms[at])
            else:
                _fill_largest_forms(*(own[at : at + 1] for own in (columns, values, forms, out)))
        return out


@njit(cache=True)
def _gathered(matrix: Floats) -> tuple[Integers, Floats]:
    (count, k), width = matrix.shape, 1
    for i in range(count):
        nonzeros = 0
        for j in range(k):
            nonzeros += matrix[i, j] != 0
        width = max(width, nonzeros)
    columns, values = np.zeros((count, width), np.int64), np.zeros((count, width))
    found = np.empty(k + 1, np.uint64)
    for i in range(count):
        filled = np.uint64(0)
        for j in range(k):  # without a branch, which would be mispredicted
            found[filled] = j
            filled += np.uint64(matrix[i, j] != 0)
        for p in range(np.int64(filled)):
            columns[i, p], values[i, p] = found[p], matrix[i, found[p]]
    return columns, values


@njit(cache=True)
def _scatter(columns: Integers, values: Floats, out: Floats) -> None:
    for i in range(len(columns)):
        for j in range(columns.shape[1]):
            out[i, columns[i, j]] += values[i, j]


@njit(cache=True)
def fill_grams(columns: Integers, values: Floats, out: Floats) -> Floats:
    """`out` must hold zeros."""
    k, width = np.uint64(out.shape[1]), np.uint64(columns.shape[2])
    for at in range(len(out)):
        atoms, entries, gram = columns[at].ravel(), values[at].ravel(), out[at].ravel()
        for i in range(columns.shape[1]):
            p = start = np.uint64(i) * width
            while p < start + width and entries[p] != 0:
                q, row, entry = start, np.uint64(atoms[p]) * k, entries[p]
                while q <= p:
                    gram[row + np.uint64(atoms[q])] += entry * entries[q]
                    q += _ONE
                p += _ONE
        for i in range(out.shape[1]):
            for j in range(i):
                out[at, i, j] = out[at, j, i] = out[at, i, j] + out[at, j, i]
    return out


@njit(cache=True)
def _fill_largest_forms(columns: Integers, values: Floats, forms: Floats, out: Floats) -> Floats:
    k, width = np.uint64(forms.shape[1]), np.uint64(columns.shape[2])
    for at in range(len(out)):
        atoms, entries, form, largest = (
            columns[at].ravel(),
            values[at].ravel(),
            forms[at].ravel(),
            0.0,
        )
        for i in range(columns.shape[1]):
            p = start = np.uint64(i) * width
            total = 0.0
            while p < start + width and entries[p] != 0:
                q, row = start, np.uint64(atoms[p]) * k
                partial = 0.5 * entries[p] * form[row + np.uint64(atoms[p])]
                while q < p:
                    partial += entries[q] * form[row + np.uint64(atoms[q])]
                    q += _ONE
                total += entries[p] * partial
                p += _ONE
            largest = max(largest, 2 * total)
        out[at] = largest
    return out


def _largest_dense_form(rows: Floats, form: Floats) -> float:
    """a·form·aᵀ is twice a·half·aᵀ, for a triangular `half` that takes half the work."""
    half, largest = form.copy(), 0.0
    half.ravel()[:: len(form) + 1] *= 0.5
    for start in range(0, len(rows), _ROWS_IN_CACHE):
        piece = rows[start : start + _ROWS_IN_CACHE]
        largest = max(largest, np.vecdot(dtrmm(2.0, half.T, piece.T).T, piece).max())
    return largest
