"""The rank and the extreme eigenvalues of up to eight Gram matrices at once."""

import numpy as np
from numba import njit

from trifact.common.arrays import Floats
from trifact.model.lanes import WIDTH, Lanes, load, splat, sqrt, store
from trifact.model.ranks import rank_tolerance

# Past this order the lanes outgrow the cache and LAPACK's blocked reduction wins.
_LARGEST_IN_LANES = 400


def gram_spectra(grams: Floats) -> Floats:
    """Rows (rank, smallest nonzero eigenvalue, largest eigenvalue), one for each k×k matrix."""
    count, k, _ = grams.shape
    if k > _LARGEST_IN_LANES:
        values = np.linalg.eigvalsh(grams)
        rank = (values > rank_tolerance(k) * values[:, -1:]).sum(axis=1)
        return np.column_stack([rank, values[np.arange(count), -rank], values[:, -1]])
    if count > WIDTH:
        return np.vstack([gram_spectra(grams[at : at + WIDTH]) for at in range(0, count, WIDTH)])
    return _spectra_in_lanes(grams, rank_tolerance(k)).T[:count]


@njit(cache=True, error_model="numpy")
def _spectra_in_lanes(grams: Floats, tolerance: float) -> Floats:
    count, k, _ = grams.shape
    # One buffer that starts on a cache line: a load across two lines costs double.
    size = k * (k + 1) // 2
    buffer = np.zeros((size + 6 * k + 1) * WIDTH)
    work = buffer[-(np.int64(buffer.ctypes.data) // 8) % WIDTH :]
    packed, scratch = work[: size * WIDTH], work[size * WIDTH :]
    out = np.zeros((3, WIDTH))
    for lane in range(count):
        trace = 0.0
        for i in range(k):
            trace += grams[lane, i, i]
        out[2, lane] = trace
        scale = 1 / trace if trace > 0 else 0.0  # puts every eigenvalue in [0, 1]
        at = np.uint64(lane)
        for i in range(k):
            for j in range(i + 1):
                packed[at] = grams[lane, i, j] * scale
                at += np.uint64(WIDTH)
    _tridiagonalise(packed, scratch, k)
    traces, order = load(out, 2), splat(k)
    largest = _eigenvalue(scratch, k, order)
    nullity = _count_below(scratch, k, largest * splat(tolerance) + splat(1e-80))
    store(out, 0, order - nullity)
    store(out, 1, _eigenvalue(scratch, k, nullity + splat(1)) * traces)
    store(out, 2, largest * traces)
    return out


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
def _eigenvalue(tridiagonal: Floats, k: int, position: Lanes) -> Lanes:
    """The eigenvalue at `position` (from 1, ascending), by bisection of [0, 1]."""
    low, step = splat(0), 1.0
    for _ in range(56):
        step *= 0.5
        below = _count_below(tridiagonal, k, low + splat(step))
        low = low + splat(step) * (below < position)
    return low
