"""A fit of the weighted matrix by U Vᵀ and offsets, and the sweep that improves it.

It lowers Σ (entry - fit)² + Σₚ ridgeₚ (‖Uₚ‖² + ‖Vₚ‖²), with a ridge on the offsets too.
"""

from dataclasses import dataclass, replace

import numpy as np

from trifact.common.arrays import Floats
from trifact.fitting.completion.halves import Half, Regression
from trifact.fitting.completion.observations import Observations, Positions
from trifact.fitting.completion.row_fits import fresh_start, products
from trifact.solving.svd import truncated_svd

# One ridge for all would take as much from the strong components as from the weak. A component's
# ridge is halved when its strength is 1 / RELIEF times the shrinkage.
RELIEF = 0.25
# A component that the shrinkage would remove is kept this weak, so that it can grow later.
DORMANT = 0.02
# A component below this share of the strongest is rounding.
NEGLIGIBLE = 1e-12
LEAST_SHRINKAGE = 1e-12
# Offsets get this much more ridge than their spread implies, because the residual understates the
# noise, and the factors take over a part of that spread.
FIRMNESS = 2.0
# The ridge of an offset that must stay zero.
FORBIDDEN = 1e100


@dataclass(frozen=True)
class Shrunk:
    """U and V have orthogonal columns, of equal norms in pairs and the largest first.

    `strengths` are the singular values of U Vᵀ, times the share of each component that is known:
    what the shrinkage competes with. `noise` is the mean square of the residual.
    """

    data: Observations
    halves: tuple[Half, Half]
    strengths: Floats
    shrinkage: float
    noise: float

    @classmethod
    def start(cls, data: Observations, rank: int, rng: np.random.Generator) -> "Shrunk":
        """Offsets alone, under the least shrinkage that leaves every component dormant."""
        offsets, halves = data.baseline.offsets, []
        for own, other in (offsets, offsets[::-1]):
            W = np.zeros((len(other), 1)) if data.baseline.telling else None
            halves.append(Half(np.empty((len(own), 0)), np.empty((0, 0)), own, W))
        empty = cls(data, (halves[0], halves[1]), np.empty(0), 1.0, 0.0)._measured()
        return empty.widened(rank, rng, reset=True)

    def ridges(self, side: int) -> Floats:
        """Of each component, and then of this side's offsets."""
        spread = self.data.baseline.spreads[side]
        offsets = max(FIRMNESS * self.noise / spread, LEAST_SHRINKAGE) if spread else FORBIDDEN
        return np.append(self.shrinkage / (1 + RELIEF * self.strengths / self.shrinkage), offsets)

    def at(self, positions: Positions) -> Floats:
        """The fit of R itself at these positions."""
        (rows, columns), (first, second) = positions, self.halves
        baseline = self.data.baseline
        weighted = products(rows, columns, first.U, second.U)
        offsets = baseline.mean + first.offsets[rows] + second.offsets[columns]
        return weighted / (baseline.scales[0][rows] * baseline.scales[1][columns]) + offsets

    def residual(self) -> Floats:
        """Of the weighted matrix, row by row."""
        return self._regression(0, self.halves[1]).residual(self.halves[0])

    @property
    def most_missing(self) -> float:
        """A rough bound on the residual's largest singular value: a component wakes below that."""
        entries = self.data.sides[0].entries
        (n, m), norm = entries.shape, np.sqrt(self.noise * entries.nnz)
        return float(norm * (np.sqrt(entries.nnz / n / m) + n**-0.5 + m**-0.5))

    def truncated(self, rank: int) -> "Shrunk":
        leading = np.eye(len(self.strengths))[:, :rank]
        first, second = (half.times(leading) for half in self.halves)
        return replace(self, halves=(first, second), strengths=self.strengths[:rank])

    def widened(self, rank: int, rng: np.random.Generator, reset: bool = False) -> "Shrunk":
        """A dense fit with the residual's leading singular vectors added as dormant components.

        On `reset`, the shrinkage becomes the least under which they would all stay dormant.
        """
        count = max(rank - len(self.strengths), 1)
        svd = truncated_svd(self.data.sides[0].holding(self.residual()), count, rng)
        fit = replace(self, shrinkage=svd.values.max(initial=LEAST_SHRINKAGE)) if reset else self
        size = np.sqrt(DORMANT * fit.shrinkage)
        first, second = (
            half.dense(np.hstack([half.U, size * vectors]))
            for half, vectors in zip(self.halves, (svd.left, svd.right), strict=True)
        )
        return fit.with_halves(first, second).truncated(rank)

    def with_halves(self, first: Half, second: Half, dormant: float = 0.0) -> "Shrunk":
        """With this product, shared equally between the sides along its singular vectors."""
        P, Q = _root(first.U), _root(second.U)
        left, values, right = np.linalg.svd(P @ Q.T, full_matrices=False)
        kept = values > NEGLIGIBLE * values.max(initial=0)
        if not kept.any():
            return replace(self, halves=(first, second))
        left, values, right = left[:, kept], values[kept], right[kept].T
        first, second = (
            first.times(Q.T @ right / values**0.5),
            second.times(P.T @ left / values**0.5),
        )
        strengths = values * self.data.shares(first.U, second.U)
        if dormant:
            growth = np.maximum(dormant * self.shrinkage / strengths, 1)
            first, second = (half.times(np.diag(growth**0.5)) for half in (first, second))
            strengths *= growth
        return replace(self, halves=(first, second), strengths=strengths)

    def swept(self, factor: float = 1.0, dormant: float = 0.0) -> "Shrunk":
        """After a step on each side, with the shrinkage multiplied by this factor."""
        fit = replace(self, shrinkage=max(self.shrinkage * factor, LEAST_SHRINKAGE))
        first = fit._regression(0, fit.halves[1]).improved(fit.halves[0])
        second = fit._regression(1, first).improved(fit.halves[1])
        return fit.with_halves(first, second, dormant)._measured()

    def recoded(self) -> "Shrunk":
        """With the rows coded from no start, as new rows would be, unless that spoils it."""
        own, other = self.halves
        slots = len(own.D) if own.support is None else own.support.shape[1]
        own, rows = (
            replace(own, support=fresh_start(len(own.X), len(own.D), slots)),
            self._regression(0, other),
        )
        fresh = replace(self, halves=(rows.coded(own, rows.centres(own)), other))
        return fresh if fresh._measured().noise < 1.2 * self.noise + NEGLIGIBLE**2 else self

    def _measured(self) -> "Shrunk":
        return replace(self, noise=float(np.mean(self.residual() ** 2)))

    def _regression(self, side: int, other: Half) -> Regression:
        lines, scales = self.data.sides[side], self.data.sides[1 - side].scales
        taken = products(*lines.positions, lines.scales[:, None], (scales * other.offsets)[:, None])
        design = np.column_stack([other.U, scales])
        return Regression(lines, lines.entries.data - taken, design, self.ridges(side))


def _root(U: Floats) -> Floats:
    """T with TᵀT = UᵀU."""
    energies, axes = np.linalg.eigh(U.T @ U)
    return np.sqrt(np.maximum(energies, 0))[:, None] * axes.T
