"""How well a curve of log rates explains rates that may share their trials.

The rates of one cell at growing Δ are nested: each counts some of the violations of the last. So
given the last count, the next is binomial, with the ratio of the two rates as its chance. These
steps are independent, and a count of zero is one like any other. Under splitting, the logarithm
of a rate gathers independent errors from level to level, so its steps are independent too.
"""

import math
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from trifact.common.arrays import Floats

# Skewed runs that come out low also look precise, and a fit gives them more weight for it.
_FOR_SKEW = 1.2


class Reading(NamedTuple):
    """A rate, with the printed factor and exponent at its point.

    Those with the same `draws` share their trials. Only a counted rate has `judged` trials.
    """

    draws: Hashable
    factor: float
    exponent: float
    rate: float
    ci_low: float
    ci_high: float
    judged: int = 0

    @property
    def log_error(self) -> float:
        """The standard error of its logarithm, from its 95% interval."""
        reach = math.log(max(self.ci_high / self.rate, self.rate / self.ci_low))
        return _FOR_SKEW * reach / 1.96

    @property
    def violations(self) -> int:
        return round(self.rate * self.judged)


def _follows(reading: Reading, last: Reading) -> bool:
    is_nested = (
        reading.violations <= last.violations if reading.judged else reading.rate < last.rate
    )
    return is_nested and last.rate > 0 and reading.exponent > last.exponent * (1 + 1e-9)


class Steps:
    """`used` are the places of the readings that count: those from the rate `highest` down."""

    def __init__(self, readings: Sequence[Reading], highest: float) -> None:
        latest, steps = dict[Hashable, int](), []
        for at in sorted(range(len(readings)), key=lambda at: readings[at].exponent):
            reading, before = readings[at], latest.get(readings[at].draws)
            if reading.rate <= highest if before is None else _follows(reading, readings[before]):
                latest[reading.draws] = at
                steps.append((at, -1 if before is None else before))
        self.used, self._before = np.array(steps, dtype=int).reshape(-1, 2).T
        earliest = {readings[at].draws: at for at, before in steps if before < 0}
        ends = {draws: [readings[at], readings[latest[draws]]] for draws, at in earliest.items()}
        rows = [
            _step(readings[at], readings[b] if b >= 0 else None, ends[readings[at].draws])
            for at, b in steps
        ]
        self._hits, self._tries, self._shift, self._error = np.array(rows).reshape(-1, 4).T

    def residuals(self, log_rates: Floats) -> Floats:
        """Signed, and their squares add up to the deviance."""
        step = log_rates[self.used] - np.where(self._before >= 0, log_rates[self._before], 0)
        wanted = step + self._shift
        log_chance = np.minimum(wanted, -1e-9)
        hits, misses, tries = self._hits, self._tries - self._hits, np.maximum(self._tries, 1)
        best = xlogy(hits, hits / tries) + xlogy(misses, misses / tries)
        deviance = 2 * (best - hits * log_chance - misses * np.log(-np.expm1(log_chance)))
        sign = np.sign(hits - tries * np.exp(log_chance))
        # The last term gives a chance above 1 a slope to come back by.
        counted = sign * np.sqrt(np.maximum(deviance, 0)) - (wanted - log_chance)
        residuals: Floats = np.where(self._tries > 0, counted, -wanted / self._error)
        return residuals


def _step(reading: Reading, last: Reading | None, ends: Sequence[Reading]) -> tuple[float, ...]:
    """Hits, tries, a shift of the log chance, and an error. `ends` are of the same draws."""
    if reading.judged:
        if last is None:
            return reading.violations, reading.judged, 0, 1
        return reading.violations, last.violations, math.log(reading.judged / last.judged), 1
    # Each step's own error would favour the steps that came out low, so they share out the end's.
    first, end = ends
    share = math.log(first.rate) / math.log(end.rate)
    if last:
        share = (1 - share) * (reading.exponent - last.exponent) / (end.exponent - first.exponent)
    fall = math.log(reading.rate / (last.rate if last else 1))
    variance = max(end.log_error**2 * share, 1e-12)
    # An unbiased estimate has a logarithm that is low by half of its variance.
    return 0, 0, -fall - variance / 2, math.sqrt(variance)
