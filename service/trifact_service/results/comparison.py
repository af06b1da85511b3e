"""Compare cells that differ in one parameter, trial by trial."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from trifact.checks.check import Check
from trifact.common.errors import InputError, shown
from trifact.inference.intervals import CLOPPER_PEARSON, CONFIDENCE_SEQUENCE
from trifact.inference.pairing import paired_difference
from trifact_service.results.member import Target
from trifact_service.results.rates import Row
from trifact_service.results.summaries import timings
from trifact_service.results.view import View

Pair = tuple[Target, Target]


def pairs_by(view: View, by: str) -> Iterator[Pair]:
    """Points that differ in `by` and what moves with it, and agree in all else that both have."""
    outline = view.row.outline
    if by not in outline["swept"] or by in view.kind.evaluation:
        swept = ", ".join(name for name in outline["swept"] if name not in view.kind.evaluation)
        reason = f"the spec does not sweep cells by {shown(by)}; it sweeps {swept or 'nothing'}"
        raise InputError("by", reason)
    view.refuse_too_many_points()
    free, targets = {by, *view.paired_with(by), *outline.get("derived", ())}, list(view.targets())
    everywhere = [name for name in outline["swept"] if all(name in p for _, p in targets)]
    groups: dict[tuple[Any, ...], list[Target]] = {}
    for target in targets:
        shared = (name for name in (*everywhere, *view.evaluation_filters) if name not in free)
        groups.setdefault(tuple(map(target[1].get, shared)), []).append(target)
    for group in groups.values():
        for first, second in combinations(group, 2):
            one, other = first[1], second[1]
            agree = all(one[name] == other[name] for name in one.keys() & other.keys() - free)
            differ = one.get(by) != other.get(by)
            if agree and differ and not any(_is_aloof(target, by) for target in (first, second)):
                yield first, second


def _is_aloof(target: Target, by: str) -> bool:
    """Whether `by` has no effect on it, as opposed to being unset."""
    member, point = target
    return by not in point and all(parameter.name != by for parameter in member.kind.declared)


def compare(view: View, by: str, pair: Pair, checks: Sequence[Check]) -> list[Row]:
    """Over the trials that both cells have, and in which both have a verdict."""
    members = [member for member, _ in pair]
    prefixes = [view.prefixes([member])[member.position].seen for member in members]
    names, seen = frozenset().union(*(check.statistics for check in checks)), min(prefixes)
    counts = np.zeros((len(checks), 4), dtype=np.int64)  # neither, only second, only first, both
    for blocks in zip(*(view.blocks(member, seen, names) for member in members), strict=True):
        scopes = [
            view.kind.vocabulary.scope(member.numbers(point), columns)
            for (member, point), (_, columns) in zip(pair, blocks, strict=True)
        ]
        for slot, check in enumerate(checks):
            one, other = map(check.verdicts, scopes)
            judged = ~(one.undefined | one.errors | other.undefined | other.errors)
            counts[slot] += np.bincount(
                (2 * one.violations + other.violations)[judged], minlength=4
            )

    is_planned = {view.interval(own) for own in prefixes} == {CLOPPER_PEARSON}
    method = CLOPPER_PEARSON if is_planned else CONFIDENCE_SEQUENCE
    (_, first), (_, second) = pair
    data = [p.name for p in view.kind.parameters.values() if p.group == "data"]
    shared: Row = {
        "parameters": {
            k: v
            for k, v in (first | second).items()
            if first.get(k, v) == second.get(k, v) and k != by
        },
        "by": by,
        "first": first.get(by),
        "second": second.get(by),
        "first_cell": members[0].position,
        "second_cell": members[1].position,
        "same_draws": all(members[0].setting.get(n) == members[1].setting.get(n) for n in data),
        "trials": seen,
        "interval": method,
    }
    for side, timed in zip(("first", "second"), timings(view, members), strict=True):
        shared[f"{side}_cpu_seconds"] = timed["cpu_seconds"]["median"]
    rows = []
    for check, (neither, only_second, only_first, both) in zip(
        checks, counts.tolist(), strict=True
    ):
        total = neither + only_second + only_first + both
        row = shared | {"check": check.id, "pairs": total, "neither": neither, "both": both}
        row |= {"only_first": only_first, "only_second": only_second}
        row["first_rate"] = (both + only_first) / total if total else None
        row["second_rate"] = (both + only_second) / total if total else None
        rows.append(row | paired_difference(only_first, only_second, total, method))
    return rows
