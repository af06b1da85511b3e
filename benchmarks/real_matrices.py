"""The estimator against the SPAMS pipeline on real matrices, with two nonzeros a row.

python -m benchmarks.real_matrices FOLDER, where the folder holds the files named below.
"""

import sys
from functools import partial
from pathlib import Path

import numpy as np
from scipy import sparse

from benchmarks.solver_peers import error_of, peer, spams_learner
from benchmarks.timing import race
from trifact import SparseTriFactorization
from trifact.common.arrays import Floats
from trifact.fitting.reading import ReadOptions, read_matrix

SPARSITY, SEEDS = 2, 20
MATRICES = (
    ("pbmc_raw.txt", None, 12),
    ("karate.mtx", None, 4),
    ("Gilarranz2014_Datos_Sierras.xlsx", "Metaweb", 12),
    ("moebus_data.mat", None, 12),
)


def ours(R: Floats, k: int, seed: int = 0) -> SparseTriFactorization:
    return SparseTriFactorization(k, SPARSITY, random_state=seed).fit(R)


def main(folder: Path) -> None:
    print(f"{'':34}{'relative error':^36}{'ms':^16}")
    print(f"{'':34}{'SVD':>9}{'SPAMS':>9}{'median':>9}{'worst':>9}{'SPAMS':>8}{'trifact':>8}")
    for name, pick, k in MATRICES:
        R = read_matrix(folder / name, ReadOptions(pick=pick)).values
        R = R.toarray() if sparse.issparse(R) else R
        pipeline = partial(peer, spams_learner(500), R, k, SPARSITY, "auto")
        fit, rival = race({"ours": partial(ours, R, k), "SPAMS": pipeline}, 11).values()
        errors = [ours(R, k, seed).relative_error_ for seed in range(SEEDS)]
        figures = fit.result.svd_error_, error_of(R, rival.result), np.median(errors), max(errors)
        print(
            f"{name:34}" + "".join(f"{figure:9.4f}" for figure in figures),
            f"{rival.seconds * 1e3:7.1f}{fit.seconds * 1e3:8.1f}",
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
