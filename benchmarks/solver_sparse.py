"""Time and peak memory on a 100,000 × 50,000 matrix with five million entries.

The other entries are zeros. With `python -m benchmarks.solver_sparse unknown` they are unknown, and
with `auto` so are k and s. Those two take minutes.
"""

import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from time import process_time

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd
from threadpoolctl import threadpool_limits

from benchmarks.table import Line
from trifact import KnownEntries, SparseTriFactorization

N, M, K, NONZEROS = 100_000, 50_000, 50, 5_000_000


def communities(rng: np.random.Generator) -> sparse.csr_array:
    """Counts between K groups of rows and of columns, four in five of them within a group."""
    rows = rng.integers(N, size=NONZEROS + NONZEROS // 50)
    groups = np.where(rng.random(len(rows)) < 0.8, rows % K, rng.integers(K, size=len(rows)))
    columns = rng.integers(M // K, size=len(rows)) * K + groups
    return sparse.csr_array((rng.poisson(2, len(rows)) + 1.0, (rows, columns)), shape=(N, M))


def ratings(rng: np.random.Generator) -> KnownEntries:
    """A level for each pair of the same groups, under offsets and noise of 0.5."""
    rows, columns = np.divmod(np.unique(rng.integers(N * M, size=NONZEROS + 5000))[:NONZEROS], M)
    values = rng.normal(size=(K, K))[rows % K, columns % K] + rng.normal(3, 0.5, NONZEROS)
    values += rng.normal(0, 0.5, N)[rows] + rng.normal(0, 0.5, M)[columns]
    return KnownEntries(rows, columns, values, (N, M))


def _fitted(case: str) -> tuple[float, str]:
    """The CPU seconds of the fit, and what it found."""
    R = (communities if case == "zero" else ratings)(np.random.default_rng(0))
    sizes = ("auto", "auto") if case == "auto" else (K, 3)
    start = process_time()
    with threadpool_limits(1):
        fit = SparseTriFactorization(*sizes, random_state=0, verbose=True).fit(R)
    seconds = process_time() - start
    peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1e6
    groups = (fit.row_labels_ + 1).reshape(-1, K).T
    agreeing = np.mean([np.bincount(group).max() / len(group) for group in groups])
    if errors := fit.validation_:
        quality = f"held-out error {errors.held_out:.3f}, offsets alone {errors.offsets:.3f}"
    else:
        quality = f"error {fit.relative_error_:.5f}, SVD {fit.svd_error_:.5f}"
    sizes_found = f"k={fit.n_components_}, s={fit.sparsity_}"
    return seconds, f"{sizes_found}, {quality}, {agreeing:.1%} of rows grouped, {peak:.2f} GB"


def measure() -> Iterator[Line]:
    # In a process of its own, whose peak memory is that of the fit.
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        seconds, found = pool.submit(_fitted, "zero").result()
    R, start = communities(np.random.default_rng(0)), process_time()
    with threadpool_limits(1):
        randomized_svd(R, K, random_state=0)
    what = f"fit, sparse {N:,} × {M:,} ({found})"
    yield Line(what, seconds, "randomized_svd alone", process_time() - start, is_floor=True)


if __name__ == "__main__":
    print("{:.1f} s; {}".format(*_fitted(sys.argv[1])))
