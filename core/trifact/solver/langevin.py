"""Search the rotations at a temperature, where the kurtosis alone does not lead to the atoms.

When about a third of the coefficients are nonzero their kurtosis is Gaussian, and plain ascent
ends in one of very many chance maxima. Kept just warm enough to leave those, the walk meets the
true atoms one by one and stays with them, since their maxima are deeper.
"""

from dataclasses import dataclass

import numpy as np

from trifact.common.arrays import Singles
from trifact.solver.rotation import random_rotation

# Found by search at k = 50. Curvature grows as √k, so they are scaled to other sizes.
STEP = 0.15
MOMENTUM = 0.92
TEMPERATURE_BY_DENSITY = ([0.28, 0.32, 0.35, 0.47], [0.06, 0.054, 0.048, 0.033])
SIGNAL_BY_DENSITY = ([0.28, 0.32, 0.35, 0.47, 0.55], [0.3, 0.4, 0.49, 0.56, 0.62])
# In radians. Past about 1.6 the second-order rotation below would diverge.
LARGEST_TURN = 1.1
# The true maxima steepen with the rows. Past this many an atom, the step would overshoot them.
ROWS_AN_ATOM = 40


@dataclass(frozen=True)
class Score:
    """g(u) = sign · (tanh(slope·u - shift) + tanh(slope·u + shift)), and a temperature for it."""

    slope: float
    shift: float
    sign: int
    temperature: float

    @classmethod
    def three_levels(cls, density: float) -> "Score":
        """E[x | u] for x in {0, ±density^-½} and u = √signal·x + √(1 - signal)·Gaussian."""
        signal = float(np.interp(density, *SIGNAL_BY_DENSITY))
        level = np.sqrt(signal / density)
        odds = (1 - density) / density * np.exp(level**2 / (1 - signal) / 2)
        temperature = float(np.interp(density, *TEMPERATURE_BY_DENSITY))
        shift = float(np.arccosh(max(odds, 1)) / 2)
        return cls(float(level / (1 - signal) / 2), shift, 1, temperature)

    @classmethod
    def peaked(cls) -> "Score":
        """A smooth -|u|, for very sparse rows and for values that crowd round zero."""
        return cls(1.5, 0.0, -1, 0.05)

    def spread(self) -> float:
        """The deviation of g(Gaussian) from its linear part, which no rotation feels."""
        u = np.linspace(-6, 6, 241)
        weights = np.exp(-u * u / 2) / np.exp(-u * u / 2).sum()
        g = np.tanh(self.slope * u - self.shift) + np.tanh(self.slope * u + self.shift)
        return float(np.sqrt(weights @ g**2 - (weights @ (g * u)) ** 2))


def choose_score(Z: Singles, s: int) -> Score:
    """The score whose coefficients have the kurtosis of Z's, which needs no atom to measure.

    No rotation changes the energies of the rows. Their relative variance is (κ - 1) / s, where
    κ is the kurtosis of the nonzero values: 1 for equal magnitudes, 3 for Gaussian ones.
    Whitening from n rows shrinks that variance and adds about 2 / n to it.
    """
    n, k = Z.shape
    energies = np.einsum("ij,ij->i", Z, Z)
    variance = float(energies.var() / energies.mean() ** 2)
    kurtosis = 1 + s * max(variance - 2 / n, 0) / max(1 - k / n, 0.5) ** 2
    density = s / k / kurtosis
    return Score.peaked() if kurtosis > 1.7 or density < 0.15 else Score.three_levels(density)


class Langevin:
    """Noisy ascent, with momentum, of Σ G(Z W) over the rotations W, where G' is the score."""

    def __init__(self, Z: Singles, score: Score, rng: np.random.Generator) -> None:
        n, k = Z.shape
        self._Z, self._sloped, self._shift, self._rng = Z, Z * score.slope, score.shift, rng
        self._step = STEP * (50 / k) ** 0.25
        self._temperature = score.temperature * (50 / k) ** 0.5
        # In these units the chance part of each entry of the gradient has variance one.
        self._pull = (
            score.sign * self._step**2 / score.spread() * min(n, ROWS_AN_ATOM * k) ** 0.5 / n
        )
        self._W, self._velocity = random_rotation(Z, rng), np.zeros((k, k), np.float32)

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
        U, g = np.empty_like(self._Z), np.empty_like(self._Z)
        for _ in range(steps):
            np.matmul(self._sloped, W, out=U)
            np.subtract(U, self._shift, out=g)
            U += self._shift
            np.tanh(g, out=g)
            g += np.tanh(U, out=U)
            force = W.T @ (self._Z.T @ g) * pull + kick * self._rng.random(V.shape, np.float32)
            V = momentum * V + force - force.T
            square = V @ V
            # No plane turns by more than ‖V⁴‖^¼.
            brake = LARGEST_TURN / max(LARGEST_TURN, float(np.linalg.norm(square @ square)) ** 0.25)
            V *= brake
            # W exp(V) to second order, then one Newton step back onto the rotations.
            W = W + W @ (V + 0.5 * brake**2 * square)
            W = W @ (1.5 * identity - 0.5 * (W.T @ W))
        return W, V
