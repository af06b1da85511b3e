"""What runs in a worker. These functions travel by name, so each node runs its own trifact."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from trifact.checks.check import Check
from trifact.common.errors import InputError
from trifact.inference.tally import fingerprint
from trifact.kinds.built_in import BUILT_IN
from trifact.plugins.plugin import Plugin, PluginError
from trifact.plugins.registering import registry_with
from trifact.plugins.sources import function_of
from trifact.study.cells import Cell
from trifact.study.counting import CountedBlock, Counting, count_trials
from trifact.study.kind import Kind
from trifact.study.parts import Measure
from trifact.study.selection import select_checks
from trifact.study.trial_block import TrialBlock
from trifact.study.trials import measuring, run_trials
from trifact.study.users_code import TrialFault, cause_of
from trifact_worker.watchdog import Watchdog

# A batch that was thought quicker hands back its remaining trials after this long.
LONGEST_BATCH_SECONDS = 2
_TRIES_FOR_KEYS = 20


@dataclass(frozen=True)
class Job:
    """One measure of one cell, or with `counting` its verdicts, and the plug-ins that it runs."""

    cell: Cell
    measure: str
    time_limit: float
    plugins: tuple[Plugin, ...] = ()
    counting: Counting | None = None

    def parts(self) -> tuple[Kind, Measure]:
        kind = registry_with(self.plugins).kind(self.cell.kind)
        return kind, kind.measure(self.measure)

    def load(self) -> tuple[Kind, Measure]:
        """Raises PluginError where this machine cannot load a plug-in."""
        for plugin in self.plugins:
            if plugin.source:  # the others are only declared, for a check that names them
                function_of(plugin)
        kind, measure = self.parts()
        if self.counting:
            _checks(kind, self.counting.checks, self.counting.fingerprint)
        return kind, measure

    def run(self, start: int, stop: int, **options: Any) -> "Block":
        kind, measure = self.parts()
        if not self.counting:
            return run_trials(kind, measure, self.cell, start, stop, **options)
        checks = _checks(kind, self.counting.checks, self.counting.fingerprint)
        return count_trials(kind, self.cell, checks, self.counting, start, stop, **options)


@lru_cache(maxsize=64)
def _checks(kind: Kind, ids: tuple[str, ...], expected: str) -> list[Check]:
    with suppress(InputError):
        if fingerprint(checks := select_checks(kind, ids)) == expected:
            return checks
    raise PluginError("its trifact has other formulas for the checks that it would count")


Range = tuple[Job, int, int]
Block = TrialBlock | CountedBlock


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
) -> list[tuple[Block, float]] | Unloadable:
    """Each range's trials and the seconds that they took, as far as `seconds` allow."""
    results = []
    with Watchdog(note, max(job.time_limit for job, _, _ in ranges)) as dog:
        for dog.position, (job, start, _) in enumerate(ranges):
            try:
                dog.watch(start)
                job.load()
            except (PluginError, TrialFault) as error:
                return Unloadable(dog.position, str(error))
            finally:
                dog.watch(None)
        until = time.monotonic() + seconds
        for dog.position, (job, start, stop) in enumerate(ranges):
            began = time.perf_counter()
            block = job.run(start, stop, watch=dog.watch, until=until)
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


def listed(note: str, job: Job, indices: Sequence[int]) -> list[TrialBlock]:
    """Trials that were only counted, with all their statistics."""
    with Watchdog(note, job.time_limit) as dog:
        parts = job.load()
        return [run_trials(*parts, job.cell, i, i + 1, watch=dog.watch) for i in indices]


def drawn_arrays(note: str, job: Job, index: int) -> dict[str, Any]:
    """The matrices of one trial, where its kind has any."""
    with Watchdog(note, job.time_limit) as dog, measuring(*job.load(), job.cell) as (draws, _):
        dog.watch(index)
        arrays: dict[str, Any] = getattr(draws.draw(index), "arrays", dict)()
    return arrays


def result_keys(note: str, job: Job) -> tuple[Any, ...]:
    """The keys that a user's kind returns, from its first trial that returns at all."""
    began = time.monotonic()
    with Watchdog(note, job.time_limit) as dog, measuring(*job.load(), job.cell) as (draws, take):
        for index in range(_TRIES_FOR_KEYS):
            try:
                dog.watch(index)
                return tuple(take(draws.draw(index), None))
            except BaseException as error:
                cause = cause_of(error)
            finally:
                dog.watch(None)
            if time.monotonic() - began > job.time_limit:
                break
    raise PluginError(cause)
