"""Step 6 of Algorithm 2 as Theorem 19 states it: min ‖x‖₁ subject to ‖y - xD‖ ≤ ε."""

import math

import numpy as np
from numba import njit

from trifact.common.arrays import Floats, Integers

_DEPENDENT = 1e-10  # an atom this close (squared) to the span of the active ones cannot join


def constrained_lasso(Y: Floats, D: Floats, tolerance: float) -> Floats:
    """Follow each row's Lasso path until its residual has fallen to the tolerance.

    Where no x is feasible, the result is the end of the path: a least-squares solution.
    """
    codes = np.zeros((len(Y), len(D)))
    _follow_paths(np.array(Y, order="C"), np.ascontiguousarray(D), D @ D.T, tolerance, codes)
    return codes


@njit(cache=True, fastmath={"reassoc", "contract"})
def _dot(x: Floats, y: Floats, size: int) -> float:
    total = 0.0
    for i in range(size):
        total += x[i] * y[i]
    return total


@njit(cache=True)
def _extend_factor(factor: Floats, gram: Floats, active: Integers, size: int) -> bool:
    """Add row `size` to the Cholesky factor of the active atoms' Gram matrix."""
    atom, row = active[size], factor[size]
    for p in range(size):
        row[p] = (gram[atom, active[p]] - _dot(factor[p], row, p)) / factor[p, p]
    remainder = gram[atom, atom] - _dot(row, row, size)
    row[size] = math.sqrt(max(remainder, _DEPENDENT))
    return remainder > _DEPENDENT


@njit(cache=True, error_model="numpy")
def _follow_paths(
    residuals: Floats, D: Floats, gram: Floats, tolerance: float, codes: Floats
) -> None:
    k, d = D.shape
    factor, active = np.zeros((k, k)), np.zeros(k, dtype=np.int64)
    signs, direction, heading, correlations = np.zeros(k), np.zeros(k), np.zeros(d), np.zeros(k)
    for i in range(len(codes)):
        x, residual = codes[i], residuals[i]
        barred = np.zeros(k, dtype=np.bool_)  # active, or in the span of the active atoms
        size, joining, left, level = 0, 0, -1, 0.0
        for j in range(k):
            correlations[j] = _dot(D[j], residual, d)
            if abs(correlations[j]) > level:
                level, joining = abs(correlations[j]), j
        if level == 0 or _dot(residual, residual, d) <= tolerance**2:
            continue
        for _ in range(8 * k):
            if joining >= 0:
                active[size], barred[joining] = joining, True
                signs[size] = math.copysign(1.0, correlations[joining])
                size += _extend_factor(factor, gram, active, size)

            # Along `direction`, the active correlations fall together: G·direction = signs.
            for p in range(size):
                direction[p] = (signs[p] - _dot(factor[p], direction, p)) / factor[p, p]
            heading[:] = 0
            for p in range(size - 1, -1, -1):
                for q in range(p + 1, size):
                    direction[p] -= factor[q, p] * direction[q]
                direction[p] /= factor[p, p]
                for c in range(d):
                    heading[c] += direction[p] * D[active[p], c]

            # The step at which the residual reaches the tolerance. Its part across the heading
            # is summed directly, because a difference of squares would cancel.
            speed = _dot(heading, heading, d)
            nearest, across = _dot(residual, heading, d) / speed, 0.0
            for c in range(d):
                across += (residual[c] - nearest * heading[c]) ** 2
            step = nearest - math.sqrt(max(tolerance**2 - across, 0.0) / speed)

            joining, leaving = -1, -1
            for j in range(k):
                if not barred[j]:
                    slope = _dot(D[j], heading, d)
                    for sign in (1.0, -1.0):
                        just_left = j == left and sign * correlations[j] > 0
                        closing = 1 - sign * slope
                        reach = max(nearest - sign * correlations[j], 0.0) / closing
                        if closing > 1e-12 and reach < step and not just_left:
                            step, joining = reach, j
            for p in range(size):
                reach = -x[active[p]] / direction[p]
                if 0 < reach < step:
                    step, joining, leaving = reach, -1, p

            for p in range(size):
                x[active[p]] += step * direction[p]
            for c in range(d):
                residual[c] -= step * heading[c]
            if joining < 0 and leaving < 0:
                break
            for j in range(k):
                correlations[j] = _dot(D[j], residual, d)
            left = -1
            if leaving >= 0:
                left, size = active[leaving], size - 1
                x[left] = 0.0
                active[leaving], signs[leaving] = active[size], signs[size]
                barred[:] = False
                for p in range(size):
                    barred[active[p]] = True
                    _extend_factor(factor, gram, active, p)
