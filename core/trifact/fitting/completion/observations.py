"""Known entries as the fit reads them: centred, weighted, and sorted by row and by column."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from trifact.common.arrays import Floats, Integers
from trifact.fitting.completion.row_fits import INDEX
from trifact.solving.linear import row_energies

Positions = tuple[Integers, Integers]

# A row's variance is estimated as if it had this many more entries, of the common variance.
PRIOR_ENTRIES = 10
OFFSET_SWEEPS = 12


@dataclass(frozen=True)
class Baseline:
    """The fit of offsets alone, and what it shows of each side.

    `spreads` are the variances of the true offsets of rows and of columns, zero where there are
    none. `scales` multiply rows and columns, so that those which vary more count for less. Where
    most entries are unknown, which ones a row has may be `telling`: people rate what they like.
    """

    mean: float
    offsets: tuple[Floats, Floats]
    spreads: tuple[float, float]
    scales: tuple[Floats, Floats]
    telling: bool

    def at(self, positions: Positions) -> Floats:
        return self.mean + self.offsets[0][positions[0]] + self.offsets[1][positions[1]]


def fit_baseline(
    positions: Positions, values: Floats, shape: tuple[int, int], with_offsets: bool
) -> Baseline:
    """Random effects for rows and columns, with their variances by empirical Bayes."""
    counts = [np.bincount(p, minlength=size) for p, size in zip(positions, shape, strict=True)]
    mean = float(values.mean()) if with_offsets else 0.0
    residual, offsets = values - mean, [np.zeros(size) for size in shape]
    noise = float(np.mean(residual**2))
    spreads = [noise * with_offsets] * 2
    for side in (0, 1) * OFFSET_SWEEPS if spreads[0] > 0 else ():
        lines, count = positions[side], counts[side]
        sums = np.bincount(lines, residual, shape[side]) + count * offsets[side]
        gain = spreads[side] / (count * spreads[side] + noise)
        residual -= (gain * sums - offsets[side])[lines]
        offsets[side] = gain * sums
        noise = max(float(np.mean(residual**2)), 1e-12 * noise)
        # MacKay's update: the energy of the offsets over their degrees of freedom.
        spreads[side] = max(float(np.sum(offsets[side] ** 2) / (gain @ count)), 1e-6 * noise)

    squares, scales = residual**2 + 1e-300, []
    for lines, count in zip(positions, counts, strict=True):
        energies = np.bincount(lines, squares / squares.mean(), len(count))
        variances = (energies + PRIOR_ENTRIES) / (count + PRIOR_ENTRIES)
        squares /= variances[lines]
        # Half way to equal variances, since the error that is judged has no weights.
        scales.append(variances**-0.25)
    telling = with_offsets and 2 * len(values) < shape[0] * shape[1]
    pairs = (offsets[0], offsets[1]), (spreads[0], spreads[1]), (scales[0], scales[1])
    return Baseline(mean, *pairs, telling)


def patterns(entries: sparse.csr_array) -> sparse.csr_array:
    """Which entries each row has, as a unit vector."""
    counts = np.diff(entries.indptr)
    values = np.repeat(np.maximum(counts, 1) ** -0.5, counts)
    return sparse.csr_array((values, entries.indices, entries.indptr), shape=entries.shape)


@dataclass(frozen=True)
class Lines:
    """The rows, or the columns, of the weighted matrix, and the scale of each."""

    entries: sparse.csr_array
    scales: Floats

    @cached_property
    def patterns(self) -> sparse.csr_array:
        return self.holding(patterns(self.entries).data * self.scales[self.positions[0]])

    @cached_property
    def counts(self) -> Integers:
        return np.diff(self.entries.indptr)

    @cached_property
    def positions(self) -> Positions:
        return np.repeat(
            np.arange(len(self.counts), dtype=INDEX), self.counts
        ), self.entries.indices

    def holding(self, values: Floats) -> sparse.csr_array:
        """Other values at the same positions."""
        entries = self.entries
        return sparse.csr_array((values, entries.indices, entries.indptr), shape=entries.shape)


@dataclass(frozen=True)
class Observations:
    """scales[0][i] · scales[1][j] · (R[i, j] - mean) for each known entry."""

    sides: tuple[Lines, Lines]
    baseline: Baseline

    @classmethod
    def of(cls, positions: Positions, values: Floats, baseline: Baseline) -> "Observations":
        (rows, columns), (a, b) = positions, baseline.scales
        weighted = (values - baseline.mean) * a[rows] * b[columns]
        small = rows.astype(INDEX), columns.astype(INDEX)
        by_row = sparse.csr_array((weighted, small), shape=(len(a), len(b)))
        return cls((Lines(by_row, a), Lines(by_row.T.tocsr(), b)), baseline)

    def shares(self, U: Floats, V: Floats) -> Floats:
        """For each pair of columns u and v, about how much of the energy of u vᵀ is known."""
        a, b = (
            lines.counts @ X**2 / (row_energies(X.T) + 1e-300)
            for lines, X in zip(self.sides, (U, V), strict=True)
        )
        return a * b / self.sides[0].entries.nnz
