"""Searches on rates whose crossing is known in closed form, with counts drawn for trials."""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit, ndtr, ndtri

from trifact.inference.bisection import next_round
from trifact.inference.intervals import clopper_pearson
from trifact.inference.probes import Survey, counted_probe
from trifact.inference.search_outcome import crossings
from trifact.inference.spans import Span


class Case(NamedTuple):
    """With `shared`, a trial has one uniform number at every value, as when solving for Δ."""

    rate: Callable
    span: Span
    level: float
    crossing: float
    cap: int
    shared: bool = False
    undefined: float = 0
    errors: float = 0  # the share of violations that become errors


def normal_tail(n):
    return ndtr(-0.1 * np.sqrt(n))


WHOLE, UNIT = Span(20, 2000, True), Span(0.0, 1.0, False)
TAIL = Case(normal_tail, WHOLE, 0.05, 100 * ndtri(0.05) ** 2, 10_000)
CASES = {
    "normal tail in n": TAIL,
    "the same, cap 1,000": TAIL._replace(cap=1000),
    "the same, 30% undefined": TAIL._replace(undefined=0.3),
    "the same, a fifth of violations errors": TAIL._replace(errors=0.2),
    "exp(-n/100) at 0.001": Case(lambda n: np.exp(-n / 100), WHOLE, 1e-3, 100 * np.log(1e3), 10**5),
    "rising logistic": Case(lambda x: expit(20 * x - 8), UNIT, 0.5, 0.4, 2000),
    "steep in n, as recovery": Case(
        lambda n: expit((130 - n) / 6), WHOLE, 0.05, 130 - 6 * logit(0.05), 200
    ),
    "a step": Case(lambda x: 1.0 * (x > 0.31416), UNIT, 0.05, 0.31416, 200),
    "shared draws": Case(lambda x: ndtr(-4 * x), UNIT, 0.05, -ndtri(0.05) / 4, 2000, shared=True),
    "nearly flat": Case(lambda x: 0.04 + 0.02 * x, UNIT, 0.05, 0.5, 10_000),
    "a plateau at the level": Case(
        lambda x: 0.3001 * (x > 0.1) + 0.5 * (x > 0.9), UNIT, 0.3, 0.1, 2000
    ),
}


def search(case, seed):
    """The outcome, the crossings, and the survey that shows them."""
    rng, probes = np.random.default_rng(seed), {}
    uniforms = rng.random(case.cap * case.shared)
    counts = defaultdict(lambda: np.zeros(4, dtype=int))
    while wanted := next_round(survey := Survey(dict(probes), case.level, case.cap), case.span):
        for value, total in wanted.items():
            rate, seen = case.rate(value), counts[value][0]
            undefined = rng.binomial(total - seen, case.undefined)
            violations = rng.binomial(total - seen - undefined, rate)
            if case.shared:
                violations = np.sum(uniforms[seen:total] < rate)
            errors = rng.binomial(violations, case.errors)
            counts[value] += total - seen, violations - errors, undefined, errors
            probes[value] = counted_probe(*counts[value].tolist())
    return *crossings(survey, case.span), survey


def covers(case, outcome, found):
    """A claim of no crossing, or of several, is a miss."""
    return outcome in ("found", "uncertain") and any(
        (one.ci_low is None or one.ci_low <= case.crossing)
        and (one.ci_high is None or case.crossing <= one.ci_high)
        for one in found
    )


def trials_of(survey):
    return sum(probe.trials for probe in survey.probes.values())


def grid_trials(case, width):
    """The fewest trials with which an even grid's interval has this mean width.

    Each cell has a 95% Clopper-Pearson interval, and the grid's runs between the two cells that
    enclose all the undecided ones. The grid has the search's scale, and its size is tuned.
    """
    rng, span, best = np.random.default_rng(0), case.span, np.inf
    spacing = span.gap(case.crossing, case.crossing + width)

    def mean_width(cells, trials):
        places = (np.arange(-1, cells + 1) + rng.random((100, 1))) / cells
        near = np.abs(places[0] - span.place(case.crossing)) < 4 * spacing + 2 / cells
        values = np.vectorize(span.value_at)(places[:, near].clip(0, 1))
        low, high = clopper_pearson(rng.binomial(trials, case.rate(values)), trials)
        sides = (low > case.level).astype(int) - (high < case.level)
        first = np.sign(case.rate(span.low) - case.level)
        start = ((sides != first).argmax(axis=1) - 1).clip(0)
        stop = (len(sides[0]) - (sides[:, ::-1] != -first).argmax(axis=1)).clip(0, near.sum() - 1)
        return np.mean(values[range(100), stop] - values[range(100), start])

    for cells in (np.array([1.05, 1.5, 2, 3, 4]) / spacing).astype(int) + 1:
        few, many = 4, 16 * case.cap
        while many > 1.05 * few + 1:
            middle = round((few * many) ** 0.5)
            few, many = (few, middle) if mean_width(cells, middle) <= width else (middle, many)
        best = min(best, (cells + 1) * many)
    return best
