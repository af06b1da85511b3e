"""What a walk climbs: the estimate of a coefficient from a blurred view of it."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numba import njit

from trifact.common.arrays import Floats, Singles
from trifact.solving.linear import ROUNDING, unit_rows

# Found by search at k = 50.
TEMPERATURE_BY_DENSITY = ([0.28, 0.32, 0.35, 0.47], [0.06, 0.054, 0.048, 0.033])
SIGNAL_BY_DENSITY = ([0.28, 0.32, 0.35, 0.47, 0.55], [0.3, 0.4, 0.49, 0.56, 0.62])
KURTOSIS_TURNS = 0.375
# Scores are constant beyond this many deviations.
REACH = 3.2
_GRID = np.linspace(-5, 5, 201)


@dataclass(frozen=True)
class Score:
    """g(u) = Σ terms[i] · u^(2i + 1) for |u| ≤ REACH, and a temperature for it.

    A polynomial is ten times quicker than the hyperbolic functions that it is fitted to. It is
    scaled so that g(Gaussian) deviates by one from its linear part, which no rotation feels.
    `density` is the share of nonzeros that it supposes, if it supposes one.
    """

    terms: Singles
    temperature: float
    density: float | None = None

    @classmethod
    def three_levels(cls, density: float, signal: float | None = None) -> "Score":
        """E[x | u] for x in {0, ±density^-½} and u = √signal·x + √(1 - signal)·Gaussian."""
        signal = signal or float(np.interp(density, *SIGNAL_BY_DENSITY))
        slope = np.sqrt(signal / density) / (1 - signal)
        odds = (1 - density) / density * np.exp(signal / density / (1 - signal) / 2)
        estimate = np.sinh(slope * _GRID) / (np.cosh(slope * _GRID) + max(odds, 1))
        temperature = float(np.interp(density, *TEMPERATURE_BY_DENSITY))
        return cls(_polynomial(estimate), temperature, density)

    @classmethod
    def for_hunting(cls, density: float) -> "Score":
        """Where the kurtosis has turned negative, a single walker gains by overstating that."""
        if density < KURTOSIS_TURNS:
            return cls.three_levels(density)
        return cls.three_levels(density + 0.028, 0.59)

    @classmethod
    def peaked(cls) -> "Score":
        """The slope of a smooth -|u|, for very sparse rows and for values that crowd round zero."""
        return cls(_polynomial(-np.tanh(1.5 * _GRID)), 0.05)


@njit(cache=True, fastmath=True, nogil=True)
def apply_score(values: Singles, terms: Singles) -> None:
    """Replace each value by the score's polynomial of it."""
    c0, c1, c2, c3, c4, c5, c6, c7 = terms
    reach = np.float32(REACH)
    for i in range(len(values)):
        u = min(max(values[i], -reach), reach)
        q = u * u
        high = c4 + q * (c5 + q * (c6 + q * c7))
        values[i] = u * (c0 + q * (c1 + q * (c2 + q * (c3 + q * high))))


def _energy_spread(Z: Singles) -> float:
    """The relative variance of the rows' energies, which no rotation changes.

    Whitening from n rows shrinks that variance and adds about 2 / n to it. Both are undone.
    """
    n, k = Z.shape
    energies = np.einsum("ij,ij->i", Z, Z)
    variance = float(energies.var() / energies.mean() ** 2)
    return max(variance - 2 / n, 0) / max(1 - k / n, 0.5) ** 2


def kurtosis_at_least(Z: Singles) -> float:
    """How peaked the coefficients are known to be, without an atom and whatever s allows.

    Sparse rows differ in energy. Even at one size, most pairs of them are orthogonal: coefficients
    of kurtosis κ raise that of the rows' cosines by about (κ - 3)² / k.
    """
    k = Z.shape[1]
    rows = unit_rows(Z[:: len(Z) // 400 + 1].astype(np.float64))
    squares = np.square(rows[::2] @ rows[1::2].T)
    excess = np.mean(squares**2) / max(np.mean(squares) ** 2, ROUNDING) - 3 * k / (k + 2)
    # Chance alone gives an excess of up to about 0.15.
    return max(1 + k * _energy_spread(Z), 3 + float(k * max(excess - 0.15, 0)) ** 0.5)


def choose_score(Z: Singles, s: int) -> Score:
    """The score whose coefficients have the kurtosis of Z's, which needs no atom to measure.

    With s nonzeros a row the energies spread by (κ - 1) / s, where κ is the kurtosis of the
    nonzero values: 1 for equal magnitudes, 3 for Gaussian ones.
    """
    k = Z.shape[1]
    kurtosis = 1 + min(s, k) * _energy_spread(Z)
    density = min(s / k, 1) / kurtosis
    return Score.peaked() if kurtosis > 1.7 or density < 0.15 else Score.three_levels(density)


def _polynomial(values: Floats) -> Singles:
    powers, fitting, weights = _least_squares()
    terms = fitting @ values
    g = powers @ terms
    return (terms / np.sqrt(weights @ g**2 - (weights @ (g * _GRID)) ** 2)).astype(np.float32)


@cache
def _least_squares() -> tuple[Floats, Floats, Floats]:
    """The odd powers on the grid, the map from values there to terms, and Gaussian weights."""
    weights = np.exp(-(_GRID**2) / 2)
    powers = np.clip(_GRID, -REACH, REACH)[:, None] ** np.arange(1, 16, 2)
    care = weights**0.3
    fitting = np.linalg.pinv(powers * care[:, None] / powers[-1]) * care / powers[-1, :, None]
    return powers, fitting, weights / weights.sum()
