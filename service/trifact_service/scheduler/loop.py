"""The scheduler's life: win the lease, keep it for a turn, and make way when another must run."""

import logging
import threading
from contextlib import suppress
from dataclasses import replace
from functools import cache

from trifact.plugins.installed import Installed
from trifact_service.common.problems import Unavailable
from trifact_service.scheduler.pacing import RETRY_SECONDS, Pacer
from trifact_service.scheduler.turn import STARTING, Turn
from trifact_service.store.lease import Lease, LeaseLost, Standby
from trifact_worker.autoscaling import Request
from trifact_worker.node import LocalNode, NodeOptions

log = logging.getLogger(__name__)

_HEARTBEAT_SECONDS = 1


class Scheduler:
    def __init__(
        self,
        lease: Lease,
        node: NodeOptions,
        installed: Installed,
        since: int | None,
        stop: threading.Event,
    ) -> None:
        """With `since`, serve only later requests, and start Ray only if they need new trials."""
        self._lease, self._installed, self._since, self._stop = lease, installed, since, stop
        # On a shared cluster the driver has a node of its own, which runs no trials.
        options = replace(node, cpus=0) if node.address else node
        self._node = cache(lambda: LocalNode(options, with_driver=True))
        self._request = Request() if node.address else None
        self._lease_lost = False

    def run(self) -> None:
        while self._win_lease():
            self._take_turn()
            if self._stop.wait(2 * RETRY_SECONDS):
                return
            log.info("Made way for a scheduler with other plug-ins")

    def _win_lease(self) -> bool:
        pacer = Pacer()
        while not pacer.attempt("lease", self._acquire):
            if pacer.is_due("standby", 600):
                log.info("Standing by: another scheduler holds this database")
            if self._stop.wait(RETRY_SECONDS / 2):
                return False
        log.info("This scheduler now holds the database")
        return True

    def _acquire(self) -> bool:
        if self._lease.renew(STARTING, acquire=True):
            return True
        self._lease.stand_by(Standby(self._since or 0, self._installed.labels()))
        return False

    def _take_turn(self) -> None:
        turn = Turn(self._lease, self._installed, self._since, self._node, self._request)
        is_over = threading.Event()
        heartbeat = threading.Thread(target=self._beat, args=(turn, is_over), daemon=True)
        heartbeat.start()
        while not (self._stop.is_set() or turn.should_make_way):
            if self._lease_lost:
                raise LeaseLost("another scheduler has taken over this database")
            turn.step()
        turn.finish()
        is_over.set()
        heartbeat.join()
        with suppress(Unavailable):
            self._lease.release()

    def _beat(self, turn: Turn, is_over: threading.Event) -> None:
        """On its own thread, because starting Ray can block for longer than the lease lasts."""
        while not is_over.wait(_HEARTBEAT_SECONDS) and not self._lease_lost:
            with suppress(Unavailable):
                self._lease_lost = not self._lease.renew(turn.report)
