"""What a solver hands back to a trial, in the coordinates of the auxiliary problem."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from trifact.common.arrays import Floats
from trifact.model.trial import Trial
from trifact.study.parts import CPU_SECONDS

_WELL_CONDITIONED = 1e3
# Sees the side (0 for A), X and D after each iteration.
Watcher = Callable[[int, Floats, Floats], object]


@dataclass(frozen=True)
class Estimate:
    """(X̂_A, D̂_B) and (X̂_B, D̂_A). Without the solver's own S̃, Eq. 17 gives one."""

    sides: tuple[tuple[Floats, Floats], tuple[Floats, Floats]]
    latent: Floats | None = None

    def __post_init__(self) -> None:
        if not all(np.isfinite(matrix).all() for side in self.sides for matrix in side):
            raise FloatingPointError("the solver's estimate holds NaN or infinity")

    @classmethod
    def of_factors(cls, trial: Trial, A: Floats, S: Floats, B: Floats) -> "Estimate":
        """Definition 5, for estimated factors and the true singular vectors."""
        truth = trial.auxiliary
        # V/√(nm) = Y_V Σ⁻¹, so F̂_B = S Bᵀ Y_V Σ⁻¹.
        X_A, D_B, w_u = unit_atoms(A, S @ _along(B, truth.v.observations, truth.singular_values))
        X_B, D_A, w_v = unit_atoms(B, S.T @ _along(A, truth.u.observations, truth.singular_values))
        return cls(((X_A, D_B), (X_B, D_A)), S / np.outer(w_u, w_v))

    @classmethod
    def nothing(cls, trial: Trial) -> "Estimate":
        """What a solver that gives up has found."""
        k = len(trial.latent)
        return cls.of_factors(
            trial, np.zeros_like(trial.A), np.zeros((k, k)), np.zeros_like(trial.B)
        )


def _along(factor: Floats, Y: Floats, singular_values: Floats) -> Floats:
    """factorᵀ Y Σ⁻¹."""
    if singular_values[0] < _WELL_CONDITIONED * singular_values[-1]:
        return factor.T @ Y / singular_values
    # Dividing by a small singular value magnifies what rounding left of the leading vectors.
    vectors, triangle = np.linalg.qr(Y)
    return factor.T @ vectors * (triangle.diagonal() / singular_values)


def unit_atoms(X: Floats, D: Floats) -> tuple[Floats, Floats, Floats]:
    """The same X D with atoms of length 1 or 0, and their lengths before (infinite for 0)."""
    lengths = np.linalg.norm(D, axis=1)
    divisors = np.where(lengths > 0, lengths, math.inf)
    return X * lengths, D / divisors[:, None], divisors


@contextmanager
def timed(found: dict[str, float]) -> Iterator[None]:
    began = time.process_time()
    yield
    found[CPU_SECONDS] = time.process_time() - began
