"""How close the trials come to a bound."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from trifact.checks.check import Check
from trifact.checks.vocabulary import Scope
from trifact.inference.moments import Spool


def tightness(check: Check, blocks: Iterable[tuple[int, Scope]]) -> dict[str, Any]:
    """Quantiles of observed/bound, and the trial that comes closest to failing or fails worst.

    Each block of trials comes with its first index.
    """
    directions = {claim.at_most for claim in check.claims}
    ratios, closest, greatest = Spool(), None, -np.inf
    for first, scope in blocks:
        verdicts = check.verdicts(scope)
        if not len(judged := np.flatnonzero(~(verdicts.undefined | verdicts.errors))):
            continue
        observed, bound, at_most, excess = (
            np.broadcast_to(values, verdicts.violations.shape)[judged]
            for values in check.tightest(scope)
        )
        with np.errstate(all="ignore"):
            ratio = observed / bound
            if len(directions) > 1:
                ratio = np.where(at_most, ratio, 1 / ratio)
        # Against a bound of zero or less, a ratio would read backwards. Infinite ones count.
        ratios.add(ratio[bound > 0])
        if excess[at := int(excess.argmax())] > greatest:
            greatest, index = excess[at], first + int(judged[at])
            closest = {"index": index, "observed": float(observed[at]), "bound": float(bound[at])}
    direction = "both" if len(directions) > 1 else "at_most" if True in directions else "at_least"
    return {"direction": direction, "ratio": ratios.quantiles("inverted_cdf"), "closest": closest}
