"""Each check over all of an experiment's points."""

from collections.abc import Sequence

import numpy as np

from trifact.checks.check import Check
from trifact.common.arrays import Flags, Integers
from trifact.inference.tally import (
    COUNTS,
    ERRORS,
    UNDEFINED,
    VIOLATIONS,
    rate_rows,
)
from trifact_service.common.formatting import setting_text
from trifact_service.results.member import Member, Target
from trifact_service.results.rare_rates import rare_rows
from trifact_service.results.rates import Row, count, in_passes, label
from trifact_service.results.view import View

_PLACES_NAMED = 3


def overview_rows(view: View, checks: Sequence[Check]) -> list[Row]:
    """For each check: at how many points it is violated, and its row with the highest rate."""
    view.refuse_too_many_points()
    if view.design.sampler:
        return _rare_overview(view, checks)
    totals = np.zeros((len(checks), len(COUNTS)), dtype=np.int64)
    points, violated_at = 0, np.zeros(len(checks), dtype=np.int64)
    highest, worst = np.full(len(checks), -np.inf), dict[int, tuple[Target, Integers, int]]()
    trials_total, lacking = 0, []
    for targets in in_passes(every := list(view.targets())):
        counts, trials = count(view, targets, checks)
        judged = np.array(trials)[:, None] - counts[..., UNDEFINED] - counts[..., ERRORS]
        lacking.append(counts[..., UNDEFINED] + counts[..., ERRORS] > 0)
        rate = np.where(judged > 0, counts[..., VIOLATIONS] / np.maximum(judged, 1), -1)
        for slot, at in enumerate(rate.argmax(axis=0)):
            if rate[at, slot] > highest[slot]:
                highest[slot], worst[slot] = (
                    rate[at, slot],
                    (targets[at], counts[at, slot], trials[at]),
                )
        points, trials_total = points + len(targets), trials_total + sum(trials)
        totals += counts.sum(axis=0)
        violated_at += (counts[..., VIOLATIONS] > 0).sum(axis=0)
    if not points or not checks:
        return []
    places, counted, seen = zip(*worst.values(), strict=True)
    numbers = rate_rows(np.array(counted), seen, list(map(view.interval, seen)))
    rows, unjudged = [], np.concatenate(lacking).T
    for slot, check in enumerate(checks):
        member, point = places[slot]
        violations, undefined, errors, *_, vacuous = totals[slot].tolist()
        rows.append(
            _overview_of(view, check, label(member, point, check) | numbers[slot])
            | {"points": points, "points_violated": int(violated_at[slot]), "trials": trials_total}
            | {"violations": violations, "undefined": undefined, "errors": errors}
            | {"vacuous": 0 < vacuous == trials_total - undefined - errors}
            | {"unjudged_text": _places_text(view, every, unjudged[slot])}
        )
    return rows


def _places_text(view: View, targets: Sequence[Target], chosen: Flags) -> str:
    """The swept parameters of the first few. Empty unless they are some targets and not all."""
    places = [] if chosen.all() else np.flatnonzero(chosen).tolist()
    names = dict.fromkeys([*view.row.outline["swept"], *view.evaluation_filters])
    texts = [setting_text(targets[at][1], names) for at in places[:_PLACES_NAMED]]
    return "; ".join(
        texts + [f"and {len(places) - len(texts):,} more"] * (len(places) > len(texts))
    )


def note_on(check: Check, members: Sequence[Member]) -> str:
    """A note that speaks of a solver or a law, as in "method paper", is for cells that use it."""
    options = members[0].kind.options.values()
    named = {own.name for own in options if f"{own.of} {own.name}" in check.note}
    used = (own.name for member in members for own in member.kind.chosen(member.setting).values())
    return "" if named and named.isdisjoint(used) else check.note


def _overview_of(view: View, check: Check, worst: Row) -> Row:
    is_remarked = check.id in view.kind.checks and check.id not in view.kind.headline
    return (
        {"check": check.id, "title": check.title, "note": note_on(check, view.members)}
        | {"remark": view.kind.remark * is_remarked, "worst": worst}
        | {"worst_text": setting_text(worst["parameters"], view.row.outline["swept"])}
    )


def _rare_overview(view: View, checks: Sequence[Check]) -> list[Row]:
    targets = list(view.targets())
    every, found = rare_rows(view, targets, checks), []
    for slot, check in enumerate(checks if every else ()):
        rows = every[slot :: len(checks)]
        unjudged = np.array([row["undefined"] + row["errors"] > 0 for row in rows])
        worst = max(rows, key=lambda row: (row["rate"] or 0, row["ci_high"] or 0))
        found.append(
            _overview_of(view, check, worst)
            | {n: sum(row[n] for row in rows) for n in ("trials", *COUNTS[: ERRORS + 1])}
            | {"points": len(rows), "points_violated": sum(row["violations"] > 0 for row in rows)}
            | {"vacuous": all(row["vacuous"] for row in rows)}
            | {"unjudged_text": _places_text(view, targets, unjudged)}
        )
    return found
