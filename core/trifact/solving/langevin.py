"""Search the rotations at a temperature, where the kurtosis alone does not lead to the atoms.

When about a third of the coefficients are nonzero their kurtosis is Gaussian, and plain ascent
ends in one of very many chance maxima. Kept just warm enough to leave those, the walk meets the
true atoms one by one and stays with them, since their maxima are deeper.
"""

import numpy as np

from trifact.common.arrays import Singles
from trifact.solving.scores import Score, apply_score

# Found by search at k = 50. Curvature grows as √k, so they are scaled to other sizes.
STEP = 0.15
MOMENTUM = 0.92
# In radians. Past about 1.6 the second-order rotation below would diverge.
LARGEST_TURN = 1.1
# The true maxima steepen with the rows. Past this many an atom, the step would overshoot them.
ROWS_AN_ATOM = 40


class Langevin:
    """Noisy ascent, with momentum, of Σ G(Z W) over the rotations W, where G' is the score."""

    def __init__(self, Z: Singles, W: Singles, score: Score, rng: np.random.Generator) -> None:
        n, k = Z.shape
        self._Z, self._terms, self._rng = Z, score.terms, rng
        self._step = STEP * (50 / k) ** 0.25
        self._temperature = score.temperature * (50 / k) ** 0.5
        # In these units the chance part of each entry of the gradient has variance one.
        self._pull = self._step**2 * min(n, ROWS_AN_ATOM * k) ** 0.5 / n
        self._W, self._velocity = W, np.zeros((k, k), np.float32)

    def wander(self, steps: int, warmth: float) -> None:
        """Walk on at `warmth` times the score's temperature."""
        kick = self._step * (6 * warmth * self._temperature * (1 - MOMENTUM**2)) ** 0.5
        self._W, self._velocity = self._walk(steps, self._velocity, MOMENTUM, self._pull, kick)

    def summit(self, steps: int) -> Singles:
        """The rotation that a cold, damped climb reaches from here. The walk stays where it is."""
        return self._walk(steps, np.zeros_like(self._W), 0.5, self._pull / 2, 0.0)[0]

    def _walk(
        self, steps: int, V: Singles, momentum: float, pull: float, kick: float
    ) -> tuple[Singles, Singles]:
        W, identity = self._W, np.eye(len(V), dtype=np.float32)
        U = np.empty(self._Z.shape, np.float32)
        for _ in range(steps):
            np.matmul(self._Z, W, out=U)
            apply_score(U.ravel(), self._terms)
            force = W.T @ (self._Z.T @ U) * pull + kick * self._rng.random(V.shape, np.float32)
            V = momentum * V + force - force.T
            square = V @ V
            # No plane turns by more than ‖V⁴‖^¼.
            brake = LARGEST_TURN / max(LARGEST_TURN, float(np.linalg.norm(square @ square)) ** 0.25)
            V *= brake
            # W exp(V) to second order, then one Newton step back onto the rotations.
            W = W + W @ (V + 0.5 * brake**2 * square)
            W = W @ (1.5 * identity - 0.5 * (W.T @ W))
        return W, V
