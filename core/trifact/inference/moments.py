"""Moments and quantiles of one statistic."""

import math
from typing import Any, Literal

import numpy as np

from trifact.common.arrays import Floats

QUANTILES = {"min": 0, "q01": 0.01, "q05": 0.05, "q25": 0.25, "median": 0.5}
QUANTILES |= {"q75": 0.75, "q95": 0.95, "q99": 0.99, "max": 1}
_LEVELS = np.array(list(QUANTILES.values()))


def quantiles(
    values: Floats, method: Literal["linear", "inverted_cdf"] = "linear"
) -> dict[str, float | None]:
    if not len(values):
        return dict.fromkeys(QUANTILES)
    ordered = np.sort(values)  # faster than selecting nine ranks among unsorted values
    with np.errstate(invalid="ignore"):
        found = np.quantile(ordered, _LEVELS, method=method)
    if np.isnan(found).any():  # nothing lies between a number and infinity
        found = np.where(np.isnan(found), np.quantile(ordered, _LEVELS, method="nearest"), found)
    return dict(zip(QUANTILES, found.tolist(), strict=True))


@np.errstate(invalid="ignore")
def summarise(column: Floats) -> dict[str, Any]:
    """Trials that did not measure the statistic are left out, and `count` says how many remain."""
    values = column[~np.isnan(column)]
    count = len(values)
    deviation = float(values.std(ddof=1)) if count > 1 else None
    return {
        "count": count,
        "infinite": int(np.isinf(values).sum()),
        "mean": float(values.mean()) if count else None,
        "std": deviation,
        "standard_error": None if deviation is None else deviation / math.sqrt(count),
        **quantiles(values),
    }
