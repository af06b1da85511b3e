"""A check: inequalities over a trial's statistics, and the verdict that they give."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce
from operator import and_, or_
from typing import Any, NamedTuple

import numpy as np

from trifact.checks.expressions import Comparison, Expression, parse_expression, parse_inequality
from trifact.checks.statistics import ANY_STATISTIC
from trifact.common.arrays import Flags, Floats
from trifact.model.constants import CONSTANTS

# Raise this when the rules below change a verdict, so that stored counts are built again.
VERDICT_RULES = 1
RELATIVE_TOLERANCE = 1e-9
_ROUNDING = 1e-12
FAILED = "failed"  # the column that marks trials which raised


class Scope(dict[Any, Any]):
    """Parameters and columns of statistics by name. Constants are derived when first asked for."""

    def __missing__(self, name: str) -> Any:
        self[name] = value = self.evaluate(CONSTANTS[name].formula)
        return value

    def evaluate(self, formula: str) -> Any:
        if (formula,) not in self:
            with np.errstate(all="ignore"):
                self[formula,] = parse_expression(formula).evaluate(self)
        return self[formula,]


def statistics_behind(names: Iterable[str]) -> frozenset[str]:
    """The statistics that these names are, or are derived from."""
    found: set[str] = set()
    for name in names:
        if name in CONSTANTS:
            found |= statistics_behind(parse_expression(CONSTANTS[name].formula).names)
        elif name in ANY_STATISTIC:
            found.add(name)
    return frozenset(found)


class Outcome(NamedTuple):
    observed: Floats
    bound: Floats
    violated: Flags
    has_value: Flags


@dataclass(frozen=True, eq=False)
class Claim:
    """observed ≤ bound, or observed ≥ bound."""

    observed: Expression
    bound: Expression
    at_most: bool

    @classmethod
    def of(cls, comparison: Comparison) -> "Claim":
        """The observed side is the one that looks more like a measurement, or else the left."""

        def likeness(side: Expression) -> tuple[bool, bool, bool]:
            derived = side.bare_name in CONSTANTS
            plain = side.bare_name is not None and not derived
            return side.bare_name in ANY_STATISTIC, plain, bool(side.names & ANY_STATISTIC.keys())

        left, right = comparison.left, comparison.right
        if likeness(right) > likeness(left):
            return cls(right, left, not comparison.at_most)
        return cls(left, right, comparison.at_most)

    @cached_property
    def statistics(self) -> frozenset[str]:
        return statistics_behind(self.observed.names | self.bound.names)

    @cached_property
    def _measured(self) -> list[str]:
        return sorted(self.observed.names & ANY_STATISTIC.keys())

    @cached_property
    def floor_statistics(self) -> frozenset[str]:
        floors = filter(None, (ANY_STATISTIC[name].floor for name in self._measured))
        return statistics_behind(name for text in floors for name in parse_expression(text).names)

    def outcome(self, scope: Scope) -> Outcome:
        if self not in scope:  # `both` checks and corrected twins share their claims
            observed, bound = self.observed.evaluate(scope), self.bound.evaluate(scope)
            excess = observed - bound if self.at_most else bound - observed
            allowed = np.maximum(RELATIVE_TOLERANCE * abs(bound), self._floor(scope, observed))
            # An infinite side still has a verdict: σ_max/σ_min ≤ 5 fails when σ_min is 0.
            violated = (excess > allowed) | (excess == np.inf)
            scope[self] = Outcome(observed, bound, violated, excess == excess)
        outcome: Outcome = scope[self]
        return outcome

    def _floor(self, scope: Scope, observed: Floats) -> Any:
        """How far the rounding of its statistics can move the observed side."""
        total = 0.0
        for name in self._measured:
            formula = ANY_STATISTIC[name].floor
            floor = scope.evaluate(formula) if formula else 0.0
            if self.observed.bare_name:
                return floor
            nudged = Scope({other: scope[other] for other in self.observed.names})
            nudged[name] = scope[name] * (1 + _ROUNDING) + floor
            total += np.nan_to_num(np.abs(self.observed.evaluate(nudged) - observed), posinf=0)
        return total

    def vacuous(self, scope: Scope) -> Any:
        """Whether the bound lies beyond every value that the statistic can take."""
        statistic = ANY_STATISTIC.get(self.observed.bare_name or "")
        extreme = statistic and (statistic.greatest if self.at_most else statistic.least)
        if not extreme:
            return np.False_
        bound, limit = self.outcome(scope).bound, scope.evaluate(extreme)
        return bound >= limit if self.at_most else bound <= limit


@lru_cache(maxsize=1024)
def _claims(text: str) -> tuple[Claim, ...]:
    return tuple(map(Claim.of, parse_inequality(text)))


def _all_claims(texts: str) -> tuple[Claim, ...]:
    return tuple(claim for text in texts.split("; ") if text for claim in _claims(text))


class Verdicts(NamedTuple):
    """One flag a trial for each count of a rate row."""

    violations: Flags
    undefined: Flags
    errors: Flags
    conditions_met: Flags
    violations_in_conditions: Flags
    vacuous: Flags


@dataclass(frozen=True)
class Check:
    """One entry of the catalogue, or a user's own inequality.

    `claim`, `defined` and `conditions` are inequalities, joined by "; " when there are several.
    Outside `defined` the bound has no value. `conditions` are the statement's own sufficient
    conditions. `failure` is its printed failure probability, where that has no unknown but C.
    `constant_from` selects the checks that share that C. `rests_on` is the inequalities whose
    failure its terms in C pay for. `assumes` numbers the paper's assumptions that it needs.
    """

    id: str
    title: str
    equation: str
    claim: str
    defined: str = ""
    conditions: str = ""
    failure: str = ""
    note: str = ""
    constant_from: str = ""
    rests_on: str = ""
    assumes: tuple[int, ...] = ()

    @cached_property
    def claims(self) -> tuple[Claim, ...]:
        return _all_claims(self.claim)

    @cached_property
    def guards(self) -> tuple[Claim, ...]:
        return _all_claims(self.defined)

    @cached_property
    def premises(self) -> tuple[Claim, ...]:
        return _all_claims(self.conditions)

    @cached_property
    def statistics(self) -> frozenset[str]:
        """Every column that a verdict reads."""
        claims = self.claims + self.guards + self.premises
        return frozenset().union(*(claim.statistics | claim.floor_statistics for claim in claims))

    @np.errstate(all="ignore")
    def verdicts(self, scope: Scope) -> Verdicts:
        outcomes = [claim.outcome(scope) for claim in self.claims]
        defined = _hold(self.guards, scope)
        has_value = _every(outcome.has_value for outcome in outcomes)
        errors = scope[FAILED]
        if not (has_value & defined).all():
            errors = errors | _missing(self.guards, scope) | defined & _missing(self.claims, scope)
        judged = ~errors & defined & has_value
        violated = judged & reduce(or_, (outcome.violated for outcome in outcomes))
        inside = judged & _hold(self.premises, scope)
        vacuous = judged & _every(claim.vacuous(scope) for claim in self.claims)
        return Verdicts(violated, ~errors & ~judged, errors, inside, violated & inside, vacuous)

    @np.errstate(all="ignore")
    def tightest(self, scope: Scope) -> list[Any]:
        """For each trial, the claim nearest to failing: observed, bound, at_most and its excess.

        The excess is relative, and positive when the observed value is past the bound.
        """
        tightest: list[Any] = []
        for claim in self.claims:
            observed, bound, *_ = claim.outcome(scope)
            gap = observed - bound if claim.at_most else bound - observed
            excess = np.arctan2(gap, abs(observed) + abs(bound))  # stays ordered at 0 and infinity
            own: list[Any] = [observed, bound, np.bool_(claim.at_most), excess]
            if tightest:
                closer = own[3] > tightest[3]
                own = [np.where(closer, new, old) for new, old in zip(own, tightest, strict=True)]
            tightest = own
        return tightest


def _every(flags: Iterable[Any]) -> Any:
    return reduce(and_, flags, np.True_)


def _hold(claims: Iterable[Claim], scope: Scope) -> Any:
    outcomes = (claim.outcome(scope) for claim in claims)
    return _every(outcome.has_value & ~outcome.violated for outcome in outcomes)


def _missing(claims: Iterable[Claim], values: Mapping[str, Any]) -> Any:
    names = {name for claim in claims for name in claim.statistics}
    return ~_every(np.isfinite(values[name]) for name in names)
