"""One scheduler and eight real nodes. `python -m benchmarks.cluster NAME` runs one of the three.

`thousand` simulates 1,000 cores, `mixed` is ten minutes of ill use, and `long` is 10⁷ stored and
10⁸ counted trials.
"""

import io
import itertools
import random
import socket
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import psutil

from benchmarks import users_kinds
from benchmarks.serving import TINY, seconds, serving
from benchmarks.storing import feed
from tests.support.bench import bench_on
from tests.support.postgres import Postgres
from tests.support.processes import Running, eventually, free_port, kill, sabotage
from trifact.inference.tally import COUNTS
from trifact_service import Experiment

NODES = 8
TOKEN = "the-benchmarks-secret"
COUNTED_TRIAL_SECONDS = 60e-6  # lemma9.both.a at §6.2
COUNTED = ["cell", "check", "trials", *COUNTS, "ci_low", "ci_high"]
CHECKS = ["lemma9.both.a", "lemma15.b"]


class Cluster:
    def __init__(self, stack: ExitStack, url: str, cpus: int, faults: dict[str, str]) -> None:
        self._stack, self._folder = stack, stack.enter_context(TemporaryDirectory())
        address, self._cpus = f"127.0.0.1:{free_port()}", cpus
        self._settings = faults | {"TRIFACT_DATABASE_URL": url, "TRIFACT_TOKEN": TOKEN}
        self._settings |= {"TRIFACT_RAY_ADDRESS": address, "TRIFACT_RAY_TOKEN": TOKEN}
        self._start("head", address, "--cpus", 0)
        self.server = self._start("serve", "--port", 0, "--plugin", users_kinds.__file__)
        self.client = self.server.client(TOKEN)
        self.nodes = [self.join() for _ in range(NODES)]
        eventually(lambda: self.report().get("cpus") == NODES * cpus, 600)

    def _start(self, *arguments: Any) -> Running:
        return self._stack.enter_context(Running(self._folder, *arguments, env=self._settings))

    def join(self) -> Running:
        return self._start("join", "--cpus", self._cpus)

    def report(self) -> Any:
        with suppress(Exception):
            return self.client.transport.json("GET", "/readyz")
        return {}


@contextmanager
def _quietly() -> Iterator[ExitStack]:
    """Processes print their logs as they end."""
    stack = ExitStack()
    try:
        yield stack
    finally:
        with redirect_stdout(io.StringIO()):
            stack.close()


