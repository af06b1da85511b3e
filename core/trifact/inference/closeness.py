"""How close the trials come to a bound, and what they say about its printed probability."""

import math
from typing import Any

import numpy as np
from scipy.optimize import brentq

from trifact.checks.check import Check, Scope, statistics_behind
from trifact.checks.expressions import parse_expression
from trifact.inference.moments import quantiles

_SMALLEST_C, _LARGEST_C = 1e-30, 1e30


def tightness(check: Check, scope: Scope) -> dict[str, Any]:
    """Quantiles of observed/bound, and the trial that comes closest to failing or fails worst."""
    verdicts = check.verdicts(scope)
    judged = np.flatnonzero(~(verdicts.undefined | verdicts.errors))
    observed, bound, at_most, excess = (
        np.broadcast_to(values, verdicts.errors.shape)[judged] for values in check.tightest(scope)
    )
    directions = {claim.at_most for claim in check.claims}
    with np.errstate(all="ignore"):
        ratio = observed / bound
        if len(directions) > 1:
            ratio = np.where(at_most, ratio, 1 / ratio)
    closest = None
    if len(judged):
        at = int(excess.argmax())
        closest = {
            "index": int(judged[at]),
            "observed": float(observed[at]),
            "bound": float(bound[at]),
        }
    return {
        "direction": "both"
        if len(directions) > 1
        else "at_most"
        if True in directions
        else "at_least",
        # Against a bound of zero or less, a ratio would read backwards. Infinite ones count.
        "ratio": quantiles(ratio[(bound > 0) & ~np.isnan(ratio)], "inverted_cdf"),
        "closest": closest,
    }


def failure_statistics(check: Check) -> frozenset[str]:
    return statistics_behind(parse_expression(check.failure or "0").names)


def printed_failure(check: Check, scope: Scope, constant: float) -> float:
    """The printed failure probability at C = `constant`, averaged over the trials' own S."""
    scope["C"] = constant
    with np.errstate(all="ignore"):
        return float(np.nanmean(parse_expression(check.failure).evaluate(scope)))


def constant_at(check: Check, scope: Scope, failure: float) -> float | None:
    """The C at which the printed failure probability falls to `failure`, if it ever does."""

    def gap(log_constant: float) -> float:
        return printed_failure(check, scope, math.exp(log_constant)) - failure

    ends = math.log(_SMALLEST_C), math.log(_LARGEST_C)
    if failure <= 0 or not gap(ends[1]) < 0:
        return None
    return math.exp(brentq(gap, *ends, xtol=1e-9)) if gap(ends[0]) > 0 else 0.0
