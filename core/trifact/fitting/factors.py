"""A fit R ≈ A S Bᵀ: its standard form, its error, and the codes that it gives to rows."""

from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment

from trifact.common.arrays import Floats, Integers
from trifact.fitting.choice import Validation
from trifact.fitting.completion.row_fits import products
from trifact.solving.encoding import encode
from trifact.solving.linear import ROUNDING, Matrix, generic_vectors, row_energies
from trifact.solving.product import Product

EXACT = 1e-8


@dataclass(frozen=True)
class Offsets:
    """mean + rows[i] + columns[j] is added to each entry of A S Bᵀ."""

    mean: float
    rows: Floats
    columns: Floats

    def at(self, rows: Integers, columns: Integers) -> Floats:
        return self.mean + self.rows[rows] + self.columns[columns]


@dataclass(frozen=True)
class RowPrior:
    """How a row was shrunk, in units of the largest entry of S.

    Its entries are multiplied by `scales`, and x = (coefficients, offset) costs
    xᵀ penalty x - 2 xᵀ pull. The pull is the row's pattern of known entries times `pulls`.
    """

    scales: Floats
    penalty: Floats
    pulls: Floats | None = None


@dataclass(frozen=True)
class Factors:
    """R ≈ A S Bᵀ, with the relative Frobenius errors of that and of the rank-k truncated SVD.

    `side_iterations` are those of the searches for A and for B. `unique` is about exact fits:

    - False: another exact fit has no more nonzeros. This is shown, not guessed.
    - True: no column of A or B could be exchanged for one as sparse. That proves the factors the
      only sparsest ones, up to scale and order, if their values are in general position, as those
      from a continuous law are. For others, such as counts, it is what a search has found.
    - None: the fit is not exact, or the question is open, as when R has rank below k.

    A matrix with unknown entries has no SVD, its error is over the known entries, and only it can
    have `offsets`, `shrinkage` and a `prior`. There is a `validation` if entries were held out.
    """

    A: Floats
    S: Floats
    B: Floats
    sparsity: tuple[int, int]
    relative_error: float
    svd_error: float | None
    side_iterations: tuple[int, int]
    unique: bool | None = None
    offsets: Offsets | None = None
    shrinkage: float = 0.0
    prior: RowPrior | None = None
    validation: Validation | None = None

    @property
    def iterations(self) -> int:
        return sum(self.side_iterations)

    @property
    def exact(self) -> bool:
        return self.relative_error < EXACT

    @property
    def nonzeros(self) -> int:
        return int(np.count_nonzero(self.A) + np.count_nonzero(self.B))

    def at(self, rows: Integers, columns: Integers) -> Floats:
        """The fit at these positions, which must lie within the matrix."""
        found = products(rows, columns, self.A @ self.S, self.B)
        return found + self.offsets.at(rows, columns) if self.offsets else found

    def with_empty_lines(self) -> "Factors":
        """With one more row and column, of which nothing is known."""
        A, B = (np.pad(X, ((0, 1), (0, 0))) for X in (self.A, self.B))
        o = self.offsets
        offsets = Offsets(o.mean, np.append(o.rows, 0), np.append(o.columns, 0)) if o else None
        return replace(self, A=A, B=B, offsets=offsets)

    def times(self, unit: float) -> "Factors":
        """The same fit of unit · R."""
        o = self.offsets
        offsets = Offsets(o.mean * unit, o.rows * unit, o.columns * unit) if o else None
        S, shrinkage = self.S * unit, self.shrinkage * unit
        validation = self.validation and self.validation.times(unit)
        return replace(self, S=S, offsets=offsets, shrinkage=shrinkage, validation=validation)


def leading_components(X: Floats) -> Integers:
    """The column of each row's largest magnitude, or -1 for a zero row."""
    return np.where(X.any(axis=1), np.abs(X).argmax(axis=1), -1)


def code_rows(R: Matrix, S: Floats, B: Floats, s: int) -> Floats:
    """The A with at most s nonzeros a row that brings A S Bᵀ closest to R."""
    # Only the part of a row within the span of B can be fitted, so work in a basis of that span.
    energies, axes = np.linalg.eigh(B.T @ B)
    spanned = energies > ROUNDING * energies[-1]
    lengths, axes = np.sqrt(energies[spanned]), axes[:, spanned]
    unit = np.abs(S).max()
    return encode(R @ B @ (axes / lengths) / unit, S / unit @ (axes * lengths), s)


def relative_error(R: Matrix, energy: float, left: Floats, right: Floats) -> float:
    """‖R - left rightᵀ‖ / ‖R‖, given ‖R‖², without making a sparse R dense."""
    inner = np.vdot(left, R @ right)
    terms = (left.T @ left) * (right.T @ right)
    squared = energy - 2 * inner + terms.sum()
    # Below this the sum has cancelled most digits.
    if squared > 1e-8 * max(energy, terms.trace()):
        return float(np.sqrt(squared / energy))
    if isinstance(R, Product):
        return R.distance(left, right) / energy**0.5
    if sparse.issparse(R):
        return probed_error(R, energy, left, right, probes=128)
    return float(np.linalg.norm(R - left @ right.T) / np.sqrt(energy))


def probed_error(R: Matrix, energy: float, left: Floats, right: Floats, probes: int) -> float:
    """The relative error from E ‖M g‖² = ‖M‖² for Gaussian g: rough, but free of cancellation."""
    vectors = islice(generic_vectors(len(right)), probes)
    squares = [np.sum((R @ g - left @ (g @ right)) ** 2) for g in vectors]
    return float(np.sqrt(np.mean(squares) / energy))


def standard_form(A: Floats, S: Floats, B: Floats) -> tuple[Floats, Floats, Floats]:
    """The same product, with the freedom of scale, sign and order used up.

    Columns of A and B have unit norm and lean positive. The diagonal of S is as heavy as an
    order can make it, and descends in magnitude. An unused component is zero throughout.
    """
    (A, a), (B, b) = _unit_columns(A), _unit_columns(B)
    S = a[:, None] * S * b
    # Rounded, so that rounding errors do not decide between equal components.
    weights = np.round(np.abs(S) / (np.abs(S).max() or 1), 9)
    _, partners = linear_sum_assignment(weights**2, maximize=True)
    order = np.argsort(-weights[np.arange(len(S)), partners], kind="stable")
    return A.take(order, 1), S[np.ix_(order, partners[order])], B.take(partners[order], 1)


def _unit_columns(X: Floats) -> tuple[Floats, Floats]:
    norms = np.sqrt(row_energies(X.T))
    unit = np.abs(X)
    lean = np.einsum("ij,ij->j", X, unit)
    scales = np.where(lean < -1e-9 * norms**2, -norms, norms)
    np.divide(X, np.where(norms > 0, scales, 1), out=unit)
    unit += 0.0  # turns -0.0 into 0.0
    return unit, scales