def thousand() -> None:
    """Forty workers stand for 1,000 cores: each sleeps a 25th of the time that a trial takes.

    The scheduler so sends and records as many batches and trials a second as 1,000 cores need.
    """
    workers = 5 * NODES
    slept = COUNTED_TRIAL_SECONDS * workers / 1000
    with _quietly() as stack:
        url = stack.enter_context(Postgres()).new_database()
        cluster = Cluster(stack, url, workers // NODES, sabotage(sleeps_instead=slept))
        cells = {"n": {"from": 1001, "to": 1010}, "delta": 0.1}
        spec = {"trials": 10**9, "keep": 0, "checks": CHECKS[:1], "parameters": cells}
        experiment = cluster.client.submit(spec)
        eventually(lambda: experiment.refresh().trials_done > 10**9, 600)  # every worker is up
        (scheduler,) = cluster.server.named("trifact_service.runtime.child")
        marks = []
        for pause in (0, 60):
            time.sleep(pause)
            spent = sum(scheduler.cpu_times()[:2])
            marks.append((time.monotonic(), experiment.refresh().trials_done, spent))
        taken, trials, spent = np.subtract(*marks[::-1])
        print(f"{trials / taken:,.0f} trials a second keep {trials * slept / taken / workers:.1%}")
        print(f"of 1,000 cores busy, with {spent / taken:.0%} of a core for the scheduler")


def _healthy_specs() -> Iterator[dict[str, Any]]:
    stop = {"check": CHECKS[0], "violations": 300}
    variants = itertools.cycle([{}, {"keep": 100}, {"stop": stop}, {"stop": stop, "keep": 0}])
    for seed, more in enumerate(variants, 1):
        parameters = TINY | {"m": [100, 110], "delta": 0.3}
        yield {"seed": seed, "trials": 1500, "parameters": parameters, "checks": CHECKS} | more


def mixed(minutes: float = 10) -> None:
    """A trial sleeps 20 ms, so that the two cores are left to the service, as on a real head."""
    warnings.simplefilter("ignore")
    with _quietly() as stack:
        url = stack.enter_context(Postgres()).new_database()
        with bench_on(url) as bench:
            large = bench.client.submit({"trials": 150_000}).id
            feed(bench)
            bench.lease.release()
        cluster, is_over = Cluster(stack, url, 1, sabotage(delay=0.02)), threading.Event()
        client, specs, healthy, waits = cluster.client, _healthy_specs(), list[Experiment](), []
        faults, counts = {"fault": ["hangs", "crashes", "reads", "none"]}, {"killed": 0, "left": 0}
        poison = {"kind": "poisoned", "trials": 300, "time_limit": 2, "parameters": faults}
        poisoned = client.submit(poison | {"checks": ["value <= 0.9"]})

        def submit() -> None:
            if sum(e.refresh().status != "completed" for e in healthy[-12:]) < 3:
                healthy.append(client.submit(next(specs)))

        def abandon() -> None:
            host, port = cluster.server.url.removeprefix("http://").split(":")
            with ExitStack() as callers:
                for _ in range(30):
                    callers.enter_context(socket.create_connection((host, int(port)))).sendall(
                        f"GET /v1/experiments/{large}/curve HTTP/1.1\r\nHost: {host}\r\n"
                        f"Authorization: Bearer {TOKEN}\r\n\r\n".encode()
                    )
                time.sleep(3)
            counts["left"] += 30

        def kill_a_node() -> None:
            kill(cluster.nodes.pop(random.randrange(NODES)).family())
            cluster.nodes.append(cluster.join())
            counts["killed"] += 1

        def every(period: float, act: Callable[[], None]) -> None:
            while not is_over.wait(period):
                act()

        acts = {1: submit, 15: abandon, 45: kill_a_node}
        acts[0.05] = lambda: waits.append(seconds(poisoned.refresh))
        threads = [threading.Thread(target=every, args=act, daemon=True) for act in acts.items()]
        for thread in threads:
            thread.start()
        time.sleep(60 * minutes)
        assert all(thread.is_alive() for thread in threads), "a part of the load has failed"
        is_over.set()
        for thread in threads:
            thread.join()
        rates = [e.wait(600, progress=False).violation_rates() for e in healthy]
        middle, high, top = 1000 * np.quantile(waits, [0.5, 0.99, 1])
        print(f"{counts['killed']} nodes were killed, and {counts['left']} queries abandoned")
        print(
            f"{len(waits):,} status calls: median {middle:.0f}, 99% {high:.0f}, most {top:.0f} ms"
        )
        print(f"The poisoned experiment is {poisoned.status}, with {poisoned.errors} error rows")
    with TemporaryDirectory() as folder, serving(folder) as server:
        stored = (server.client().submit(e.spec | {"keep": None}) for e in healthy)
        undisturbed = [e.wait(progress=False).violation_rates() for e in list(stored)]
    same = sum(
        one[COUNTED].equals(other[COUNTED]) for one, other in zip(rates, undisturbed, strict=True)
    )
    trials = sum(e.trials_done for e in healthy)
    print(
        f"{same} of {len(healthy)} healthy experiments ({trials:,} trials) match an undisturbed run"
    )


def long() -> None:
    """The memory of the server and of all that it started, after each quarter of the trials."""
    spec = {"parameters": TINY | {"delta": 0.2}, "checks": CHECKS[:1]}
    with TemporaryDirectory() as folder, serving(folder) as server:
        for more in ({"trials": 10**7}, {"trials": 10**8, "keep": 0}):
            began, sizes = time.monotonic(), list[str]()
            experiment = server.client().submit(spec | more)
            for quarter in range(1, 5):
                while experiment.refresh().trials_done < more["trials"] * quarter / 4:
                    time.sleep(1)
                with suppress(psutil.Error):
                    size = sum(process.memory_full_info().pss for process in server.family())
                    sizes.append(f"{size / 1e6:,.0f}")
            (row,) = experiment.records("violation-rates")
            print(f"{more}: {time.monotonic() - began:,.0f} s; {', '.join(sizes)} MB;", end=" ")
            print(f"the rate is {row['ci_low']:.5f} to {row['ci_high']:.5f}", flush=True)


if __name__ == "__main__":
    {"thousand": thousand, "mixed": mixed, "long": long}[sys.argv[1]](*map(float, sys.argv[2:]))
