"""The estimator against tuned ridge ALS on real matrices with gaps."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from time import process_time

import numpy as np
import pandas as pd
from scipy import sparse
from threadpoolctl import threadpool_limits

from benchmarks.public_matrices import folder_with
from benchmarks.table import Line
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


def ours(train: KnownEntries, k: int | str, s: int | str) -> Predictor:
    return SparseTriFactorization(k, s, random_state=0).fit(train).predict_entries


def _scored(
    method: Callable[[KnownEntries], Predictor], splits: list[tuple[KnownEntries, KnownEntries]]
) -> tuple[float, float]:
    """The mean error, and the mean CPU seconds."""
    with threadpool_limits(1):
        start = process_time()
        errors = [error(method(train), test) for train, test in splits]
        return float(np.mean(errors)), (process_time() - start) / len(splits)


def measure() -> Iterator[Line]:
    if not (folder := folder_with("gdsc.txt", "filmtrust/ratings_*.txt")):
        return
    for load in (gdsc, filmtrust):
        splits = [split(load(folder), seed) for seed in range(SPLITS)]
        ours(splits[0][0], 2, 1)  # loads the kernels
        offsets, _ = _scored(partial(ridge_als, rank=0, ridge=0), splits)
        for k, s, ranks in ((10, 2, RANKS[:1]), ("auto", "auto", RANKS)):
            own, seconds = _scored(partial(ours, k=k, s=s), splits)
            theirs, reference = _scored(partial(tuned_als, ranks=ranks), splits)
            yield Line(
                f"fit of {load.__name__}, k={k}, s={s} (error {own:.3f}, offsets {offsets:.3f})",
                seconds,
                f"ridge ALS at rank {' or '.join(map(str, ranks))} (error {theirs:.3f})",
                reference,
            )
