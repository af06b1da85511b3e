"""Keep the backlog and the database in step: read new requests, and commit results."""

import time
from collections import deque

from trifact.study.trial_block import TrialBlock
from trifact_service.scheduler.backlog import Backlog
from trifact_service.store import intake
from trifact_service.store.lease import Lease

_RATE_WINDOW_SECONDS = 20


class Recorder:
    """Memory changes only after a commit, so a step that the database refuses can be repeated."""

    def __init__(self, lease: Lease, backlog: Backlog, since: int) -> None:
        self._lease, self._backlog, self._since = lease, backlog, since
        self._history: dict[str, deque[tuple[float, int]]] = {}
        self.behind: set[str] = set()  # experiments that have not seen all the stored trials
        self.trials_stored = self.errors_stored = self.trials_queued = 0

    def rates(self) -> dict[str, float]:
        """Trials a second for each experiment, over the last stretch in which it moved."""
        now = time.monotonic()
        return {
            id: (marks[-1][1] - marks[0][1]) / (now - marks[0][0])
            for id, marks in self._history.items()
            if marks[-1][1] > marks[0][1]
        }

    def read_requests(self) -> None:
        with self._lease.database.reading() as connection:
            active = intake.active(connection, self._since)
        for id in self._backlog.demands.keys() - active.keys():
            self._backlog.remove(id)
            self._history.pop(id, None)
            self.behind.discard(id)
        self.trials_queued = sum(row.trials_total - row.trials_done for row in active.values())
        now = time.monotonic()
        for id, row in active.items():
            demand = self._backlog.demands.get(id)
            if demand is None or demand.revision != row.revision:
                with self._lease.writing() as connection:
                    wanted = intake.begin(connection, id)
                self._backlog.add(id, row.revision, wanted)
                self.behind.add(id)
            if id in self.behind or id not in self._history:  # reused trials are not work done
                self._history[id] = deque([(now, row.trials_done)])
            marks = self._history[id]
            if row.trials_done != marks[-1][1]:
                marks.append((now, row.trials_done))
            while len(marks) > 2 and now - marks[1][0] > _RATE_WINDOW_SECONDS:
                marks.popleft()

    def catch_up(self) -> None:
        """Let one experiment see some more of the trials that were stored before it asked."""
        if self.behind:
            id = min(self.behind, key=lambda id: self._history[id][0][1])
            with self._lease.writing() as connection:
                stopped, still_behind = intake.count(connection, id, None)
            self._backlog.stop_cells(id, stopped)
            if not still_behind:
                self.behind.discard(id)

    def commit(self) -> None:
        """Store what has arrived. Rows, prefixes and counts change in one transaction."""
        backlog = self._backlog
        ready = {work: blocks for work in backlog.with_results if (blocks := work.contiguous())}
        retried = [work for work in backlog.with_results if work.retried]
        if not ready and not retried:
            return
        blocks_by_cell = {work.id: TrialBlock.joined(blocks) for work, blocks in ready.items()}
        with self._lease.writing() as connection:
            fresh = intake.store(connection, blocks_by_cell)
            watchers = set().union(*(work.wanted_by for work in ready))
            # Counting the blocks, not only what was fresh, covers a commit of unknown outcome.
            counted = {id: intake.count(connection, id, blocks_by_cell) for id in watchers}
            for work in retried:
                intake.replace_errors(connection, work.id, work.retried, is_last=not work.retries)

        self.trials_stored += sum(len(block.values) for block in fresh.values())
        self.errors_stored += sum(len(block.errors) for block in fresh.values())
        for id, (stopped, still_behind) in counted.items():
            backlog.stop_cells(id, stopped)
            if still_behind:
                self.behind.add(id)
        for work, blocks in ready.items():
            backlog.mark_stored(work, blocks[-1].stop)
        for work in retried:
            work.retried.clear()
        backlog.with_results = {work for work in backlog.with_results if work.arrived}
