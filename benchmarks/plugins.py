"""A user's own kind and statistic, against bare processes, Optuna and Ray Tune."""

import multiprocessing
import os
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks import users_kinds
from benchmarks.serving import finish, seconds, warm_server
from benchmarks.table import Line
from trifact_worker.node import LocalNode, NodeOptions

CORES = os.cpu_count() or 1
TRIALS = 100_000 * CORES


def _bare(start: int, stop: int) -> None:
    for index in range(start, stop):
        users_kinds.walk(np.random.default_rng(index))


def _optuna(folder: str) -> float:
    import optuna

    optuna.logging.disable_default_handler()
    study = optuna.create_study(
        storage=f"sqlite:///{folder}/optuna.db", sampler=optuna.samplers.RandomSampler()
    )

    def objective(trial: optuna.Trial) -> float:
        return float(users_kinds.walk(np.random.default_rng(trial.number))["highest"])

    return seconds(lambda: study.optimize(objective, n_trials=300, n_jobs=CORES)) / 300


def _tune(folder: str) -> float:
    """On a Ray that is started as trifact's own is, so that it contacts nothing."""
    LocalNode(NodeOptions(Path(folder)), with_driver=True)
    from ray import tune

    def objective(config: dict[str, int]) -> dict[str, float]:
        return {"highest": np.random.default_rng(config["i"]).standard_normal(9000).cumsum().max()}

    def run(trials: int) -> None:
        tune.Tuner(
            objective,
            param_space={"i": tune.randint(0, 2**30)},
            tune_config=tune.TuneConfig(num_samples=trials, reuse_actors=True),
            run_config=tune.RunConfig(storage_path=folder, verbose=0),
        ).fit()

    few, many = (seconds(partial(run, trials)) for trials in (10, 110))
    return (many - few) / 100


def measure() -> Iterator[Line]:
    spawn, spec = (
        multiprocessing.get_context("spawn"),
        {"kind": "walk", "checks": ["highest <= 200"]},
    )
    with (
        warm_server("--plugin", users_kinds.__file__) as (_, client, folder),
        ProcessPoolExecutor(CORES, spawn) as pool,
    ):
        starts = np.arange(CORES) * (TRIALS // CORES)
        list(pool.map(_bare, starts, starts + 3000))
        finish(client, spec | {"trials": 5000, "seed": 1})
        bare = seconds(lambda: list(pool.map(_bare, starts, starts + TRIALS // CORES))) / TRIALS
        ours = seconds(lambda: finish(client, spec | {"trials": TRIALS})) / TRIALS
        yield Line("a user's kind, a trial", ours, f"{CORES} bare processes", bare, is_floor=True)
        yield Line("a user's kind, a trial", ours, "Optuna", _optuna(folder))

        first = seconds(lambda: finish(client, {"trials": 100_000}))
        added = seconds(lambda: finish(client, {"trials": 100_000, "statistics": ["corner"]}))
        yield Line("a cheap statistic on 100,000 stored trials", added, "their first run", first)
    tuned = subprocess.run(
        [sys.executable, "-m", __name__], capture_output=True, text=True, check=True
    )
    yield Line("a user's kind, a trial", ours, "Ray Tune", float(tuned.stdout.split()[-1]))


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        print(_tune(scratch))
