"""Time and peak memory on a 100,000 × 50,000 matrix with five million entries.

python -m benchmarks.solver_sparse [zero | unknown | auto]. The other entries are zeros, or are
unknown, and with `auto` so are k and s.
"""

import resource
import sys
from time import process_time

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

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


def main(case: str = "zero") -> None:
    R = {"zero": communities, "unknown": ratings, "auto": ratings}[case](np.random.default_rng(0))
    sizes = ("auto", "auto") if case == "auto" else (K, 3)
    start = process_time()
    with threadpool_limits(1):
        fit = SparseTriFactorization(*sizes, random_state=0, verbose=True).fit(R)
    seconds = process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    groups = (fit.row_labels_ + 1).reshape(-1, K).T
    agreeing = np.mean([np.bincount(group).max() / len(group) for group in groups])
    print(f"{seconds:.1f} s, peak memory of the process {peak:.2f} GB")
    print(f"k = {fit.n_components_}, s = {fit.sparsity_}, relative error {fit.relative_error_:.5f}")
    if errors := fit.validation_:
        print(f"held-out error {errors.held_out:.3f}, with offsets alone {errors.offsets:.3f}")
    else:
        print(f"truncated SVD {fit.svd_error_:.5f}")
    print(f"{agreeing:.1%} of rows lead with the component of their group")


if __name__ == "__main__":
    main(*sys.argv[1:])
