"""The estimator, with k and s left to it, against tuned ridge ALS on real matrices with gaps.

python -m benchmarks.real_gaps FOLDER, where the folder holds gdsc.txt and filmtrust/ratings_*.txt.
"""

import sys
from collections.abc import Callable
from itertools import product
from pathlib import Path
from time import process_time

import numpy as np
import pandas as pd
from scipy import sparse
from threadpoolctl import threadpool_limits

from trifact import KnownEntries, SparseTriFactorization
from trifact.common.arrays import Floats, Integers

Predictor = Callable[[Integers, Integers], Floats]

SPLITS = 5
RANKS, RIDGES, OFFSET_RIDGE, SWEEPS = (10, 30), (5, 10, 15, 20, 30), 5, 12


def gdsc(folder: Path) -> KnownEntries:
    return KnownEntries.of(pd.read_csv(folder / "gdsc.txt").iloc[:, 3:].to_numpy(float))


def filmtrust(folder: Path) -> KnownEntries:
    files = sorted(folder.glob("filmtrust/ratings_*.txt"))
    lines = pd.concat(pd.read_csv(file, sep=r"\s+", header=None) for file in files)
    ratings = lines.groupby([0, 1])[2].mean()
    rows, columns = (codes.astype(np.int64) for codes in ratings.index.codes)
    return KnownEntries(rows, columns, ratings.to_numpy(), ratings.index.levshape)


def split(known: KnownEntries, seed: int) -> tuple[KnownEntries, KnownEntries]:
    """Nine tenths of the entries, and the rest."""
    order = np.random.default_rng(seed).permutation(len(known.values))
    return known.only(order[len(order) // 10 :]), known.only(order[: len(order) // 10])


def error(predict: Predictor, test: KnownEntries) -> float:
    return float(np.sqrt(np.mean((predict(*test.positions) - test.values) ** 2)))


def ridge_als(train: KnownEntries, rank: int, ridge: float) -> Predictor:
    """Alternating least squares with offsets, clipped to the range of the known entries."""
    rng, mean = np.random.default_rng(0), train.values.mean()
    sides = [np.c_[0.3 * rng.normal(size=(n, rank)), np.zeros(n)] for n in train.shape]
    centred = sparse.csr_array((train.values - mean, train.positions), shape=train.shape)
    known = sparse.csr_array((np.ones(len(train.values)), train.positions), shape=train.shape)
    # A dense product is the faster one where most entries are known.
    known = known.toarray() if known.nnz > np.prod(train.shape) / 10 else known
    penalty = np.diag([ridge] * rank + [OFFSET_RIDGE])
    for side in (0, 1) * SWEEPS:
        Y, W, other = (centred.T, known.T, sides[0]) if side else (centred, known, sides[1])
        C = np.c_[other[:, :-1], np.ones(len(other))]
        grams = (W @ (C[:, :, None] * C[:, None]).reshape(len(C), -1)).reshape(-1, *penalty.shape)
        right = Y @ C - W @ (C * other[:, -1:])
        sides[side] = np.linalg.solve(grams + penalty, right[..., None])[..., 0]

    def predict(rows: Integers, columns: Integers) -> Floats:
        U, V = sides[0][rows], sides[1][columns]
        found = mean + U[:, -1] + V[:, -1] + np.einsum("ij,ij->i", U[:, :-1], V[:, :-1])
        return np.clip(found, train.values.min(), train.values.max())

    return predict


def tuned_als(train: KnownEntries, ranks: tuple[int, ...]) -> Predictor:
    rest, held = split(train, SPLITS)
    best = min(product(ranks, RIDGES), key=lambda sizes: error(ridge_als(rest, *sizes), held))
    return ridge_als(train, *best)


def ours(train: KnownEntries, k: int | str = "auto", s: int | str = "auto") -> Predictor:
    return SparseTriFactorization(k, s, random_state=0).fit(train).predict_entries


def gaps_as_zeros(train: KnownEntries) -> Predictor:
    return ours(sparse.csr_array((train.values, train.positions), shape=train.shape), 10, 2)


METHODS: dict[str, Callable[[KnownEntries], Predictor]] = {
    "offsets alone": lambda train: ridge_als(train, 0, 0),
    "trifact, gaps as zeros, k = 10, s = 2": gaps_as_zeros,
    "ridge ALS, tuned at rank 10": lambda train: tuned_als(train, RANKS[:1]),
    "ridge ALS, tuned at ranks 10 and 30": lambda train: tuned_als(train, RANKS),
    "trifact, k = 10, s = 2": lambda train: ours(train, 10, 2),
    "trifact, auto": ours,
}


def main(folder: Path) -> None:
    for load in (gdsc, filmtrust):
        splits = [split(load(folder), seed) for seed in range(SPLITS)]
        ours(splits[0][0], 2, 1)  # loads the kernels
        print(f"{load.__name__:40}{'error':>8}{'CPU s':>7}  on each split")
        for name, method in METHODS.items():
            with threadpool_limits(1):
                start = process_time()
                errors = [error(method(train), test) for train, test in splits]
                seconds = (process_time() - start) / SPLITS
            each = " ".join(f"{e:.4f}" for e in errors)
            print(f"  {name:38}{np.mean(errors):8.4f}{seconds:7.2f}  {each}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
