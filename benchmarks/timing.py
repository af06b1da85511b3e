"""Time rivals in one run, on one thread."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from statistics import median
from time import perf_counter
from typing import Any

from threadpoolctl import threadpool_limits


@dataclass(frozen=True)
class Timing:
    """The median time of a call, and what its last call returned."""

    seconds: float
    result: Any


def race(rivals: Mapping[str, Callable[[], Any]], repeats: int = 5) -> dict[str, Timing]:
    """Call each rival once to warm it, then in turns, so that a busy moment slows them all."""
    times: dict[str, list[float]] = {name: [] for name in rivals}
    results = {name: call() for name, call in rivals.items()}
    # The limit reaches only the libraries that the warming calls have loaded.
    with threadpool_limits(1):
        for _ in range(repeats):
            for name, call in rivals.items():
                start = perf_counter()
                results[name] = call()
                times[name].append(perf_counter() - start)
    return {name: Timing(median(times[name]), results[name]) for name in rivals}
