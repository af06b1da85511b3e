"""Keep every healthy node busy, and tell a bad trial from a lost machine."""

import logging
import math
import secrets
import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any

from trifact.study.trial_block import TrialBlock, storable
from trifact.study.trials import ATTEMPTS
from trifact_service.scheduler.backlog import BATCH_SECONDS, Backlog
from trifact_service.scheduler.roster import Roster
from trifact_service.scheduler.work import Batch, Piece
from trifact_worker import cluster
from trifact_worker.cluster import Failure, Node, Task
from trifact_worker.inquiries import Answer
from trifact_worker.tasks import LONGEST_BATCH_SECONDS, Block, Unloadable, engine_version
from trifact_worker.watchdog import Death, overtime

log = logging.getLogger(__name__)

_TASKS_PER_CPU = 2  # one runs while the next waits beside it
_TASKS_A_SECOND = 200  # well within what one driver can send, so more CPUs get longer batches
_NODE_POLL_SECONDS = 1
_GRACE_SECONDS = 3  # a batch is late after this and ten times its expected time
_ANSWER_SECONDS = 15  # a node is frozen if a probe takes longer
_ABANDON_SECONDS = 2
_IMPORT_ERRORS = ("ImportError", "ModuleNotFoundError")


@dataclass
class _Flight:
    """A batch on a node. With a `cause`, its worker has died, and the node is being asked where."""

    node: Node
    batch: Batch
    note: str
    began: float
    late_at: float
    cause: str = ""
    is_repeated: bool = False
    is_abandoned: bool = False


