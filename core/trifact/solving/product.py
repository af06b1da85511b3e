"""A matrix that is known by two thin factors, and is never formed."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from trifact.common.arrays import Floats


@dataclass(frozen=True)
class Product:
    """R = left · rightᵀ, for `left` of shape n×d and `right` of shape m×d.

    It multiplies and is sliced as an array is, in memory that grows as n + m.

    >>> R = Product(np.array([[1.0], [2.0]]), np.array([[3.0], [4.0], [5.0]]))
    >>> R.shape, R @ np.ones(3)
    ((2, 3), array([12., 24.]))
    """

    left: Floats
    right: Floats

    # Makes `array @ product` come to `__rmatmul__`.
    __array_ufunc__ = None

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.left), len(self.right)

    @property
    def T(self) -> "Product":
        return Product(self.right, self.left)

    def __matmul__(self, M: Any) -> Floats:
        return self.left @ (self.right.T @ M)

    def __rmatmul__(self, M: Any) -> Floats:
        return (M @ self.left) @ self.right.T

    def __getitem__(self, index: tuple[Any, Any]) -> Floats:
        """The block of these rows and these columns, as an array."""
        rows, columns = index
        return self.left[rows] @ self.right[columns].T

    def energy(self) -> float:
        """‖R‖²."""
        return float(np.vdot(self.left.T @ self.left, self.right.T @ self.right))

    def row_energies(self) -> Floats:
        """The squared norm of each row."""
        return np.einsum("ij,ij->i", self.left @ (self.right.T @ self.right), self.left)

    def distance(self, left: Floats, right: Floats) -> float:
        """‖R - left rightᵀ‖, without the cancellation of a difference of squares."""
        mine, other = np.hsplit(
            np.linalg.qr(np.hstack([self.right, right]), mode="r"), [self.right.shape[1]]
        )
        return float(np.linalg.norm(self.left @ mine.T - left @ other.T))
