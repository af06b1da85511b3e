"""The result of dictionary learning, and the record that a search keeps on its way there."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from trifact.common.arrays import Floats
from trifact.solving.linear import ROUNDING, row_energies, unit_rows

Observer = Callable[[Floats, Floats], object]


@dataclass(frozen=True)
class Coding:
    """Y ≈ coefficients · dictionary: n×k with at most s nonzeros a row, and k×d with unit rows.

    `unique` says whether no other exact coding is as sparse, and is None where that is not known.
    """

    coefficients: Floats
    dictionary: Floats
    iterations: int
    unique: bool | None = None


@dataclass(frozen=True)
class Candidate:
    """Z ≈ X D, with the relative error of that fit, and `unique` as in `Coding`."""

    X: Floats
    D: Floats
    misfit: float
    unique: bool | None = None

    @classmethod
    def of(cls, Z: Floats, X: Floats, D: Floats, unique: bool | None = None) -> "Candidate":
        residual = X @ D
        residual -= Z
        return cls(X, D, float(np.linalg.norm(residual) / np.linalg.norm(Z)), unique)

    @property
    def exact(self) -> bool:
        """Whitening magnifies rounding by the condition number of Y, so this is generous."""
        return self.misfit < 1e-6

    def prune(self) -> None:
        """Clear the rounding that fills the spare slots of rows sparser than was asked."""
        sizes = np.abs(self.X, dtype=np.float32)
        sizes *= np.sqrt(row_energies(self.D)).astype(np.float32)
        floors = np.maximum(
            max(ROUNDING, 30 * self.misfit), 30 * ROUNDING * np.sqrt(row_energies(sizes))
        )
        self.X[...] *= sizes > floors.astype(np.float32)[:, None]

    def beats(self, other: "Candidate") -> bool:
        """Of two exact fits the sparser is better, and otherwise the closer."""
        if self.exact and other.exact:
            return bool(np.count_nonzero(self.X) < np.count_nonzero(other.X))
        return self.misfit < other.misfit

    def agrees_with(self, other: "Candidate") -> bool:
        """Whether the atoms are the same up to order and sign, and exact fits equally sparse."""
        if self.exact and other.exact and np.count_nonzero(self.X) != np.count_nonzero(other.X):
            return False
        cosines = np.abs(unit_rows(self.D) @ unit_rows(other.D).T)
        return bool(min(cosines.max(axis=0).min(), cosines.max(axis=1).min()) > 0.995)


@dataclass
class Trace:
    """Counts iterations, and shows the observer each fit of Z = Y / scales as a fit of Y."""

    k: int
    scales: Floats
    observe: Observer | None
    iterations: int = 0

    def record(self, X: Floats, D: Floats) -> None:
        self.iterations += 1
        if self.observe is not None:
            coding = self.coding(X, D)
            self.observe(coding.coefficients, coding.dictionary)

    def coding(self, X: Floats, D: Floats, unique: bool | None = None) -> Coding:
        """In the units of Y, with unused atoms added up to k."""
        atoms = np.zeros((self.k, len(self.scales)))
        atoms[: len(D), : D.shape[1]] = D * (self.scales / self.scales[0])[: D.shape[1]]
        padded = X if len(D) == self.k else np.pad(X, ((0, 0), (0, self.k - len(D))))
        coefficients = padded * (np.sqrt(row_energies(atoms)) * self.scales[0])
        return Coding(coefficients, unit_rows(atoms), self.iterations, unique)
