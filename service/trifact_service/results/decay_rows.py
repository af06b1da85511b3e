"""Decay rows: the measured constant of each check's printed exponent, and how well that fits."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from trifact.checks.check import Check
from trifact.checks.expressions import parse_formula
from trifact.checks.latex import formula_latex
from trifact.common.errors import InputError
from trifact.inference.decay import Decay, fit_decay
from trifact.inference.exponents import PrintedForm, given_form, printed_form
from trifact.inference.splitting_runs import SPLITTING
from trifact.inference.tail_likelihood import Reading
from trifact_service.common.formatting import rate_text
from trifact_service.common.records import judged
from trifact_service.results.member import Member, Target
from trifact_service.results.rates import Row, rows_for
from trifact_service.results.view import View

MAX_POINTS = 20_000
# Each is about 8% above the last, so that a tail has several wherever it lies.
RANGE_OF_DELTAS = sorted({float(f"{0.95 / 1.08**step:.2g}") for step in range(90)})
_TRIALS_FOR_A_MEDIAN = 2000


@dataclass(frozen=True)
class _Tail:
    targets: list[Target]
    readings: list[Reading]
    decay: Decay | None


def forms_of(
    view: View, wanted: Sequence[str], exponent: str | None
) -> list[tuple[Check, PrintedForm]]:
    """The chosen checks that have an exponent, each with it."""
    checks, words = view.some_checks(wanted), view.kind.vocabulary
    if exponent is not None:
        try:
            formula = parse_formula(exponent, words.names)
        except ValueError as error:
            raise InputError("exponent", str(error)) from None
        view.require_measured(words.statistics_behind(formula.names), "exponent")
        return [(check, given_form(formula.text)) for check in checks]
    forms = [(c, form) for c in checks if (form := printed_form(c, view.kind.checks))]
    measured = view.design.statistics.keys()
    usable = [pair for pair in forms if words.statistics_behind(pair[1].names) <= measured]
    if not forms:
        which = f"{checks[0].id} has no" if len(checks) == 1 else "none of these checks has a"
        reason = f"{which} printed exponent; give a formula of your own as `exponent`"
        raise InputError("check", reason)
    return usable or forms  # which are refused when read, with what they lack


def decay_row(view: View, check: Check, form: PrintedForm) -> Row:
    """Across the spec's points, or else, if those are too few, across a range of Δ as well."""
    tail, words = _tail(view, check, form), view.kind.vocabulary
    can_range = "delta" in view.kind.evaluation and "delta" not in view.filters
    if can_range and "delta" in words.behind(form.names) and not _is_testable(tail.decay):
        own = {point["delta"] for _, point in view.targets() if "delta" in point}
        wider = view.at_deltas(sorted({*RANGE_OF_DELTAS, *own}))
        if sum(1 for _ in islice(wider.targets(), MAX_POINTS + 1)) <= MAX_POINTS:
            ranged = _tail(wider, check, form)
            tail = ranged if ranged.decay else tail
    decay = tail.decay
    row: Row = {"check": check.id, "printed": form.text, "exponent": form.exponent}
    row["printed_latex"] = formula_latex(form.text, words)
    row["printed_constant"] = None if form.has_constant else 1
    for name in ("constant", "ci_low", "ci_high"):
        row[name] = decay and getattr(decay, name)
    row |= _texts(decay)
    row["scale"] = decay and math.exp(min(decay.log_scale, 700))
    row["power"] = decay.power._asdict() if decay and decay.power else None
    return row | _verdict(tail) | {"points": _points(tail)}


def _is_testable(decay: Decay | None) -> bool:
    return decay is not None and decay.is_testable


