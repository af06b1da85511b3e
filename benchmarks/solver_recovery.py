"""How often the estimator recovers both sides exactly. Arguments name the groups to run."""

import sys
from time import process_time
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from tests.core.solving.planted import aligned, plant, recovered, unit_rows
from trifact import SparseTriFactorization
from trifact.solving import learn_dictionary, truncated_svd

SEEDS = range(1000, 1020)
GAUSSIAN = {"amplitude": None}
# The arguments of `plant`, and as `given` the sparsity to fit with, if not the fullest row's.
GROUPS: dict[str, list[dict[str, Any]]] = {
    "sparsities": [{"s": s} for s in (1, 3, 8, 12, 15, 17, 25, 29, 35, 45)],
    "hardest": [{"s": s} for s in range(18, 25)],
    "laws": [
        *(
            {"s": s, "bernoulli": True, **values}
            for values in ({}, GAUSSIAN, {"degrees": 5})
            for s in (3, 8, 13)
        ),
        *({"s": s, **GAUSSIAN} for s in (3, 15, 35)),
        *({"s": s, "amplitude": (0.5, 2)} for s in (15, 40)),
        {"s": 8, "skew": 1},
        *({"s": 8, "skew": 1, "positive": True, **values} for values in ({}, GAUSSIAN)),
        *({"s": s, "positive": True} for s in (3, 15, 20, 40)),
    ],
    "loose": [
        *({"s": 3, "given": given} for given in (4, 20, 50)),
        {"s": 13, "given": 30},
        {"s": 35, "given": 45},
        {"s": 8, "bernoulli": True, "given": "auto", **GAUSSIAN},
    ],
    "shapes": [
        *({"k": 5, "s": s} for s in (1, 2, 4)),
        {"k": 20, "s": 8},
        {"k": 100, "s": 10},
        {"k": 200, "s": 3},
        {"s": (3, 40)},
        *({"s": s, "condition": 1e6} for s in (3, 35)),
        *({"s": 3, "rank": rank} for rank in (40, 30, 20, 15, 10)),
    ],
}


def exact_recovery(setting: dict[str, Any]) -> None:
    law = {name: value for name, value in setting.items() if name != "given"}
    right, misses, seconds = 0, [], 0.0
    for seed in SEEDS:
        planted = plant(seed, **law)
        R, sparsity = planted.matrix(), setting.get("given", planted.sparsity)
        start = process_time()
        fit = SparseTriFactorization(len(planted.S), sparsity, random_state=seed + 1).fit(R)
        seconds += process_time() - start
        if fit.exact_ and recovered(fit.A_, planted.A) and recovered(fit.B_, planted.B):
            right += 1
        else:
            misses.append(f"unique={fit.unique_}" if fit.exact_ else "inexact")
    outcome = f"{right:3} of {len(SEEDS)}{seconds / len(SEEDS):8.2f} s a fit"
    print(f"{setting!s:66}{outcome}", *misses, flush=True)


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


def main(groups: list[str]) -> None:
    with threadpool_limits(1):
        for group in groups or [*GROUPS, "noise"]:
            if group == "noise":
                for s, noise in [(3, 0.01), (3, 0.1), (3, 0.3), (12, 0.3), (35, 0.3)]:
                    error_under_noise(s, noise)
            else:
                for setting in GROUPS[group]:
                    exact_recovery(setting)


if __name__ == "__main__":
    main(sys.argv[1:])
