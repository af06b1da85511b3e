"""What is left to run, and whose turn it is. All of this can be rebuilt from the database."""

from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field

from trifact.study.trial_block import TrialBlock
from trifact_service.scheduler.work import Batch, Piece, Work, weight
from trifact_service.store.intake import Wanted
from trifact_worker.tasks import Block

BATCH_SECONDS = 0.2
MAX_BATCH_TRIALS = 5000
# Results wait in memory for earlier ones, and for the database. Experiments share this many
# equally, and one that has used its share pauses.
MAX_WAITING_TRIALS = 500_000
# Time taken over time guessed. It starts high, so that first batches are small.
_FIRST_SLOWNESS = 10

Fits = Callable[[Work], bool]


@dataclass
class Demand:
    """`again` holds pieces that were sent and did not come back.

    Counting is `later`, since its results must wait for the rows before them.
    """

    revision: int
    wanted: dict[Work, int] = field(default_factory=dict)
    turns: deque[Work] = field(default_factory=deque)
    again: deque[Piece] = field(default_factory=deque)
    later: deque[Work] = field(default_factory=deque)
    slowness: dict[Hashable, float] = field(default_factory=dict)

    def move_on(self) -> None:
        if not self.turns:
            self.turns, self.later = self.later, deque()


def _sort_of(work: Work) -> Hashable:
    """What is learnt of one cell's speed carries over to those that run the same code."""
    choices = (value for value in work.job.cell.parameters.values() if isinstance(value, str))
    return work.measure.name, not work.job.counting, *choices


