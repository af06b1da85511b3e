"""Marsaglia and Tsang's ziggurat for |t|, whose limit at infinite degrees is the Gaussian.

Layers of equal area cover the density. Layer i spans [0, edges[i]] between two heights, and the
lowest also stands for the tail past edges[1]. A point left of edges[i + 1] is under the curve at
once, so nearly every draw costs one word and no logarithm. The method is exact.
"""

import math
from functools import lru_cache

import numpy as np
from numba import njit
from scipy.special import poch, stdtr

from trifact.common.arrays import Floats
from trifact.model.streams import uniform_at

LAYERS = 1024


@njit(cache=True)
def _density(x: float, degrees: float) -> float:
    """Scaled to 1 at 0."""
    if degrees == math.inf:
        return math.exp(-0.5 * x * x)
    return math.exp(-0.5 * (degrees + 1) * math.log1p(x * x / degrees))


@njit(cache=True)
def _stack_layers(base: float, tail: float, degrees: float, edges: Floats) -> bool:
    """Whether the layers on a lowest one that ends at `base` all stay below the density's peak."""
    height = _density(base, degrees)
    area = base * height + tail
    edges[0], edges[1] = area / height, base
    for layer in range(1, LAYERS):
        height += area / edges[layer]
        if height >= 1:
            return False
        fall = -2 * math.log(height)
        square = fall if degrees == math.inf else degrees * math.expm1(fall / (degrees + 1))
        edges[layer + 1] = math.sqrt(square)
    return True


@lru_cache(maxsize=64)
def layer_edges(degrees: float) -> Floats:
    """Found by bisection, so that the top layer ends at the peak."""
    area = math.sqrt(2 * math.pi)
    if degrees < math.inf:
        area = math.sqrt(math.pi * degrees) / poch(degrees / 2, 0.5)
    edges, short, long = np.empty(LAYERS + 1), 1.0, 256.0 if degrees < 30 else 16.0

    def fits(base: float) -> bool:
        return _stack_layers(base, area * stdtr(degrees, -base), degrees, edges)

    while short < (base := (short + long) / 2) < long:
        short, long = (short, base) if fits(base) else (base, long)
    fits(long)
    edges[LAYERS] = 0.0
    return edges


@njit(cache=True, error_model="numpy")
def settle_draw(key: int, layer: int, x: float, degrees: float, edges: Floats) -> float:
    """Finish a draw whose `x` is not left of the next layer's edge, from a stream of its own."""
    position = 0
    while layer > 0:
        below, above = _density(edges[layer], degrees), _density(edges[layer + 1], degrees)
        if below + uniform_at(key, position) * (above - below) < _density(x, degrees):
            return x
        layer = int(uniform_at(key, position + 1) * LAYERS)
        x = (1 - uniform_at(key, position + 2)) * edges[layer]
        position += 3
        if x < edges[layer + 1]:
            return x
    base = edges[1]
    while True:  # x·density(x) has a closed inverse, and is thinned by base/x
        rise = -2 * math.log(1 - uniform_at(key, position))
        if degrees < math.inf:
            rise = (degrees + base * base) * math.expm1(rise / (degrees - 1))
        x = math.sqrt(base * base + rise)
        if uniform_at(key, position + 1) * x < base:
            return x
        position += 2
