"""Judge many checks on one trial. NumPy's work per call would cost more than measuring it."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from trifact.checks.check import Check, Claim
from trifact.checks.vocabulary import Scope

Judgement = tuple[float, float, bool | None, bool]  # observed, bound, held, vacuous


class _Reading(NamedTuple):
    excess: float  # NaN unless both sides are finite and one is not 0
    observed: float
    bound: float
    violated: bool
    vacuous: bool


class _Readings(dict[Claim, _Reading]):
    """Checks share their claims, so each is read once."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    def __missing__(self, claim: Claim) -> _Reading:
        outcome = claim.outcome(self._scope)
        observed, bound = float(outcome.observed), float(outcome.bound)
        gap = observed - bound if claim.at_most else bound - observed
        excess = gap / (abs(observed) + abs(bound) or math.nan)
        flags = bool(outcome.violated), bool(claim.vacuous(self._scope))
        self[claim] = reading = _Reading(excess, observed, bound, *flags)
        return reading


def judge(check: Check, scope: Scope) -> Judgement:
    verdict = check.verdicts(scope)
    observed, bound, *_ = check.tightest(scope)
    held = None if verdict.undefined or verdict.errors else not verdict.violations
    return float(observed), float(bound), held, bool(verdict.vacuous)


@np.errstate(all="ignore")
def judge_all(checks: Iterable[Check], scope: Scope) -> list[Judgement]:
    """`judge` for each check, with a short cut where it is defined and all its sides are finite."""
    readings, found = _Readings(scope), list[Judgement]()
    for check in checks:
        is_plain, held, vacuous, tightest = True, True, True, readings[check.claims[0]]
        for guard in check.guards:
            is_plain &= not (readings[guard].violated or math.isnan(readings[guard].excess))
        for claim in check.claims:
            reading = readings[claim]
            is_plain &= not math.isnan(reading.excess)
            held &= not reading.violated
            vacuous &= reading.vacuous
            if reading.excess > tightest.excess:
                tightest = reading
        found.append(
            (tightest.observed, tightest.bound, held, vacuous) if is_plain else judge(check, scope)
        )
    return found
