"""The values that a search has tried, and the side of the level on which each is shown to lie.

A value is tested at a few numbers of trials, each about twice the last, up to the cap. The early
tests are strict, so that nearly all of its chance of error is left for the last. Only a value
whose rate is close to the level can be misjudged, and only in one direction. So the close values
share the 5% by Bonferroni's inequality, which holds whether or not they share their draws.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import Any, NamedTuple

from trifact.checks.vocabulary import failed
from trifact.inference.intervals import ALPHA, clopper_pearson
from trifact.inference.splitting_runs import SPLITTING, rare_rate

BELOW, UNDECIDED, ABOVE = -1, 0, 1
ONE_ERROR = 0.32  # the alpha of an interval that reaches one standard error each way

_FIRST_TRIALS, _FIRST_RUNS = 8, 4
_BLANK_AFTER = 32  # trials without a verdict
# One-sided chances of error: of one value's early tests together, and of all the last tests.
_EARLY_ERROR, _LAST_ERROR = 0.002, 0.04
_FEWEST_SHARES = 5


class Probe(NamedTuple):
    """What is known at one value. `limits(alpha)` is a two-sided interval for its rate."""

    trials: int
    rate: float | None
    limits: Callable[[float], tuple[float, float]]
    errors: int = 0


IMPOSSIBLE = Probe(_BLANK_AFTER, None, lambda _: (0, 1))


def counted_probe(trials: int, violations: int, undefined: int = 0, errors: int = 0) -> Probe:
    """An error counts as held in the lower limit, and as violated in the upper."""
    defined = trials - undefined
    rate = violations / (defined - errors) if defined > errors else None
    return Probe(trials, rate, partial(_limits, violations, errors, defined), errors)


@lru_cache(maxsize=2**16)  # every round asks again about the values that it leaves alone
def _limits(violations: int, errors: int, trials: int, alpha: float) -> tuple[float, float]:
    low, high = clopper_pearson([violations, violations + errors], trials, alpha)
    return float(low[0]), float(high[1])


def runs_probe(columns: Mapping[str, Any], level: float) -> Probe:
    """From a cell's splitting runs. Those that fell short still count, if they passed `level`."""
    errors = columns[failed(SPLITTING)]
    runs = {name: column[~errors] for name, column in columns.items()}
    found = rare_rate(runs)
    if found.outcome == "impossible":
        return Probe(len(errors), 0.0, lambda _: (0, 0))

    def limits(alpha: float) -> tuple[float, float]:
        _, _, low, high, _ = rare_rate(runs, alpha)
        return low or 0, 1 if high is None else high

    fell_below = found.rate is None and limits(ALPHA)[1] < level
    return Probe(len(errors), 0.0 if fell_below else found.rate, limits)


class Stretch(NamedTuple):
    """Undecided values, between decided ones. None stands for an end of the range."""

    left: float | None
    inner: list[float]
    right: float | None


@dataclass(frozen=True)
class Survey:
    """All that one search knows."""

    probes: Mapping[float, Probe]
    level: float
    cap: int
    counts_runs: bool = False

    @cached_property
    def ladder(self) -> list[int]:
        """The numbers of trials at which a value is tested."""
        sizes, first = [self.cap], _FIRST_RUNS if self.counts_runs else _FIRST_TRIALS
        while sizes[0] >= 2 * first - 1:
            sizes.insert(0, -(-sizes[0] // 2))
        return sizes

    @cached_property
    def last_error(self) -> float:
        """The one-sided chance of error in a test at the cap."""
        close = sum(
            not self._early[value] and probe.trials >= self.cap and probe.rate is not None
            for value, probe in self.probes.items()
        )
        return _LAST_ERROR / max(close, _FEWEST_SHARES)

    @cached_property
    def sides(self) -> dict[float, int]:
        """In order of value."""
        tested = {
            value: self._early[value]
            or (self._side(probe, self.last_error) if probe.trials >= self.cap else UNDECIDED)
            for value, probe in sorted(self.probes.items())
        }
        judged = [(value, side) for value, side in tested.items() if self.leaning(value)]
        lucky = [*self._lucky(judged), *self._lucky(judged[::-1])]
        return tested | dict.fromkeys(lucky, UNDECIDED)

    def _lucky(self, judged: list[tuple[float, int]]) -> Iterator[float]:
        """Values just past a crossing whose rates are like that of an undecided one further on.

        Their verdicts may be chance, so they get more trials, or else stay inside the interval.
        """
        last, past, doubted = UNDECIDED, list[float](), list[float]()
        for value, side in judged:
            if not side:
                if self.probes[value].trials >= self.cap and self._are_alike(value, *past):
                    doubted = past.copy()
                continue
            if side == last:
                yield from doubted
                past += [value] * bool(past)
            else:
                past = [value] * bool(last)
            last, doubted = side, []

    def _are_alike(self, *values: float) -> bool:
        lows, highs = zip(*(self.probes[value].limits(ALPHA) for value in values), strict=True)
        return max(lows) <= min(highs)

    @cached_property
    def _early(self) -> dict[float, int]:
        error = _EARLY_ERROR / len(self.ladder)
        return {value: self._side(probe, error) for value, probe in self.probes.items()}

    def _side(self, probe: Probe, error: float) -> int:
        if probe.rate is None:
            return UNDECIDED
        low, high = probe.limits(2 * error)
        return ABOVE if low > self.level else BELOW if high < self.level else UNDECIDED

    def leaning(self, value: float) -> int:
        """The side of the observed rate, however uncertain."""
        rate = self.probes[value].rate
        return UNDECIDED if rate is None else ABOVE if rate > self.level else BELOW

    def needs_trials(self, value: float) -> bool:
        probe = self.probes[value]
        enough = self.cap if probe.rate is not None else min(self.cap, _BLANK_AFTER)
        return not self.sides[value] and probe.trials < enough

    def stretches(self) -> Iterator[Stretch]:
        left, inner = None, list[float]()
        for value, side in self.sides.items():
            if side:
                yield Stretch(left, inner, value)
                left, inner = value, []
            else:
                inner.append(value)
        yield Stretch(left, inner, None)

    def is_crossed(self, stretch: Stretch) -> bool:
        left, _, right = stretch
        return left is not None and right is not None and self.sides[left] != self.sides[right]
