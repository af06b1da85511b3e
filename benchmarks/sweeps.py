"""Sweeps through HTTP, Ray and SQLite, against bare processes on the same cores."""

import http.client
import multiprocessing
import os
import random
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from typing import Any

from benchmarks.serving import TINY, finish, seconds, warm_server
from benchmarks.table import Line
from tests.support.built_in import run_trials
from trifact.kinds.built_in import BUILT_IN
from trifact.study.cells import Cell
from trifact.study.plan import plan_experiment
from trifact_service import Client

CORES = os.cpu_count() or 1
LONG_SWEEP = {"trials": 25_000 * CORES, "parameters": {"delta": 0.1, "m": [1200, 1201]}}
SWEEPS: dict[str, dict[str, Any]] = {
    "a long sweep at §6.2": LONG_SWEEP,
    "10,000 cells of 5 trials": {
        "trials": 5,
        "parameters": {"n": {"from": 1001, "to": 11_000}, "m": 1000},
    },
    "tiny trials (k=5, n=100)": {"trials": 300_000 * CORES, "parameters": TINY},
    "recovery trials": {"kind": "recovery", "trials": 300 * CORES},
}


def _share(cells: list[Cell], start: int, stop: int) -> None:
    for cell in cells:
        for first in range(start, stop, 5000):
            run_trials(cell, first, min(first + 5000, stop))


def _bare(pool: ProcessPoolExecutor, spec: dict[str, Any]) -> float:
    cells, trials = (
        [planned.cell for planned in plan_experiment(spec, BUILT_IN).cells],
        spec["trials"],
    )
    shares = [
        (cells, core * trials // CORES, (core + 1) * trials // CORES) for core in range(CORES)
    ]
    if len(cells) > trials:
        shares = [(cells[core::CORES], 0, trials) for core in range(CORES)]
    return seconds(lambda: list(pool.map(_share, *zip(*shares, strict=True))))


def measure() -> Iterator[Line]:
    spawn = multiprocessing.get_context("spawn")
    with warm_server() as (_, client, _), ProcessPoolExecutor(CORES, spawn) as pool:
        for name, spec in SWEEPS.items():
            warming = spec | {"trials": 600, "seed": 998, "parameters": {}}
            _bare(pool, warming)
            finish(client, warming)
            served = seconds(lambda spec=spec: finish(client, spec))
            yield Line(name, served, f"{CORES} bare processes", _bare(pool, spec), is_floor=True)

        accepted = seconds(
            lambda: client.submit(SWEEPS["10,000 cells of 5 trials"] | {"seed": 1}).cancel()
        )
        planned = seconds(lambda: plan_experiment(SWEEPS["10,000 cells of 5 trials"], BUILT_IN))
        yield Line("accept 10,000 cells", accepted, "expanding the spec", planned, is_floor=True)

        quiet = seconds(lambda: finish(client, LONG_SWEEP | {"seed": 2}))
        yield Line(
            "a long sweep, 50 clients polling",
            _polled(client, LONG_SWEEP | {"seed": 3}),
            "nobody polling",
            quiet,
            is_floor=True,
        )

        small = {"trials": 10, "seed": 4}
        alone = seconds(lambda: finish(client, small))
        huge = client.submit({"trials": 10**9, "keep": 10**6, "seed": 5})
        time.sleep(2)
        behind = seconds(lambda: finish(client, small | {"seed": 6}))
        huge.cancel()
        yield Line("ten trials behind a billion", behind, "on an idle server", alone, is_floor=True)


def _polled(client: Client, spec: dict[str, Any]) -> float:
    """Each client asks for the experiment and all its rates once a second."""
    began, done = time.perf_counter(), threading.Event()
    experiment = client.submit(spec)

    def poll() -> None:
        connection = http.client.HTTPConnection(client.transport.url.removeprefix("http://"))
        done.wait(random.random())
        while not done.is_set():
            for path in ("", "/violation-rates"):
                connection.request("GET", f"/v1/experiments/{experiment.id}{path}")
                response = connection.getresponse()
                assert (response.status, bool(response.read())) == (200, True)
            done.wait(1)

    for _ in range(50):
        threading.Thread(target=poll, daemon=True).start()
    experiment.wait(progress=False)
    done.set()
    return time.perf_counter() - began
