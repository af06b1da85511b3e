"""One side of a fit, and the steps that improve it while the other side stands still."""

from dataclasses import dataclass, replace

import numpy as np

from trifact.common.arrays import Floats, Integers
from trifact.fitting.completion.observations import Lines
from trifact.fitting.completion.row_fits import code, descend, products
from trifact.solving.linear import row_energies, solve_gram

# The ridge of W, in units of that of the rows.
PATTERN_RIDGE = 2.0
PATTERN_STEPS = 2


@dataclass(frozen=True)
class Half:
    """U = X D, and the offsets. A dense side has no `support`, and D = I.

    Row i of (U, offsets) is shrunk towards patterns[i] · W, or towards zero if there is no W.
    """

    X: Floats
    D: Floats
    offsets: Floats
    W: Floats | None
    support: Integers | None = None

    @property
    def U(self) -> Floats:
        return self.X if self.support is None else self.X @ self.D

    def dense(self, U: Floats) -> "Half":
        """With these dense rows, whose first columns are those of the present ones."""
        added = U.shape[1] - self.D.shape[1]
        W = None if self.W is None else np.insert(self.W, [-1] * added, 0, axis=1)
        return Half(U, np.eye(U.shape[1]), self.offsets, W)

    def times(self, T: Floats) -> "Half":
        """With U T for U."""
        W = None if self.W is None else np.column_stack([self.W[:, :-1] @ T, self.W[:, -1]])
        if self.support is None:
            return Half(self.X @ T, np.eye(T.shape[1]), self.offsets, W)
        return replace(self, D=self.D @ T, W=W)

    def extended(self, scales: Floats) -> Floats:
        """U, and the offsets in the units of the weighted matrix."""
        return np.column_stack([self.U, scales * self.offsets])


@dataclass(frozen=True)
class Regression:
    """Fit each line's entries by its `Half.extended` times `design`, under these ridges."""

    lines: Lines
    targets: Floats
    design: Floats
    ridges: Floats

    def residual(self, half: Half) -> Floats:
        fit = products(*self.lines.positions, half.extended(self.lines.scales), self.design)
        return self.targets - fit

    def improved(self, half: Half) -> Half:
        """After a step on the coefficients, on the atoms if there are any, and on W."""
        centres = self.centres(half)
        half = self.coded(half, centres)
        if half.support is not None:
            half = replace(half, D=half.D + self._atom_step(half, centres[:, :-1]))
        return half if half.W is None else replace(half, W=self._pattern_fit(half, centres))

    def centres(self, half: Half) -> Floats:
        if half.W is None:
            return np.zeros((len(half.X), len(self.ridges)))
        return self.lines.patterns @ half.W

    def coded(self, half: Half, centres: Floats) -> Half:
        """With better coefficients and offsets, for the atoms that it has."""
        lines, support = self.lines, half.support
        targets, pulls = lines.holding(self.targets), centres * self.ridges
        if support is None:
            found = descend(targets, self.design, self.ridges, pulls, half.extended(lines.scales))
            found[lines.counts == 0] = 0
        else:
            atoms = with_offset(half.D)
            penalty = atoms * self.ridges @ atoms.T
            found, support = code(targets, self.design @ atoms.T, penalty, pulls @ atoms.T, support)
        return Half(found[:, :-1], half.D, found[:, -1] / lines.scales, half.W, support)

    def _atom_step(self, half: Half, centres: Floats) -> Floats:
        """The change of D: Newton's, were each row's entries spread evenly, at its best length."""
        lines, X, V, ridges = self.lines, half.X, self.design[:, :-1], self.ridges[:-1]
        gradient = X.T @ (lines.holding(self.residual(half)) @ V - (half.U - centres) * ridges)
        curvatures = np.bincount(lines.positions[1], minlength=len(V)) @ V**2 / len(X) + ridges
        prior = ridges.sum() / curvatures.sum()
        weights = (1 - prior) * lines.counts / lines.counts.mean() + prior
        step = solve_gram(X.T @ (X * weights[:, None]), gradient) / curvatures
        moved = X @ step
        change = products(*lines.positions, moved, V)
        curvature = change @ change + row_energies(moved.T) @ ridges
        return step * (np.vdot(gradient, step) / curvature if curvature > 0 else 0)

    def _pattern_fit(self, half: Half, centres: Floats) -> Floats:
        """W after a few steps down ‖extended - patterns W‖² + PATTERN_RIDGE ‖W‖²."""
        assert half.W is not None
        Z, W, missed = self.lines.patterns, half.W, half.extended(self.lines.scales) - centres
        diagonal = np.bincount(Z.indices, Z.data**2, len(W))[:, None] + PATTERN_RIDGE
        for _ in range(PATTERN_STEPS):
            gradient = Z.T @ missed - PATTERN_RIDGE * W
            step = gradient / diagonal
            change = Z @ step
            curvatures = row_energies(change.T) + PATTERN_RIDGE * row_energies(step.T)
            lengths = np.einsum("ij,ij->j", gradient, step) / (curvatures + 1e-300)
            W, missed = W + step * lengths, missed - change * lengths
        return W


def with_offset(D: Floats) -> Floats:
    """The matrix that turns a row's coefficients and offset into its row of U and that offset."""
    atoms = np.pad(D, ((0, 1), (0, 1)))
    atoms[-1, -1] = 1
    return atoms
