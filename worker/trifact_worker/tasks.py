"""What runs on a node. Ray sends these functions by name, so each node runs its own code."""

import time
from collections.abc import Sequence

from trifact.study import cells
from trifact.study.trial_block import TrialBlock

Range = tuple[cells.Cell, int, int]


def engine_version() -> int:
    """Every release keeps this name and signature: it is how versions tell each other apart."""
    return cells.ENGINE_VERSION


def run_batch(ranges: Sequence[Range]) -> list[tuple[TrialBlock, float]]:
    """Each range's trials, and the seconds that they took."""
    from trifact.study.trials import run_trials  # the scheduler imports this module, without Numba

    results = []
    for cell, start, stop in ranges:
        if cell.engine != engine_version():
            raise RuntimeError(f"it has engine version {engine_version()}, not {cell.engine}")
        began = time.perf_counter()
        results.append((run_trials(cell, start, stop), time.perf_counter() - began))
    return results
