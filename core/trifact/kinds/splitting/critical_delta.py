"""The Δ below which each draw violates a check, so that a run can answer for smaller ones."""

import numpy as np

from trifact.common.arrays import Floats
from trifact.kinds.splitting.margins import Margins

_GRID, _HALVINGS = 24, 36


def critical_deltas(margins: Margins, table: Floats) -> Floats | None:
    """At most the run's own Δ.

    None if, on a grid, a smaller Δ mends some draw or changes which draws have a verdict.
    """
    if "delta" not in margins.check.names:
        return None
    own = margins.numbers["delta"]
    judged, before = margins.judged(margins.scope(table)), np.zeros(len(table), dtype=bool)
    low, step = np.zeros(len(table)), own / _GRID
    for delta in [*np.linspace(own, step, _GRID), 1e-6 * step]:
        scope = margins.scope(table, delta=delta)
        violated = margins.check.verdicts(scope).violations
        if (before & ~violated).any() or (margins.judged(scope) != judged).any():
            return None
        low[violated & ~before], before = delta, violated
    for _ in range(_HALVINGS):
        step /= 2
        low += step * margins.check.verdicts(margins.scope(table, delta=low + step)).violations
    return np.minimum(low, own)
