"""Questions to a million stored trials, through REST, the client, the command line and a page.

The trials are tiny, so that they are soon stored. Their rows are as wide as any others.
"""

import sqlite3
import subprocess
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any

from benchmarks.serving import TINY, finish, peak_megabytes, seconds, serving, warm_server
from benchmarks.table import Line
from tests.support.processes import TRIFACT
from tests.support.site import chromium
from trifact.kinds.built_in import BUILT_IN
from trifact_service import Experiment

MILLION = 1_000_000
CHECK = "lemma15.b"

floor = partial(Line, is_floor=True)


@dataclass(frozen=True)
class Stored:
    """The folder of a database, and the ids of its experiments of 10³, 10⁴ and 10⁶ trials."""

    folder: str
    small: str
    medium: str
    large: str

    def scan(self, columns: list[str]) -> float:
        """The floor for whatever needs every trial: SQLite decoding these, with no Python."""
        query = f"SELECT count(max({', '.join(columns)})) FROM bounds_trials"
        with closing(sqlite3.connect(f"{self.folder}/trifact.db")) as database:
            return seconds(lambda: database.execute(query).fetchall(), 3)

    def first_use(self, ask: Callable[[Experiment], Any]) -> tuple[float, float]:
        """Seconds and peak megabytes on a fresh server, with its code loaded and nothing cached."""
        with serving(self.folder, "--no-scheduler") as server:
            ask(server.client().experiment(self.small))
            taken = seconds(partial(ask, server.client().experiment(self.large)))
            return taken, peak_megabytes(server)


def measure() -> Iterator[Line]:
    with warm_server() as (server, client, folder):
        ids = []

        def store(trials: int) -> None:
            ids.append(finish(client, {"trials": trials, "parameters": TINY}).id)

        run = seconds(partial(store, MILLION))
        store(10_000)
        store(1000)
        server.popen.terminate()
        server.popen.wait()
        stored = Stored(folder, *reversed(ids))
        yield from _polling(stored)
        yield from _scans(stored)
        with serving(folder, "--no-scheduler") as server:
            large = server.client().experiment(stored.large)
            large.violation_rates(CHECK, delta=0.03)
            further = seconds(lambda: large.violation_rates(CHECK, delta=0.04))
            yield Line(f"{CHECK} at a further Δ, 10⁶ trials", further, "running them again", run)
            yield _page(stored, server.url)
            yield _show(stored, "local")
            yield _show(stored, "--server", "--server", server.url)


def _polling(stored: Stored) -> Iterator[Line]:
    sizes = count(1000)  # each query differs, so that none is answered from memory

    def figures(id: str) -> list[float]:
        with serving(stored.folder, "--no-scheduler") as server:
            experiment = server.client().experiment(id)
            last = {"from_index": experiment.trials_done - 100}
            return [
                seconds(
                    lambda: [*experiment.records("violation-rates", page_size=next(sizes))], 31
                ),
                seconds(lambda: [*experiment.records("trials", **last)], 31),
                peak_megabytes(server),
            ]

    units = {
        "REST: rates": "s",
        "REST: last page of trials": "s",
        "server memory after those": "MB",
    }
    for name, large, medium in zip(
        units, figures(stored.large), figures(stored.medium), strict=True
    ):
        yield floor(f"{name}, 10⁶ trials", large, "10⁴ trials", medium, units[name])


def _scans(stored: Stored) -> Iterator[Line]:
    kind = BUILT_IN.kind("bounds")
    few = stored.scan(sorted(kind.checks[CHECK].statistics))
    every = stored.scan(list(kind.measure("bounds").statistics))
    questions: dict[str, tuple[Callable[[Experiment], Any], float]] = {
        f"client: {CHECK} at a new Δ": (lambda e: e.violation_rates(CHECK, delta=0.03), few),
        "client: curve against Δ": (lambda e: e.curve(CHECK), few),
        "client: smallest Δ": (lambda e: e.smallest_delta(CHECK), few),
        "client: tightness": (lambda e: e.tightness(CHECK), few),
        "client: summary of all statistics": (lambda e: e.summary(), every),
        "client: every check at a new Δ": (lambda e: e.violation_rates(delta=0.03), every),
        "client: trials as a DataFrame": (lambda e: e.trials(), every),
    }
    for format in ("parquet", "csv", "jsonl"):
        questions[f"export {format}"] = partial(_export, format), every
    for name, (ask, scan) in questions.items():
        taken, peak = stored.first_use(ask)
        what = f"{name}, 10⁶ trials ({peak:.0f} MB at most)"
        yield floor(what, taken, "SQLite decoding the columns", scan)


def _export(format: str, experiment: Experiment) -> None:
    deque(experiment.stream("export/trials", format=format), 0)


def _show(stored: Stored, where: str, *options: str) -> Line:
    def show(id: str) -> float:
        command = [*TRIFACT, "show", id, *options]
        run = partial(subprocess.run, command, cwd=stored.folder, check=True, capture_output=True)
        return seconds(run, 3)

    what = f"trifact show, {where}, 10⁶ trials"
    return floor(what, show(stored.large), "10³ trials", show(stored.small))


def _page(stored: Stored, url: str) -> Line:
    with chromium() as browser:
        page = browser.new_page()

        def first_appearance(id: str) -> float:
            page.goto("about:blank")
            shown = ("#rate strong", "#overview tbody tr", "#figure-bound img")
            taken = seconds(
                lambda: [page.goto(f"{url}/experiments/{id}"), *map(page.wait_for_selector, shown)]
            )
            page.wait_for_selector("[aria-busy=true]", state="detached")  # what reads every trial
            return taken

        first_appearance(stored.small)
        large, small = (min(map(first_appearance, [id] * 3)) for id in (stored.large, stored.small))
    return floor("page: rate, table and scatter, 10⁶ trials", large, "10³ trials", small)
