"""A check as a function of Δ. Nothing here knows which check it is, or assumes it monotone."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from trifact.common.arrays import Integers
from trifact.inference.intervals import interval
from trifact.inference.tally import ERRORS, UNDEFINED, VIOLATIONS

# Counts of shape (deltas, COUNTS) for one check in one cell.
CountsAt = Callable[[Sequence[float]], Integers]

# Steps of 0.005, and finer ones towards both ends.
_EDGE = np.geomspace(1e-6, 0.02, 26)
SEARCH_GRID = np.unique(np.r_[_EDGE, np.linspace(0.025, 0.975, 191), 1 - _EDGE].round(12)).tolist()
_RELATIVE_PRECISION = 1e-5
_DELTAS_PER_PASS = 32


def smallest_delta(
    counts_at: CountsAt, trials: int, share: float, method: str
) -> dict[str, float | None]:
    """The least Δ at which the bound holds in `share` of all trials, and its interval.

    An undefined trial does not hold. The interval inverts the band around the share that holds:
    its ends are where the band's upper and its lower edge first reach the share. A value is None
    where no Δ reaches it.
    """

    @cache
    def shares_at(deltas: tuple[float, ...]) -> np.ndarray:
        held = trials - counts_at(deltas)[:, [VIOLATIONS, UNDEFINED, ERRORS]].sum(axis=1)
        return np.array([held / max(trials, 1), *interval(held, trials, method)[::-1]])

    shares = np.empty((3, 0))
    for start in range(0, len(SEARCH_GRID), _DELTAS_PER_PASS):
        step = tuple(SEARCH_GRID[start : start + _DELTAS_PER_PASS])
        shares = np.hstack([shares, shares_at(step)])
        if shares[2].max() >= share:
            break

    def first_reaching(curve: int) -> float | None:
        reached = shares[curve] >= share
        if not reached.any():
            return None
        first = int(reached.argmax())
        low, high = SEARCH_GRID[max(first - 1, 0)], SEARCH_GRID[first]
        while high - low > _RELATIVE_PRECISION * high:
            middle = (low + high) / 2
            low, high = (low, middle) if shares_at((middle,))[curve, 0] >= share else (middle, high)
        return high

    found = {
        name: first_reaching(curve) for curve, name in enumerate(("delta", "ci_low", "ci_high"))
    }
    return found | {"best_share": None if found["delta"] else float(shares[0].max())}
