"""Time and peak memory on a sparse 100,000 × 50,000 matrix with five million nonzeros."""

import resource
from time import perf_counter

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from trifact import SparseTriFactorization

N, M, K, NONZEROS = 100_000, 50_000, 50, 5_000_000


def communities(rng: np.random.Generator) -> sparse.csr_array:
    """Counts between K groups of rows and of columns, four in five of them within a group."""
    rows = rng.integers(N, size=NONZEROS + NONZEROS // 50)
    groups = np.where(rng.random(len(rows)) < 0.8, rows % K, rng.integers(K, size=len(rows)))
    columns = rng.integers(M // K, size=len(rows)) * K + groups
    return sparse.csr_array((rng.poisson(2, len(rows)) + 1.0, (rows, columns)), shape=(N, M))


def main() -> None:
    R = communities(np.random.default_rng(0))
    start = perf_counter()
    with threadpool_limits(1):
        fit = SparseTriFactorization(K, 3, random_state=0, verbose=True).fit(R)
    seconds = perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    leading = np.abs(fit.A_).argmax(axis=1).reshape(-1, K)
    agreeing = np.mean([np.bincount(group).max() / len(group) for group in leading.T])
    print(f"{R.nnz:,} nonzeros: {seconds:.1f} s, peak memory of the process {peak:.2f} GB")
    print(f"relative error {fit.relative_error_:.5f}, truncated SVD {fit.svd_error_:.5f}")
    print(f"{agreeing:.1%} of rows lead with the component of their group")


if __name__ == "__main__":
    main()
