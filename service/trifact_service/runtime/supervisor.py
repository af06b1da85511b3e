"""Keep a child process alive, and leave nothing of it behind.

Ray ends its driver without warning when the head is lost, and its agents linger. So whatever
hosts Ray runs as a child, in a process session of its own that is swept when the child ends.
"""

import json
import logging
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import psutil

from trifact_service.common.problems import ServiceError
from trifact_worker.isolation import without_secrets

log = logging.getLogger(__name__)

_GRACE_SECONDS = 5
_FAILURES_BEFORE_GIVING_UP = 4
_HEALTHY_SECONDS = 20  # a child that ends sooner than this is restarted more and more slowly
_LONGEST_PAUSE_SECONDS = 15


def sweep(session: int, folder: str) -> None:
    """Kill every other process of the session that a child led, and remove its folder."""
    while members := [process for process in psutil.process_iter() if _is_member(process, session)]:
        for process in members:
            with suppress(psutil.Error):
                process.kill()
        time.sleep(0.02)
    shutil.rmtree(folder, ignore_errors=True)


def _is_member(process: psutil.Process, session: int) -> bool:
    with suppress(OSError, psutil.Error):
        inside = process.pid != os.getpid() and os.getsid(process.pid) == session
        return inside and process.status() != psutil.STATUS_ZOMBIE
    return False


class Supervisor:
    """Runs `trifact_service.runtime.child` for the length of a `with` block."""

    def __init__(
        self, orders: dict[str, Any], after_exit: Callable[[str], None] | None = None
    ) -> None:
        """`after_exit` is given the name of each child that has ended."""
        if sys.platform == "win32":
            raise ValueError(
                "trials do not run on Windows; use WSL, or pass --server to use another machine"
            )
        self._orders, self._after_exit = orders, after_exit
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._keep_alive, daemon=True)
        self._failures_in_a_row = 0

    def __enter__(self) -> "Supervisor":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join()

    def raise_if_failing(self) -> None:
        if self._failures_in_a_row >= _FAILURES_BEFORE_GIVING_UP:
            raise ServiceError(f"the {self._orders['role']} keeps failing, for the reason above")

    def _keep_alive(self) -> None:
        while not self._stop.is_set():
            began = time.monotonic()
            try:
                outcome = f"ended with status {self._run_once()}"
            except OSError as error:
                outcome = f"could not start: {error}"
            if not self._stop.is_set():
                healthy = time.monotonic() - began > _HEALTHY_SECONDS
                self._failures_in_a_row = 0 if healthy else self._failures_in_a_row + 1
                log.warning("The %s %s; restarting it", self._orders["role"], outcome)
                self._stop.wait(
                    min(0.25 * 2 ** min(self._failures_in_a_row, 8), _LONGEST_PAUSE_SECONDS)
                )

    def _run_once(self) -> int:
        # Ray's socket paths must be short, which a user's TMPDIR often is not.
        folder, name = tempfile.mkdtemp(prefix="trifact-", dir="/tmp"), secrets.token_hex(8)
        # Secrets travel by standard input, so that neither `ps` nor Ray's workers can see them.
        child = subprocess.Popen(
            [sys.executable, "-P", "-m", "trifact_service.runtime.child", self._orders["role"]],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,  # Ray prints there what the scheduler logs more briefly
            env=without_secrets(),
            start_new_session=True,
        )
        assert child.stdin is not None
        try:
            with (
                suppress(BrokenPipeError),
                child.stdin as orders,
            ):  # closing it asks the child to stop
                level = logging.getLogger("trifact_service").getEffectiveLevel()
                own = {"folder": folder, "holder": name, "log_level": level}
                orders.write(json.dumps(self._orders | own).encode() + b"\n")
                orders.flush()
                while child.poll() is None and not self._stop.wait(0.1):
                    pass
            with suppress(subprocess.TimeoutExpired):
                child.wait(_GRACE_SECONDS)
        finally:
            sweep(child.pid, folder)
            if self._after_exit:
                self._after_exit(name)
        return child.wait()
