"""Threshold rows: what each search of a `solve` has found, in numbers and in words."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from trifact.common.errors import InputError
from trifact.inference.probes import ABOVE, Probe, Survey, counted_probe, runs_probe
from trifact.inference.search_outcome import Crossing, Outcome, crossings
from trifact.inference.spans import Span
from trifact.study.plan import Point
from trifact.study.spec import Solve
from trifact_service.common.formatting import rate_text
from trifact_service.results.member import Target
from trifact_service.results.rates import Row, rows_for
from trifact_service.results.view import View
from trifact_service.store.schema import ACTIVE

Visits = dict[float, Target]  # of one search, by value

_NOTHING = Crossing(None, None, None, None)


def solve_of(view: View) -> Solve:
    if not view.row.spec.get("solve"):
        raise InputError("solve", "the spec has none, so no threshold was searched for")
    return Solve(**view.row.spec["solve"])


def chosen_searches(view: View) -> list[Visits]:
    """Those that the filters allow. A threshold holds only at the Δ that it was solved at."""
    name, found = solve_of(view).name, defaultdict[int, Visits](dict)
    if name in view.filters:
        raise InputError(name, "is what the spec solves for, so it cannot be a filter")
    aims = None, view.check(solve_of(view).check, "check").id
    for member in (member for member in view.all_members if member.aim in aims):
        for number, value, point in member.probes or ():
            found[number][value] = member, member.points[point]
    searches, members = [found[number] for number in sorted(found)], set(view.members)
    for key, allowed in view.evaluation_filters.items():
        searches = [one for one in searches if _setting(one, name).get(key) in allowed]
        if not searches:
            raise InputError(key, "was not solved at this value; that needs a new search")
    return [one for one in searches if any(member in members for member, _ in one.values())]


def _setting(visits: Visits, name: str) -> Point:
    """Without the solved parameter, and those that follow it."""
    first, *others = (point for _, point in visits.values())
    return {
        key: value
        for key, value in first.items()
        if key != name and all(point.get(key) == value for point in others)
    }


def threshold_rows(view: View, searches: Sequence[Visits]) -> list[Row]:
    solve = solve_of(view)
    check = view.check(solve.check, "check")
    is_whole = view.kind.parameters[solve.name].form == "whole"
    results, rows = _probes(view, [t for one in searches for t in one.values()], solve), []
    for visits in searches:
        probes = dict(zip(visits, results, strict=False))
        survey = Survey(probes, solve.rate, view.row.trials, bool(view.design.sampler))
        outcome, found = crossings(survey, Span(min(probes), max(probes), is_whole))
        one = found[0] if len(found) == 1 else _NOTHING
        notes = [_finding(outcome, found, survey, solve.name), *_cautions(view, survey, outcome)]
        if all(solve.name not in point for _, point in visits.values()):
            notes[0] = f"{solve.name} has no effect here"
        rows.append(
            {"parameters": _setting(visits, solve.name), "check": check.id}
            | {"solved": solve.name, "rate": solve.rate, "between": [min(probes), max(probes)]}
            | {"status": outcome, **one._asdict(), **_texts(one)}
            | {"note": " ".join(f"{note}." for note in notes if note)}
            | {"crossings": [each._asdict() for each in found if outcome != "none"]}
            | {"values": len(probes), "trials": _trials(visits, survey)}
        )
    return rows


def _probes(view: View, targets: Sequence[Target], solve: Solve) -> Iterator[Probe]:
    if not view.design.sampler:
        for row in rows_for(view, targets, [view.check(solve.check, "check")]):
            yield counted_probe(row["trials"], row["violations"], row["undefined"], row["errors"])
        return
    prefixes = view.prefixes(member for member, _ in targets)
    for member, _ in targets:
        runs = view.whole_columns(member, prefixes[member.position].seen, view.design.statistics)
        yield runs_probe(runs, solve.rate)


def _trials(visits: Visits, survey: Survey) -> int:
    """The values of an evaluation parameter share one cell's."""
    return sum({member: survey.probes[v].trials for v, (member, _) in visits.items()}.values())


def _texts(one: Crossing) -> dict[str, str]:
    value, low, high, _ = one
    digits = 4
    if value and low is not None and high is not None:  # two more than the ends have in common
        digits = max(3, 2 + math.ceil(math.log10(abs(value) / (high - low))))
    interval = f"{_number(low)} – {_number(high)}"
    if low is None or high is None:
        interval = f"above {low}" if high is None else f"below {high}"
    return {
        "value_text": "-" if value is None else _number(value, digits),
        "interval_text": "-" if low is None and high is None else interval,
    }


def _number(value: Any, digits: int = 12) -> str:
    return f"{value:.{digits}g}" if isinstance(value, float) else str(value)


def _finding(outcome: Outcome, found: list[Crossing], survey: Survey, name: str) -> str:
    judged = [value for value in survey.sides if survey.leaning(value)]
    level = rate_text(survey.level)
    if outcome == "no-verdict":
        return "The runs give no rate" if survey.counts_runs else "No trial has a verdict"
    if outcome == "none":
        side = "above" if survey.sides[judged[0]] == ABOVE else "below"
        where = f"all {len(judged)} values tried, from {name}={judged[0]} to {judged[-1]}"
        return f"No crossing in the range: the rate is {side} {level} at {where}"
    if outcome == "several":
        each = (f"{one.direction} between {one.ci_low} and {one.ci_high}" for one in found)
        return f"More than one crossing: the rate is {', and '.join(each)}"
    close = [
        f"from {name}={inner[0]} to {inner[-1]}" if len(inner) > 1 else f"at {name}={inner[0]}"
        for stretch in survey.stretches()
        if (inner := list(filter(survey.leaning, stretch.inner))) and not survey.is_crossed(stretch)
    ]
    doubt = f"the rate cannot be told from {level} {', or '.join(close)}"
    if outcome == "found":
        return f"There may be another crossing: {doubt}" * bool(close)
    return f"There may be no crossing in the range: {doubt}"


def _cautions(view: View, survey: Survey, outcome: Outcome) -> list[str]:
    if view.row.status != "completed":
        return [f"The search {'is not over' if view.row.status in ACTIVE else 'was not finished'}"]
    notes, nearer = [], min(survey.level, 1 - survey.level)
    undecided = [survey.probes[value] for value, side in survey.sides.items() if not side]
    if outcome == "uncertain":
        least = math.ceil(math.log(survey.last_error) / math.log1p(-nearer))
        notes += [
            f"Showing both sides of {rate_text(survey.level)} takes at least {least:,} trials a "
            "cell; extend the experiment"
            if survey.cap < least and not survey.counts_runs
            else "More trials, or a wider range, may settle it"
        ]
    if any(probe.errors and probe.rate is not None for probe in undecided):
        notes += ["Trials that are errors widen the interval, which allows for either verdict"]
    blank = [value for value in survey.sides if not survey.leaning(value)]
    if blank and outcome != "no-verdict":
        span = f"{blank[0]}" + f" to {blank[-1]}" * (len(blank) > 1)
        what = "The runs give no rate" if survey.counts_runs else "No trial has a verdict"
        notes += [f"{what} at {len(blank)} of the values tried ({span})"]
    return notes
