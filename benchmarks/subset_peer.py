"""`lemma9.lower.a` by OpenTURNS's subset simulation, with a compiled and vectorised model."""

import math

import numpy as np
import openturns as ot
from numba import njit


@njit(cache=True, fastmath=True)
def _grams(points, k, s):
    """A row takes k Gaussians, whose s largest are its support, and one for each of its values.

    A small step then changes few supports, which is what the peer's random walk needs.
    """
    grams, values = np.zeros((len(points), k, k)), np.empty(s)
    keys, columns = np.empty(k), np.empty(s, np.int64)
    for draw, point in enumerate(points):
        for first in range(0, len(point), k + s):
            keys[:] = point[first : first + k]
            for p in range(s):
                columns[p] = keys.argmax()
                keys[columns[p]] = -1e9
            _sort(columns)
            for p in range(s):
                z = point[first + k + p]
                values[p] = math.copysign(1 + 0.5 * math.erf(abs(z) / math.sqrt(2)), z)
                for q in range(p + 1):
                    grams[draw, columns[p], columns[q]] += values[p] * values[q]
    return grams


@njit(cache=True)
def _sort(few):
    for end in range(1, len(few)):
        for at in range(end, 0, -1):
            few[at - 1], few[at] = min(few[at - 1], few[at]), max(few[at - 1], few[at])


def subset_simulation(n, k, s, delta, *, samples, kept, reach, seed):
    """One estimate. The share `kept` passes each level, and `reach` is the proposal's range."""

    def least_eigenvalues(points):
        return np.linalg.eigvalsh(_grams(np.asarray(points), k, s))[:, :1]

    ot.RandomGenerator.SetSeed(seed)
    size = n * (k + s)
    # Normal(size) would need memory in the cube of the size.
    inputs = ot.RandomVector(ot.JointDistribution([ot.Normal()] * size))
    model = ot.PythonFunction(size, 1, func_sample=least_eigenvalues)
    bound = (1 + 1.5 + 1.5**2) / 3 * (1 - delta) * n * s / k
    event = ot.ThresholdEvent(ot.CompositeRandomVector(model, inputs), ot.Less(), bound)
    algorithm = ot.SubsetSampling(event, reach, kept)
    algorithm.setBlockSize(block := round(samples * kept))
    algorithm.setMaximumOuterSampling(samples // block)
    algorithm.run()
    return algorithm.getResult().getProbabilityEstimate()
