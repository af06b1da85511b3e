"""What a search shows: where the rate crosses the level, or why that cannot be said."""

import math
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import logit

from trifact.inference.probes import ABOVE, ONE_ERROR, Stretch, Survey
from trifact.inference.spans import Span

Outcome = Literal["found", "several", "none", "uncertain", "no-verdict"]


class Crossing(NamedTuple):
    """The ends are values that were run, and shown to lie on either side of the level.

    An end is None where no value was. A whole `value` is the first past the crossing.
    """

    value: float | None
    ci_low: float | None
    ci_high: float | None
    direction: Literal["rising", "falling"] | None


def crossings(survey: Survey, span: Span) -> tuple[Outcome, list[Crossing]]:
    """Those that are shown. Where none is, the stretches that may hold one."""
    stretches = list(survey.stretches())
    if shown := [_crossing(survey, span, s) for s in stretches if survey.is_crossed(s)]:
        return "found" if len(shown) == 1 else "several", shown
    if not any(map(survey.leaning, survey.sides)):
        return "no-verdict", []
    possible = [_crossing(survey, span, s) for s in stretches if any(map(survey.leaning, s.inner))]
    return "uncertain" if possible else "none", possible


def _crossing(survey: Survey, span: Span, stretch: Stretch) -> Crossing:
    left, inner, right = stretch
    values = [v for v in (left, *inner, right) if v is not None and survey.leaning(v)]
    if survey.leaning(values[0]) == survey.leaning(values[-1]) or (left is None and right is None):
        return Crossing(None, left, right, None)
    is_rising = survey.leaning(values[-1]) == ABOVE
    place = _fitted(survey, span, values, is_rising) if survey.is_crossed(stretch) else None
    value = span.value_at(_interpolated(survey, span, values) if place is None else place)
    if span.is_whole:
        value = max(math.ceil(value - 1e-9), values[0] + 1)
    value = min(max(value, values[0]), values[-1])
    return Crossing(value, left, right, "rising" if is_rising else "falling")


def _fitted(survey: Survey, span: Span, values: list[float], is_rising: bool) -> float | None:
    """Where a weighted line through the log odds meets the level, if that is between the ends."""
    probes = [survey.probes[value] for value in values]
    table = np.array([(probe.rate, *probe.limits(ONE_ERROR)) for probe in probes], dtype=float)
    odds, low, high = logit(np.clip(table, 0, 1)).T
    if np.count_nonzero(usable := np.isfinite(odds) & np.isfinite(low) & np.isfinite(high)) < 3:
        return None
    places = np.array([span.place(value) for value in values])
    weights = 1 / np.maximum(high[usable] - low[usable], 1e-9)
    slope, start = np.polyfit(places[usable] - places[0], odds[usable], 1, w=weights)
    if not (slope > 0 if is_rising else slope < 0):
        return None
    place = float(places[0] + (logit(survey.level) - start) / slope)
    return place if places[0] < place < places[-1] else None


def _interpolated(survey: Survey, span: Span, values: list[float]) -> float:
    """Between the neighbours whose rates enclose the level, or the middle pair of several."""
    pairs = [(a, b) for a, b in pairwise(values) if survey.leaning(a) != survey.leaning(b)]
    ends = pairs[len(pairs) // 2]
    rates = np.array([survey.level, *(survey.probes[value].rate for value in ends)])
    level, first, second = np.log(rates) if rates.all() else rates
    start, stop = map(span.place, ends)
    return float(start + (stop - start) * (level - first) / (second - first))
