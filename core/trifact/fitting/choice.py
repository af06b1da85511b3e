"""Choose k and s by the error on entries that the fit did not see."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from trifact.common.arrays import Floats
from trifact.solving.search import Budget

Sizes = tuple[int, tuple[int, int]]

# For the search for atoms at each of the many sizes that are tried.
TRYING = Budget(langevin=200, overcomplete=20)
# Two errors tie within a standard error of their difference, but only within this share of what
# the factors gain over offsets alone. Within LEAST_TIE of the error they always do.
TIE, LEAST_TIE = 0.02, 0.0005
# A curve is called flat as far as it stays within this share of its least value.
FLAT = 0.01
# Relative errors below this are rounding, and equal.
ROUNDED = 1e-9


@dataclass(frozen=True)
class Tried:
    k: int
    sparsity: tuple[int, int]
    error: float


@dataclass(frozen=True)
class Validation:
    """Root mean squared errors, in the units of R.

    `held_out` is that of a fit like this one on `entries` entries which it did not see, `offsets`
    that of row and column offsets alone on the same entries, and `fitted` that of this fit on all
    known entries. `curve` has the held-out error at each size that was tried.
    """

    entries: int
    held_out: float
    offsets: float
    fitted: float
    curve: tuple[Tried, ...]

    def times(self, unit: float) -> "Validation":
        """That of the same fit of unit · R."""
        curve = tuple(replace(tried, error=tried.error * unit) for tried in self.curve)
        held_out, offsets, fitted = (unit * e for e in (self.held_out, self.offsets, self.fitted))
        return Validation(self.entries, held_out, offsets, fitted, curve)

    def near_best(self) -> list[Tried]:
        least = min((tried.error for tried in self.curve), default=0)
        return [tried for tried in self.curve if tried.error <= (1 + FLAT) * least]


@dataclass
class SizeSearch:
    """`squares(k, sparsity)` gives the squared error of each held-out unit, an entry or a row.

    `size` is the norm of the held-out entries, and `baseline` that of what offsets leave of them.
    """

    squares: Callable[[int, tuple[int, int]], Floats]
    size: float
    baseline: float
    seen: dict[Sizes, Floats] = field(default_factory=dict)

    def choose(self, k: int | None, sparsity: tuple[int, int] | None, most: int) -> Sizes:
        """The given sizes, and for each None the least that ties with the best. k ≤ `most`."""
        if sparsity:
            least = max(sparsity)
            return self._along(lambda k: (k, sparsity), k or least, k or most)
        rank, dense = self._along(lambda k: (k, (k, k)), k or 1, k or most)
        sizes = self._along(lambda s: (rank, (s, s)), 1, rank)
        if k or self.error(sizes) > (1 - FLAT) * self.error((rank, dense)):
            return sizes
        # Sparse rows overfit less than dense ones here, and so may bear more components.
        return self._along(lambda k: (k, sizes[1]), rank, most)

    def error(self, sizes: Sizes) -> float:
        """The norm of the held-out residual."""
        if sizes not in self.seen:
            self.seen[sizes] = self.squares(*sizes)
        return max(float(np.sqrt(self.seen[sizes].sum())), ROUNDED * self.size)

    def curve(self, entries: int) -> tuple[Tried, ...]:
        return tuple(
            Tried(*sizes, float(np.sqrt(squares.sum() / entries)))
            for sizes, squares in sorted(self.seen.items())
        )

    def _along(self, sizes: Callable[[int], Sizes], low: int, high: int) -> Sizes:
        """Double until the curve has clearly turned, then bisect where it is steep."""
        tried = [low]

        def best() -> int:
            least = min((sizes(x) for x in tried), key=self.error)
            return min(x for x in tried if self._ties(sizes(x), least))

        def steep(x: int) -> bool:
            return self.error(sizes(x)) > (1 + FLAT) * self.error(sizes(best()))

        while tried[-1] < high and self.error(sizes(tried[-1])) > ROUNDED * self.size:
            if all(x > best() and steep(x) for x in tried[-2:]):
                break
            tried.append(min(2 * tried[-1], high))
        while True:
            x = best()
            below = max((other for other in tried if other < x), default=x)
            above = min((other for other in tried if other > x), default=x)
            gaps = [other for other in (below, above) if abs(x - other) > 1]
            if not gaps or not (steep(below) or steep(above)):
                return sizes(x)
            tried.append((x + gaps[0]) // 2)

    def _ties(self, sizes: Sizes, best: Sizes) -> bool:
        error, least = self.error(sizes), self.error(best)
        differences = self.seen[sizes] - self.seen[best]
        spread = np.sqrt(len(differences)) * differences.std() / (2 * least + 1e-300)
        return error - least <= max(min(spread, TIE * (self.baseline - least)), LEAST_TIE * least)
