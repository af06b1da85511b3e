"""Tightness rows: observed against bound, the largest C that the data allow, and the promise."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import filterfalse

import numpy as np

from trifact.checks.check import Check
from trifact.checks.vocabulary import Scope
from trifact.inference import promises
from trifact.inference.closeness import tightness
from trifact.inference.intervals import ALPHA
from trifact.inference.promises import Evidence, constant_at, printed_failure, rate_limits
from trifact_service.results.member import Target
from trifact_service.results.rare_rates import Sources
from trifact_service.results.rates import Row, in_passes, label, rows_for
from trifact_service.results.view import View

_LATENTS_AVERAGED = 2**17  # where a printed probability depends on S
_NO_PROBABILITY: Row = dict.fromkeys(("c_max", "c_needed", "c_max_overall", "probability"))
_NO_PROBABILITY |= {"promise": "unknown"}

_LowerLimits = Iterator[tuple[Check, Scope, float]]  # wherever a check's rate has one


@dataclass(frozen=True)
class _Survey:
    """What holds for the whole experiment, whichever page or cells are shown."""

    looks: int  # points times checks
    constants: dict[str, float | None]  # by check
    is_given: bool


def tightness_rows(
    view: View, targets: Sequence[Target], checks: Sequence[Check], constant: float | None
) -> list[Row]:
    """With `constant`, promises are judged at that C and not at the largest that is allowed."""
    survey = _survey(view, [check for check in checks if check.failure], constant)
    if view.design.sampler:
        return _rare_rows(view, targets, checks, survey)
    rates, rows = iter(rows_for(view, targets, checks)), []
    prefixes = view.prefixes(member for member, _ in targets)
    for member, point in targets:
        for check, rate in zip(checks, rates, strict=False):
            seen = min(prefixes[member.position].seen, rate["trials"])
            row = label(member, point, check) | {"trials": rate["trials"], "rate": rate["rate"]}
            row |= tightness(check, _scopes(view, (member, point), check, seen)) | _NO_PROBABILITY
            if check.failure and rate["conditions_met"]:
                evidence = _evidence(view, (member, point), check, seen, rate, survey)
                scope = _failure_scope(view, (member, point), check, seen)
                row |= _probability(check, scope, _limits(rate, 1)[0], evidence, survey)
            rows.append(_with_informative(row))
    return rows


def _with_informative(row: Row) -> Row:
    return row | {"informative": row["promise"] in ("kept", "broken")}


def _rare_rows(
    view: View, targets: Sequence[Target], checks: Sequence[Check], survey: _Survey
) -> list[Row]:
    """Runs keep no plain trials, so there is no ratio, and no probability that reads S."""
    rates, sources, rows = iter(rows_for(view, targets, checks)), Sources(view), []
    for member, point in targets:
        for check, rate in zip(checks, rates, strict=False):
            scope = check.scope(member.numbers(point))
            row = {name: rate[name] for name in ("cell", "parameters", "check", "trials", "rate")}
            row |= tightness(check, ()) | _NO_PROBABILITY
            limits = partial(sources.promised_limits, member, point, check)
            if check.failure and not promises.failure_statistics(check) and limits(ALPHA) != (0, 1):
                evidence = Evidence(*limits(ALPHA / survey.looks), 0.0)
                row |= _probability(check, scope, limits(ALPHA)[0], evidence, survey)
            rows.append(_with_informative(row))
    return rows


def _scopes(view: View, target: Target, check: Check, seen: int) -> Iterator[tuple[int, Scope]]:
    numbers = target[0].numbers(target[1])
    for first, columns in view.blocks(target[0], seen, check.statistics):
        yield first, check.scope(numbers, columns)


def _failure_scope(view: View, target: Target, check: Check, seen: int) -> Scope:
    member, point = target
    names, size = promises.failure_statistics(check), min(seen, _LATENTS_AVERAGED)
    return check.scope(
        member.numbers(point), view.whole_columns(member, size, names) if names else {}
    )


def _limits(rate: Row, looks: int) -> tuple[float, float]:
    low, high = rate_limits(
        rate["violations_in_conditions"], rate["errors"], rate["trials"], rate["interval"], looks
    )
    return float(low), float(high)


def _evidence(
    view: View, target: Target, check: Check, seen: int, rate: Row, survey: _Survey
) -> Evidence:
    low, high = _limits(rate, survey.looks)
    if not (check.rests_on and low) or survey.is_given:
        return Evidence(low, high, 0.0)
    narrowed = promises.given_source(check)
    beyond = sum(
        np.count_nonzero(narrowed.verdicts(scope).violations_in_conditions)
        for _, scope in _scopes(view, target, narrowed, seen)
    )
    among_rows: Row = {"violations_in_conditions": beyond, "trials": seen, "errors": 0}
    among_rows["interval"] = view.interval(seen)
    return Evidence(low, high, _limits(among_rows, survey.looks)[0])


def _probability(
    check: Check, scope: Scope, low: float, evidence: Evidence, survey: _Survey
) -> Row:
    if not promises.has_constant(check):
        return {
            "probability": 1 - printed_failure(check, scope, 1),
            "promise": promises.promise_at(check, scope, evidence, 1),
        }
    overall = survey.constants[check.id]
    return {
        "c_max": constant_at(check, scope, low),
        "c_needed": constant_at(check, scope, 1),
        "c_max_overall": overall,
        "probability": None if overall is None else 1 - printed_failure(check, scope, overall),
        "promise": promises.promise_at(check, scope, evidence, overall)
        if survey.is_given and overall is not None
        else promises.promise_up_to(check, scope, evidence, overall),
    }


def _survey(view: View, checks: Sequence[Check], constant: float | None) -> _Survey:
    """C is universal, so every cell limits it: through a statement, and through C's source."""
    if not checks:
        return _Survey(1, {}, False)
    everywhere = view.everywhere()
    points = sum(len(everywhere.points(member)) for member in everywhere.members)
    if constant is not None:
        return _Survey(points * len(checks), {check.id: constant for check in checks}, True)
    sharing = {
        check.id: [check, *(view.checks([check.constant_from]) if check.constant_from else [])]
        for check in checks
    }
    involved = {check.id: check for group in sharing.values() for check in group}
    looks = points * len(involved)
    least = _least_constants(everywhere, [*filter(promises.has_constant, involved.values())], looks)
    constants = {
        id: min((least[check.id] for check in group if check.id in least), default=None)
        for id, group in sharing.items()
    }
    return _Survey(looks, constants, False)


