"""Rates under `sampler: splitting`, where each check and Δ has a cell of runs to itself."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from trifact.checks.check import Check
from trifact.checks.vocabulary import failed
from trifact.inference.intervals import ALPHA
from trifact.inference.splitting_runs import RAREST, SPLITTING, RareRate, Runs, rare_rate
from trifact.study.plan import Point
from trifact_service.common.formatting import rate_text
from trifact_service.results.member import Member, Target
from trifact_service.results.view import View

_NOTES = {
    "scattered": "The runs differ so widely that a few carry the mean, and the interval may be too "
    "narrow. Extend the experiment.",
    "died_out": "Most runs died out: no draw passed the next level. {limit}",
    "stuck": "The runs stopped moving, so the event may be impossible or beyond the moves. {limit}",
    "too_rare": f"The runs found no violation on their way down to {RAREST:g}. {{limit}}",
    "impossible": "It cannot happen: the bound lies beyond every value of the statistic.",
    "no_verdict": "No draw had a verdict: the bound has no value here, or no run has finished.",
    "needs_run": "This needs a new run. A run answers for its own check, at its own Δ and, where a "
    "smaller Δ only tightens the bound, at smaller ones.",
}
_LIMIT = "The last level has a chance of about {}, which limits the rate."


class Source(NamedTuple):
    """The runs that answer for a point. `delta` is the point's, if they aimed at another."""

    member: Member
    runs: Runs
    errors: int
    delta: float | None


class Sources:
    """Finds the runs behind each point and check, and reads each cell once."""

    def __init__(self, view: View) -> None:
        self._view, self._read = view, dict[Member, tuple[Runs, int]]()

    def of(self, member: Member, point: Point, check: Check) -> Source | None:
        """Those aimed at this point, or else at the nearest larger Δ."""
        read = [name for name in member.kind.evaluation if name in check.names]
        delta, others = point.get("delta", 0), [name for name in read if name != "delta"]
        able = {
            aim: own
            for own in self._view.aimed.get((member.unaimed, check.id), ())
            if all(own.cell.parameters.get(name) == point.get(name) for name in others)
            and (aim := own.cell.parameters.get("delta", delta)) >= delta
        }
        for aim, own in sorted(able.items()):
            runs, errors = self._runs(own)
            if aim == delta:
                return Source(own, runs, errors, None)
            if len(runs["level_floor"]) and not np.isnan(runs["level_floor"]).any():
                return Source(own, runs, errors, delta)
        return None

    def promised_limits(
        self, member: Member, point: Point, check: Check, alpha: float
    ) -> tuple[float, float]:
        """On the chance that a printed probability speaks of. A part's runs limit it from below."""
        if source := self.of(member, point, check):
            found = estimate(source, alpha, promised=True)
            return found.low or 0.0, found.high or 1.0
        parts = [
            self.of(member, point, part)
            for part in self._view.design.reported
            if (part.defined, part.conditions) == (check.defined, check.conditions)
            and set(part.claims) <= set(check.claims)
        ]
        lows = (estimate(part, alpha / len(parts), promised=True).low or 0.0 for part in parts)
        return max(lows, default=0.0), 1.0

    def _runs(self, member: Member) -> tuple[Runs, int]:
        if member not in self._read:
            view = self._view
            seen = view.prefixes([member])[member.position].seen
            columns = view.whole_columns(member, seen, view.design.statistics)
            errors = columns.pop(failed(SPLITTING))
            self._read[member] = {n: own[~errors] for n, own in columns.items()}, int(errors.sum())
        return self._read[member]


def estimate(source: Source | None, alpha: float = ALPHA, *, promised: bool = False) -> RareRate:
    if source is None:
        return RareRate("needs_run")
    return rare_rate(source.runs, alpha, delta=source.delta, promised=promised)


def rare_rows(
    view: View, targets: Sequence[Target], checks: Sequence[Check], alpha: float = ALPHA
) -> list[dict[str, Any]]:
    """The counts are of runs: `violations` are those that hold a violation to replay."""
    sources, rows = Sources(view), []
    for member, point in targets:
        for check in checks:
            source = sources.of(member, point, check)
            found, cell = estimate(source, alpha), (source.member if source else member).position
            note = _NOTES.get(found.outcome, "").format(limit=_LIMIT.format(rate_text(found.limit)))
            rows.append(
                {"cell": cell, "parameters": point, "check": check.id}
                | _counts(source)
                | {"vacuous": found.outcome == "impossible", "interval": SPLITTING}
                | {"rate": found.rate, "ci_low": found.low, "ci_high": found.high}
                | {"outcome": found.outcome, "limit": found.limit, "note": note}
            )
    return rows


def _counts(source: Source | None) -> dict[str, int]:
    def runs_with(name: str) -> int:
        return int(np.count_nonzero(source.runs[name])) if source else 0

    errors, sound = source.errors if source else 0, runs_with("draws")
    return {
        "trials": sound + errors,
        "violations": runs_with("estimate"),
        "undefined": sound - runs_with("judged"),
        "errors": errors,
        "conditions_met": runs_with("in_conditions"),
        "violations_in_conditions": runs_with("estimate_in_conditions"),
    }


def holders(view: View, targets: Iterable[Target], check: Check) -> Iterator[Target]:
    """The cells whose runs hold violations of the check at these points."""
    sources = Sources(view)
    for member, point in targets:
        if source := sources.of(member, point, check):
            yield source.member, point


def stored_sides(runs: Runs) -> list[Any]:
    """What `Check.tightest` gives, for the violations that runs hold."""
    observed, bound = runs["observed"], runs["bound"]
    excess = np.arctan2(abs(observed - bound), abs(observed) + abs(bound))
    return [observed, bound, observed > bound, excess]
