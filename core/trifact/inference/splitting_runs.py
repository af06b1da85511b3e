"""What a splitting run stores, and the rate that several independent runs give."""

import math
from collections.abc import Mapping
from enum import IntEnum
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import stdtrit

from trifact.checks.vocabulary import Statistic
from trifact.common.arrays import Floats
from trifact.inference import levels
from trifact.inference.intervals import ALPHA

SPLITTING = "splitting"
RAREST = 1e-25


class Ending(IntEnum):
    """How a run ended. Its pilot alone decides STUCK and TOO_RARE."""

    REACHED = 0
    DIED_OUT = 1
    STUCK = 2
    TOO_RARE = 3
    IMPOSSIBLE = 4


STATISTICS = (
    Statistic("estimate", r"\hat{p}", "This run's unbiased estimate of the chance of a violation"),
    Statistic("estimate_in_conditions", "", "The same, for a violation within the conditions"),
    Statistic("least_error", "", "Its standard error, had every move forgotten its start"),
    Statistic("ending", "", ", ".join(f"{e.value}: {e.name.lower()}" for e in Ending)),
    Statistic("limit", "", "The chance of the last level, for a run that fell short"),
    Statistic("judged", "", "The share of its first, plain draws that have a verdict"),
    Statistic("in_conditions", "", "The share of them that meet the conditions"),
    Statistic("draws", "", "The draws that it kept at each level"),
    Statistic("levels", "", "The levels that it passed"),
    Statistic("observed", "", "The observed side, in the draw that a replay gives", least=""),
    Statistic("bound", "", "The bound in that draw", least=""),
    *levels.STATISTICS,
)

Runs = Mapping[str, Floats]  # by statistic, without error rows
Outcome = Literal[
    "estimated",
    "scattered",
    "died_out",
    "stuck",
    "too_rare",
    "impossible",
    "no_verdict",
    "needs_run",
]

_NEGLIGIBLE = 0.01
_MOST_UNFINISHED = 0.2
# Past this deviation of the runs' logarithms, a few runs carry the mean.
_SCATTERED = 1.5


class RareRate(NamedTuple):
    """`rate` is None unless the outcome is `estimated` or `scattered`.

    Where the runs fell short, `limit` is the chance of the last level, and `high` allows for it.
    """

    outcome: Outcome
    rate: float | None = None
    low: float | None = None
    high: float | None = None
    limit: float | None = None


def rare_rate(
    runs: Runs, alpha: float = ALPHA, *, delta: float | None = None, promised: bool = False
) -> RareRate:
    """The rate that a cell's runs give, with its interval at the confidence 1 - `alpha`.

    It is violations over judged trials. With `delta`, it is at that smaller Δ. With `promised`, it
    is what a printed probability speaks of: violations within the conditions, over all trials.
    """
    ending, limit = runs["ending"], runs["limit"]
    if not runs["judged"].any():
        return RareRate("no_verdict")
    values, errors = runs["estimate_in_conditions" if promised else "estimate"], runs["least_error"]
    shares = np.ones(len(values)) if promised else runs["judged"]
    if delta is not None:
        values, errors = levels.estimates_at(runs, delta)
        if np.isnan(values).any() or (promised and (runs["in_conditions"] < runs["judged"]).any()):
            return RareRate("needs_run")
    unfinished = (ending == Ending.STUCK) | (ending == Ending.TOO_RARE)
    # A run is unbiased whatever its pilot did, so choosing runs by their pilots keeps it so.
    used = ~unfinished | (limit[unfinished].sum() <= _NEGLIGIBLE * values.sum())
    found = values[used & (values > 0)]
    if used.mean() >= 1 - _MOST_UNFINISHED and 2 * len(found) > used.sum():
        is_scattered = np.log(found).std() > _SCATTERED or len(found) < 0.8 * used.sum()
        numbers = _ratio(values[used], shares[used], errors[used], alpha)
        return RareRate("scattered" if is_scattered else "estimated", *numbers)
    if not limit.any():  # each run found violations, but hardly any within the conditions
        return RareRate("no_verdict")
    commonest = Ending(int(np.bincount(ending[limit > 0].astype(int)).argmax()))
    reached, _, high = _ratio(values + limit, shares, 0 * errors, alpha)
    low = float(values.sum() / shares.sum()) * alpha / 2  # Markov's inequality
    return RareRate(_SHORTFALLS[commonest], None, low, high, reached)


_SHORTFALLS: dict[Ending, Outcome] = {
    Ending.DIED_OUT: "died_out",
    Ending.STUCK: "stuck",
    Ending.TOO_RARE: "too_rare",
    Ending.IMPOSSIBLE: "impossible",
}


def _ratio(values: Floats, shares: Floats, errors: Floats, alpha: float) -> tuple[float, ...]:
    """Σ values / Σ shares, and Student's interval for its logarithm.

    Runs are skewed, so a low mean comes with too low a variance. The variance is therefore the
    largest of three: the sample's, that of a lognormal mean (Cox's), and that of perfect moves.
    """
    count, rate = len(values), float(values.sum() / shares.sum())
    if count == 1:
        return min(rate, 1.0), rate * alpha / 2, 1.0
    sample = (values / values.mean() - shares / shares.mean()).var(ddof=1) / count
    logs = np.log(values[values > 0])
    spread = logs.var(ddof=1) if len(logs) > 1 else 0.0
    lognormal = spread / len(logs) + spread**2 / (2 * max(len(logs) - 1, 1))
    least = ((errors / values.sum()) ** 2).sum()
    reach = float(stdtrit(count - 1, 1 - alpha / 2)) * math.sqrt(max(sample, lognormal, least))
    low = min(rate, 1.0) * max(math.exp(-reach), alpha / 2)
    return min(rate, 1.0), low, min(rate * math.exp(min(reach, 700)), 1.0)
