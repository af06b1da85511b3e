"""The scheduler's life: win the lease, start Ray, and turn requests into stored trials."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from trifact.plugins.installed import Installed
from trifact_service.common.problems import Unavailable
from trifact_service.scheduler.appetite import appetite
from trifact_service.scheduler.backlog import Backlog
from trifact_service.scheduler.recorder import Recorder
from trifact_service.store.lease import Lease, LeaseLost, Standby
from trifact_worker.autoscaling import Request
from trifact_worker.node import LocalNode, NodeOptions

if TYPE_CHECKING:
    from trifact_service.scheduler.dispatcher import Dispatcher

log = logging.getLogger(__name__)

_TICK_SECONDS = 0.05
_READ_SECONDS = 0.1
_COMMIT_SECONDS = 0.5
_RETRY_SECONDS = 1
_HEARTBEAT_SECONDS = 1
_AUTOSCALER_SECONDS = 2
_LOG_SECONDS = 10
_TURN_SECONDS = 60  # when another scheduler has plug-ins that this one lacks
_PATIENCE_SECONDS = 20  # for such a scheduler to start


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
        self._lease, self._stop, self._since = lease, stop, since
        # On a shared cluster the driver has a node of its own, which runs no trials.
        self._options = replace(node, cpus=0) if node.address else node
        self._backlog = Backlog()
        self._installed, self._recorder = installed, Recorder(lease, self._backlog, installed, 0)
        self._node: LocalNode | None = None
        self._dispatcher: Dispatcher | None = None
        self._report: dict[str, Any] = {"waiting": "Ray is starting"}
        self._obstacles: dict[str, str] = {}
        self._due: dict[str, float] = {}
        self._lease_lost = False
        self._request = Request() if node.address else None
        self._logged = (time.monotonic(), 0)

    def run(self) -> None:
        while self._take_turn() and not self._stop.wait(2 * _RETRY_SECONDS):
            log.info("Made way for a scheduler with other plug-ins")

    def _acquire(self) -> bool:
        if self._lease.renew(self._report, acquire=True):
            return True
        self._lease.stand_by(Standby(self._since or 0, self._installed.labels()))
        return False

    def _take_turn(self) -> bool:
        while not self._try("lease", self._acquire):
            if self._is_due("standby", 600):
                log.info("Standing by: another scheduler holds this database")
            if self._stop.wait(_RETRY_SECONDS / 2):
                return False
        log.info("This scheduler now holds the database")
        self._backlog, since = Backlog(), self._since or 0
        self._recorder = Recorder(
            self._lease, self._backlog, self._installed, since, _PATIENCE_SECONDS
        )
        self._dispatcher = self._dispatcher and type(self._dispatcher)(self._backlog)
        is_over, turn_ends = threading.Event(), time.monotonic() + _TURN_SECONDS
        heartbeat = threading.Thread(target=self._beat, args=(is_over,), daemon=True)
        heartbeat.start()
        while not self._stop.is_set():
            self._step()
            is_done = not self._backlog.demands or time.monotonic() > turn_ends
            if is_done and self._recorder.sharing.is_turn_of_another:
                break
        if self._dispatcher:
            self._dispatcher.collect(0)
        with suppress(Unavailable):
            self._recorder.commit()
        is_over.set()
        heartbeat.join()
        with suppress(Unavailable):
            self._lease.release()
        if self._request and self._dispatcher:
            self._request.ask(0, 0)
        return True

    def _step(self) -> None:
        if self._lease_lost:
            raise LeaseLost("another scheduler has taken over this database")
        backlog, recorder = self._backlog, self._recorder
        if self._is_due("read", _READ_SECONDS):
            self._try("requests", recorder.read_requests)
        self._try("counts", recorder.catch_up)
        if self._dispatcher is None and (backlog.has_work or self._since is None):
            self._try("ray", self._start_ray)
        if self._node and self._dispatcher:
            self._node.raise_if_dead()
            if self._request and self._is_due("autoscaler", _AUTOSCALER_SECONDS):
                self._request.ask(*appetite(backlog))
            self._dispatcher.dispatch()
            self._dispatcher.collect(0.01 if recorder.behind else _TICK_SECONDS)
            self._dispatcher.dispatch()
        else:
            time.sleep(0.01 if recorder.behind else _TICK_SECONDS)
        # Commits are grouped, except for the last results of an experiment.
        finishing = any(not demand.turns for demand in backlog.demands.values())
        if backlog.with_results and (self._is_due("commit", _COMMIT_SECONDS) or finishing):
            self._try("results", recorder.commit)
        self._update_report()

    def _start_ray(self) -> None:
        self._node = LocalNode(self._options, with_driver=True)
        from trifact_service.scheduler.dispatcher import Dispatcher  # imports Ray

        self._dispatcher = Dispatcher(self._backlog)

    def _try(self, name: str, step: Callable[[], Any]) -> Any:
        """Run a step that needs the database or the head. While they are down, retry slowly."""
        if name in self._obstacles and not self._is_due(name, _RETRY_SECONDS):
            return None
        try:
            result = step()
        except (Unavailable, ConnectionError) as error:
            if str(error) not in self._obstacles.values():
                log.warning("Waiting: %s", error)
            self._obstacles[name] = str(error)
            return None
        if self._obstacles.pop(name, None) and not self._obstacles:
            log.info("No longer waiting")
        return result

    def _is_due(self, name: str, period: float) -> bool:
        now = time.monotonic()
        if now < self._due.get(name, 0):
            return False
        self._due[name] = now + period
        return True

    def _update_report(self) -> None:
        recorder = self._recorder
        starting: dict[str, Any] = {"waiting": "Ray is starting"}
        report = self._dispatcher.report() if self._dispatcher else starting
        report["waiting"] = next(iter(self._obstacles.values()), report["waiting"])
        report |= {"trials_stored": recorder.trials_stored, "errors_stored": recorder.errors_stored}
        self._report = report | {
            "since": recorder.sharing.since,
            "waiting_for": report.get("waiting_for", {}) | recorder.sharing.deferred,
            "rates": recorder.rates(),
            "trials_buffered": self._backlog.waiting_trials,
        }
        if self._is_due("log", _LOG_SECONDS):
            (then, stored), self._logged = self._logged, (time.monotonic(), recorder.trials_stored)
            if self._backlog.demands:
                log.info(
                    "%.1f trials/s; %d trials queued in %d experiments; "
                    "%d batches in flight; %d retries",
                    (recorder.trials_stored - stored) / (self._logged[0] - then),
                    recorder.trials_queued,
                    len(self._backlog.demands),
                    report.get("batches_in_flight", 0),
                    report.get("retries", 0),
                )

    def _beat(self, is_over: threading.Event) -> None:
        """On its own thread, because starting Ray can block for longer than the lease lasts."""
        while not is_over.wait(_HEARTBEAT_SECONDS) and not self._lease_lost:
            with suppress(Unavailable):
                self._lease_lost = not self._lease.renew(self._report)
