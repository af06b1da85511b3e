"""Ranks and row spaces to working precision.

A Gram matrix squares the condition number, so it takes any singular value below about 1e-7 of the
largest for zero. Where it finds a full rank it is right. Otherwise the matrix itself decides.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numba import njit

from trifact.common.arrays import Floats
from trifact.model.generator import Coefficients

_ROWS_AT_ONCE = 2048


def rank_tolerance(k: int) -> float:
    """The share of the largest singular value of a k×k matrix up to which one is rounding."""
    return max(k, 16) * 2.0**-52


def latent_rank(latent: Floats, at_least: float) -> int:
    """The rank of S, given a positive one that it is known to reach, such as its Gram matrix's."""
    rank, tolerance = int(at_least), rank_tolerance(len(latent))
    if rank == len(latent):
        return rank
    # ‖S‖_F/√rank is about σ₁ at most, and the distance is at least the next singular value.
    if _distance_from_rank(latent.copy(), rank) <= tolerance / math.sqrt(rank):
        return rank
    values = np.linalg.svd(latent, compute_uv=False)
    return int(np.count_nonzero(values > tolerance * values[0]))


@njit(cache=True, error_model="numpy", fastmath={"reassoc", "contract"})
def _distance_from_rank(rows: Floats, rank: int) -> float:
    """The share of ‖rows‖_F that `rank` steps of pivoted Gram-Schmidt leave. Overwrites `rows`."""
    k = len(rows)
    squares, pivot = (rows * rows).sum(axis=1), np.empty(k)
    total = squares.sum()
    for step in range(rank):
        longest = step + squares[step:].argmax()
        length = math.sqrt(squares[longest])
        for j in range(k):
            pivot[j] = rows[longest, j] / length
        for j in range(k):
            rows[longest, j] = rows[step, j]
        for i in range(step + 1, k):
            dot = left = 0.0
            for j in range(k):
                dot += rows[i, j] * pivot[j]
            for j in range(k):
                rows[i, j] -= dot * pivot[j]
                left += rows[i, j] * rows[i, j]
            squares[i] = left
    return math.sqrt(squares[rank:].sum() / total)


def dense_pieces(rows: Coefficients) -> Iterator[Floats]:
    """Every row once, in bounded memory."""
    for block in rows.blocks():
        for start in range(0, block.count, _ROWS_AT_ONCE):
            yield block.take(np.arange(start, min(start + _ROWS_AT_ONCE, block.count))).dense


def _triangle(matrix: Floats) -> Floats:
    return np.asarray(np.linalg.qr(matrix, mode="r"))


@dataclass(frozen=True)
class Root:
    """A = Q·diag(values)·vectorsᵀ for an orthonormal Q, without the singular values that are 0."""

    values: Floats
    vectors: Floats

    @classmethod
    def of_gram(cls, gram: Floats) -> "Root":
        if not gram.any():
            raise ValueError("A or B has no nonzero entry, so R has no auxiliary problem")
        values, vectors = np.linalg.eigh(gram)
        kept = values > rank_tolerance(len(gram)) * values[-1]
        return cls(np.sqrt(values[kept]), vectors[:, kept])

    @classmethod
    def of_rows(cls, rows: Coefficients) -> "Root":
        # QR in pieces, merged in pairs like a binary counter, so that rounding does not pile up.
        stack: list[Floats] = []
        for number, piece in enumerate(dense_pieces(rows), 1):
            stack.append(_triangle(piece))
            for _ in range((number & -number).bit_length() - 1):
                stack[-2:] = [_triangle(np.vstack(stack[-2:]))]
        _, values, vectors = np.linalg.svd(np.vstack(stack), full_matrices=False)
        # The rounding of a sum over a piece's rows grows as the root of their number.
        order = max(rows.k, 2 * math.isqrt(min(rows.count, _ROWS_AT_ONCE)))
        kept = values > rank_tolerance(order) * values[0]
        return cls(values[kept], vectors[kept].T)

    @classmethod
    def of(cls, rows: Coefficients, gram: Floats, least_ratio: float) -> "Root":
        """From the Gram matrix, if it misses no singular value and λ_min/λ_max ≥ `least_ratio`."""
        quick = cls.of_gram(gram)
        if quick.condition**2 * least_ratio > 1:
            return cls.of_rows(rows)
        if quick.rank == min(rows.count, np.count_nonzero(gram.diagonal())):
            return quick
        exact = cls.of_rows(rows)
        return quick if exact.rank == quick.rank else exact

    @property
    def rank(self) -> int:
        return len(self.values)

    @property
    def is_full(self) -> bool:
        return self.rank == len(self.vectors)

    @property
    def condition(self) -> float:
        return float(self.values.max() / self.values.min())

    @property
    def matrix(self) -> Floats:
        """T, of full row rank, with TᵀT = AᵀA."""
        return (self.vectors * self.values).T


def product_spaces(a: Root, latent: Floats, rank_s: int, b: Root) -> tuple[Floats, Floats, float]:
    """Orthonormal bases of the column and row spaces of V_Aᵀ S V_B, and their relative rounding.

    That matrix has the rank of R, without the product of three condition numbers.
    """
    k = len(latent)
    left, values, right = np.linalg.svd(a.vectors.T @ latent @ b.vectors, full_matrices=False)
    # Rounding turns a proper subspace by an angle that grows with its matrix's condition number.
    rounding = rank_tolerance(k) * max(1 if root.is_full else root.condition for root in (a, b))
    found = int(np.count_nonzero(values > rounding * np.linalg.norm(latent)))
    rank = min(max(found, a.rank + rank_s + b.rank - 2 * k), rank_s)  # Sylvester's inequality
    return left[:, :rank], right[:rank].T, rounding
