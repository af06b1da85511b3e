"""A worker beside the API, without Ray, for single trials that a request is waiting for."""

import os
import secrets
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

from trifact.study.users_code import cause_of
from trifact_worker.isolation import FOR_TRIALS, without_secrets
from trifact_worker.watchdog import read_note

_POLL_SECONDS = 0.1


class WorkerFailed(Exception):
    pass


class LocalWorker:
    """Its process starts with the first call, and again after it has died."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running: tuple[subprocess.Popen[bytes], Connection] | None = None

    def call(
        self,
        task: Callable[..., Any],
        *arguments: Any,
        meanwhile: Callable[[], None] = lambda: None,
    ) -> Any:
        """`task(note, *arguments)`, one at a time. If `meanwhile` raises, the task is ended."""
        note = secrets.token_hex(8)
        while not self._lock.acquire(timeout=_POLL_SECONDS):
            meanwhile()
        try:
            if self._running is None or self._running[0].poll() is not None:
                self._running = _start()
            connection = self._running[1]
            connection.send((task, (note, *arguments)))
            while not connection.poll(_POLL_SECONDS):
                meanwhile()
            succeeded, result = connection.recv()
        except BaseException as error:
            self.close()
            death = read_note(note)
            if not isinstance(error, EOFError | ConnectionError):
                raise
            late = "the trial ran past its `time_limit`"
            cause = late if death and death.was_late else "its worker process died"
            raise WorkerFailed(cause + (death.frames if death else "")) from None
        finally:
            self._lock.release()
        if not succeeded:
            raise WorkerFailed(result)
        return result

    def close(self) -> None:
        running, self._running = self._running, None
        if running:
            running[0].kill()
            running[0].wait()
            running[1].close()


def _start() -> tuple["subprocess.Popen[bytes]", Connection]:
    ours, theirs = socket.socketpair()
    with theirs:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(theirs.fileno())],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            pass_fds=[theirs.fileno()],
            env=without_secrets() | FOR_TRIALS,
        )
    return process, Connection(ours.detach())


def _serve(connection: Connection) -> None:
    def end_with_parent() -> None:
        os.read(0, 1)
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # a terminal's Ctrl-C is for the parent
    threading.Thread(target=end_with_parent, daemon=True).start()
    while True:
        try:
            task, arguments = connection.recv()
        except EOFError:
            return
        try:
            connection.send((True, task(*arguments)))
        except BaseException as error:
            connection.send((False, cause_of(error).removeprefix("PluginError: ")))


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])))
