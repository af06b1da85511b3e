"""Lemma 9's rates at s = 1 with unit amplitudes, where AᵀA holds multinomial counts."""

import math
from fractions import Fraction

import numpy as np
from scipy.stats import poisson


def count_outside(n, k, least, most):
    """The chance that a count is outside least..most, summed over the first column that is."""
    counts = np.arange(n + 1)
    every = poisson.pmf(counts, n / k)
    inside = every * ((least <= counts) & (counts <= most))
    total, before = 0.0, np.ones(1)
    for column in range(k):
        after = poisson.pmf(n - counts, (k - 1 - column) * n / k)
        total += np.convolve(before, every - inside)[: n + 1] @ after
        before = np.convolve(before, inside)[: n + 1]
    return total / poisson.pmf(n, n)


def limits(n, k, delta):
    delta = Fraction(str(delta))
    return math.ceil((1 - delta) * n / k), math.floor((1 + delta) * n / k)


def least_count_rate(n, k, delta):
    return count_outside(n, k, limits(n, k, delta)[0], n)
