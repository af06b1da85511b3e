"""The range that a search covers, and the values in it that are worth trying."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise

# A step is never narrowed past this share of its place, or of the range.
_FINEST = 1e-5


@dataclass(frozen=True)
class Span:
    """Both ends are included."""

    low: float
    high: float
    is_whole: bool

    @property
    def is_geometric(self) -> bool:
        return 0 < 8 * self.low <= self.high

    def place(self, value: float) -> float:
        """From 0 at the low end to 1 at the high end, by ratios where the range is wide."""
        if self.is_geometric:
            return math.log(value / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low or 1)

    def value_at(self, place: float) -> float:
        if self.is_geometric:
            return float(self.low * (self.high / self.low) ** place)
        return self.low + place * (self.high - self.low)

    def gap(self, first: float, second: float) -> float:
        return abs(self.place(second) - self.place(first))

    def between(self, first: float, second: float) -> float | None:
        """A value of few digits near the middle, or None where there is no room for one."""
        low, high = sorted((first, second))
        width = self.high - self.low
        finest = _FINEST * min(max(-low, high, 1e-7 * width), width)
        if high - low <= (1 if self.is_whole else finest):
            return None
        middle = self.value_at((self.place(low) + self.place(high)) / 2)
        if low == 0 and high < width / 16:  # the crossing may be many powers of ten away
            middle = high / 16
        slack = min(middle - low, high - middle) / 8
        digits = -math.ceil(math.log10(max(-low, high)))
        while abs(round(middle, digits) - middle) > slack:
            digits += 1
        value = round(middle, digits) + 0.0
        if self.is_whole:
            return int(min(max(round(value), low + 1), high - 1))
        return value if low < value < high else None

    def scan(self, halvings: int) -> list[float]:
        """Evenly placed values, which include those of every coarser scan."""
        values = sorted({self.low, self.high})
        for _ in range(halvings):
            middles = (self.between(*ends) for ends in pairwise(values))
            values = sorted([*values, *(value for value in middles if value is not None)])
        return values

    def clipped(self, is_possible: Callable[[float], bool]) -> "Span | None":
        """Without the impossible values at either end. None if a scan finds no other."""
        if is_possible(self.low) and is_possible(self.high):
            return self
        possible = list(filter(is_possible, self.scan(5)))
        if not possible:
            return None

        def edge(inside: float, outside: float) -> float:
            while (middle := self.between(inside, outside)) is not None:
                inside, outside = (middle, outside) if is_possible(middle) else (inside, middle)
            return inside

        return replace(self, low=edge(possible[0], self.low), high=edge(possible[-1], self.high))