class Backlog:
    def __init__(self) -> None:
        self.works: dict[Hashable, Work] = {}
        self.demands: dict[str, Demand] = {}  # least recently served first
        self.with_results: set[Work] = set()
        self.batch_seconds = BATCH_SECONDS
        self._waiting: Counter[Work] = Counter()
        self._waiting_for: Counter[str] = Counter()

    @property
    def waiting_trials(self) -> int:
        return self._waiting.total()

    @property
    def has_work(self) -> bool:
        return any(demand.turns or demand.again for demand in self.demands.values())

    def add(self, id: str, revision: int, wanted: Iterable[Wanted], *, audit: bool = False) -> None:
        """Take on an experiment, or its new request. Work under way on its cells is kept."""
        earlier = self.demands.pop(id, Demand(0))
        demand = Demand(revision, again=earlier.again)
        self.demands = {id: demand, **self.demands}
        for item in wanted:
            owner = (id, revision, audit) if audit or item.job.counting else ()
            key = (item.cell_id, item.measure.table, *owner)
            if (work := self.works.get(key)) is None:
                content = item.cell_id, item.measure, item.job, item.cost
                work = self.works[key] = Work(*content, item.stored, item.stored, audit)
            elif item.job.time_limit > work.job.time_limit:
                work.job = item.job
            work.wanted_by.add(id)
            demand.wanted[work] = item.wanted
            (demand.later if work.job.counting else demand.turns).append(work)
            work.unsent_retries.extend(index for index in item.retry if index not in work.retries)
            work.retries.update(item.retry)
        demand.move_on()
        self._waiting_for[id] = sum(self._waiting[work] for work in demand.wanted)
        self._release(id, earlier.wanted.keys() - demand.wanted.keys())

    def remove(self, id: str) -> None:
        demand = self.demands.pop(id)
        del self._waiting_for[id]
        self._release(id, demand.wanted)
        self.repeat(id, demand.again)

    def stop_cells(self, id: str, cell_ids: Iterable[int]) -> None:
        """What only this experiment wanted of them is dropped, though it is under way."""
        if stopped := set(cell_ids):
            demand = self.demands[id]
            done = {w for w in demand.wanted if w.cell_id in stopped}
            demand.wanted.update(dict.fromkeys(done, 0))
            done = {work for work in done if not (work.retries or work.retried)}
            for work in done:
                self._waiting_for[id] -= self._waiting[work]
                del demand.wanted[work]
            demand.turns = deque(work for work in demand.turns if work not in done)
            demand.later = deque(work for work in demand.later if work not in done)
            demand.move_on()
            self._release(id, done)

    def _release(self, id: str, works: Iterable[Work]) -> None:
        unwanted = set()
        for work in works:
            work.wanted_by.discard(id)
            if not work.wanted_by:
                unwanted.add(work)
                self.mark_stored(work, work.dispatched)
        if unwanted:
            self.with_results -= unwanted
            self.works = {key: work for key, work in self.works.items() if work.wanted_by}

    def repeat(self, id: str, pieces: Iterable[Piece]) -> None:
        """Run these again, ahead of new work, for whoever still wants them."""
        for piece in pieces:
            if piece.is_needed:
                wanted_by = piece.work.wanted_by
                self.demands[id if id in wanted_by else min(wanted_by)].again.append(piece)

    def next_batch(self, fits: Fits, running: Counter[str]) -> Batch | None:
        """A batch of work that fits a node, from whoever has least running."""
        share = MAX_WAITING_TRIALS / max(len(self.demands), 1)
        for id in sorted(self.demands, key=running.__getitem__):
            demand = self.demands[id]
            pieces = self._take_again(demand, fits)
            if not pieces and self._waiting_for[id] <= share:
                pieces = self._take(demand, fits)
            if pieces:
                self.demands[id] = self.demands.pop(id)
                return Batch(id, tuple(pieces))
        return None

    def _take_again(self, demand: Demand, fits: Fits) -> list[Piece]:
        pieces: list[Piece] = []
        seconds = self.batch_seconds
        for _ in range(len(demand.again)):
            piece = demand.again[0]
            affordable = int(seconds / piece.work.seconds_per_trial)
            if pieces and (affordable < 1 or piece.strikes or pieces[0].strikes):
                break
            demand.again.popleft()
            if piece.is_needed and not fits(piece.work):
                demand.again.append(piece)
            elif piece.is_needed:
                if piece.trials > max(affordable, 1):
                    piece, rest = piece.split(piece.start + max(affordable, 1))
                    demand.again.appendleft(rest)
                pieces.append(piece)
                seconds -= piece.trials * piece.work.seconds_per_trial
        return pieces

    def _take(self, demand: Demand, fits: Fits) -> list[Piece]:
        """Cells take turns, and small ones share a batch."""
        pieces: list[Piece] = []
        seconds, room = self.batch_seconds, float(MAX_BATCH_TRIALS)
        for _ in range(len(demand.turns)):
            work = demand.turns[0]
            if not work.is_timed:
                slowness = demand.slowness.get(_sort_of(work), _FIRST_SLOWNESS)
                work.seconds_per_trial = slowness * work.cost.seconds
            affordable = int(min(seconds / work.seconds_per_trial, room / work.weight_per_trial))
            if pieces and affordable < 1:
                break
            demand.turns.popleft()
            wanted = demand.wanted[work]
            if work.lacks(wanted) and fits(work):
                taken = work.take(wanted, max(affordable, 1))
                count = sum(piece.trials for piece in taken)
                pieces += taken
                seconds -= count * work.seconds_per_trial
                room -= max(count * work.weight_per_trial, 1)
            if work.lacks(wanted):
                demand.turns.append(work)
        demand.move_on()
        return pieces

    def receive(self, batch: Batch, results: Sequence[tuple[Block, float]]) -> None:
        """Take a batch's trials and their times. What it did not get to is run later."""
        taken, guessed = Counter[Hashable](), Counter[Hashable]()
        for piece, (block, seconds) in zip(batch.pieces, results, strict=False):
            work, count = piece.work, block.stop - block.start
            work.seconds_per_trial, work.is_timed = max(seconds / count, 1e-7), True
            taken.update({_sort_of(work): seconds})
            guessed.update({_sort_of(work): count * work.cost.seconds})
            self.accept(work, block)
            self.repeat(batch.experiment, piece.split(block.stop)[1:])
        self.repeat(batch.experiment, batch.pieces[len(results) :])
        if demand := self.demands.get(batch.experiment):
            demand.slowness |= {sort: max(taken[sort] / guessed[sort], 1e-3) for sort in taken}

    def accept(self, work: Work, block: Block) -> None:
        if not Piece(work, block.start, block.stop).is_needed:
            return
        if block.stop <= work.stored and isinstance(block, TrialBlock):
            work.retries.remove(block.start)
            work.retried.append(block.between(block.start, block.start + 1))
        elif (rival := work.arrived.get(block.start)) is None or rival.stop < block.stop:
            self._note_waiting(work, weight(block) - (weight(rival) if rival else 0))
            work.arrived[block.start] = block
        self.with_results.add(work)

    def mark_stored(self, work: Work, stop: int) -> None:
        work.stored = stop
        for start in [
            start for start, block in work.arrived.items() if work.is_past(start, block.stop)
        ]:
            self._note_waiting(work, -weight(work.arrived.pop(start)))

    def _note_waiting(self, work: Work, trials: int) -> None:
        self._waiting[work] += trials
        if not self._waiting[work]:
            del self._waiting[work]
        for id in work.wanted_by:
            self._waiting_for[id] += trials
