"""The rank and the extreme eigenvalues of Gram matrices, eight at a time."""

import numpy as np
from numba import njit

from trifact.common.arrays import Floats
from trifact.model.lanes import WIDTH, Lanes, aligned_zeros, load, splat, sqrt, store
from trifact.model.ranks import rank_tolerance

# Past this order the lanes outgrow the cache and LAPACK's blocked reduction wins.
_LARGEST_IN_LANES = 400


def gram_spectra(grams: Floats) -> Floats:
    """For each k×k matrix: its rank, its smallest nonzero eigenvalue and its largest."""
    k = grams.shape[-1]
    stack, tolerance = grams.reshape(-1, k, k), rank_tolerance(k)
    if k > _LARGEST_IN_LANES:
        values = np.linalg.eigvalsh(stack)
        rank = (values > tolerance * values[:, -1:]).sum(axis=1)
        found = np.array([rank, values[np.arange(len(stack)), -rank], values[:, -1]])
    else:
        found = _spectra_in_lanes(stack, tolerance)
    return found.reshape(3, *grams.shape[:-2])


@njit(cache=True, error_model="numpy")
def _spectra_in_lanes(grams: Floats, tolerance: float) -> Floats:
    count, k, _ = grams.shape
    packed, scratch, lanes = aligned_zeros(k * (k + 1) // 2), aligned_zeros(6 * k), aligned_zeros(3)
    out, order, one = np.empty((3, count)), splat(k), splat(1)
    for first in range(0, count, WIDTH):
        # Spare lanes keep what they hold, and nobody reads their results.
        used = min(WIDTH, count - first)
        for lane in range(used):
            lanes[lane] = _pack(grams[first + lane], packed, lane)
        scratch.fill(0.0)
        _tridiagonalise(packed, scratch, k)
        traces = load(lanes, 0)
        smallest, largest = _eigenvalues(scratch, k, one, order)
        nullity = _count_below(scratch, k, largest * splat(tolerance) + splat(1e-80))
        store(lanes, 0, order - nullity)
        for lane in range(used):
            if lanes[lane] < k:
                smallest, largest = _eigenvalues(scratch, k, nullity + one, order)
                break
        store(lanes, 1, smallest * traces)
        store(lanes, 2, largest * traces)
        for lane in range(used):
            for row in range(3):
                out[row, first + lane] = lanes[row * WIDTH + lane]
    return out


@njit(cache=True, error_model="numpy")
def _pack(gram: Floats, packed: Floats, lane: int) -> float:
    """Divide by the trace, which is returned, so that every eigenvalue is in [0, 1]."""
    trace, at = 0.0, np.uint64(lane)
    for i in range(len(gram)):
        trace += gram[i, i]
    scale = 1 / trace if trace > 0 else 0.0
    for i in range(len(gram)):
        for j in range(i + 1):
            packed[at] = gram[i, j] * scale
            at += np.uint64(WIDTH)
    return trace


@njit(cache=True)
def _tridiagonalise(packed: Floats, scratch: Floats, k: int) -> None:
    """Householder's reduction of packed lower triangles, from the last row upwards.

    Leaves the diagonal in `scratch[:k]` and the squared subdiagonal in `scratch[k:2k]`. Each step
    applies the previous reflector, M -= v wᵀ + w vᵀ, in the same sweep that forms p = M u for the
    next one.
    """
    v, w, u, p = 2 * k, 3 * k, 4 * k, 5 * k
    zero, one = splat(0), splat(1)
    for last in range(k - 1, -1, -1):
        row, squared = last * (last + 1) // 2, zero
        v_last, w_last = load(scratch, v + last), load(scratch, w + last)
        store(scratch, last, load(packed, row + last) - splat(2) * v_last * w_last)
        if last == 0:
            break
        for j in range(last):
            x = load(packed, row + j) - v_last * load(scratch, w + j)
            x = x - w_last * load(scratch, v + j)
            store(scratch, u + j, x)
            squared = squared + x * x
        store(scratch, k + last, squared + splat(1e-200))  # never 0/0 in the Sturm sequence
        pivot = load(scratch, u + last - 1)
        norm = sqrt(squared) * (one - splat(2) * (pivot < zero))
        store(scratch, u + last - 1, pivot + norm)
        beta = (splat(1e-100) < squared) / (squared + norm * pivot + splat(1e-300))
        for i in range(last):
            row, dot = i * (i + 1) // 2, zero
            v_i, w_i, u_i = load(scratch, v + i), load(scratch, w + i), load(scratch, u + i)
            for j in range(i):
                x = load(packed, row + j) - v_i * load(scratch, w + j) - w_i * load(scratch, v + j)
                store(packed, row + j, x)
                store(scratch, p + j, load(scratch, p + j) + x * u_i)
                dot = dot + x * load(scratch, u + j)
            x = load(packed, row + i) - splat(2) * v_i * w_i
            store(packed, row + i, x)
            store(scratch, p + i, dot + x * u_i)
        dot = zero
        for j in range(last):
            dot = dot + load(scratch, p + j) * load(scratch, u + j)
        shift = splat(0.5) * beta * dot
        for j in range(last):
            store(scratch, v + j, load(scratch, u + j))
            store(scratch, w + j, beta * (load(scratch, p + j) - shift * load(scratch, u + j)))


@njit(cache=True)
def _count_below(tridiagonal: Floats, k: int, x: Lanes) -> Lanes:
    """Sturm's count: the negative pivots of T - x·I."""
    pivot = load(tridiagonal, 0) - x
    count = pivot < splat(0)
    for i in range(1, k):
        pivot = load(tridiagonal, i) - x - load(tridiagonal, k + i) / pivot
        count = count + (pivot < splat(0))
    return count


@njit(cache=True)
def _eigenvalues(tridiagonal: Floats, k: int, first: Lanes, second: Lanes) -> tuple[Lanes, Lanes]:
    """Those at two positions (from 1, ascending), by bisection of [0, 1].

    The two counts share a loop, because each alone would wait for its last division.
    """
    zero, step = splat(0), 1.0
    low, high = zero, zero
    for _ in range(56):
        step *= 0.5
        x, y = low + splat(step), high + splat(step)
        pivot_x, pivot_y = load(tridiagonal, 0) - x, load(tridiagonal, 0) - y
        below_x, below_y = pivot_x < zero, pivot_y < zero
        for i in range(1, k):
            diagonal, squared = load(tridiagonal, i), load(tridiagonal, k + i)
            pivot_x, pivot_y = diagonal - x - squared / pivot_x, diagonal - y - squared / pivot_y
            below_x, below_y = below_x + (pivot_x < zero), below_y + (pivot_y < zero)
        low, high = low + splat(step) * (below_x < first), high + splat(step) * (below_y < second)
    return low, high
