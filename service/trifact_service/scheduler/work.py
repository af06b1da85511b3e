"""The units of scheduling: the work on one series, a piece of it, and a batch of pieces."""

from collections import deque
from dataclasses import dataclass, field, replace
from typing import Any

from trifact.inference.tally import COUNTS
from trifact.study.counting import Cause, CountedBlock
from trifact.study.parts import Cost, Measure
from trifact.study.trial_block import TrialBlock
from trifact_worker.tasks import Block, Job

_BYTES_A_ROW = 600


def weight(block: Block) -> int:
    """Its memory, in rows."""
    return (
        1 + block.nbytes // _BYTES_A_ROW if isinstance(block, CountedBlock) else len(block.values)
    )


@dataclass(eq=False)
class Work:
    """One measure of one cell. An audit only runs stored trials again, to compare them.

    Where the job counts, this is one experiment's, and `stored` is how far its counts reach.
    """

    cell_id: int
    measure: Measure
    job: Job
    cost: Cost
    stored: int
    dispatched: int
    is_audit: bool = False
    seconds_per_trial: float = 0
    is_timed: bool = False
    wanted_by: set[str] = field(default_factory=set)
    arrived: dict[int, Any] = field(default_factory=dict)
    # Stored trials being run again: not yet back, of those not yet sent, and not yet committed.
    retries: set[int] = field(default_factory=set)
    unsent_retries: deque[int] = field(default_factory=deque)
    retried: list[TrialBlock] = field(default_factory=list)

    @property
    def weight_per_trial(self) -> float:
        if not (counting := self.job.counting):
            return 1
        bits = len(counting.points) * len(counting.checks) * len(COUNTS) * counting.by_trial
        return max(bits, 1) / 8 / _BYTES_A_ROW

    def is_past(self, start: int, stop: int) -> bool:
        """Rows can be cut to fit what is stored. Counts must begin exactly where it ends."""
        return start < self.stored if self.job.counting else stop <= self.stored

    def take(self, wanted: int, at_most: int) -> list["Piece"]:
        """Mark the next trials as dispatched: retries first, and then new ones."""
        if self.unsent_retries:
            count = min(at_most, len(self.unsent_retries))
            return [
                Piece(self, i, i + 1) for i in (self.unsent_retries.popleft() for _ in range(count))
            ]
        start, self.dispatched = self.dispatched, min(self.dispatched + at_most, wanted)
        return [Piece(self, start, self.dispatched)]

    def lacks(self, wanted: int) -> bool:
        return self.dispatched < wanted or bool(self.unsent_retries)

    def contiguous(self) -> list[Any]:
        """The results that continue the stored trials without a gap."""
        blocks, end = [], self.stored
        for start in sorted(self.arrived):
            block = self.arrived[start]
            if start == end or (start < end < block.stop and not self.job.counting):
                blocks.append(block if start == end else block.between(end, block.stop))
                end = block.stop
        return blocks


@dataclass(frozen=True)
class Piece:
    """`strikes` counts the workers that its single trial has killed.

    `causes` are the errors that such deaths have become, where the trial is only counted.
    """

    work: Work
    start: int
    stop: int
    strikes: int = 0
    causes: tuple[Cause, ...] = ()

    @property
    def job(self) -> Job:
        job = self.work.job
        if self.causes and job.counting:
            return replace(job, counting=replace(job.counting, known_causes=self.causes))
        return job

    @property
    def trials(self) -> int:
        return self.stop - self.start

    @property
    def is_needed(self) -> bool:
        work = self.work
        pending = not work.is_past(self.start, self.stop) or self.start in work.retries
        return bool(work.wanted_by) and pending

    def split(self, at: int) -> list["Piece"]:
        """The parts before and from an index, without any that is empty."""
        if not self.start < at < self.stop:
            return [self]
        return [Piece(self.work, self.start, at), Piece(self.work, at, self.stop)]


@dataclass(frozen=True)
class Batch:
    """One Ray task."""

    experiment: str
    pieces: tuple[Piece, ...]

    @property
    def trials(self) -> int:
        return sum(piece.trials for piece in self.pieces)

    @property
    def seconds(self) -> float:
        return sum(piece.trials * piece.work.seconds_per_trial for piece in self.pieces)

    @property
    def memory_bytes(self) -> int:
        return max(piece.work.cost.bytes for piece in self.pieces)

    @property
    def is_needed(self) -> bool:
        return any(piece.is_needed for piece in self.pieces)
