"""Lower ‖R - A S Bᵀ‖ against R itself, when the two sides have not made it zero."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from trifact.common.arrays import Floats, Integers
from trifact.solving.linear import ROUNDING, Matrix, row_energies, solve_gram, unit_rows
from trifact.solving.product import Product
from trifact.solving.pursuit import largest, pursue

MAX_SWEEPS = 30
SWEEPS_A_MOVE = 3
# Sweeps end once one lowers the squared error by less than this share.
CONVERGED = 2e-4
# Nearly equal components can gain a little by cancelling each other with huge entries of S, and
# then mean nothing. A ridge of this much of the squared relative error keeps them apart.
RIDGE = 0.02


@dataclass(frozen=True)
class _Side:
    """R or Rᵀ, the coefficients of its rows, and each row's energy in all and in the fit."""

    R: Matrix
    energies: Floats
    total: float
    X: Floats
    support: Integers
    explained: Floats

    @classmethod
    def start(cls, R: Matrix, X: Floats, s: int) -> "_Side":
        if isinstance(R, Product):
            energies = R.row_energies()
        else:
            energies = row_energies(R) if isinstance(R, np.ndarray) else (R * R).sum(axis=1)
        unit, _ = _unit_columns(X)
        return cls(R, energies, float(energies.sum()), unit, largest(X, s), energies)


def _unit_columns(X: Floats) -> tuple[Floats, Floats]:
    norms = np.sqrt(row_energies(X.T))
    return X / np.where(norms > 0, norms, 1), norms


@dataclass(frozen=True)
class _Fit:
    """first.R ≈ first.X · S · second.Xᵀ. The side that was coded last is the second."""

    first: _Side
    S: Floats
    second: _Side

    @cached_property
    def loss(self) -> float:
        return max(self.second.total - float(self.second.explained.sum()), 0.0)

    def turn(self) -> "_Fit":
        """Solve for S, code the first side again, and let the sides change places."""
        side, A, B = self.first, self.first.X, self.second.X
        RB, gram = side.R @ B, B.T @ B
        ridge = RIDGE * self.loss / self.second.total * np.eye(len(gram))
        S = solve_gram(A.T @ A + ridge, solve_gram(gram + ridge, RB.T @ A).T)
        codes = pursue(RB @ S.T, S @ gram @ S.T, side.support)
        X, norms = _unit_columns(codes.X)
        coded = _Side(side.R, side.energies, side.total, X, codes.support, codes.explained)
        return _Fit(self.second, S.T * norms, coded)

    def swept(self, sweeps: int, tick: Callable[[], object], goal: float = np.inf) -> "_Fit":
        """After sweeps that end early once they gain little, or too little to reach the goal."""
        fit, before = self, np.inf
        for _ in range(sweeps):
            fit = fit.turn().turn()
            tick()
            if before - fit.loss <= max(
                CONVERGED * fit.loss, fit.loss - goal, ROUNDING * fit.second.total
            ):
                break
            before = fit.loss
        return fit

    def moved(self, rng: np.random.Generator, both_sides: bool) -> "_Fit":
        """Hand a component of the first side, more likely a weak one, to a badly fitted row.

        That cannot help a row which the second side does not span, unless `both_sides` change.
        """
        side, k = self.first, len(self.S)
        component = np.argmin(row_energies(self.S) * rng.random(k))
        errors = np.maximum(side.energies - side.explained, 0) + ROUNDING * side.energies
        A, B, row = (
            side.X.copy(),
            self.second.X.copy(),
            rng.choice(len(errors), p=errors / errors.sum()),
        )
        A[:, component] = np.arange(len(A)) == row
        if both_sides:
            residual = A[:, component] @ side.R - B @ (side.X[row] @ self.S)
            B[:, np.argmax(np.abs(self.S[component]))] = unit_rows(residual[None])[0]
        return _Fit(replace(side, X=A), self.S, replace(self.second, X=B))


def refine(
    R: Matrix,
    A: Floats,
    B: Floats,
    sparsity: tuple[int, int],
    moves: int,
    rng: np.random.Generator,
    tick: Callable[[], object],
) -> tuple[Floats, Floats, Floats]:
    """Alternate A, S and B, with `moves` (an even number) tries at leaving the local optimum."""
    rows, columns = _Side.start(R, A, sparsity[0]), _Side.start(R.T, B, sparsity[1])
    fit = _Fit(rows, np.zeros((A.shape[1],) * 2), columns).swept(MAX_SWEEPS // 3, tick)
    for move in range(moves):
        tried = fit.moved(rng, both_sides=move % 5 == 1).swept(SWEEPS_A_MOVE, tick, goal=fit.loss)
        fit = (tried if tried.loss < (1 - 1e-9) * fit.loss else fit).turn()
    fit = fit.swept(MAX_SWEEPS - MAX_SWEEPS // 3, tick)
    return fit.first.X, fit.S, fit.second.X
