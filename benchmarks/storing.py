"""What one scheduler pays to schedule, store and count a trial, against Optuna on SQLite."""

from collections import Counter
from collections.abc import Iterator
from functools import cache
from itertools import count
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.serving import TINY, finish, seconds, warm_server
from benchmarks.table import Line
from tests.support.bench import Bench, anywhere, bench_on
from tests.support.built_in import cell_of, run_trials
from tests.support.postgres import Postgres
from trifact.study.trial_block import TrialBlock
from trifact_service.store.rows import COPY_HEADER, copied

TRIALS = 1_000_000


@cache
def _ready() -> TrialBlock:
    return run_trials(cell_of("bounds", 0, {}), 0, 5000)


def feed(bench: Bench) -> None:
    """Run the scheduler's own code on results that cost nothing to make."""
    ready = _ready()
    bench.recorder.read_requests()
    while bench.backlog.has_work:
        for _ in range(40):  # half a second of results, as a busy scheduler commits them
            if batch := bench.backlog.next_batch(anywhere, Counter()):
                blocks = (TrialBlock(p.start, ready.values[: p.trials], {}) for p in batch.pieces)
                bench.backlog.receive(batch, [(b, 3e-4 * len(b.values)) for b in blocks])
        bench.recorder.commit()
        while bench.recorder.behind:
            bench.recorder.catch_up()


def _per_trial(url: str, **spec: Any) -> float:
    with bench_on(url) as bench:
        experiment = bench.client.submit({"trials": TRIALS} | spec)
        taken = seconds(lambda: feed(bench))
        assert experiment.refresh().trials_done == TRIALS
    return taken / TRIALS


def _bulk_load(url: str) -> float:
    """The driver alone, given the same rows in its own fastest form, in one transaction."""
    with bench_on(url) as bench:
        bench.client.submit({"trials": 1})
        values, size = _ready().values, len(_ready().values)
        blocks = [TrialBlock(start, values, {}) for start in range(0, TRIALS, size)]
        if bench.database.is_sqlite:
            rows = [(1.0, float(i), *row) for i, row in enumerate(values.tolist() * len(blocks))]
        else:
            content = [COPY_HEADER, *(copied(1, block) for block in blocks)]

        def load() -> None:
            with bench.database.writing() as connection:
                cursor = connection.connection.cursor()
                if bench.database.is_sqlite:
                    marks = "?, ?, NULL" + ", ?" * values.shape[1]
                    cursor.executemany(f"INSERT INTO bounds_trials VALUES ({marks})", rows)
                    return
                with cursor.copy("COPY bounds_trials FROM STDIN (FORMAT BINARY)") as copy:
                    for part in content:
                        copy.write(part)

        return seconds(load) / TRIALS


def _optuna(folder: str) -> float:
    import optuna

    optuna.logging.disable_default_handler()
    study = optuna.create_study(
        storage=f"sqlite:///{folder}/optuna.db", sampler=optuna.samplers.RandomSampler()
    )
    return seconds(lambda: study.optimize(lambda _: 0.0, n_trials=300)) / 300


def measure() -> Iterator[Line]:
    with TemporaryDirectory() as folder, Postgres() as postgres:
        peer, files = _optuna(folder), (f"sqlite:///{folder}/{n}.db" for n in count())
        _ready()
        for name, new in (("SQLite", files.__next__), ("PostgreSQL", postgres.new_database)):
            every = _per_trial(new())
            yield Line(f"store a trial and count every check, {name}", every, "Optuna", peer)
            one, floor = _per_trial(new(), checks=["lemma9.both.a"]), _bulk_load(new())
            yield Line(f"the same with one check, {name}", one, "bulk load", floor, is_floor=True)
    with warm_server() as (server, client, _):
        (scheduler,) = server.named("trifact_service.runtime.child")
        hosts = [
            server.process,
            scheduler,
            *server.named("raylet/raylet"),
            *server.named("gcs_server"),
        ]
        before = sum(sum(process.cpu_times()[:2]) for process in hosts)
        finish(client, {"trials": 10**6, "parameters": TINY})
        spent = sum(sum(process.cpu_times()[:2]) for process in hosts) - before
        yield Line(
            "CPU of API, scheduler and Ray, a tiny trial",
            spent / 10**6,
            "Optuna, empty trial",
            peer,
        )
