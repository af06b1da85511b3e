"""`lemma9.lower.a` by OpenTURNS's subset simulation, with a compiled and vectorised model."""

from itertools import combinations

import numpy as np
import openturns as ot
from numba import njit
from scipy.special import ndtr, ndtri


@njit(cache=True, fastmath=True)
def _grams(points, supports, support_at, magnitude_at, k):
    """A row takes a Gaussian for its support and one for each value. Tables stand in for Φ."""
    s, size = supports.shape[1], len(support_at)
    grams, values = np.zeros((len(points), k, k)), np.empty(s)
    for draw, point in enumerate(points):
        for first in range(0, len(point), s + 1):
            place = min(max(int((point[first] / 12 + 0.5) * size), 0), size - 1)
            columns = supports[support_at[place]]
            for p in range(s):
                z = point[first + 1 + p]
                values[p] = np.sign(z) * magnitude_at[min(int(abs(z) / 6 * size), size - 1)]
                for q in range(p + 1):
                    grams[draw, columns[p], columns[q]] += values[p] * values[q]
    return grams


def subset_simulation(n, k, s, delta, *, samples, kept, reach, seed):
    """One estimate. The share `kept` passes each level, and `reach` is the proposal's range."""
    supports, middles = np.array(list(combinations(range(k), s))), (np.arange(2**16) + 0.5) / 2**16
    edges = ndtri(np.arange(1, len(supports)) / len(supports))
    tables = np.searchsorted(edges, 12 * middles - 6), 0.5 + ndtr(6 * middles)
    size = n * (s + 1)

    def least_eigenvalues(points):
        return np.linalg.eigvalsh(_grams(np.asarray(points), supports, *tables, k))[:, :1]

    ot.RandomGenerator.SetSeed(seed)
    model = ot.PythonFunction(size, 1, func_sample=least_eigenvalues)
    output = ot.CompositeRandomVector(
        model, ot.RandomVector(ot.JointDistribution([ot.Normal()] * size))
    )
    bound = (1 + 1.5 + 1.5**2) / 3 * (1 - delta) * n * s / k
    algorithm = ot.SubsetSampling(ot.ThresholdEvent(output, ot.Less(), bound), reach, kept)
    algorithm.setBlockSize(block := round(samples * kept))
    algorithm.setMaximumOuterSampling(samples // block)
    algorithm.run()
    return algorithm.getResult().getProbabilityEstimate()
