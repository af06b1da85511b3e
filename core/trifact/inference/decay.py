"""Fit rate = scale · factor · exp(-C · exponent), and say where that form is wrong."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from scipy.optimize import brentq, least_squares
from scipy.special import chdtrc, ndtri, stdtrit

from trifact.common.arrays import Floats
from trifact.inference.intervals import ALPHA
from trifact.inference.tail_likelihood import Reading, Steps

# Above the first, a rate levels off towards 1. The second serves where too few lie below that.
_HIGHEST_RATES = (0.25, 0.9)
_SIGNIFICANT = 1e-3
# No tail is exactly exponential, so a miss also has to matter: by a factor, and by a share of C·x.
_LEAST_MISS, _SHARE_MISSED = math.log(1.5), 0.1
_SHARE_EXPLAINED = 0.5  # of the excess deviance, by a power that is to be named

Curve = Callable[[Floats], Floats]  # from coefficients to every reading's log rate


class Power(NamedTuple):
    """The exponent, or the factor, fits best when multiplied by `parameter` ** `power`."""

    parameter: str
    of: Literal["exponent", "factor"]
    power: float
    ci_low: float
    ci_high: float


@dataclass(frozen=True)
class Decay:
    """`miss` is the largest factor by which a fitted rate lies outside its reading's interval."""

    constant: float
    ci_low: float | None
    ci_high: float | None
    log_scale: float
    log_rates: Floats
    used: list[int]
    miss: float
    is_testable: bool
    is_poor: bool
    power: Power | None


class _Fit(NamedTuple):
    coefficients: Floats
    deviance: float
    variances: Floats


def _fit(steps: Steps, curve: Curve, start: Sequence[float]) -> _Fit:
    with np.errstate(all="ignore"):
        found = least_squares(lambda own: steps.residuals(curve(own)), start, x_scale="jac")
    return _Fit(found.x, 2 * found.cost, np.linalg.pinv(found.jac.T @ found.jac).diagonal())


def fit_decay(readings: Sequence[Reading], parameters: Mapping[str, Floats]) -> Decay | None:
    """None unless violations were seen at two exponents. `parameters` has a value a reading."""
    factor, exponent, rate, low, high = np.array([reading[1:6] for reading in readings]).T
    for highest in _HIGHEST_RATES:
        steps = Steps(readings, highest)
        seen = steps.used[rate[steps.used] > 0]
        if len(seen) > 2:
            break
    if len(seen) < 2 or np.ptp(exponent[seen]) <= 1e-9 * exponent[seen].max():
        return None
    unit = float(exponent[seen].mean())
    x, offset = exponent / unit, np.log(factor)

    def line(own: Floats) -> Floats:
        log_rates: Floats = own[0] + offset - own[1] * x
        return log_rates

    slope, start = np.polyfit(x[seen], np.log(rate[seen]) - offset[seen], 1)
    start -= max(0, line(np.array([start, -slope]))[steps.used].max() + 0.1)
    best, spare = _fit(steps, line, [start, -slope]), len(steps.used) - 2
    ends = _profile(steps, line, best, _allowance(best.deviance, spare))

    log_rates, used = line(best.coefficients), steps.used
    with np.errstate(divide="ignore"):
        missed = np.maximum(np.log(low) - log_rates, log_rates - np.log(high))[used].clip(0)
    matters = missed > np.maximum(_LEAST_MISS, _SHARE_MISSED * abs(best.coefficients[1]) * x[used])
    is_poor, power = False, None
    if spare and matters.any():
        deviance, power = _best_power(steps, best, x, offset, parameters)
        gain = best.deviance - deviance
        is_poor = min(chdtrc(spare, best.deviance), chdtrc(1, max(gain, 0))) < _SIGNIFICANT
        if not is_poor or gain < _SHARE_EXPLAINED * (best.deviance - spare):
            power = None
    ci_low, ci_high = (None if end is None else end / unit for end in ends)
    return Decay(
        float(best.coefficients[1] / unit),
        ci_low,
        ci_high,
        float(best.coefficients[0]),
        log_rates,
        sorted(used.tolist()),
        math.exp(min(missed.max(), 700)),
        len(seen) > 2,
        bool(is_poor),
        power,
    )


def _allowance(deviance: float, spare: int) -> float:
    """The rise in deviance at the ends of an interval, widened by whatever the curve misses."""
    exact = float(ndtri(1 - ALPHA / 2) ** 2)
    if not spare or deviance <= spare:
        return exact
    is_misfit = chdtrc(spare, deviance) < _SIGNIFICANT
    return deviance / spare * (float(stdtrit(spare, 1 - ALPHA / 2)) ** 2 if is_misfit else exact)


def _profile(steps: Steps, line: Curve, best: _Fit, allowance: float) -> list[float | None]:
    """The slopes at which the least deviance has risen by `allowance`."""
    start, slope = best.coefficients
    level = line(best.coefficients)[steps.used].max()

    def excess(other: float) -> float:
        guess = start + min(level, -0.1) - line(np.array([start, other]))[steps.used].max()
        found = _fit(steps, lambda own: line(np.array([own[0], other])), [guess])
        return math.sqrt(max(found.deviance - best.deviance, 0)) - math.sqrt(allowance)

    def end(reach: float) -> float | None:
        for far in (reach * 2**doublings for doublings in range(12)):
            if excess(slope + far) > 0:
                return float(brentq(excess, slope, slope + far, xtol=abs(far) * 1e-3))
        return None

    reach = 1.5 * math.sqrt(allowance * best.variances[1]) or 1e-6
    return [end(-reach), end(reach)]


def _best_power(
    steps: Steps, plain: _Fit, x: Floats, offset: Floats, parameters: Mapping[str, Floats]
) -> tuple[float, Power | None]:
    """The one further power that lowers the deviance most, with that deviance."""
    least, found, spare = plain.deviance, None, len(steps.used) - 3
    for name, values in parameters.items():
        if not (values > 0).all() or not np.ptp(values[steps.used]):
            continue
        logs = np.log(values) - np.log(values[steps.used]).mean()
        curves: dict[Literal["exponent", "factor"], Curve] = {
            "exponent": lambda c, logs=logs: c[0] + offset - c[1] * x * np.exp(c[2] * logs),  # type: ignore[misc]
            "factor": lambda c, logs=logs: c[0] + offset - c[1] * x + c[2] * logs,  # type: ignore[misc]
        }
        for of, curve in curves.items():
            fit = _fit(steps, curve, [*plain.coefficients, 0])
            # Where both would do, the exponent is the likelier fault.
            if fit.deviance + (of == "factor") * (4 + fit.deviance) < least:
                power = float(fit.coefficients[2])
                half = math.sqrt(_allowance(fit.deviance, spare) * fit.variances[2])
                least, found = fit.deviance, Power(name, of, power, power - half, power + half)
    return least, found
