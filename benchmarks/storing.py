"""What one scheduler pays to schedule, store and count a trial, against Optuna on SQLite."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.serving import TINY, finish, seconds, warm_server
from benchmarks.table import Line
from tests.support.bench import anywhere, bench_on
from tests.support.built_in import cell_of, run_trials
from tests.support.postgres import Postgres

TRIALS = 1_000_000


def _per_trial(url: str) -> float:
    """The scheduler's own code, with every check on, fed results that cost nothing to make."""
    ready = run_trials(cell_of("bounds", 0, {}), 0, 5000)
    with bench_on(url) as bench:
        experiment = bench.client.submit({"trials": TRIALS})

        def feed() -> None:
            bench.recorder.read_requests()
            while bench.backlog.has_work:
                for _ in range(40):  # half a second of results, as a busy scheduler commits them
                    if batch := bench.backlog.next_batch(anywhere, Counter()):
                        (piece,) = batch.pieces
                        values = np.array(ready.values[: batch.trials])
                        block = replace(ready, start=piece.start, values=values)
                        bench.backlog.receive(batch, [(block, 3e-4 * batch.trials)])
                bench.recorder.commit()

        taken = seconds(feed)
        assert experiment.refresh().trials_done == TRIALS
    return taken / TRIALS


def _optuna(folder: str) -> float:
    import optuna

    optuna.logging.disable_default_handler()
    study = optuna.create_study(
        storage=f"sqlite:///{folder}/optuna.db", sampler=optuna.samplers.RandomSampler()
    )
    return seconds(lambda: study.optimize(lambda _: 0.0, n_trials=300)) / 300


def measure() -> Iterator[Line]:
    with TemporaryDirectory() as folder:
        peer = _optuna(folder)
        yield Line(
            "store and count a trial, SQLite",
            _per_trial(f"sqlite:///{folder}/a.db"),
            "Optuna, empty trial",
            peer,
        )
        with Postgres() as postgres:
            yield Line(
                "store and count a trial, PostgreSQL",
                _per_trial(postgres.new_database()),
                "Optuna, empty trial",
                peer,
            )
    with warm_server() as (server, client, _):
        (scheduler,) = server.named("trifact_service.runtime.child")
        hosts = [
            server.process,
            scheduler,
            *server.named("raylet/raylet"),
            *server.named("gcs_server"),
        ]
        before = sum(sum(process.cpu_times()[:2]) for process in hosts)
        finish(client, {"trials": 200_000, "parameters": TINY})
        spent = sum(sum(process.cpu_times()[:2]) for process in hosts) - before
        yield Line(
            "CPU of API, scheduler and Ray, a trial", spent / 200_000, "Optuna, empty trial", peer
        )
