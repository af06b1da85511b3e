"""The units of scheduling: the work on one series, a piece of it, and a batch of pieces."""

from collections import deque
from dataclasses import dataclass, field

from trifact.study.parts import Cost, Measure
from trifact.study.trial_block import TrialBlock
from trifact_worker.tasks import Job


@dataclass(eq=False)
class Work:
    """One measure of one cell. An audit only runs stored trials again, to compare them."""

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
    arrived: dict[int, TrialBlock] = field(default_factory=dict)
    # Stored trials being run again: not yet back, of those not yet sent, and not yet committed.
    retries: set[int] = field(default_factory=set)
    unsent_retries: deque[int] = field(default_factory=deque)
    retried: list[TrialBlock] = field(default_factory=list)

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

    def contiguous(self) -> list[TrialBlock]:
        """The results that continue the stored trials without a gap."""
        blocks, end = [], self.stored
        for start in sorted(self.arrived):
            block = self.arrived[start]
            if start <= end < block.stop:
                blocks.append(block.between(end, block.stop))
                end = block.stop
        return blocks


@dataclass(frozen=True)
class Piece:
    """`strikes` counts the workers that its single trial has killed."""

    work: Work
    start: int
    stop: int
    strikes: int = 0

    @property
    def trials(self) -> int:
        return self.stop - self.start

    @property
    def is_needed(self) -> bool:
        work = self.work
        pending = self.stop > work.stored or self.start in work.retries
        return bool(work.wanted_by) and pending

    def split(self, at: int) -> list["Piece"]:
        """The parts before and from an index, without any that is empty."""
        parts = Piece(self.work, self.start, at), Piece(self.work, at, self.stop)
        return [part for part in parts if part.trials > 0]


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
