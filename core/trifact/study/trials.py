"""Run trials. Each is a pure function of its cell and its index."""

import math
import time
from collections.abc import Callable, Iterator, Set
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from trifact.common.arrays import Floats
from trifact.study.cells import Cell
from trifact.study.kind import Kind
from trifact.study.parts import CPU_SECONDS, Measure
from trifact.study.trial_block import TrialBlock
from trifact.study.users_code import cause_of

ATTEMPTS = 3  # a fault that may pass makes an error row when it has come this often
_MAY_PASS = (MemoryError, OSError)


@lru_cache(maxsize=64)
def _loaded(kind: Kind, measure: Measure) -> tuple[Any, Any, ThreadpoolController]:
    # The controller comes last, because it sees only the BLAS libraries that are already loaded.
    return kind.draws.load(), measure.code.load(), ThreadpoolController()


@contextmanager
def measuring(kind: Kind, measure: Measure, cell: Cell) -> Iterator[tuple[Any, Any]]:
    """The cell's draws and the measure's function.

    They run on one BLAS thread, since the number of threads changes the last bits of a product.
    """
    draws, take, libraries = _loaded(kind, measure)
    with libraries.limit(limits=1):
        setting = kind.setting(cell)
        yield draws(cell.seed, setting, kind.chosen(setting)), take


def run_trials(
    kind: Kind,
    measure: Measure,
    cell: Cell,
    start: int,
    stop: int,
    *,
    needed: Set[str] | None = None,
    details: dict[str, Any] | None = None,
    watch: Callable[[int | None], None] = lambda _: None,
    until: float = math.inf,
) -> TrialBlock:
    """Trials start..stop-1. Whatever one raises is its error, and the rest go on.

    Statistics that are not `needed` may be left as NaN. `watch` is told the index with which some
    trials begin, and None as they end. The block ends early once `time.monotonic()` has passed
    `until`, but holds at least one trial.
    """
    names, needed = [*measure.statistics, CPU_SECONDS], needed or measure.statistics.keys()
    rows, errors = list[Any](), dict[int, str]()

    def one_trial(index: int) -> list[float]:
        for attempt in range(1, ATTEMPTS + 1):
            try:
                watch(index)
                found = take(draws.draw(index), details)
                watch(None)
            except BaseException as error:
                watch(None)
                if isinstance(error, _MAY_PASS) and attempt < ATTEMPTS:
                    continue
                found, errors[index] = {}, cause_of(error)
            break
        return [found.get(name, math.nan) for name in names]

    def together(indices: range) -> Floats:
        try:
            watch(indices[0])
            found = shortcut(draws.bundle(indices), needed)
            watch(None)
        except BaseException:  # alone, each says what is wrong with it
            watch(None)
            return np.array([one_trial(index) for index in indices], dtype=float)
        missing = np.full(len(indices), math.nan)
        return np.array([found.get(name, missing) for name in names], dtype=float).T

    with measuring(kind, measure, cell) as (draws, take):
        shortcut: Any = measure.shortcut(needed) if details is None else None
        step = draws.at_once if shortcut else 0
        for first in range(start, stop, step or 1):
            rows.append(
                together(range(first, min(first + step, stop))) if step else one_trial(first)
            )
            if time.monotonic() > until:
                break
    table = np.concatenate(rows) if step and rows else np.array(rows, float).reshape(-1, len(names))
    seconds = table[:, -1].copy() if measure.timed else None
    return TrialBlock(start, np.ascontiguousarray(table[:, :-1]), errors, seconds)
