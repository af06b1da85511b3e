"""Keep every healthy node busy, and tell a bad trial from a lost machine."""

import logging
import time
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

from trifact.study.cells import ENGINE_VERSION
from trifact.study.trial_block import ATTEMPTS, TrialBlock
from trifact_service.scheduler.backlog import Backlog, Batch
from trifact_worker import cluster
from trifact_worker.cluster import Failure, Node, Task

log = logging.getLogger(__name__)

_TASKS_PER_CPU = 2  # one runs while the next waits beside it
_NODE_POLL_SECONDS = 1
_REPROBE_SECONDS = 30
_GRACE_SECONDS = 15  # a batch is overdue after this and ten times its expected time
_ABANDON_SECONDS = 2


@dataclass
class _Flight:
    """A batch on a node, or a probe of the node. A probe's batch has just lost its worker there."""

    node: Node
    batch: Batch | None
    began: float
    deadline: float
    is_probe: bool = False
    cause: str = ""
    overdue: bool = False


class Dispatcher:
    def __init__(self, backlog: Backlog) -> None:
        self._backlog = backlog
        self._flights: dict[Task, _Flight] = {}
        self._nodes: dict[str, Node] = {}
        self._admitted: set[str] = set()
        self._refused: dict[str, tuple[str, float]] = {}  # the reason, and when to probe again
        self._polled = 0.0
        self.retries = 0

    def report(self) -> dict[str, Any]:
        usable = [self._nodes[id] for id in self._admitted]
        refused = [reason for reason, _ in self._refused.values()]
        waiting = None
        if not usable and len(refused) == len(self._nodes):
            waiting = "; ".join(["no usable Ray node is alive", *refused])
        elif usable and self._backlog.has_work and not self._flights:
            waiting = "no Ray node has the memory that one trial needs"
        return {
            "nodes": len(usable),
            "cpus": sum(node.cpus for node in usable),
            "refused_nodes": refused,
            "batches_in_flight": len(self._flights),
            "retries": self.retries,
            "waiting": waiting,
        }

    def collect(self, timeout: float) -> None:
        """Hand results to the backlog, waiting up to `timeout` for the first."""
        if not self._flights:
            time.sleep(timeout)
            return
        for task, result in cluster.finished(list(self._flights), timeout):
            flight = self._flights.pop(task)
            if flight.is_probe:
                self._probed(flight, result)
            elif isinstance(result, Failure):
                self._failed(flight, result)
            elif flight.batch:
                self._backlog.learn_speed(flight.batch, [seconds for _, seconds in result])
                for piece, (block, _) in zip(flight.batch.pieces, result, strict=True):
                    self._backlog.receive(piece, block)

    def dispatch(self) -> None:
        if time.monotonic() - self._polled > _NODE_POLL_SECONDS:
            self._poll_nodes()
            self._review_flights()
        load = Counter(flight.node.id for flight in self._flights.values())
        running = Counter(
            f.batch.experiment for f in self._flights.values() if f.batch and not f.overdue
        )
        suspect = {flight.node.id for flight in self._flights.values() if flight.overdue}
        free = [node for id, node in self._nodes.items() if id in self._admitted]
        while free := [node for node in free if load[node.id] < _TASKS_PER_CPU * node.cpus]:
            node = min(free, key=lambda node: (node.id in suspect, load[node.id] / node.cpus))
            batch = self._backlog.next_batch(cluster.usable_memory(node), running)
            if batch is None:
                free.remove(node)
                continue
            ranges = [(piece.work.cell, piece.start, piece.stop) for piece in batch.pieces]
            self._track(cluster.submit_batch(node, ranges, batch.memory_bytes), node, batch)
            load[node.id] += 1
            running[batch.experiment] += 1

    def _track(self, task: Task, node: Node, batch: Batch | None, **more: Any) -> None:
        now = time.monotonic()
        deadline = now + _GRACE_SECONDS + 10 * (batch.seconds if batch else 0)
        self._flights[task] = _Flight(node, batch, now, deadline, **more)

    def _poll_nodes(self) -> None:
        self._polled = now = time.monotonic()
        earlier, self._nodes = self._nodes, {node.id: node for node in cluster.live_nodes()}
        for id in earlier.keys() - self._nodes.keys():
            log.warning("Node %s is gone", earlier[id].name)
            self._admitted.discard(id)
            self._refused.pop(id, None)
        probed = {flight.node.id for flight in self._flights.values() if flight.is_probe}
        for id in self._nodes.keys() - self._admitted - probed:
            if self._refused.get(id, ("", now))[1] <= now:
                self._track(
                    cluster.submit_probe(self._nodes[id]), self._nodes[id], None, is_probe=True
                )

    def _review_flights(self) -> None:
        """A frozen node reports nothing, so an overdue batch is also run elsewhere."""
        now = time.monotonic()
        for task, flight in list(self._flights.items()):
            batch = flight.batch
            if flight.node.id not in self._nodes:
                self._repeat(self._flights.pop(task), "its node is gone")
            elif batch and batch.is_needed and not flight.overdue and now > flight.deadline:
                self._repeat(flight, "it is overdue")
                flight.overdue = True
                # If it is merely slow, its copy is given longer.
                taken = [now - flight.began] * len(batch.pieces)
                self._backlog.learn_speed(batch, taken)
            elif (
                batch
                and not flight.is_probe
                and not batch.is_needed
                and now > flight.began + _ABANDON_SECONDS
            ):
                cluster.abandon(task)
                flight.batch = None

    def _repeat(self, flight: _Flight, why: str, batches: list[Batch] | None = None) -> None:
        if flight.batch and flight.batch.is_needed and not flight.overdue:
            self.retries += 1
            log.warning(
                "Retrying %d trials from %s: %s", flight.batch.trials, flight.node.name, why
            )
            self._backlog.again.extend(batches or [flight.batch])

    def _failed(self, flight: _Flight, failure: Failure) -> None:
        batch = flight.batch
        if failure.worker_died and batch and batch.trials > 1:
            self._repeat(flight, failure.cause, batch.halves())
        elif failure.worker_died and batch:
            # A dying node kills its workers too. The trial is to blame only if the node answers.
            probe = cluster.submit_probe(flight.node)
            self._track(
                probe,
                flight.node,
                batch,
                is_probe=True,
                cause=failure.cause,
                overdue=flight.overdue,
            )
        elif batch:
            self._repeat(flight, failure.cause)
            self._admitted.discard(flight.node.id)  # until it answers a probe again
            if failure.raised:
                self._refuse(flight.node, failure.cause)

    def _probed(self, flight: _Flight, result: int | Failure) -> None:
        node, batch = flight.node, flight.batch
        if result != ENGINE_VERSION:
            self._repeat(flight, "its node did not answer")
            if not isinstance(result, Failure):
                self._refuse(node, f"it has engine version {result}, not {ENGINE_VERSION}")
            elif result.raised:
                self._refuse(node, result.cause)
        elif batch is None:
            self._refused.pop(node.id, None)
            if node.id in self._nodes:
                self._admitted.add(node.id)
                log.info("Node %s joined with %d CPUs", node.name, node.cpus)
        elif batch.strikes + 1 < ATTEMPTS:
            self._repeat(flight, flight.cause, [replace(batch, strikes=batch.strikes + 1)])
        else:
            (piece,) = batch.pieces
            cause = f"{flight.cause}, on each of {ATTEMPTS} attempts"
            log.error("Trial %d of cell %d is an error: %s", piece.start, piece.work.id, cause)
            self._backlog.receive(
                piece, TrialBlock.failure(piece.work.cell.kind, piece.start, cause)
            )

    def _refuse(self, node: Node, why: str) -> None:
        reason = f"node {node.name} is refused: {why}"
        if self._refused.get(node.id, ("",))[0] != reason:
            log.error("The %s", reason)
        self._admitted.discard(node.id)
        if node.id in self._nodes:
            self._refused[node.id] = (reason, time.monotonic() + _REPROBE_SECONDS)
