"""What is left to run, and whose turn it is. All of this can be rebuilt from the database."""

from collections import Counter, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from trifact.study.cells import Cell
from trifact.study.trial_block import TrialBlock
from trifact_service.store.intake import WantedCell

BATCH_SECONDS = 0.2
MAX_BATCH_TRIALS = 5000
# Results wait in memory for earlier ones, and for the database. Past this many, work pauses.
MAX_WAITING_TRIALS = 500_000


@dataclass(eq=False)
class CellWork:
    id: int
    cell: Cell
    stored: int
    dispatched: int
    seconds_per_trial: float
    is_timed: bool = False
    wanted_by: set[str] = field(default_factory=set)
    arrived: dict[int, TrialBlock] = field(default_factory=dict)
    # Error rows being tried again: not yet back, of those not yet sent, and not yet committed.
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
    work: CellWork
    start: int
    stop: int

    @property
    def is_needed(self) -> bool:
        work = self.work
        pending = self.stop > work.stored or self.start in work.retries
        return bool(work.wanted_by) and pending


@dataclass(frozen=True)
class Batch:
    """One Ray task. `strikes` counts the workers that its single trial has killed."""

    experiment: str
    pieces: tuple[Piece, ...]
    strikes: int = 0

    @property
    def trials(self) -> int:
        return sum(piece.stop - piece.start for piece in self.pieces)

    @property
    def seconds(self) -> float:
        return sum(
            (piece.stop - piece.start) * piece.work.seconds_per_trial for piece in self.pieces
        )

    @property
    def memory_bytes(self) -> int:
        return max(piece.work.cell.memory_bytes for piece in self.pieces)

    @property
    def is_needed(self) -> bool:
        return any(piece.is_needed for piece in self.pieces)

    def halves(self) -> list["Batch"]:
        pieces = self.pieces
        if len(pieces) == 1:
            work, start, stop = pieces[0].work, pieces[0].start, pieces[0].stop
            pieces = (
                Piece(work, start, (start + stop) // 2),
                Piece(work, (start + stop) // 2, stop),
            )
        middle = len(pieces) // 2
        return [Batch(self.experiment, pieces[:middle]), Batch(self.experiment, pieces[middle:])]


@dataclass
class _Demand:
    revision: int
    wanted: dict[int, int]  # by cell id
    turns: deque[CellWork]
    slowness: float = 10  # time taken over time guessed; it starts high, so first batches are small


class Backlog:
    def __init__(self) -> None:
        self.cells: dict[int, CellWork] = {}
        self.demands: dict[str, _Demand] = {}  # least recently served first
        self.again: deque[Batch] = deque()
        self.with_results: set[CellWork] = set()
        self.waiting_trials = 0

    def add(self, id: str, revision: int, wanted: Iterable[WantedCell]) -> None:
        """Take on an experiment, or its new request. Work under way on its cells is kept."""
        earlier = self.demands.pop(id, None)
        demand = _Demand(revision, {}, deque())
        self.demands = {id: demand, **self.demands}
        for item in wanted:
            fresh = CellWork(item.id, item.cell, item.stored, item.stored, item.cell.rough_seconds)
            work = self.cells.setdefault(item.id, fresh)
            work.wanted_by.add(id)
            demand.wanted[item.id] = item.wanted
            demand.turns.append(work)
            work.unsent_retries.extend(index for index in item.retry if index not in work.retries)
            work.retries.update(item.retry)
        self._release(id, earlier.wanted.keys() - demand.wanted.keys() if earlier else ())

    def remove(self, id: str) -> None:
        self._release(id, self.demands.pop(id).wanted)

    def stop_cells(self, id: str, cell_ids: Iterable[int]) -> None:
        wanted = self.demands[id].wanted
        wanted.update((cell_id, 0) for cell_id in cell_ids if cell_id in wanted)

    def _release(self, id: str, cell_ids: Iterable[int]) -> None:
        for cell_id in cell_ids:
            work = self.cells[cell_id]
            work.wanted_by.discard(id)
            if not work.wanted_by:
                del self.cells[cell_id]
                self.mark_stored(work, work.dispatched)
                self.with_results.discard(work)

    @property
    def has_work(self) -> bool:
        return bool(self.again) or any(demand.turns for demand in self.demands.values())

    def next_batch(self, memory: int, running: Counter[str]) -> Batch | None:
        """A batch that fits in `memory`: a repeat if any, else from whoever has least running."""
        for _ in range(len(self.again)):
            batch = self.again.popleft()
            if batch.is_needed and batch.memory_bytes <= memory:
                return batch
            if batch.is_needed:
                self.again.append(batch)
        if self.waiting_trials > MAX_WAITING_TRIALS:
            return None
        for id in sorted(self.demands, key=running.__getitem__):
            if pieces := self._take(self.demands[id], memory):
                self.demands[id] = self.demands.pop(id)
                return Batch(id, pieces)
        return None

    def _take(self, demand: _Demand, memory: int) -> tuple[Piece, ...]:
        """Cells take turns, and small ones share a batch."""
        pieces: list[Piece] = []
        seconds, room = BATCH_SECONDS, MAX_BATCH_TRIALS
        for _ in range(len(demand.turns)):
            work = demand.turns[0]
            if not work.is_timed:
                work.seconds_per_trial = demand.slowness * work.cell.rough_seconds
            affordable = min(int(seconds / work.seconds_per_trial), room)
            if pieces and affordable < 1:
                break
            demand.turns.popleft()
            wanted = demand.wanted[work.id]
            if work.lacks(wanted) and work.cell.memory_bytes <= memory:
                taken = work.take(wanted, max(affordable, 1))
                count = sum(piece.stop - piece.start for piece in taken)
                pieces += taken
                seconds, room = seconds - count * work.seconds_per_trial, room - count
            if work.lacks(wanted):
                demand.turns.append(work)
        return tuple(pieces)

    def learn_speed(self, batch: Batch, seconds: Sequence[float]) -> None:
        guessed = 0.0
        for piece, taken in zip(batch.pieces, seconds, strict=True):
            count = piece.stop - piece.start
            piece.work.seconds_per_trial, piece.work.is_timed = max(taken / count, 1e-6), True
            guessed += count * piece.work.cell.rough_seconds
        if demand := self.demands.get(batch.experiment):
            demand.slowness = max(sum(seconds) / guessed, 0.01)

    def receive(self, piece: Piece, block: TrialBlock) -> None:
        if not piece.is_needed:
            return
        work = piece.work
        if piece.stop <= work.stored:
            work.retries.remove(piece.start)
            work.retried.append(block.between(piece.start, piece.start + 1))
        elif (rival := work.arrived.get(block.start)) is None or rival.stop < block.stop:
            self.waiting_trials += block.stop - (rival.stop if rival else block.start)
            work.arrived[block.start] = block
        self.with_results.add(work)

    def mark_stored(self, work: CellWork, stop: int) -> None:
        work.stored = stop
        for start in [start for start, block in work.arrived.items() if block.stop <= stop]:
            self.waiting_trials -= len(work.arrived.pop(start).values)
