"""Lower the shrinkage sweep by sweep, for as long as that pays."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from trifact.common.arrays import Floats
from trifact.fitting.completion.observations import Observations, Positions
from trifact.fitting.completion.shrunk import DORMANT, Shrunk

# The shrinkage falls by at least this factor a sweep, and faster where the error does.
EASING, FASTEST = 0.88, 0.02
FIRST_RANK = 48
MAX_SWEEPS, SETTLING_SWEEPS = 300, 3
# A dense fit that has come down to this share of its first error goes on only while it is quick.
MOST_GAINED = 0.3
# Relative errors: one at which entries count as met, and one at which nothing is left to gain.
MET, CONVERGED = 1e-10, 3e-15


@dataclass(frozen=True)
class Judge:
    """Entries that a fit must predict. `size` is the root mean square of all known entries,
    beside which an error is rounding, and `tick` sees the fit after each sweep."""

    positions: Positions
    values: Floats
    size: float
    tick: Callable[[Shrunk], object]

    def squares(self, fit: Shrunk) -> Floats:
        return (fit.at(self.positions) - self.values) ** 2

    def error(self, fit: Shrunk) -> float:
        return self.error_of(fit.at(self.positions))

    def error_of(self, predictions: Floats | float) -> float:
        return float(np.sqrt(np.mean((predictions - self.values) ** 2)))

    def is_met(self, fit: Shrunk) -> bool:
        return self.error(fit) <= MET * self.size

    def dense_fit(self, data: Observations, most: int, rng: np.random.Generator) -> Shrunk:
        """The best fit of at most this rank. The rank doubles when its last component is strong."""

        def step(fit: Shrunk, factor: float) -> Shrunk:
            rank = len(fit.strengths)
            if rank < most and (not rank or fit.strengths[-1] > fit.shrinkage):
                fit = fit.widened(min(max(2 * rank, FIRST_RANK), most), rng)
            return fit.swept(min(factor, fit.most_missing / fit.shrinkage), DORMANT)

        fit = Shrunk.start(data, min(FIRST_RANK, most), rng).swept(1, DORMANT)
        # A few entries can rise by chance while the fit still improves.
        overshoot = 0.0015 + 5 / len(self.values)
        most_gained = MOST_GAINED * self.error(fit)
        fit = self._follow(fit, step, 0.01, patience=15, overshoot=overshoot, goal=most_gained)
        if self.error(fit) <= most_gained:
            # With few entries the rest can be very slow, and sparse fits need none of it.
            fit = self._follow(fit, step, 0.35, patience=15, overshoot=overshoot)
        return fit if self.is_met(fit) else self._settled(fit)

    def eased(self, fit: Shrunk, gain: float, patience: int) -> Shrunk:
        """The best fit on from here, until `patience` sweeps gain less than this share."""
        before, fit = self.error(fit), fit.swept()
        self.tick(fit)
        idle = self.error(fit) >= (1 - gain) * before
        return self._follow(fit, Shrunk.swept, gain, patience - idle)

    def converged(self, fit: Shrunk) -> Shrunk:
        """With the shrinkage taken away for as long as the error falls geometrically."""

        def step(fit: Shrunk, factor: float) -> Shrunk:
            return fit.swept(min(factor, 0.5))

        return self._follow(fit, step, gain=0.15, patience=4, goal=CONVERGED * self.size)

    def _settled(self, fit: Shrunk) -> Shrunk:
        """A fit lags behind a falling shrinkage, and would overfit if it caught up. So go back."""

        def at(fit: Shrunk, factor: float) -> Shrunk:
            for sweep in range(SETTLING_SWEEPS):
                fit = fit.swept(1 if sweep else factor, DORMANT)
                self.tick(fit)
            return fit

        best = at(fit, 1 / EASING)
        while self.error(firmer := at(best, 1 / EASING)) < (1 - 1e-4) * self.error(best):
            best = firmer
        return best

    def _follow(
        self,
        fit: Shrunk,
        step: Callable[[Shrunk, float], Shrunk],
        gain: float,
        patience: int,
        overshoot: float = np.inf,
        goal: float | None = None,
    ) -> Shrunk:
        """The best fit met. It also ends once the error is `overshoot` above the least."""
        best, least = fit, self.error(fit)
        error, factor, to_beat, idle = least, EASING, least, 0
        floor = MET * self.size if goal is None else goal
        for _ in range(MAX_SWEEPS):
            if idle >= patience or least <= floor or error > (1 + overshoot) * least:
                break
            fit = step(fit, factor)
            self.tick(fit)
            before, error = error, self.error(fit)
            factor = float(np.clip((error / before) ** 1.5, FASTEST, EASING))
            if error < least:
                best, least = fit, error
            to_beat, idle = (error, 0) if error < (1 - gain) * to_beat else (to_beat, idle + 1)
        return best