class Dispatcher:
    def __init__(self, backlog: Backlog) -> None:
        self._backlog, self._roster = backlog, Roster()
        self._flights: dict[Task, _Flight] = {}
        self._probes: dict[Task, tuple[Node, float]] = {}
        self._answered: dict[str, float] = {}  # when each node last did
        self._polled = 0.0
        self.retries = 0

    def report(self) -> dict[str, Any]:
        usable = self._roster.usable
        return {
            "nodes": len(usable),
            "cpus": sum(node.cpus for node in usable),
            "refused_nodes": self._roster.refusals(),
            "batches_in_flight": len(self._flights),
            "retries": self.retries,
            "waiting": self._roster.why_idle(),
            "waiting_for": self._obstacles(usable),
        }

    def _obstacles(self, usable: list[Node]) -> dict[str, str]:
        """For each experiment that has nothing running, why no node takes its next work."""
        found, running = {}, {flight.batch.experiment for flight in self._flights.values()}
        for id in self._backlog.demands.keys() - running:
            demand = self._backlog.demands[id]
            for work in islice(chain((piece.work for piece in demand.again), demand.turns), 1):
                reasons = [self._roster.objection(node, work) for node in usable]
                if reasons and all(reasons):
                    found[id] = "; ".join(dict.fromkeys(map(str, reasons)))
        return found

    def collect(self, timeout: float) -> None:
        """Hand results to the backlog, waiting up to `timeout` for the first."""
        if not (tasks := [*self._flights, *self._probes]):
            time.sleep(timeout)
            return
        for task, result in cluster.finished(tasks, timeout):
            if task in self._probes:
                self._probed(self._probes.pop(task)[0], result)
                continue
            flight = self._flights.pop(task)
            if isinstance(result, Failure):
                self._failed(flight, result)
            elif flight.cause:
                self._blame(flight, result)
            elif isinstance(result, Unloadable):
                work = flight.batch.pieces[result.position].work
                self._roster.cannot_load(flight.node, work, result.cause)
                self._backlog.repeat(flight.batch.experiment, flight.batch.pieces)
            else:
                self._answered[flight.node.id] = time.monotonic()
                _name_the_node(flight.node, (block for block, _ in result))
                self._backlog.receive(flight.batch, result)

    def dispatch(self) -> None:
        if time.monotonic() - self._polled > _NODE_POLL_SECONDS:
            self._polled = time.monotonic()
            for node in self._roster.update(cluster.live_nodes()):
                self._probe(node)
            self._review()
        load = Counter(flight.node.id for flight in self._flights.values())
        running = Counter(f.batch.experiment for f in self._flights.values() if not f.is_repeated)
        free = self._roster.usable
        seconds = max(BATCH_SECONDS, sum(node.cpus for node in free) / _TASKS_A_SECOND)
        self._backlog.batch_seconds, longest = seconds, max(LONGEST_BATCH_SECONDS, 3 * seconds)
        while free := [node for node in free if load[node.id] < _TASKS_PER_CPU * node.cpus]:
            node = min(free, key=lambda node: load[node.id] / node.cpus)
            batch = self._backlog.next_batch(
                lambda work, node=node: not self._roster.objection(node, work),  # type: ignore[misc]
                running,
            )
            if batch is None:
                free.remove(node)
                continue
            ranges = [(piece.job, piece.start, piece.stop) for piece in batch.pieces]
            note, now = secrets.token_hex(8), time.monotonic()
            task = cluster.submit_batch(node, note, ranges, batch.memory_bytes, longest)
            late_at = now + _GRACE_SECONDS + 10 * batch.seconds
            self._flights[task] = _Flight(node, batch, note, now, late_at)
            load[node.id] += 1
            running[batch.experiment] += 1

    def _probe(self, node: Node) -> None:
        if all(probed.id != node.id for probed, _ in self._probes.values()):
            notes = [flight.note for flight in self._stuck_on(node)]
            self._probes[cluster.submit_probe(node, notes)] = node, time.monotonic()

    def _stuck_on(self, node: Node) -> list[_Flight]:
        """The node's batches, if every one of them is long overdue."""
        flights = [flight for flight in self._flights.values() if flight.node.id == node.id]
        since = max((flight.late_at for flight in flights), default=math.inf)
        return flights if time.monotonic() > since + _ANSWER_SECONDS else []

    def _review(self) -> None:
        """A frozen node reports nothing. So where a batch is late, its node is probed."""
        now, alive = time.monotonic(), self._roster.nodes
        self._probes = {task: sent for task, sent in self._probes.items() if sent[0].id in alive}
        # A probe needs a worker of its own, which may be slow to start while results still come.
        heard = {n.id: max(at, self._answered.get(n.id, at)) for n, at in self._probes.values()}
        frozen = {id for id, at in heard.items() if now > at + _ANSWER_SECONDS}
        self._roster.admitted -= frozen
        for task, flight in list(self._flights.items()):
            if flight.node.id not in alive:
                self._repeat(self._flights.pop(task), "its node is gone")
            elif not flight.batch.is_needed:
                if now > flight.began + _ABANDON_SECONDS and not flight.is_abandoned:
                    cluster.abandon(task)
                    flight.is_abandoned = True
            elif now > flight.late_at:
                if flight.node.id in frozen or now > flight.late_at + _patience(flight.batch):
                    self._repeat(flight, "it is overdue")
                elif now > self._answered.get(flight.node.id, -math.inf) + _GRACE_SECONDS:
                    self._probe(flight.node)

    def _repeat(self, flight: _Flight, why: str, pieces: Iterable[Piece] | None = None) -> None:
        batch = flight.batch
        if batch.is_needed and not flight.is_repeated:
            self.retries += 1
            log.warning("Retrying %d trials from %s: %s", batch.trials, flight.node.name, why)
            self._backlog.repeat(batch.experiment, batch.pieces if pieces is None else pieces)
        flight.is_repeated = True

    def _failed(self, flight: _Flight, failure: Failure) -> None:
        if flight.is_abandoned or not flight.batch.is_needed:
            return
        if failure.worker_died and not flight.cause:
            # A dying node kills its workers too. A trial is to blame only if the node answers.
            needed = flight.batch.memory_bytes if failure.is_out_of_memory else 0
            task = cluster.submit_autopsy(flight.node, flight.note, needed)
            self._flights[task] = replace(flight, cause=failure.cause)
            return
        self._repeat(flight, failure.cause)
        self._roster.admitted.discard(flight.node.id)  # until it answers a probe again
        if failure.raised or failure.is_out_of_memory:
            self._roster.refuse(flight.node, failure.cause)

    def _blame(self, flight: _Flight, death: Death | None) -> None:
        pieces = list(flight.batch.pieces)
        if death:
            piece, index = pieces.pop(death.position), death.index
            work = piece.work
            around = Piece(work, piece.start, index), Piece(work, index + 1, piece.stop)
            pieces += (part for part in around if part.trials)
            if not death.was_late and piece.strikes + 1 < ATTEMPTS:
                pieces.insert(0, Piece(work, index, index + 1, piece.strikes + 1, piece.causes))
            else:
                repeatedly = f"{flight.cause}, on each of {ATTEMPTS} attempts"
                cause = overtime(work.job.time_limit) if death.was_late else repeatedly
                log.error("Trial %d of cell %d is an error: %s", index, work.cell_id, cause)
                cause += death.frames
                if work.job.counting:  # its other measures may yet give verdicts
                    causes = *piece.causes, (index, death.measure or work.measure.name, cause)
                    pieces.insert(0, Piece(work, index, index + 1, 0, causes))
                else:
                    self._backlog.accept(work, TrialBlock.failure(work.measure, index, cause))
        self._repeat(flight, flight.cause, pieces)

    def _probed(self, node: Node, result: Failure | Answer) -> None:
        if isinstance(result, Failure):
            if result.raised or result.is_out_of_memory:
                self._roster.refuse(node, result.cause)
            return
        version, is_held_up, _ = result
        if version != engine_version():
            self._roster.refuse(node, f"it has engine version {version}, not {engine_version()}")
        elif is_held_up and (stuck := self._stuck_on(node)):
            why = "no batch begins, so other Ray jobs hold its CPUs or memory, or it is overloaded"
            self._roster.refuse(node, why, _GRACE_SECONDS)
            for flight in stuck:
                self._repeat(flight, "it has not begun")
        else:
            self._answered[node.id] = time.monotonic()
            self._roster.admit(node)


def _patience(batch: Batch) -> float:
    """A worker ends its own late trials. One that stays silent for this long has frozen alone."""
    return 4 * max(piece.work.job.time_limit for piece in batch.pieces) + 60


def _name_the_node(node: Node, blocks: Iterable[Block]) -> None:
    """An import inside a user's function may fail on some nodes only."""
    for block in (block for block in blocks if isinstance(block, TrialBlock)):
        for index, cause in block.errors.items():
            if cause.startswith(_IMPORT_ERRORS):
                first, newline, rest = cause.partition("\n")
                block.errors[index] = storable(f"{first}, on node {node.name}{newline}{rest}")
