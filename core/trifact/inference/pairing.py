"""Compare two rates that were measured on the same trials. Only where they differ do they tell."""

import math

from scipy.special import betaln
from scipy.stats import binom

from trifact.inference.intervals import ALPHA, CLOPPER_PEARSON, interval

# The difference is q·(2θ - 1), for the share q of discordant pairs and the share θ of those that
# the first loses. θ decides its sign, so it gets most of the risk.
_RISK_ON_THETA = 0.8


def paired_difference(first: int, second: int, pairs: int, method: str) -> dict[str, float | None]:
    """The first rate less the second, from the pairs in which only the one or the other failed.

    The interval covers at least 95% of the time. With a fixed number of trials p is McNemar's
    exact test. Otherwise it is that of the mixture martingale, which is valid however they stopped.
    """
    if not pairs:
        return dict.fromkeys(("difference", "ci_low", "ci_high", "p"))
    discordant = first + second
    thetas = interval(first, discordant, method, _RISK_ON_THETA * ALPHA)
    shares = interval(discordant, pairs, method, (1 - _RISK_ON_THETA) * ALPHA)
    corners = [float(share * (2 * theta - 1)) for share in shares for theta in thetas]
    if method == CLOPPER_PEARSON:
        p = 2 * float(binom.cdf(min(first, second), discordant, 0.5))
    else:
        mixture = betaln(first + 0.5, second + 0.5) - betaln(0.5, 0.5)
        p = math.exp(min(-discordant * math.log(2) - mixture, 0))
    difference = (first - second) / pairs
    return {
        "difference": difference,
        "ci_low": min(corners),
        "ci_high": max(corners),
        "p": min(p, 1),
    }
