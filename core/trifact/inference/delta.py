"""A check as a function of Δ. Nothing here knows which check it is, or assumes it monotone."""

from collections.abc import Callable, Sequence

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

    def shares_at(deltas: Sequence[float]) -> np.ndarray:
        held = trials - counts_at(deltas)[:, [VIOLATIONS, UNDEFINED, ERRORS]].sum(axis=1)
        return np.array([held / max(trials, 1), *interval(held, trials, method)[::-1]])

    shares = np.empty((3, 0))
    for start in range(0, len(SEARCH_GRID), _DELTAS_PER_PASS):
        shares = np.hstack([shares, shares_at(SEARCH_GRID[start : start + _DELTAS_PER_PASS])])
        if shares[2].max() >= share:
            break

    # The three curves are bisected together, since each pass over the trials has a fixed cost.
    firsts = {curve: int(own.argmax()) for curve, own in enumerate(shares >= share) if own.any()}
    ends = {curve: [SEARCH_GRID[max(at - 1, 0)], SEARCH_GRID[at]] for curve, at in firsts.items()}
    while middles := {
        curve: (low + high) / 2
        for curve, (low, high) in ends.items()
        if high - low > _RELATIVE_PRECISION * high
    }:
        reached = shares_at(deltas := sorted(set(middles.values()))) >= share
        for curve, middle in middles.items():
            ends[curve][int(reached[curve, deltas.index(middle)])] = middle

    names = "delta", "ci_low", "ci_high"
    found = {name: ends[curve][1] if curve in ends else None for curve, name in enumerate(names)}
    return found | {"best_share": None if found["delta"] else float(shares[0].max())}
