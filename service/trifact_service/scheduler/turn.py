"""One spell as the holder of the lease: turn requests into stored trials."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from trifact.plugins.installed import Installed
from trifact_service.common.problems import Unavailable
from trifact_service.scheduler.appetite import appetite
from trifact_service.scheduler.backlog import Backlog
from trifact_service.scheduler.pacing import Pacer
from trifact_service.scheduler.recorder import Recorder
from trifact_service.store.lease import Lease
from trifact_worker.autoscaling import Request
from trifact_worker.node import LocalNode

if TYPE_CHECKING:
    from trifact_service.scheduler.dispatcher import Dispatcher

log = logging.getLogger(__name__)

STARTING: dict[str, Any] = {"waiting": "Ray is starting"}

_TICK_SECONDS = 0.05
_READ_SECONDS = 0.1
_COMMIT_SECONDS = 0.5
_AUTOSCALER_SECONDS = 2
_LOG_SECONDS = 10
_TURN_SECONDS = 60  # when another scheduler has plug-ins that this one lacks
_PATIENCE_SECONDS = 20  # for such a scheduler to start


class Turn:
    """`node()` starts Ray, once. With `since`, that waits until a later request needs trials."""

    def __init__(
        self,
        lease: Lease,
        installed: Installed,
        since: int | None,
        node: Callable[[], LocalNode],
        request: Request | None,
    ) -> None:
        self._node, self._request, self._is_eager = node, request, since is None
        self._backlog, self._pacer = Backlog(), Pacer()
        self._recorder = Recorder(lease, self._backlog, installed, since or 0, _PATIENCE_SECONDS)
        self._dispatcher: Dispatcher | None = None
        self._ends, self._logged = time.monotonic() + _TURN_SECONDS, (time.monotonic(), 0)
        self.report = STARTING

    @property
    def should_make_way(self) -> bool:
        is_done = not self._backlog.demands or time.monotonic() > self._ends
        return is_done and self._recorder.sharing.is_turn_of_another

    def step(self) -> None:
        backlog, recorder, pacer = self._backlog, self._recorder, self._pacer
        if pacer.is_due("read", _READ_SECONDS):
            pacer.attempt("requests", recorder.read_requests)
        pacer.attempt("counts", recorder.catch_up)
        if (
            not self._dispatcher
            and (backlog.has_work or self._is_eager)
            and pacer.attempt("ray", self._node)
        ):
            from trifact_service.scheduler.dispatcher import Dispatcher  # imports Ray

            self._dispatcher = Dispatcher(backlog)
        pause = 0.01 if recorder.behind else _TICK_SECONDS
        if self._dispatcher:
            self._node().raise_if_dead()
            if self._request and pacer.is_due("autoscaler", _AUTOSCALER_SECONDS):
                self._request.ask(*appetite(backlog))
            self._dispatcher.dispatch()
            self._dispatcher.collect(pause)
            self._dispatcher.dispatch()
        else:
            time.sleep(pause)
        # Commits are grouped, except for the last results of an experiment.
        finishing = any(not demand.turns for demand in backlog.demands.values())
        if backlog.with_results and (pacer.is_due("commit", _COMMIT_SECONDS) or finishing):
            pacer.attempt("results", recorder.commit)
        self._update_report()

    def finish(self) -> None:
        if self._dispatcher:
            self._dispatcher.collect(0)
            if self._request:
                self._request.ask(0, 0)
        with suppress(Unavailable):
            self._recorder.commit()

    def _update_report(self) -> None:
        recorder = self._recorder
        report = self._dispatcher.report() if self._dispatcher else STARTING.copy()
        report["waiting"] = next(iter(self._pacer.obstacles.values()), report["waiting"])
        report |= {"trials_stored": recorder.trials_stored, "errors_stored": recorder.errors_stored}
        self.report = report | {
            "since": recorder.sharing.since,
            "waiting_for": report.get("waiting_for", {}) | recorder.sharing.deferred,
            "rates": recorder.rates(),
            "trials_buffered": self._backlog.waiting_trials,
        }
        if self._pacer.is_due("log", _LOG_SECONDS):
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
