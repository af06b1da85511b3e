"""The parts of an experiment's page that hold numbers. Each gives what its template needs."""

from collections.abc import Callable
from itertools import islice
from typing import Any

from trifact.checks.check import Check
from trifact.common.errors import InputError
from trifact_service.results import rates, summaries, trial_pages
from trifact_service.results.counterexamples import worst_first
from trifact_service.results.overview import note_on, overview_rows
from trifact_service.results.thresholds import chosen_searches, threshold_rows
from trifact_service.results.view import View
from trifact_service.web.focus import Focus

Context = dict[str, Any]

_ROWS_A_PAGE = 20
_PAIRS_SHOWN = 50
_SEARCHES_SHOWN = 100
_ERRORS_SHOWN = 20


def _check(focus: Focus) -> Check:
    if focus.check is None:
        raise InputError("check", "the spec has none; write an inequality")
    return focus.check


def _one_cell(focus: Focus) -> View:
    return focus.view.where(cell=[focus.member.position])


def rate(focus: Focus) -> Context:
    row = rates.rows_for(focus.view, [(focus.member, focus.point)], [_check(focus)])[0]
    return {"row": row, "check_note": note_on(_check(focus), [focus.member])}


def headline(focus: Focus) -> Context:
    view = focus.view
    ids = [id for id in view.kind.headline if id in view.design.check_ids]
    held = {name: [v] for name, v in focus.evaluated_at.items() if name in focus.swept}
    view = view.where(**held)  # at one point a cell, so that each trial counts once
    return {"rows": overview_rows(view, view.checks(ids))}


def overview(focus: Focus) -> Context:
    view = focus.view
    checks = view.checks([focus.address.check]) if focus.address.check else []
    rows = overview_rows(view, view.checks())  # apart, since the stored counts answer these
    rows = overview_rows(view, checks) + rows if checks else rows
    return {"rows": sorted(rows, key=lambda row: not row["violations"])}


def cells(focus: Focus) -> Context:
    """A row for each point. Only sorting by the rate needs the rates of other pages."""
    view, order = focus.view.where(**focus.table_filters), focus.address.sort
    view.refuse_too_many_points()
    column, targets = order.removeprefix("-"), list(view.targets())
    checks = [focus.check] if focus.check else []

    def rows_of(chosen: list[Any]) -> list[rates.Row]:
        if not checks:
            return [{"cell": member.position, "parameters": point} for member, point in chosen]
        passes = rates.in_passes(chosen)
        return [row for some in passes for row in rates.rows_for(view, some, checks)]

    every = rows_of(targets) if column == "rate" and checks else None
    if every is not None:
        keys = [row["rate"] for row in every]
    elif column.removesuffix("_") in view.kind.parameters and column != "cell":
        keys = [point.get(column.removesuffix("_")) for _, point in targets]
    else:
        keys = [member.position for member, _ in targets]
    known = [at for at, key in enumerate(keys) if key is not None]
    ranked = sorted(known, key=keys.__getitem__, reverse=order.startswith("-"))
    ranked += [at for at, key in enumerate(keys) if key is None]
    pages = max(1, -(-len(targets) // _ROWS_A_PAGE))
    page = min(focus.address.page, pages)
    shown = ranked[(page - 1) * _ROWS_A_PAGE :][:_ROWS_A_PAGE]
    rows = [every[at] for at in shown] if every else rows_of([targets[at] for at in shown])
    return {"rows": rows, "total": len(targets), "page": page, "pages": pages}


def counterexamples(focus: Focus) -> Context:
    row, target = rate(focus)["row"], (focus.member, focus.point)
    targets = [target] if row["violations"] else []
    rows = worst_first(focus.view, targets, _check(focus), focus.address.worst)
    return {"rows": rows, "total": max(row["violations"], len(rows))}


def tightness(focus: Focus) -> Context:
    from trifact_service.results.tightness import tightness_rows  # scipy.optimize is slow to load

    targets, constant = [(focus.member, focus.point)], focus.address.constant
    return {"row": tightness_rows(focus.view, targets, [_check(focus)], constant)[0]}


def smallest_delta(focus: Focus) -> Context:
    view, share = focus.view.at_deltas([0.5]), focus.address.share
    targets = [(focus.member, view.points(focus.member)[0])]
    return {"row": rates.smallest_deltas(view, targets, [_check(focus)], share)[0]}


def summary(focus: Focus) -> Context:
    view, members = focus.view, [focus.member]
    found = summaries.summaries(view, members, summaries.statistic_names(view, None))[0]
    timed = summaries.timings(view, members) if view.design.measures[0].timed else []
    return {"row": found, "timings": [row["cpu_seconds"] for row in timed]}


def comparison(focus: Focus) -> Context:
    """This cell against each other value of `by`."""
    from trifact_service.results.comparison import compare, pairs_by  # scipy.stats is slow to load

    by = focus.by or ""
    view = focus.view.where(**{name: [value] for name, value in focus.held(by).items()})
    own = (pair for pair in pairs_by(view, by) if focus.member in (pair[0][0], pair[1][0]))
    pairs = list(islice(own, _PAIRS_SHOWN + 1))
    rows = [compare(view, by, pair, [_check(focus)])[0] for pair in pairs[:_PAIRS_SHOWN]]
    return {"rows": rows, "more": len(pairs) > _PAIRS_SHOWN}


def thresholds(focus: Focus) -> Context:
    searches = chosen_searches(focus.view)
    return {"rows": threshold_rows(focus.view, searches[:_SEARCHES_SHOWN]), "total": len(searches)}


def decay(focus: Focus) -> Context:
    from trifact_service.results import decay_rows  # scipy.optimize is slow to load

    (form,) = decay_rows.forms_of(focus.view, [_check(focus).id], focus.address.exponent)
    return {"row": decay_rows.decay_row(focus.view, *form)}


def errors(focus: Focus) -> Context:
    """This cell's if it has any, and else the first of any cell."""
    for view in (_one_cell(focus), focus.view):
        if rows := list(islice(trial_pages.error_rows(view), _ERRORS_SHOWN)):
            break
    return {"rows": rows}


PARTS: dict[str, Callable[[Focus], Context]] = {
    part.__name__: part
    for part in (
        rate,
        headline,
        overview,
        cells,
        counterexamples,
        tightness,
        smallest_delta,
        summary,
        comparison,
        thresholds,
        decay,
        errors,
    )
}
