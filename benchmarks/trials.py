"""The library: one trial with every check, against the dense route and against plain NumPy."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy.linalg.blas import dtrmm

import trifact
from benchmarks import plain_numpy
from benchmarks.table import Line
from benchmarks.timing import race
from tests.core import reference
from tests.support.built_in import cell_of, columns_of, numbers, select_checks
from trifact.inference.tally import tally
from trifact.kinds.bounds import BOUNDS
from trifact.study.cells import Cell

OTHER_SETTINGS: list[dict[str, int]] = [
    {"n": 100, "m": 100, "k": 5},
    {"n": 100_000, "m": 100_000, "k": 5},
    {"s": 1},
    {"s": 9},
    {"s": 50},
    {"rank": 10},
    {"n": 15_000, "m": 12_000},
    {"n": 10**6, "m": 10**6},
    {"n": 4000, "m": 4000, "k": 200},
    {"n": 4000, "m": 4000, "k": 200, "s": 200},
    {"n": 10_000, "m": 10_000, "k": 1000},
]


def ours(cell: Cell, count: int) -> Callable[[], Any]:
    checks, at = (
        select_checks("bounds", None),
        numbers(cell),
    )
    return lambda: tally(checks, [(at, columns_of(cell, count))])


def theirs(statistics: Callable[..., Any], cell: Cell, count: int) -> Callable[[], Any]:
    """The baselines draw and measure. They are spared the checks."""
    rng, p = np.random.default_rng(0), cell.parameters
    return lambda: [
        statistics(*plain_numpy.draw(rng, p), plain_numpy.sample(rng, p)) for _ in range(count)
    ]


def _blas_calls(cell: Cell, count: int) -> Callable[[], Any]:
    """The products and eigenvalues that the statistics need, with nothing drawn or read off."""
    A, S, B = plain_numpy.draw(np.random.default_rng(0), cell.parameters)
    gram, is_dense = A.T @ A, cell.parameters["s_a"] == len(S)

    def calls() -> None:
        for _ in range(count):
            _ = S.T @ gram @ S, S @ gram @ S.T, S @ S.T, S.T @ S, S @ S.T
            np.linalg.eigvalsh(np.broadcast_to(gram, (8, *gram.shape)))
            for rows in (A, B) * is_dense:
                _ = rows.T @ rows, dtrmm(1.0, gram.T, rows.T)

    return calls


def _label(setting: dict[str, int]) -> str:
    return ", ".join(f"{name}={value:,}" for name, value in setting.items())


def _rough_seconds(cell: Cell) -> float:
    return BOUNDS.cost(BOUNDS.setting(cell), BOUNDS.measures["bounds"]).seconds


def measure() -> Iterator[Line]:
    cell, rng = cell_of("bounds", 0, {}), np.random.default_rng(0)
    inputs = (*plain_numpy.draw(rng, cell.parameters), plain_numpy.sample(rng, cell.parameters))
    plain, literal = plain_numpy.statistics(*inputs), reference.statistics(*inputs)
    np.testing.assert_allclose([plain[name] for name in literal], list(literal.values()), atol=1e-9)

    rivals = {
        "dense SVD of R": (theirs(reference.statistics, cell, 1), 1),
        "plain NumPy": (theirs(plain_numpy.statistics, cell, 200), 200),
    }
    timed = race({"ours": ours(cell, 1000)} | {name: call for name, (call, _) in rivals.items()}, 7)
    for name, (_, count) in rivals.items():
        yield Line("trial at §6.2", timed["ours"].seconds / 1000, name, timed[name].seconds / count)

    for setting in OTHER_SETTINGS:
        cell = cell_of("bounds", 0, setting)
        count = max(1, int(0.2 / _rough_seconds(cell)))
        timed = race(
            {"ours": ours(cell, count), "plain": theirs(plain_numpy.statistics, cell, count)}, 3
        )
        yield Line(
            f"trial, {_label(setting)}",
            timed["ours"].seconds / count,
            "plain NumPy",
            timed["plain"].seconds / count,
        )

    for setting in OTHER_SETTINGS[-2:]:
        cell = cell_of("bounds", 0, setting)
        timed = race({"ours": ours(cell, 2), "floor": _blas_calls(cell, 2)}, 3)
        own, floor = (timing.seconds / 2 for timing in timed.values())
        yield Line(
            f"trial, {_label(setting)}", own, "its BLAS and LAPACK calls", floor, is_floor=True
        )

    timed = race(
        {
            "ours": lambda: trifact.check_bounds(*inputs[:3]),
            "plain": lambda: plain_numpy.statistics(*inputs),
        },
        21,
    )
    yield Line(
        "check_bounds at §6.2",
        timed["ours"].seconds,
        "plain NumPy, no checks",
        timed["plain"].seconds,
    )

    sizes = {n: ours(cell_of("bounds", 0, {"n": n, "m": n}), 1) for n in (10**6, 10**7)}
    timed = race({str(n): call for n, call in sizes.items()}, 3)
    yield Line(
        "trial, n=m=10⁷",
        timed["10000000"].seconds,
        "10 × n=m=10⁶",
        10 * timed["1000000"].seconds,
        is_floor=True,
    )
    yield Line(
        "peak memory, n=m=10⁷",
        _peak_megabytes(10**7),
        "n=m=100",
        _peak_megabytes(100),
        "MB",
        is_floor=True,
    )


def _peak_megabytes(n: int) -> float:
    code = (
        "from tests.support.built_in import cell_of, run_trials;"
        f"assert not run_trials(cell_of('bounds', 0, dict(n={n}, m={n})), 0, 1).errors;"
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    return int(subprocess.check_output([sys.executable, "-c", code])) / 1024
