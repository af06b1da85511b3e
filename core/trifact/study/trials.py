"""Run trials. Each is a pure function of its cell and its index."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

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
    """The cell's `draw(index)` and the measure's function.

    They run on one BLAS thread, since the number of threads changes the last bits of a product.
    """
    draws, take, libraries = _loaded(kind, measure)
    with libraries.limit(limits=1):
        setting = kind.setting(cell)
        yield draws(cell.seed, setting, kind.chosen(setting)).draw, take


def run_trials(
    kind: Kind,
    measure: Measure,
    cell: Cell,
    start: int,
    stop: int,
    *,
    details: dict[str, Any] | None = None,
    watch: Callable[[int | None], None] = lambda _: None,
    until: float = math.inf,
) -> TrialBlock:
    """Trials start..stop-1. Whatever one raises is its error, and the rest go on.

    `watch` is told each index as its trial begins, and None as it ends. The block ends early once
    `time.monotonic()` has passed `until`, but holds at least one trial.
    """
    names = [*measure.statistics, CPU_SECONDS]
    rows, errors = list[list[float]](), dict[int, str]()
    with measuring(kind, measure, cell) as (draw, take):
        for index in range(start, stop):
            for attempt in range(1, ATTEMPTS + 1):
                try:
                    watch(index)
                    found = take(draw(index), details)
                    watch(None)
                except BaseException as error:
                    watch(None)
                    if isinstance(error, _MAY_PASS) and attempt < ATTEMPTS:
                        continue
                    found, errors[index] = {}, cause_of(error)
                break
            rows.append([found.get(name, math.nan) for name in names])
            if time.monotonic() > until:
                break
    table = np.array(rows, dtype=float).reshape(-1, len(names))
    seconds = table[:, -1].copy() if measure.timed else None
    return TrialBlock(start, np.ascontiguousarray(table[:, :-1]), errors, seconds)
