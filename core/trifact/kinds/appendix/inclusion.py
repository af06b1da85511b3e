"""E[χᵀχ]: the chance that a row uses each atom, and each two atoms, under any law of supports."""

import math
from functools import lru_cache

import numpy as np
from scipy.special import bdtrc

from trifact.common.arrays import Floats

_DIGITS = 15


@lru_cache(maxsize=4)
def inclusion_chances(k: int, s: int, is_bernoulli: bool, skew: float) -> Floats:
    """A k×k matrix, with the chances of single atoms on its diagonal."""
    if skew:
        more_than = bdtrc(np.arange(k), k, s / k) if is_bernoulli else np.ones(s)
        weights: Floats = np.power(np.arange(1.0, k + 1), -skew)
        return _by_race(weights, more_than[more_than > 10.0**-_DIGITS])
    chances = np.full((k, k), s / k * (s / k if is_bernoulli else (s - 1) / max(k - 1, 1)))
    np.fill_diagonal(chances, s / k)
    return chances


def _by_race(weights: Floats, more_than: Floats) -> Floats:
    """`more_than[c]` is the chance that a row has more than c atoms.

    To draw without replacement is to take the first arrivals of a race, in which atom j comes at
    an exponential time of rate weights[j]. So i and j are both taken if few enough others have come
    when the later of them does. The number of those others has the generating function
    Π g_l / (g_i g_j), with g_l(z) = 1 - F_l + F_l z, whose coefficients are sums around a circle.
    """
    k, most = len(weights), len(more_than)
    # Fewer than k points alias the coefficients, unless the circle is small. Their number is odd,
    # so that no g is 0.
    points = min(k, 8 * most) | 1
    radius = 1.0 if points >= k else 10.0 ** (-_DIGITS / points)
    z = radius * np.exp(2j * np.pi * np.arange(points) / points)
    powers = z[:, None] ** -np.arange(most) / points
    room_for_one, room_for_two = powers @ more_than, powers[:, :-1] @ more_than[1:]

    singles, pairs, step = np.zeros(k), np.zeros((k, k)), 0.5 / math.sqrt(most + 4)
    ends = math.log(10.0**-_DIGITS / weights.sum()), math.log(40 / weights.min())
    for time in np.exp(np.arange(*ends, step)):  # the trapezoid rule, in the logarithm of time
        come = -np.expm1(-weights * time)
        coming = step * time * weights * np.exp(-weights * time)
        g = 1 - come + come * z[:, None]
        whole = g.prod(axis=1)
        singles += (room_for_one * whole @ (coming / g)).real
        pairs += ((coming / g).T * (room_for_two * whole) @ (come / g)).real
    pairs = pairs + pairs.T
    np.fill_diagonal(pairs, singles)
    return pairs
