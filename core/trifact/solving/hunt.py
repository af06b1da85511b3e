"""Find the atoms one at a time, where a walk over whole rotations takes too long to meet any.

The walkers here are single directions that ignore each other. In a rotation every column is also
jostled by the others, and freezes into chance maxima at a temperature √2 times as high. So these
can run colder, and meet an atom about four times as often. Each atom that is found is taken out
of the space, which makes the next one easier.
"""

import numpy as np
from numba import njit
from scipy.linalg import null_space

from trifact.common.arrays import Floats, Singles
from trifact.solving.langevin import ROWS_AN_ATOM
from trifact.solving.linear import unit_rows
from trifact.solving.scores import Score, apply_score

WALKERS = 48
# Found by search at k = 50, and scaled to other sizes as in `Langevin`.
STEP, MOMENTUM, FIRST_TEMPERATURE = 0.14, 0.965, 0.027
# Walkers meet most atoms when this much of their direction is left after a round. The temperature
# is steered towards that.
ROUND, MEMORY, STEERING = 50, 0.5, 0.2
SHARPENING_STEPS = 4


class Hunt:
    """A search of white Z for directions in which a share `density` of the rows is nonzero."""

    def __init__(self, Z: Singles, density: float, rng: np.random.Generator) -> None:
        k = Z.shape[1]
        self._terms, self._rng = Score.for_hunting(density).terms, rng
        # Coefficients near 0 and ±density^-½ all lie on the crests of this wave.
        self._frequency = 2 * np.pi * density**0.5
        # In deviations of a Gaussian sample's mean. Chance maxima stay well below it.
        self._bar = (1.3 * k**0.5 + 3) / (2 * len(Z)) ** 0.5
        self._warmth = 1.0
        self._atoms, self._space, self._Z = np.empty((0, k)), np.eye(k), Z
        self._scatter()

    @property
    def found(self) -> int:
        return len(self._atoms)

    @property
    def complete(self) -> bool:
        return self._space.shape[1] <= 1

    def rotation(self) -> Singles:
        """The atoms' directions, and any others that make up a rotation."""
        return np.hstack([self._atoms.T, self._space]).astype(np.float32)

    def round(self) -> None:
        """Take ROUND steps, and keep the atoms that walkers then stand on."""
        Z, W, (n, d) = self._Z, self._W, self._Z.shape
        step = STEP * (50 / d) ** 0.25
        temperature = self._warmth * FIRST_TEMPERATURE * (50 / d) ** 0.5
        pull = np.float32(step**2 * min(n, ROWS_AN_ATOM * d) ** 0.5 / n)
        kicks = self._rng.random((ROUND, *W.shape), np.float32) - np.float32(0.5)
        kicks *= step * (12 * temperature * (1 - MOMENTUM**2)) ** 0.5
        before, columns, U = W.copy(), Z.T.copy(), np.empty((len(W), n), np.float32)
        for kick in kicks:
            np.matmul(W, columns, out=U)
            apply_score(U.ravel(), self._terms)
            _move(W, self._velocity, U @ Z, pull, kick)

        memory = float(np.median(np.einsum("ij,ij->i", W, before)))
        self._warmth = min(max(self._warmth * np.exp(STEERING * (memory - MEMORY)), 0.3), 3)
        heights = np.cos(np.float32(self._frequency) * (W @ columns)).mean(axis=1)
        if heights.max() > self._bar:
            self._keep(W[np.argsort(-heights)[: np.count_nonzero(heights > self._bar)]])

    def _keep(self, directions: Singles) -> None:
        """Take these directions out of the space, once each, after a climb to their summits."""
        Z, W = self._Z, directions.astype(np.float64)
        for _ in range(SHARPENING_STEPS):
            phases = self._frequency * (W @ Z.T)
            W = unit_rows(np.sin(phases) @ Z - self._frequency * np.cos(phases).sum(1)[:, None] * W)
        new: list[Floats] = []
        for w in W:
            if all(abs(w @ other) < 0.3 for other in new) and len(new) < Z.shape[1] - 1:
                new.append(w)
        kept: Floats = np.linalg.qr(np.transpose(new))[0].T.astype(np.float64)
        rest = null_space(kept)
        self._atoms = np.vstack([self._atoms, kept @ self._space.T])
        self._space, self._Z = self._space @ rest, Z @ rest.astype(np.float32)
        self._scatter()

    def _scatter(self) -> None:
        """Start each walker from the sum of two rows."""
        rows = self._Z[self._rng.integers(len(self._Z), size=(2, WALKERS))].sum(axis=0)
        self._W = unit_rows(rows.astype(np.float64)).astype(np.float32)
        self._velocity = np.zeros_like(self._W)


@njit(cache=True, fastmath=True, error_model="numpy", nogil=True)
def _move(W: Singles, V: Singles, gradient: Singles, pull: float, kick: Singles) -> None:
    """Push each row of V, and turn it and its row of W along their great circle."""
    for j in range(len(W)):
        w, v = W[j], V[j]
        outward = speed = size = np.float32(0)
        for i in range(len(w)):
            v[i] = np.float32(MOMENTUM) * v[i] + pull * gradient[j, i] + kick[j, i]
            outward += v[i] * w[i]
        for i in range(len(w)):
            v[i] -= outward * w[i]
            speed += v[i] * v[i]
        speed = np.sqrt(speed) + np.float32(1e-20)
        cosine, sine = np.cos(speed), np.sin(speed)
        for i in range(len(w)):
            w[i], v[i] = cosine * w[i] + sine / speed * v[i], cosine * v[i] - sine * speed * w[i]
            size += w[i] * w[i]
        size = np.float32(1) / np.sqrt(size)
        for i in range(len(w)):
            w[i] *= size
