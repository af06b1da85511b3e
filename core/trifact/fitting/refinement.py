"""Lower ‖R - A S Bᵀ‖ against R itself, when the two sides have not made it zero."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from trifact.arrays import Floats, Integers
from trifact.solver.linear import ROUNDING, Matrix, row_energies, solve_gram
from trifact.solver.pursuit import largest, pursue

MAX_SWEEPS = 30
SWEEPS_A_MOVE = 3
# Sweeps end once one lowers the squared error by less than this share.
CONVERGED = 2e-4


@dataclass(frozen=True)
class _Side:
    """R or Rᵀ, the coefficients of its rows, and each row's energy in all and in the fit."""

    R: Matrix
    energies: Floats
    X: Floats
    support: Integers
    explained: Floats

    @classmethod
    def start(cls, R: Matrix, X: Floats, s: int) -> "_Side":
        energies = row_energies(R) if isinstance(R, np.ndarray) else (R * R).sum(axis=1)
        return cls(R, energies, X, largest(X, s), np.zeros(len(X)))


@dataclass(frozen=True)
class _Fit:
    """first.R ≈ first.X · S · second.Xᵀ. The side that was coded last is the second."""

    first: _Side
    S: Floats
    second: _Side

    @property
    def loss(self) -> float:
        return float(self.second.energies.sum() - self.second.explained.sum())

    def turn(self) -> "_Fit":
        """Solve for S, code the first side again, and let the sides change places."""
        side, A, B = self.first, self.first.X, self.second.X
        RB, gram = side.R @ B, B.T @ B
        S = solve_gram(A.T @ A, solve_gram(gram, RB.T @ A).T)
        correlations = RB @ S.T
        codes = pursue(correlations, S @ gram @ S.T, side.support)
        X, explained = codes.dense(len(S)), codes.explained(correlations)
        # Unit columns keep the Gram matrices well scaled.
        norms = np.sqrt(row_energies(X.T))
        X /= np.where(norms > 0, norms, 1)
        coded = _Side(side.R, side.energies, X, codes.support, explained)
        return _Fit(self.second, S.T * norms, coded)

    def swept(self, sweeps: int, tick: Callable[[], object]) -> "_Fit":
        fit = self
        for _ in range(sweeps):
            before, fit = fit.loss, fit.turn().turn()
            tick()
            if before - fit.loss <= CONVERGED * before + ROUNDING * fit.second.energies.sum():
                break
        return fit

    def moved(self, rng: np.random.Generator) -> "_Fit":
        """Hand a component of the first side, more likely a weak one, to a badly fitted row."""
        side, k = self.first, len(self.S)
        component = np.argmin(row_energies(self.S) * rng.random(k))
        errors = np.maximum(side.energies - side.explained, 0) + ROUNDING * side.energies
        X = side.X.copy()
        X[:, component] = 0
        X[rng.choice(len(X), p=errors / errors.sum()), component] = 1
        return replace(self, first=replace(side, X=X))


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
    for _ in range(moves):
        tried = fit.moved(rng).swept(SWEEPS_A_MOVE, tick)
        fit = (tried if tried.loss < (1 - 1e-9) * fit.loss else fit).turn()
    fit = fit.swept(MAX_SWEEPS - MAX_SWEEPS // 3, tick)
    return fit.first.X, fit.S, fit.second.X
