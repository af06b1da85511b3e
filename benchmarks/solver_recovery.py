"""How often the estimator recovers both sides exactly, away from the paper's setting."""

from time import perf_counter
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from tests.core.solver.planted import aligned, plant, recovered, unit_rows
from trifact import SparseTriFactorization
from trifact.solver import learn_dictionary, truncated_svd

SEEDS = range(1000, 1010)
SETTINGS: list[dict[str, Any]] = [
    *({"k": 5, "s": s} for s in (1, 2, 4)),
    {"k": 20, "s": 8},
    {"k": 100, "s": 10},
    {"k": 200, "s": 3},
    {"s": (3, 40)},
    *({"s": s, "amplitude": (0.5, 2)} for s in (15, 40)),
    *({"s": s, "amplitude": None} for s in (3, 15, 35)),
    *({"s": s, "condition": 1e6} for s in (3, 35)),
    *({"s": 3, "rank": rank} for rank in (15, 10)),
]


def exact_recovery(setting: dict[str, Any]) -> None:
    exact, seconds = 0, 0.0
    for seed in SEEDS:
        planted = plant(seed, **setting)
        R, start = planted.matrix(), perf_counter()
        fit = SparseTriFactorization(len(planted.S), setting["s"], random_state=seed + 1).fit(R)
        seconds += perf_counter() - start
        exact += fit.exact_ and recovered(fit.A_, planted.A) and recovered(fit.B_, planted.B)
    print(f"{setting!s:40}{exact:3} of {len(SEEDS)}{seconds / len(SEEDS):8.2f} s a fit", flush=True)


def error_under_noise(s: int, noise: float) -> None:
    ratios = []
    for seed in SEEDS[:5]:
        planted, rng = plant(seed, s=s), np.random.default_rng(seed + 1)
        svd = truncated_svd(planted.matrix(noise, seed + 2), 50, rng)
        Y, truth = svd.left * svd.values, unit_rows(planted.S @ planted.B.T @ svd.right)
        found, _ = aligned(learn_dictionary(Y, 50, s, rng).dictionary, truth)
        oracle = unit_rows(np.linalg.lstsq(planted.A, Y)[0])
        ratios.append(np.linalg.norm(found - truth) / np.linalg.norm(oracle - truth))
    print(f"s = {s}, noise {noise:.0%}: at worst {max(ratios):.2f} × the error of least squares")


def main() -> None:
    with threadpool_limits(1):
        for setting in SETTINGS:
            exact_recovery(setting)
        for s, noise in [(3, 0.01), (3, 0.1), (3, 0.3), (12, 0.3), (35, 0.3)]:
            error_under_noise(s, noise)


if __name__ == "__main__":
    main()
