"""A check: inequalities over a trial's statistics, and the verdict that they give."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, reduce
from operator import or_
from typing import Any, NamedTuple

import numpy as np

from trifact.checks.expressions import Comparison, Expression, parse_expression, parse_inequality
from trifact.checks.vocabulary import NO_NAMES, Scope, Statistic, Vocabulary, broken, failed
from trifact.common.arrays import Flags, Floats

# Raise this when the rules below change a verdict, so that stored counts are built again.
VERDICT_RULES = 2
RELATIVE_TOLERANCE = 1e-9
_ROUNDING = 1e-12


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
    vocabulary: Vocabulary

    @classmethod
    def of(cls, comparison: Comparison, vocabulary: Vocabulary) -> "Claim":
        """The observed side is the one that looks more like a measurement, or else the left."""
        statistics = vocabulary.statistics.keys()

        def likeness(side: Expression) -> tuple[bool, bool, bool]:
            plain = side.bare_name is not None and not vocabulary.is_derived(side.bare_name)
            return side.bare_name in statistics, plain, bool(side.names & statistics)

        left, right = comparison.left, comparison.right
        if likeness(right) > likeness(left):
            return cls(right, left, not comparison.at_most, vocabulary)
        return cls(left, right, comparison.at_most, vocabulary)

    @cached_property
    def statistics(self) -> frozenset[str]:
        """Those on its two sides."""
        return self.vocabulary.statistics_behind(self.observed.names | self.bound.names)

    @cached_property
    def _measured(self) -> list[Statistic]:
        declared = self.vocabulary.statistics
        return [declared[name] for name in sorted(self.observed.names & declared.keys())]

    @cached_property
    def names(self) -> frozenset[str]:
        """All that it reads, for its floor and its limits too."""
        formulas = (text for s in self._measured for text in (s.floor, s.least, s.greatest) if text)
        further = (parse_expression(formula).names for formula in formulas)
        return self.vocabulary.behind(self.observed.names.union(self.bound.names, *further))

    def outcome(self, scope: Scope) -> Outcome:
        if self not in scope:  # `both` checks and corrected twins share their claims
            observed, bound = self.observed.evaluate(scope), self.bound.evaluate(scope)
            excess = observed - bound if self.at_most else bound - observed
            violated = excess > RELATIVE_TOLERANCE * abs(bound)
            if np.count_nonzero(violated):
                violated = violated & np.logical_not(excess <= self._floor(scope, observed))
            # An infinite side still has a verdict: σ_max/σ_min ≤ 5 fails when σ_min is 0.
            violated = violated | (excess == np.inf)
            scope[self] = Outcome(observed, bound, violated, excess == excess)
        outcome: Outcome = scope[self]
        return outcome

    def _floor(self, scope: Scope, observed: Floats) -> Any:
        """How far the rounding of its statistics can move the observed side."""
        total = 0.0
        for statistic in self._measured:
            name, floor = statistic.name, scope.evaluate(statistic.floor or "0")
            if self.observed.bare_name:
                return floor
            nudged = {other: scope[other] for other in self.observed.names}
            nudged[name] = scope[name] * (1 + _ROUNDING) + floor
            total += np.nan_to_num(np.abs(self.observed.evaluate(nudged) - observed), posinf=0)
        return total

    def vacuous(self, scope: Scope) -> Any:
        """Whether the bound lies beyond every value that the statistic can take."""
        statistic = self.vocabulary.statistics.get(self.observed.bare_name or "")
        extreme = statistic and (statistic.greatest if self.at_most else statistic.least)
        if not extreme:
            return np.False_
        bound, limit = self.outcome(scope).bound, scope.evaluate(extreme)
        return bound >= limit if self.at_most else bound <= limit


@lru_cache(maxsize=4096)
def _claims(text: str, vocabulary: Vocabulary) -> tuple[Claim, ...]:
    return tuple(Claim.of(comparison, vocabulary) for comparison in parse_inequality(text))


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
    failure its terms in C pay for. `assumes` numbers the paper's assumptions that it needs:
    where the model breaks one on its `sides`, no trial meets its conditions.
    """

    id: str
    title: str
    equation: str
    claim: str
    defined: str = ""
    conditions: str = ""
    failure: str = ""
    note: str = ""
    is_default: bool = True  # or else it runs only when a spec names it
    vocabulary: Vocabulary = field(default=NO_NAMES, compare=False, repr=False)  # its kind's
    constant_from: str = ""
    rests_on: str = ""
    assumes: tuple[int, ...] = ()

    @cached_property
    def claims(self) -> tuple[Claim, ...]:
        return self.claims_in(self.claim)

    @cached_property
    def guards(self) -> tuple[Claim, ...]:
        return self.claims_in(self.defined)

    @cached_property
    def premises(self) -> tuple[Claim, ...]:
        return self.claims_in(self.conditions)

    @cached_property
    def sides(self) -> str:
        """The sides that the statement speaks of, or both where it names neither."""
        claims = self.claims + self.premises + self.claims_in(self.rests_on)
        names = {name for claim in claims for name in claim.observed.names | claim.bound.names}
        return "".join(s for s in "ab" if any(name.endswith(f"_{s}") for name in names)) or "ab"

    @cached_property
    def _breaches(self) -> list[str]:
        return [broken(number, side) for number in self.assumes for side in self.sides]

    def claims_in(self, texts: str) -> tuple[Claim, ...]:
        parts = filter(None, texts.split("; "))
        return tuple(claim for text in parts for claim in _claims(text, self.vocabulary))

    @cached_property
    def names(self) -> frozenset[str]:
        """Every statistic, constant and parameter that a verdict reads."""
        claims = self.claims + self.guards + self.premises
        return frozenset().union(*(claim.names for claim in claims))

    @cached_property
    def statistics(self) -> frozenset[str]:
        return frozenset(self.names & self.vocabulary.statistics.keys())

    @cached_property
    def _failures(self) -> frozenset[str]:
        """An error row counts against only the checks that read its measure."""
        declared = self.vocabulary.statistics
        return frozenset(failed(declared[name].measure) for name in self.statistics)

    @cached_property
    def columns(self) -> frozenset[str]:
        return self.statistics | self._failures

    def scope(self, *values: Mapping[str, Any]) -> Scope:
        return self.vocabulary.scope(*values)

    @np.errstate(all="ignore")
    def verdicts(self, scope: Scope) -> Verdicts:
        outcomes = [claim.outcome(scope) for claim in self.claims]
        defined = _hold(self.guards, scope)
        has_value = _every(outcome.has_value for outcome in outcomes)
        errors = reduce(or_, (scope.get(name, np.False_) for name in self._failures))
        if not _both(has_value, defined).all():
            errors = errors | _missing(self.guards, scope) | defined & _missing(self.claims, scope)
        judged = _every([~errors, defined, has_value])
        violated = judged & reduce(or_, (outcome.violated for outcome in outcomes))
        inside = _both(judged, _hold(self.premises, scope))
        for name in self._breaches:
            if name in scope:
                inside = _both(inside, np.logical_not(scope[name]))
        vacuous = _both(judged, _every(claim.vacuous(scope) for claim in self.claims))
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


def _both(one: Any, other: Any) -> Any:
    """NumPy is many times slower to combine flags with one flag than with as many."""
    if one.ndim == other.ndim:
        return one & other
    many, single = (one, other) if one.ndim else (other, one)
    return many if single else np.zeros_like(many)


def _every(flags: Iterable[Any]) -> Any:
    return reduce(_both, flags, np.True_)


def _hold(claims: Iterable[Claim], scope: Scope) -> Any:
    outcomes = (claim.outcome(scope) for claim in claims)
    return _every(outcome.has_value & ~outcome.violated for outcome in outcomes)


def _missing(claims: Iterable[Claim], values: Mapping[str, Any]) -> Any:
    names = {name for claim in claims for name in claim.statistics}
    return reduce(or_, (np.isnan(values[name]) for name in names), np.False_)
