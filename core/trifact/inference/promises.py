"""What the trials say about a statement's printed probability of failure, f(C).

f falls as the unknown constant C grows, and a statement that is true at one C is true at every
smaller one. So violations limit C from above, and nothing limits it from below.
"""

import math
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq

from trifact.checks.check import Check
from trifact.checks.expressions import parse_expression
from trifact.checks.families import joined
from trifact.checks.vocabulary import Scope
from trifact.common.arrays import Floats
from trifact.inference.intervals import ALPHA, interval

Promise = Literal["empty", "broken", "kept", "unknown"]

_SMALLEST_C, _LARGEST_C = 1e-30, 1e30


class Evidence(NamedTuple):
    """Limits on the chance that a trial contradicts a statement."""

    low: float
    high: float
    low_beyond_source: float  # on the chance that it does so while `rests_on` holds


def rate_limits(
    violations: ArrayLike, errors: ArrayLike, trials: ArrayLike, method: str, looks: int = 1
) -> tuple[Floats, Floats]:
    """Limits of which `looks` hold together with 95% confidence, by Bonferroni's inequality.

    A promise is about all trials, so one in which the statement makes no claim counts as held. An
    error counts as held in the lower limit, and as violated in the upper.
    """
    low, high = interval(violations, trials, method, ALPHA / looks)
    if np.any(errors):
        high = interval(np.add(violations, errors), trials, method, ALPHA / looks)[1]
    return low, high


def has_constant(check: Check) -> bool:
    return "C" in parse_expression(check.failure or "0").names


def failure_statistics(check: Check) -> frozenset[str]:
    return check.vocabulary.statistics_behind(parse_expression(check.failure or "0").names)


def given_source(check: Check) -> Check:
    """The check whose `violations_in_conditions` are those that no term in C pays for."""
    return replace(check, conditions=joined(check.conditions, check.rests_on))


def printed_failure(check: Check, scope: Scope, constant: float) -> float:
    """f(`constant`), averaged over the trials' own S. It reaches 1 only when every S's does."""
    scope["C"] = constant
    with np.errstate(all="ignore"):
        each = parse_expression(check.failure).evaluate(scope)
    if not each.ndim:
        return float(each)
    each = each[~np.isnan(each)]
    return float(np.minimum(each, max(1, each.min())).mean()) if each.size else math.nan


def constant_at(check: Check, scope: Scope, failure: float) -> float | None:
    """The C at which f falls to `failure`, if it ever does."""

    def gap(log_constant: float) -> float:
        return printed_failure(check, scope, math.exp(log_constant)) - failure

    ends = math.log(_SMALLEST_C), math.log(_LARGEST_C)
    if failure <= 0 or not gap(ends[1]) < 0:
        return None
    return math.exp(brentq(gap, *ends, xtol=1e-9)) if gap(ends[0]) > 0 else 0.0


def promise_at(check: Check, scope: Scope, evidence: Evidence, constant: float) -> Promise:
    """The verdict where C is given, or where f has none."""
    failure = printed_failure(check, scope, constant)
    if failure >= 1:
        return "empty"
    if evidence.low > failure:
        return "broken"
    return "kept" if evidence.high <= failure else "unknown"


def promise_up_to(check: Check, scope: Scope, evidence: Evidence, limit: float | None) -> Promise:
    """The verdict where C is only known to be at most `limit`, which never shows `kept`."""
    if printed_failure(check, scope, _LARGEST_C if limit is None else limit) >= 1:
        return "empty"
    # The terms in C are the chance that `rests_on` fails. Whatever C is, the rest of f has to
    # cover the violations in the other trials.
    if evidence.low_beyond_source > printed_failure(check, scope, _LARGEST_C):
        return "broken"
    return "broken" if evidence.low > printed_failure(check, scope, _SMALLEST_C) else "unknown"
