"""Keep the backlog and the database in step: read new requests, and commit results."""

import logging
import time
from collections import deque
from contextlib import suppress

from trifact.plugins.installed import Installed
from trifact.study.counting import CountedBlock
from trifact.study.parts import Measure
from trifact.study.trial_block import TrialBlock
from trifact_service.common.problems import NotFound
from trifact_service.scheduler import audit
from trifact_service.scheduler.backlog import Backlog
from trifact_service.scheduler.sharing import Sharing
from trifact_service.scheduler.work import Work
from trifact_service.store import generations, intake
from trifact_service.store.counters import SeriesKey
from trifact_service.store.lease import Lease

log = logging.getLogger(__name__)

_RATE_WINDOW_SECONDS = 20


def _series(item: Work | intake.Wanted) -> SeriesKey:
    return item.cell_id, item.measure.table


class Recorder:
    """Memory changes only after a commit, so a step that the database refuses can be repeated."""

    def __init__(
        self, lease: Lease, backlog: Backlog, installed: Installed, since: int, patience: float = 0
    ) -> None:
        self._lease, self._backlog, self._installed = lease, backlog, installed
        self.sharing = Sharing(installed, since, patience)
        self._history: dict[str, deque[tuple[float, int]]] = {}
        # The series that passed their audit, or needed none. A search's next round keeps them.
        self._sound: dict[str, set[SeriesKey]] = {}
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
            self.sharing.look(connection)
            active = {
                id: row
                for id, row in intake.active(connection, self.sharing.since).items()
                if id in self._backlog.demands or not self.sharing.defers(connection, id)
            }
        for id in self._backlog.demands.keys() - active.keys():
            self._backlog.remove(id)
            self.behind.discard(id)
        self._history = {id: marks for id, marks in self._history.items() if id in active}
        self._sound = {id: keys for id, keys in self._sound.items() if id in active}
        self.trials_queued = sum(row.trials_total - row.trials_done for row in active.values())
        now = time.monotonic()
        for id, row in active.items():
            demand = self._backlog.demands.get(id)
            if demand is None or demand.revision != row.revision:
                self._begin(id, row.revision)
            if id in self.behind or id not in self._history:  # reused trials are not work done
                self._history[id] = deque([(now, row.trials_done)])
            marks = self._history[id]
            if row.trials_done != marks[-1][1]:
                marks.append((now, row.trials_done))
            while len(marks) > 2 and now - marks[1][0] > _RATE_WINDOW_SECONDS:
                marks.popleft()

    def _begin(self, id: str, revision: int) -> None:
        """An experiment that would reuse a plug-in's trials asks only for their audit at first."""
        sound = self._sound.setdefault(id, set())
        with self._lease.writing() as connection:
            wanted = intake.begin(connection, id, self._installed)
            unseen = [item for item in wanted if _series(item) not in sound]
            audits = audit.audits(connection, unseen)
            if not audits and intake.adopt(connection, id):
                wanted = intake.begin(connection, id, self._installed)
        if not audits:
            sound.update(map(_series, unseen))
        self._backlog.add(id, revision, audits or wanted, audit=bool(audits))
        self.behind = self.behind - {id} if audits else self.behind | {id}

    def catch_up(self) -> None:
        """Let one experiment see some more of the trials that were stored before it asked."""
        if self.behind:
            id = min(self.behind, key=lambda id: self._history.get(id, [(0, 0)])[0][1])
            with self._lease.writing() as connection:
                stopped, still_behind = intake.count(connection, id, None)
            self._backlog.stop_cells(id, stopped)
            if not still_behind:
                self.behind.discard(id)

    def commit(self) -> None:
        """Store what has arrived. Rows, prefixes and counts change in one transaction."""
        backlog = self._backlog
        for work in [work for work in backlog.with_results if work.is_audit]:
            self._judge(work)
        chains = {work: blocks for work in backlog.with_results if (blocks := work.contiguous())}
        ready = {w: TrialBlock.joined(blocks) for w, blocks in chains.items() if not w.job.counting}
        tallies: dict[str, dict[int, list[CountedBlock]]] = {}
        for work in chains.keys() - ready.keys():
            tallies.setdefault(min(work.wanted_by), {})[work.cell_id] = chains[work]
        retried = [work for work in backlog.with_results if work.retried]
        if not chains and not retried:
            return
        by_table: dict[str, tuple[Measure, dict[int, TrialBlock]]] = {}
        for work, block in ready.items():
            by_table.setdefault(work.measure.table, (work.measure, {}))[1][work.cell_id] = block
        with self._lease.writing() as connection:
            fresh = [b for own in by_table.values() for b in intake.store(connection, *own)]
            # Counting the blocks, not only what was fresh, covers a commit of unknown outcome.
            blocks_by_series = {(w.cell_id, w.measure.table): block for w, block in ready.items()}
            watchers = set().union(*(work.wanted_by for work in ready))
            counted = {id: intake.count(connection, id, blocks_by_series) for id in watchers}
            added = {id: intake.count_past_rows(connection, id, own) for id, own in tallies.items()}
            for work in retried:
                intake.replace_errors(
                    connection, work.cell_id, work.measure, work.retried, is_last=not work.retries
                )

        self.trials_stored += sum(len(block.values) for block in fresh)
        self.errors_stored += sum(len(block.errors) for block in fresh)
        for work, block in ready.items():
            backlog.mark_stored(work, block.stop)
        for work in chains.keys() - ready.keys():
            seen = added[min(work.wanted_by)][0].get(work.cell_id, 0)
            backlog.mark_stored(work, max(seen, work.stored))
        for work in retried:
            work.retried.clear()
        backlog.with_results = {work for work in backlog.with_results if work.arrived}
        for id, (_, stopped) in added.items():
            backlog.stop_cells(id, stopped)
        for id, (stopped, still_behind) in counted.items():
            backlog.stop_cells(id, stopped)
            if still_behind:
                self.behind.add(id)

    def _judge(self, work: Work) -> None:
        """An audit that ends, either way, leaves the backlog. Its experiment then begins anew."""
        backlog = self._backlog
        for id in list(work.wanted_by):
            found = None
            with suppress(NotFound), self._lease.writing() as connection:  # if it was deleted
                if found := audit.discrepancy(connection, work):
                    names = [plugin.name for plugin in work.job.plugins]
                    log.warning("Starting a new version of %s: %s", " and ".join(names), found)
                    generations.renew(connection, id, names, found)
            work.retried.clear()
            demand = backlog.demands[id]
            if found:
                backlog.remove(id)
            elif not any(other.retries or other.retried for other in demand.wanted):
                self._sound[id].update(map(_series, demand.wanted))
                backlog.remove(id)
        backlog.with_results.discard(work)
