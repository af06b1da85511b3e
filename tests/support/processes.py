"""Real `trifact` processes, each ended by its id when the test is over."""

import json
import os
import re
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from trifact_service import Client

TRIFACT = [sys.executable, "-m", "trifact_service"]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def eventually(condition, seconds=60):
    """The first true value of `condition()`. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)
    return value


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def kill(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def sabotage(**faults):
    """Variables that make a process's Ray workers misbehave. See saboteur/sitecustomize.py."""
    folders = filter(None, [str(Path(__file__).parent / "saboteur"), os.environ.get("PYTHONPATH")])
    return {"PYTHONPATH": os.pathsep.join(folders), "SABOTAGE": json.dumps(faults)}


class Running:
    def __init__(self, folder, *arguments, env=None, command=TRIFACT):
        self._log = Path(folder) / f"{time.monotonic_ns()}.log"
        with self._log.open("w") as log:
            self.popen = subprocess.Popen(
                [*command, *map(str, arguments)],
                cwd=folder,
                env=os.environ | (env or {}),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        self.process = psutil.Process(self.popen.pid)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        family = self.family() if self.popen.poll() is None else []
        self.popen.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.popen.wait(15)
        kill(family)
        self.popen.wait()
        print(self.log)  # pytest shows it if the test has failed

    @property
    def log(self):
        return self._log.read_text()

    def says(self, pattern):
        return eventually(lambda: re.search(pattern, self.log))

    def family(self):
        return [self.process, *self.process.children(recursive=True)]

    def named(self, text):
        found = []
        for process in self.family():
            with suppress(psutil.Error):
                if text in " ".join(process.cmdline()[:5]):
                    found.append(process)
        return found

    @property
    def url(self):
        return self.says(r"Serving on (\S+)")[1]

    def client(self, token=None):
        return Client(self.url, token)
