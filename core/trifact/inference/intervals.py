"""Intervals for a rate, 95% by default, from v violations in n trials. No trial gives [0, 1]."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv, betaln, expit, xlog1py, xlogy

from trifact.common.arrays import Flags, Floats

ALPHA = 0.05
CLOPPER_PEARSON = "clopper-pearson"
CONFIDENCE_SEQUENCE = "confidence-sequence"


def clopper_pearson(
    violations: ArrayLike, trials: ArrayLike, alpha: float = ALPHA
) -> tuple[Floats, Floats]:
    """Exact for a number of trials that was fixed in advance."""
    v, n = np.asarray(violations, dtype=float), np.asarray(trials, dtype=float)
    low = np.where(v > 0, betaincinv(v, n - v + 1, alpha / 2), 0.0)
    return low, np.where(v < n, betaincinv(v + 1, n - v, 1 - alpha / 2), 1.0)


def _log_likelihood_floor(v: Floats, n: Floats, alpha: float = ALPHA) -> Floats:
    """A rate stays in the sequence while its log-likelihood is above this."""
    floor: Floats = betaln(v + 0.5, n - v + 0.5) - betaln(0.5, 0.5) + np.log(alpha)
    return floor


def excludes(violations: ArrayLike, trials: ArrayLike, rate: float) -> Flags:
    """Whether the confidence sequence has ruled out `rate`."""
    v, n = np.asarray(violations, dtype=float), np.asarray(trials, dtype=float)
    flags: Flags = xlogy(v, rate) + xlog1py(n - v, -rate) <= _log_likelihood_floor(v, n)
    return flags


def confidence_sequence(
    violations: ArrayLike, trials: ArrayLike, alpha: float = ALPHA
) -> tuple[Floats, Floats]:
    """Valid at every n at once, and so however the run was stopped.

    {p : B(v+½, n-v+½) / (B(½,½)·pᵛ·(1-p)ⁿ⁻ᵛ) < 1/α}, by Ville's inequality.
    """
    v, n = np.asarray(violations, dtype=float), np.asarray(trials, dtype=float)
    floor = _log_likelihood_floor(v, n, alpha)
    return expit(_lower_logit(v, n, floor)), expit(-_lower_logit(n - v, n, floor))


def _lower_logit(v: Floats, n: Floats, floor: Floats) -> Floats:
    # The log-likelihood v·t - n·log(1 + eᵗ) is concave in t = logit p and below v·t. So Newton's
    # steps from t = floor/v rise to the root and never pass it.
    with np.errstate(all="ignore"):
        t = np.where(v > 0, floor / v, -np.inf)
        for _ in range(100):
            gap = floor + v * np.logaddexp(0, -t) + (n - v) * np.logaddexp(0, t)
            step = gap / (v * expit(-t) - (n - v) * expit(t))
            moving = step > 1e-11
            if not moving.any():
                break
            t = np.where(moving, t + step, t)
    return t


def interval(
    violations: ArrayLike, trials: ArrayLike, method: str, alpha: float = ALPHA
) -> tuple[Floats, Floats]:
    function = clopper_pearson if method == CLOPPER_PEARSON else confidence_sequence
    return function(violations, trials, alpha)
