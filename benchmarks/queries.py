"""Questions to a million stored trials, through REST, the client, the command line and a page."""

import shutil
import sqlite3
import subprocess
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from itertools import count
from typing import Any

from benchmarks.serving import finish, peak_megabytes, seconds, serving, warm_server
from benchmarks.table import Line
from tests.support.processes import TRIFACT
from trifact_service import Experiment

MILLION = 1_000_000


def _scan(folder: str, columns: str) -> float:
    """The floor for anything that needs every trial: Python's driver fetching those columns."""
    with closing(sqlite3.connect(f"{folder}/trifact.db")) as database:
        return seconds(lambda: deque(database.execute(f"SELECT {columns} FROM bounds_trials"), 0))


def _first_use(
    folder: str, warm_up: str, id: str, ask: Callable[[Experiment], Any]
) -> tuple[float, float]:
    """Seconds and peak megabytes on a fresh server, with its code loaded and its cache empty."""
    with serving(folder, "--no-scheduler") as server:
        ask(server.client().experiment(warm_up))
        taken = seconds(partial(ask, server.client().experiment(id)))
        return taken, peak_megabytes(server)


def _polling(experiment: Experiment) -> dict[str, float]:
    sizes = count(1000)  # each query differs, so that none is answered from memory
    last_page = {"from_index": experiment.trials_done - 100}
    return {
        "rates": seconds(
            lambda: list(experiment.records("violation-rates", page_size=next(sizes))), 31
        ),
        "last page of trials": seconds(lambda: list(experiment.records("trials", **last_page)), 31),
    }


def measure() -> Iterator[Line]:
    with warm_server() as (server, client, folder):
        run = seconds(lambda: finish(client, {"trials": MILLION}))
        large = client.experiments()[0]
        medium, small = (finish(client, {"trials": trials}) for trials in (10_000, 1000))
        server.popen.terminate()
        server.popen.wait()

        timings: dict[str, dict[str, float]] = {}
        memory = {
            experiment.id: _first_use(
                folder, small.id, experiment.id, lambda e: timings.update({e.id: _polling(e)})
            )[1]
            for experiment in (medium, large)
        }
        for name, taken in timings[large.id].items():
            yield Line(
                f"REST: {name}, 10⁶ trials",
                taken,
                "10⁴ trials",
                timings[medium.id][name],
                is_floor=True,
            )
        yield Line(
            "server memory after those",
            memory[large.id],
            "10⁴ trials",
            memory[medium.id],
            "MB",
            is_floor=True,
        )

        def cold(ask: Callable[[Experiment], Any]) -> tuple[float, float]:
            return _first_use(folder, small.id, large.id, ask)

        for check in ("lemma15.b", "lemma13.both.b"):
            taken = cold(lambda e, check=check: e.violation_rates(check, delta=0.03))[0]
            yield Line(f"{check} at a new Δ, 10⁶ trials", taken, "running them again", run)
        three, everything = _scan(folder, "d_coherence_b, coherence_s, rank_s"), _scan(folder, "*")
        questions: dict[str, tuple[Callable[[Experiment], Any], float]] = {
            "curve against Δ": (lambda e: e.curve("lemma15.b"), three),
            "smallest Δ": (lambda e: e.smallest_delta("lemma15.b"), three),
            "tightness": (lambda e: e.tightness("lemma15.b"), three),
            "summary of all statistics": (lambda e: e.summary(), everything),
            "all checks at a new Δ": (lambda e: e.violation_rates(delta=0.03), everything),
            "trials as a DataFrame": (lambda e: e.trials(), everything),
        }
        for name, (ask, floor) in questions.items():
            yield Line(
                f"client: {name}, 10⁶ trials",
                cold(ask)[0],
                "reading the columns",
                floor,
                is_floor=True,
            )
        for format in ("parquet", "csv", "jsonl"):
            taken, peak = cold(
                lambda e, format=format: deque(e.stream("export/trials", format=format), 0)
            )
            yield Line(
                f"export {format}, 10⁶ trials ({peak:.0f} MB at most)",
                taken,
                "reading the columns",
                everything,
                is_floor=True,
            )

        with serving(folder, "--no-scheduler") as server:
            again = server.client().experiment(large.id)
            again.violation_rates("lemma15.b", delta=0.03)
            further = seconds(lambda: again.violation_rates("lemma15.b", delta=0.04))
            yield Line("lemma15.b at a further Δ", further, "running them again", run)
            yield from _pages(server.url, small.id, large.id)

            def command(*arguments: str) -> float:
                return seconds(
                    lambda: subprocess.run(
                        [*TRIFACT, *arguments], cwd=folder, check=True, capture_output=True
                    ),
                    3,
                )

            for where, options in (("local", ()), ("--server", ("--server", server.url))):
                times = [command("show", experiment.id, *options) for experiment in (large, small)]
                yield Line(
                    f"trifact show, {where}, 10⁶ trials",
                    times[0],
                    "10³ trials",
                    times[1],
                    is_floor=True,
                )


def _pages(url: str, small: str, large: str) -> Iterator[Line]:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
        page = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=quiet
        ).new_page()

        def first_appearance(id: str) -> float:
            page.goto("about:blank")
            shown = ("#rate strong", "#overview tr", "#figure-bound img")
            taken = seconds(
                lambda: [page.goto(f"{url}/experiments/{id}"), *map(page.wait_for_selector, shown)]
            )
            page.wait_for_selector("#figure-curve img")
            return taken

        first_appearance(small)
        times = [min(first_appearance(id) for _ in range(3)) for id in (large, small)]
        yield Line(
            "page: rate, table and scatter, 10⁶ trials",
            times[0],
            "10³ trials",
            times[1],
            is_floor=True,
        )
