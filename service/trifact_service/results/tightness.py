"""Tightness rows: observed against bound, and the largest constant C that the data allow."""

from collections.abc import Sequence

from trifact.checks.check import Check, Scope
from trifact.inference.closeness import constant_at, failure_statistics, printed_failure, tightness
from trifact.inference.tally import scope_of
from trifact_service.results.rates import Row, in_passes, label, rows_for
from trifact_service.results.view import Target, View

_NO_PROBABILITY = dict.fromkeys(
    ("c_max", "c_needed", "c_max_overall", "probability", "informative")
)


def tightness_rows(
    view: View, targets: Sequence[Target], checks: Sequence[Check], constant: float | None
) -> list[Row]:
    """`constant` stands in for the largest C that this experiment allows."""
    with_constant = [check for check in checks if check.failure]
    overall = {check.id: constant for check in with_constant}
    if with_constant and constant is None:
        overall = _overall_constants(view, with_constant)
    rates, rows = iter(rows_for(view, targets, checks)), []
    for member, point in targets:
        for check, rate in zip(checks, rates, strict=False):
            columns = view.whole_columns(member, rate["trials"], check.statistics)
            scope = scope_of(member.numbers(point), columns)
            row = label(member, point, check) | {"trials": rate["trials"], "rate": rate["rate"]}
            rows.append(
                row
                | tightness(check, scope)
                | _probability(check, scope, rate, overall.get(check.id))
            )
    return rows


def _probability(check: Check, scope: Scope, rate: Row, overall: float | None) -> Row:
    """The statement promises a failure rate of at most f(C), so f(C) must reach `ci_low`."""
    if not check.failure or rate["rate"] is None:
        return _NO_PROBABILITY
    found: Row = {
        "c_max": constant_at(check, scope, rate["ci_low"]),
        "c_needed": constant_at(check, scope, 1),
    }
    if overall is not None:
        probability = 1 - printed_failure(check, scope, overall)
        found |= {"c_max_overall": overall, "probability": probability}
        found["informative"] = probability > 0 and rate["rate"] < 1
    return _NO_PROBABILITY | found


def _overall_constants(view: View, checks: Sequence[Check]) -> dict[str, float | None]:
    """C is universal, and each statement takes it from Lemma 9. So every cell limits it, through
    the statement itself and through that lemma."""
    source = ["lemma9.both.a", "lemma9.both.b"]
    least = _least_constants(view, view.checks([*source, *(check.id for check in checks)]))
    return {
        check.id: min((least[id] for id in (check.id, *source) if id in least), default=None)
        for check in checks
    }


def _least_constants(view: View, checks: Sequence[Check]) -> dict[str, float]:
    everywhere = View(view.archive, view.row, view.all_members, view.evaluation_filters)
    everywhere.refuse_too_many_points()
    least: dict[str, float] = {}
    for targets in in_passes(everywhere.targets()):
        rates = iter(rows_for(everywhere, targets, checks))
        for member, point in targets:
            numbers = member.numbers(point)
            for check, rate in zip(checks, rates, strict=False):
                if not rate["violations"]:
                    continue
                scope = scope_of(numbers, {})
                if names := failure_statistics(check):
                    scope |= view.whole_columns(member, rate["trials"], names)
                if (
                    check.id in least
                    and printed_failure(check, scope, least[check.id]) >= rate["ci_low"]
                ):
                    continue
                if (constant := constant_at(check, scope, rate["ci_low"])) is not None:
                    least[check.id] = constant
    return least