def _tail(view: View, check: Check, form: PrintedForm) -> _Tail:
    if len(every := list(islice(view.targets(), MAX_POINTS + 1))) > MAX_POINTS:
        raise InputError("cell", f"a fit takes at most {MAX_POINTS:,} points; filter the cells")
    statistics = view.kind.vocabulary.statistics_behind(form.names)
    view.require_measured(statistics, "check")
    targets, readings = [], []
    for (member, point), row in zip(every, rows_for(view, every, [check]), strict=True):
        if row["rate"] is None or (view.design.sampler and not row["rate"]):
            continue
        columns = view.whole_columns(member, min(row["trials"], _TRIALS_FOR_A_MEDIAN), statistics)
        factor, exponent = form.at(check.scope(member.numbers(point), columns))
        if not (0 < factor < math.inf and math.isfinite(exponent)):
            continue
        targets.append((view.all_members[row["cell"]], point))
        readings.append(_reading(member, row, factor, exponent))
    if not readings:
        return _Tail([], [], None)
    names = dict.fromkeys([*view.row.outline["swept"], *view.evaluation_filters])
    parameters = {
        name: np.array([point.get(name) for _, point in targets], dtype=float)
        for name in names
        if name in view.kind.parameters and view.kind.parameters[name].is_numeric
    }
    return _Tail(targets, readings, fit_decay(readings, parameters))


def _reading(member: Member, row: Row, factor: float, exponent: float) -> Reading:
    rate, low, high = row["rate"], row["ci_low"], row["ci_high"]
    if row["interval"] == SPLITTING:
        return Reading(row["cell"], factor, exponent, rate, low, high)
    declared = member.kind.parameters
    draws = frozenset(item for item in member.setting.items() if declared[item[0]].group == "data")
    return Reading(draws, factor, exponent, rate, low, high, judged(row))


def _texts(decay: Decay | None) -> Row:
    if decay is None:
        return {"constant_text": "-", "interval_text": "-"}
    low, high, digits = decay.ci_low, decay.ci_high, 3
    if low is None or high is None:
        interval = "-" if low is None else f"above {low:.3g}"
    else:
        digits += high - low < 0.02 * abs(decay.constant)
        interval = f"{low:.{digits}g} {'to' if low < 0 else '–'} {high:.{digits}g}"
    return {"constant_text": f"{decay.constant:.{digits}g}", "interval_text": interval}


def _verdict(tail: _Tail) -> Row:
    decay = tail.decay
    if decay is None:
        reason = "A fit needs rates between 0 and 0.9 at two values of the exponent."
        if tail.readings and not any(reading.rate for reading in tail.readings):
            reason = "Nothing is violated, so there is no decay to fit."
        return {"fit": "none", "note": reason}
    rates = [tail.readings[at].rate for at in decay.used if tail.readings[at].rate]
    highest, lowest = rate_text(max(rates)), rate_text(min(rates))
    notes = [f"Fitted to {len(decay.used)} rates, from {highest} down to {lowest}."]
    fit = "good" if decay.is_testable else "untested"
    if decay.is_poor:
        fit = "poor"
        notes += [
            f"The fit is poor: it misses a rate's interval by a factor of {decay.miss:.3g}, so no "
            "one constant describes them all."
        ]
    if power := decay.power:
        notes += [
            f"The power of {power.parameter} looks wrong: the {power.of} fits better when "
            f"multiplied by {power.parameter}^{power.power:.2f} "
            f"({power.ci_low:.2f} to {power.ci_high:.2f})."
        ]
    if decay.ci_low is None or decay.ci_low <= 0:
        fit = "poor"
        notes += ["The rate is not shown to fall as the exponent grows."]
    if fit == "untested":
        notes += ["Two rates cannot show whether the exponent is right."]
    return {"fit": fit, "note": " ".join(notes)}


def _points(tail: _Tail) -> list[Row]:
    decay = tail.decay
    used = set(decay.used if decay else ())
    return [
        {"cell": member.position, "parameters": point, "used": at in used}
        | {
            name: getattr(reading, name)
            for name in ("exponent", "factor", "rate", "ci_low", "ci_high")
        }
        | {"fitted": decay and math.exp(min(decay.log_rates[at], 0))}
        for at, ((member, point), reading) in enumerate(
            zip(tail.targets, tail.readings, strict=True)
        )
    ]
