"""The estimator and `trifact fit` at sizes from small to large, against the fastest peer."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.serving import seconds
from benchmarks.solver import ours
from benchmarks.solver_peers import error_of, fast_ica, peer
from benchmarks.table import Line
from benchmarks.timing import race
from tests.core.solving.planted import plant
from tests.support.processes import TRIFACT

SETTINGS = [
    {"n": 100, "m": 100, "k": 5, "s": 2},
    {"n": 1500, "m": 1200, "k": 50, "s": 1},
    {"n": 15_000, "m": 12_000, "k": 50, "s": 3},
    {"n": 6000, "m": 5000, "k": 200, "s": 3},
]


def measure() -> Iterator[Line]:
    for setting in SETTINGS:
        inputs = (plant(7, **setting).matrix(), setting["k"], setting["s"])
        timed = race(
            {"ours": partial(ours, *inputs), "peer": partial(peer, fast_ica, *inputs, 0)}, 3
        )
        label = ", ".join(f"{name}={value:,}" for name, value in setting.items())
        errors = [error_of(inputs[0], timing.result) for timing in timed.values()]
        yield Line(
            f"fit, {label} (error {errors[0]:.0e})",
            timed["ours"].seconds,
            f"FastICA (error {errors[1]:.0e})",
            timed["peer"].seconds,
        )

    with TemporaryDirectory() as folder:
        np.savetxt(f"{folder}/R.csv", plant(7).matrix(), delimiter=",")

        def run(*command: str) -> float:
            return seconds(
                partial(subprocess.run, command, cwd=folder, check=True, capture_output=True), 3
            )

        floor = run(
            sys.executable, "-c", "import numba, sklearn.base, pandas; pandas.read_csv('R.csv')"
        )
        taken = run(*TRIFACT, "fit", "R.csv", "-k", "50", "-s", "3")
        yield Line(
            "trifact fit, a 1500 × 1200 CSV", taken, "imports and read_csv", floor, is_floor=True
        )
