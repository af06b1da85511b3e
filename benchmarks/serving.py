"""A real server in a temporary folder, and ways to time it."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

from tests.support.processes import Running
from trifact_service import Client, Experiment

TINY = {"n": 100, "m": 100, "k": 5}


@contextmanager
def serving(folder: str, *options: str) -> Iterator[Running]:
    server = Running(folder, "serve", "--port", 0, *options)
    try:
        yield server
    finally:
        with redirect_stdout(io.StringIO()):
            server.__exit__()


@contextmanager
def warm_server(*options: str) -> Iterator[tuple[Running, Client, str]]:
    with TemporaryDirectory() as folder, serving(folder, *options) as server:
        client = server.client()
        finish(client, {"seed": 999, "trials": 10_000}).delete()
        yield server, client, folder


def peak_megabytes(server: Running) -> float:
    with open(f"/proc/{server.popen.pid}/status") as status:
        return int(status.read().split("VmHWM:")[1].split()[0]) / 1024


def finish(client: Client, spec: dict[str, Any]) -> Experiment:
    return client.submit(spec).wait(progress=False)


def seconds(call: Callable[[], Any], repeats: int = 1) -> float:
    times = []
    for _ in range(repeats):
        began = perf_counter()
        call()
        times.append(perf_counter() - began)
    return median(times)
