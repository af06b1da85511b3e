"""How close the trials come to a bound."""

from typing import Any

import numpy as np

from trifact.checks.check import Check
from trifact.checks.vocabulary import Scope
from trifact.inference.moments import quantiles


def tightness(check: Check, scope: Scope) -> dict[str, Any]:
    """Quantiles of observed/bound, and the trial that comes closest to failing or fails worst."""
    verdicts = check.verdicts(scope)
    judged = np.flatnonzero(~(verdicts.undefined | verdicts.errors))
    observed, bound, at_most, excess = (
        np.broadcast_to(values, verdicts.violations.shape)[judged]
        for values in check.tightest(scope)
    )
    directions = {claim.at_most for claim in check.claims}
    with np.errstate(all="ignore"):
        ratio = observed / bound
        if len(directions) > 1:
            ratio = np.where(at_most, ratio, 1 / ratio)
    closest = None
    if len(judged):
        at = int(excess.argmax())
        closest = {
            "index": int(judged[at]),
            "observed": float(observed[at]),
            "bound": float(bound[at]),
        }
    return {
        "direction": "both"
        if len(directions) > 1
        else "at_most"
        if True in directions
        else "at_least",
        # Against a bound of zero or less, a ratio would read backwards. Infinite ones count.
        "ratio": quantiles(ratio[(bound > 0) & ~np.isnan(ratio)], "inverted_cdf"),
        "closest": closest,
    }