def _least_constants(view: View, checks: Sequence[Check], looks: int) -> dict[str, float]:
    least: dict[str, float] = {}
    if not checks:
        return least
    view.refuse_too_many_points()
    lower_limits = _rare_lower_limits if view.design.sampler else _lower_limits
    for check, scope, low in lower_limits(view, checks, looks):
        if check.id in least and printed_failure(check, scope, least[check.id]) >= low:
            continue
        if (constant := constant_at(check, scope, low)) is not None:
            least[check.id] = constant
    return least


def _lower_limits(view: View, checks: Sequence[Check], looks: int) -> _LowerLimits:
    lows: dict[tuple[int, int, str], float] = {}  # many cells share their counts
    for targets in in_passes(view.targets()):
        rates = iter(rows_for(view, targets, checks))
        has_rows = any(map(promises.failure_statistics, checks))
        prefixes = view.prefixes(member for member, _ in targets if has_rows)
        for member, point in targets:
            seen = prefixes[member.position].seen if has_rows else 0
            for check, rate in zip(checks, rates, strict=False):
                counts = rate["violations_in_conditions"], rate["trials"], rate["interval"]
                if not counts[0]:
                    continue
                if counts not in lows:
                    lows[counts] = _limits(rate, looks)[0]
                yield check, _failure_scope(view, (member, point), check, seen), lows[counts]


def _rare_lower_limits(view: View, checks: Sequence[Check], looks: int) -> _LowerLimits:
    sources = Sources(view)
    for member, point in view.targets():
        for check in filterfalse(promises.failure_statistics, checks):
            if low := sources.promised_limits(member, point, check, ALPHA / looks)[0]:
                yield check, check.scope(member.numbers(point)), low
