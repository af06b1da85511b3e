"""The search for a crossing: a pure function from the results so far to the next trials."""

from bisect import bisect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from trifact.inference.probes import IMPOSSIBLE, ONE_ERROR, Stretch, Survey
from trifact.inference.spans import Span

MAX_VALUES = 80
# An end of the interval is settled when it can gain at most this share of its way to the crossing.
_WORTH_GAINING = 0.5
_EDGE_OF_VERDICTS = 1 / 256  # of the range


def first_values(span: Span) -> list[float]:
    return span.scan(2)


def next_round(
    survey: Survey, span: Span, is_possible: Callable[[float], bool] = lambda _: True
) -> dict[float, int]:
    """The values that need trials, each with its new total. Empty when the search is over."""
    sizes = survey.ladder
    while True:
        wanted = {
            value: _more_trials(survey, value, sizes)
            for value in survey.sides
            if survey.needs_trials(value)
        }
        new = list(_new_values(survey, span))[: max(MAX_VALUES - len(survey.probes), 0)]
        if not (impossible := [value for value in new if not is_possible(value)]):
            break
        survey = replace(survey, probes={**survey.probes, **dict.fromkeys(impossible, IMPOSSIBLE)})
    for value in new:
        # It is nearer to the crossing than one of its neighbours, so it needs at least as many.
        least = min(_trials_beside(survey, value), default=0)
        wanted[value] = max(size for size in sizes if size <= max(least, sizes[0]))
    return dict(sorted(wanted.items()))


def _more_trials(survey: Survey, value: float, sizes: Sequence[int]) -> int:
    """Twice as many, or four times where twice could hardly decide."""
    probe, level = survey.probes[value], survey.level
    larger = [size for size in sizes if size > probe.trials]
    if probe.rate is None:
        return larger[0]
    low, high = probe.limits(ONE_ERROR)
    return larger[:2][-1] if low <= level <= high else larger[0]


def _trials_beside(survey: Survey, value: float) -> list[int]:
    values = [other for other in survey.sides if survey.probes[other].rate is not None]
    at = bisect(values, value)
    return [survey.probes[other].trials for other in values[max(at - 1, 0) : at + 1]]


def _new_values(survey: Survey, span: Span) -> Iterator[float]:
    if first := [value for value in first_values(span) if value not in survey.probes]:
        yield from first
        return
    stretches = list(survey.stretches())
    is_found = any(map(survey.is_crossed, stretches))
    middles = (
        span.between(*gap)
        for stretch in stretches
        if not any(map(survey.needs_trials, stretch.inner))
        for gap in _gaps_to_halve(survey, span, stretch, is_found)
    )
    if halves := sorted({value for value in middles if value is not None}):
        yield from halves
    elif not any(map(survey.needs_trials, survey.sides)):
        yield from _finer_scan(survey, span, is_found)


def _gaps_to_halve(
    survey: Survey, span: Span, stretch: Stretch, is_found: bool
) -> Iterator[tuple[float, float]]:
    left, inner, right = stretch
    chain = [value for value in (left, *inner, right) if value is not None]
    is_blank = not any(map(survey.leaning, inner))
    if is_blank and is_found and not survey.is_crossed(stretch):
        return
    for end, path in ((left, chain[1:]), (right, chain[-2::-1])):
        if end is None or not path:
            continue
        beyond = next((v for v in path if survey.leaning(v) == -survey.sides[end]), None)
        if survey.is_crossed(stretch):
            settled = _WORTH_GAINING / 2 * span.gap(end, path[-1])
        elif is_blank:  # a crossing may hide beside the values without a verdict
            settled = _EDGE_OF_VERDICTS if inner else 1
        else:
            settled = _WORTH_GAINING * span.gap(end, path[-1] if beyond is None else beyond)
        if span.gap(end, path[0]) > settled:
            yield end, path[0]
    # A wide stretch of undecided values still needs some beside its estimate.
    for first, second in pairwise(inner):
        if survey.leaning(first) * survey.leaning(second) < 0:
            ways = [span.gap(a, b) for a, b in ((first, left), (second, right)) if b is not None]
            if span.gap(first, second) > 2 * min(ways, default=1 / 32):
                yield first, second
            return


def _finer_scan(survey: Survey, span: Span, is_found: bool) -> Iterator[float]:
    """Look for further crossings where that is cheap, and for a first one wherever it may be."""
    for halvings, share in ((3, 1 / 8 if is_found else 1), (4, 1 / 32)):
        for value in span.scan(halvings):
            cost = max(_trials_beside(survey, value), default=survey.cap)
            is_new = value not in survey.probes and (halvings == 3 or value not in span.scan(3))
            if is_new and cost <= share * survey.cap:
                yield value
