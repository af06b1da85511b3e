"""How near a draw is to violating each claim of a check."""

from collections.abc import Mapping
from functools import reduce
from typing import Any

import numpy as np

from trifact.checks.check import Check, Claim
from trifact.checks.vocabulary import Scope
from trifact.common.arrays import Flags, Floats

VIOLATED, UNJUDGED = 1e4, -1e4
TIE = 1e-9  # margins this close differ by rounding alone

# A rank gives no warning before it drops. The least singular value does.
_GUIDES = {
    "rank_a": ("sigma_min_a",),
    "rank_b": ("sigma_min_b",),
    "rank_r": ("sigma_min_a", "sigma_min_b"),
}
_WEIGHT_OF_GUIDE = 1e-4


def _guides(claim: Claim) -> list[str]:
    return [guide for name in sorted(claim.statistics) for guide in _GUIDES.get(name, ())]


class Margins:
    """A check at one point. A table has a row for each draw, and a column for each of `names`."""

    def __init__(self, check: Check, numbers: Mapping[str, float]) -> None:
        self.check, self.numbers = check, numbers
        self.names = sorted(check.statistics.union(*map(_guides, check.claims)))

    def scope(self, table: Floats, **changes: Any) -> Scope:
        return self.check.scope(self.numbers, dict(zip(self.names, table.T, strict=True)), changes)

    @np.errstate(all="ignore")
    def judged(self, scope: Scope) -> Flags:
        if not self.check.guards:  # a short cut, since every move asks
            outcomes = (claim.outcome(scope).has_value for claim in self.check.claims)
            if (has_value := reduce(np.logical_and, outcomes)).all():
                return has_value
        verdicts = self.check.verdicts(scope)
        return ~(verdicts.undefined | verdicts.errors)

    @np.errstate(all="ignore")
    def __call__(self, table: Floats) -> Floats:
        """A row for each claim. A margin rises towards 0, and is VIOLATED past it."""
        scope, margins = self.scope(table), np.empty((len(self.check.claims), len(table)))
        for row, claim in zip(margins, self.check.claims, strict=True):
            observed, bound, violated, _ = claim.outcome(scope)
            row[:] = _nearness(observed, bound) if claim.at_most else _nearness(bound, observed)
            if guides := [scope[name] for name in _guides(claim)]:
                row -= _WEIGHT_OF_GUIDE * np.log(reduce(np.minimum, guides) + 1e-30)
            row[violated] = VIOLATED
        return np.where(self.judged(scope), margins, UNJUDGED)

    def is_vacuous(self, claim: Claim, table: Floats) -> bool:
        """Whether no draw at all can violate it, which a bound that varies does not show."""
        varies = claim.vocabulary.statistics_behind(claim.bound.names)
        with np.errstate(all="ignore"):
            return not varies and bool(np.all(claim.vacuous(self.scope(table))))


def _nearness(small: Floats, large: Floats) -> Floats:
    """The logarithm of their ratio, so that two sides that shrink together come no nearer.

    Sides of different signs have no ratio. They rank below all that do, by their gap.
    """
    ratio = np.maximum(np.sign(large) * np.log(small / large), -1000)
    if (has_ratio := np.sign(small) * np.sign(large) > 0).all():
        return ratio
    return np.where(has_ratio, ratio, -2000 - np.clip(np.log(abs(large - small)), -1000, 1000))
