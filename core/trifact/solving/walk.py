"""One Langevin walk, in rounds: wander, climb to the nearest summit, and try to make that exact."""

from itertools import cycle

import numpy as np

from trifact.common.arrays import Floats, Singles
from trifact.solving.coding import Candidate, Trace
from trifact.solving.langevin import Langevin
from trifact.solving.rotation import random_rotation
from trifact.solving.scores import Score
from trifact.solving.square import polish

SUMMIT_STEPS = 10
# Steps between two looks at where the walk has got to.
FIRST_ROUND, LONGEST_ROUND = 60, 400
# The best temperature depends a little on the data, so the rounds take turns.
WARMTHS = (1.0, 1.0, 0.85, 1.0, 1.15)


class Walk:
    """A walk that can pause. `ended` says that it is exact, or has come to rest."""

    def __init__(
        self,
        Z: Floats,
        singles: Singles,
        score: Score,
        s: int,
        rng: np.random.Generator,
        trace: Trace,
        start: Singles | None = None,
    ) -> None:
        self._Z, self._s, self._trace = Z, s, trace
        start = random_rotation(singles, rng) if start is None else start
        self._langevin, self._warmths = Langevin(singles, start, score, rng), cycle(WARMTHS)
        self._spent = 0
        self._last: Candidate | None = None
        self.ended = False

    def advance(self, steps: int) -> Candidate:
        """Where the walk ends, or else its best fit, within about `steps` more iterations."""
        trace, best = self._trace, None
        start = trace.iterations
        while True:
            spent = trace.iterations - start
            length = min(FIRST_ROUND + (self._spent + spent) // 2, LONGEST_ROUND, steps - spent)
            self._langevin.wander(length, next(self._warmths))
            trace.iterations += max(length, 0) + SUMMIT_STEPS
            W = self._langevin.summit(SUMMIT_STEPS).astype(np.float64)
            found = polish(self._Z, W, self._s, trace)
            at_rest = self._last is not None and found.agrees_with(self._last)
            self.ended = at_rest or (found.exact and _has_all_atoms(found))
            self._last = found
            if self.ended or best is None or found.beats(best):
                best = found
            if self.ended or trace.iterations - start >= steps:
                self._spent += trace.iterations - start
                return best


def _has_all_atoms(fit: Candidate) -> bool:
    """Any column can have k - 1 zeros, and with a loose s that can be enough for an exact fit."""
    return bool(np.count_nonzero(np.abs(fit.X) < 1e-6, axis=0).min() >= len(fit.D))
