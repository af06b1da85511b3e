"""What runs in a worker. These functions travel by name, so each node runs its own trifact."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from trifact.kinds.built_in import BUILT_IN
from trifact.plugins.plugin import Plugin, PluginError
from trifact.plugins.registering import registry_with
from trifact.plugins.sources import function_of
from trifact.study.cells import Cell
from trifact.study.kind import Kind
from trifact.study.parts import Measure
from trifact.study.trial_block import TrialBlock
from trifact.study.trials import measuring, run_trials
from trifact.study.users_code import TrialFault, cause_of
from trifact_worker.watchdog import Watchdog

# A batch that was thought quicker hands back its remaining trials after this long.
LONGEST_BATCH_SECONDS = 2
_TRIES_FOR_KEYS = 20


@dataclass(frozen=True)
class Job:
    """One measure of one cell, with the plug-ins that it runs."""

    cell: Cell
    measure: str
    time_limit: float
    plugins: tuple[Plugin, ...] = ()

    def parts(self) -> tuple[Kind, Measure]:
        kind = registry_with(self.plugins).kind(self.cell.kind)
        return kind, kind.measure(self.measure)

    def load(self) -> tuple[Kind, Measure]:
        """Raises PluginError where this machine cannot load a plug-in."""
        for plugin in self.plugins:
            function_of(plugin)
        return self.parts()


Range = tuple[Job, int, int]


@dataclass(frozen=True)
class Unloadable:
    """The node cannot load one of the plug-ins of the range at `position`."""

    position: int
    cause: str


def engine_version() -> str:
    """Every release keeps this name and signature: it is how versions tell each other apart."""
    return BUILT_IN.edition


def run_batch(
    note: str, ranges: Sequence[Range], seconds: float = LONGEST_BATCH_SECONDS
) -> list[tuple[TrialBlock, float]] | Unloadable:
    """Each range's trials and the seconds that they took, as far as `seconds` allow."""
    results = []
    with Watchdog(note, max(job.time_limit for job, _, _ in ranges)) as dog:
        loaded = []
        for dog.position, (job, start, _) in enumerate(ranges):
            try:
                dog.watch(start)
                loaded.append(job.load())
            except (PluginError, TrialFault) as error:
                return Unloadable(dog.position, str(error))
            finally:
                dog.watch(None)
        until = time.monotonic() + seconds
        for dog.position, (job, start, stop) in enumerate(ranges):
            parts, began = loaded[dog.position], time.perf_counter()
            block = run_trials(*parts, job.cell, start, stop, watch=dog.watch, until=until)
            results.append((block, time.perf_counter() - began))
            if time.monotonic() > until:
                break
    return results


def replay(note: str, job: Job, index: int) -> tuple[TrialBlock, dict[str, Any]]:
    """One trial, and what is too large to store: estimates, curves, sampled pairs."""
    details: dict[str, Any] = {}
    with Watchdog(note, job.time_limit) as dog:
        parts = job.load()
        block = run_trials(*parts, job.cell, index, index + 1, details=details, watch=dog.watch)
    return block, details


def drawn_arrays(note: str, job: Job, index: int) -> dict[str, Any]:
    """The matrices of one trial, where its kind has any."""
    with Watchdog(note, job.time_limit) as dog, measuring(*job.load(), job.cell) as (draw, _):
        dog.watch(index)
        arrays: dict[str, Any] = getattr(draw(index), "arrays", dict)()
    return arrays


def result_keys(note: str, job: Job) -> tuple[Any, ...]:
    """The keys that a user's kind returns, from its first trial that returns at all."""
    began = time.monotonic()
    with Watchdog(note, job.time_limit) as dog, measuring(*job.load(), job.cell) as (draw, take):
        for index in range(_TRIES_FOR_KEYS):
            try:
                dog.watch(index)
                return tuple(take(draw(index), None))
            except BaseException as error:
                cause = cause_of(error)
            finally:
                dog.watch(None)
            if time.monotonic() - began > job.time_limit:
                break
    raise PluginError(cause)
