"""The estimator and `trifact fit` at sizes from small to large, against the fastest peer."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.serving import seconds
from benchmarks.solver_peers import against, fast_ica
from benchmarks.table import Line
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
        label = ", ".join(f"{name}={value:,}" for name, value in setting.items())
        R, k, s = plant(7, **setting).matrix(), setting["k"], setting["s"]
        repeats = 3 if R.size > 10**7 else 21
        yield from against({"FastICA": fast_ica}, f"fit, {label}", R, k, s, repeats)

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
