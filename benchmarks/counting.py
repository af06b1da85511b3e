"""Counting against storing, and what large experiments cost to submit again and to delete."""

import threading
import time
from collections.abc import Iterator
from functools import partial
from tempfile import TemporaryDirectory

from benchmarks.serving import finish, peak_megabytes, seconds, serving, warm_server
from benchmarks.storing import feed
from benchmarks.table import Line
from tests.support.bench import bench_on

ONE_CHECK = {"trials": 100_000, "checks": ["lemma9.both.a"], "parameters": {"delta": 0.1}}
STORED = 5_000_000


def _large(folder: str) -> Iterator[Line]:
    spec = {"trials": STORED, "checks": ["lemma15.b"]}
    with bench_on(f"sqlite:///{folder}/trifact.db") as bench:
        large, small = bench.client.submit(spec), bench.client.submit(spec | {"trials": 50_000})
        first = seconds(partial(feed, bench))

        def submit_again() -> None:
            again = bench.client.submit(spec)
            bench.recorder.read_requests()
            assert again.refresh().status == "completed"

        yield Line(
            "submit five million stored trials again", seconds(submit_again), "storing them", first
        )
        bench.lease.release()
    peaks = []
    for experiment in (small, large):
        with serving(folder, "--no-scheduler") as server:
            server.client().experiment(experiment.id).tightness()
            peaks.append(peak_megabytes(server))
    yield Line("tightness, five million trials", peaks[1], "50,000", peaks[0], "MB", is_floor=True)


def _deleting(folder: str) -> Line:
    with bench_on(f"sqlite:///{folder}/cells.db") as bench:
        other, waits, is_over = bench.client.submit({"trials": 1}), [], threading.Event()
        cells = {"n": {"from": 1001, "to": 101_000}}
        doomed = bench.client.submit({"trials": 5, "parameters": cells, "checks": ["lemma15.b"]})
        feed(bench)

        def write() -> None:
            while not is_over.wait(0.02):
                waits.append(seconds(lambda: other.rename(str(time.time()))))

        (writer := threading.Thread(target=write)).start()
        taken = seconds(doomed.delete)
        is_over.set()
        writer.join()
        (left,) = bench.sql(
            "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        )
    what = f"longest write while 100,000 cells are deleted ({left[0] / 1e6:.1f} MB are left)"
    return Line(what, max(waits), "the deletion", taken)


def measure() -> Iterator[Line]:
    with warm_server() as (_, client, _):
        finish(client, ONE_CHECK | {"trials": 5000, "keep": 0, "seed": 1})
        counted = seconds(lambda: finish(client, ONE_CHECK | {"keep": 0}))
        stored = seconds(lambda: finish(client, ONE_CHECK))
        yield Line("count lemma9.both.a at §6.2, 100,000 trials", counted, "a stored run", stored)
    with TemporaryDirectory() as folder:
        yield from _large(folder)
        yield _deleting(folder)
