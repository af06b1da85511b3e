"""Count verdicts where the trials are run, so that no row has to travel or be stored."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from trifact.checks.check import Check, Verdicts
from trifact.checks.vocabulary import failed
from trifact.common.arrays import Flags, Integers
from trifact.inference.tally import COUNTS, Numbers
from trifact.study.cells import Cell
from trifact.study.kind import Kind
from trifact.study.trial_block import TrialBlock
from trifact.study.trials import run_trials

# A cell is given up when this many trials, its first, are errors in every check.
GIVE_UP_AFTER = 32
KEPT_VIOLATIONS = 20  # for each check at each point
KEPT_CAUSES = 20
_TRIALS_PER_PASS = 2**13

Cause = tuple[int, str, str]  # a trial, a measure and what went wrong


@dataclass(frozen=True)
class Counting:
    """What to count. With `by_trial`, the result can be cut at any trial, as a rule needs.

    `known_causes` are of trials that killed their worker, and are not run again.
    """

    checks: tuple[str, ...]
    fingerprint: str  # of their formulas
    points: tuple[Numbers, ...]
    by_trial: bool = False
    known_causes: tuple[Cause, ...] = ()


@dataclass(frozen=True)
class CountedBlock:
    """Trials start..stop-1. `counts` is points × checks × COUNTS, and `errors` counts error rows.

    `violating` has the first such trials, by the places of point and check. `bits` has a bit for
    each count and trial, then a row that marks the errors.
    """

    start: int
    stop: int
    counts: Integers
    errors: int
    causes: list[Cause]
    violating: dict[tuple[int, int], list[int]]
    bits: Any = None

    def _flags(self, rows: Any) -> Flags:
        flags: Flags = np.unpackbits(self.bits[rows], -1, self.stop - self.start).view(np.bool_)
        return flags

    @property
    def nbytes(self) -> int:
        return int(self.counts.nbytes + (0 if self.bits is None else self.bits.nbytes))

    def error_rows(self) -> Flags:
        return self._flags(-1)

    def verdicts(self, point: int, check: int) -> Verdicts:
        first = (point * self.counts.shape[1] + check) * len(COUNTS)
        return Verdicts(*self._flags(slice(first, first + len(COUNTS))))

    def until(self, stop: int) -> "CountedBlock":
        totals = replace(self, stop=stop)._flags(slice(None)).sum(axis=1)
        counts, causes = (
            totals[:-1].reshape(self.counts.shape),
            [c for c in self.causes if c[0] < stop],
        )
        violating = {key: [i for i in found if i < stop] for key, found in self.violating.items()}
        return CountedBlock(self.start, stop, counts, int(totals[-1]), causes, violating)


def count_trials(
    kind: Kind,
    cell: Cell,
    checks: Sequence[Check],
    counting: Counting,
    start: int,
    stop: int,
    *,
    watch: Callable[..., None] = lambda *_: None,
    until: float = math.inf,
) -> CountedBlock:
    """As `run_trials`, for only what the checks read. `watch` is also told the measure's name."""
    read = frozenset().union(*(check.statistics for check in checks))
    measures = [own for own in kind.measures.values() if not read.isdisjoint(own.statistics)]
    counts = np.zeros((len(counting.points), len(checks), len(COUNTS)), dtype=np.int64)
    errors, causes, violating = 0, list[Cause](), dict[tuple[int, int], list[int]]()
    by_trial, first, bits = counting.by_trial or start < GIVE_UP_AFTER, start, []
    while first < stop and (first == start or time.monotonic() <= until):
        end, columns, faults = min(first + _TRIALS_PER_PASS, stop), dict[str, Any](), list[Cause]()
        for measure in measures:

            def watch_own(index: int | None, name: str = measure.name) -> None:
                watch(index, name)

            known = [
                c for i, name, c in counting.known_causes if (i, name) == (first, measure.name)
            ]
            needed = read & measure.statistics.keys()
            block = (
                TrialBlock.failure(measure, first, known[0])
                if known
                else run_trials(
                    kind, measure, cell, first, end, needed=needed, watch=watch_own, until=until
                )
            )
            end, columns = block.stop, columns | block.columns(measure)
            faults += ((index, measure.name, cause) for index, cause in block.errors.items())
        columns = {name: column[: end - first] for name, column in columns.items()}
        is_error = np.any([columns[failed(measure.name)] for measure in measures], axis=0)
        errors += int(is_error.sum())
        causes = (causes + sorted(fault for fault in faults if fault[0] < end))[:KEPT_CAUSES]
        rows = []
        for at, numbers in enumerate(counting.points):
            scope = kind.vocabulary.scope(numbers, columns)
            for slot, check in enumerate(checks):
                verdicts = check.verdicts(scope)
                counts[at, slot] += [np.count_nonzero(flags) for flags in verdicts]
                if counts[at, slot, 0] and len(violating.get((at, slot), ())) < KEPT_VIOLATIONS:
                    indices = first + np.flatnonzero(verdicts.violations)[:KEPT_VIOLATIONS]
                    kept = violating.get((at, slot), []) + indices.tolist()
                    violating[at, slot] = kept[:KEPT_VIOLATIONS]
                rows += [np.packbits(np.array(verdicts), axis=1)] if by_trial else []
        # Only the last pass can be short, so the others fill whole bytes.
        bits += [np.vstack([*rows, np.packbits(is_error)])] if by_trial else []
        is_cut, first = end < min(first + _TRIALS_PER_PASS, stop), end
        if is_cut:
            break
    joined = np.hstack(bits) if by_trial else None
    return CountedBlock(start, first, counts, errors, causes, violating, joined)
