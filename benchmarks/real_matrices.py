"""The estimator against the SPAMS pipeline on real matrices, with two nonzeros a row."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks.public_matrices import folder_with
from benchmarks.solver_peers import error_of, peer, spams_learner
from benchmarks.table import Line
from benchmarks.timing import race
from trifact import SparseTriFactorization
from trifact.common.arrays import Floats
from trifact.fitting.reading import ReadOptions, read_matrix
from trifact.solving.linear import dense

SPARSITY, SEEDS = 2, 20
MATRICES = (
    ("pbmc_raw.txt", None, 12),
    ("karate.mtx", None, 4),
    ("Gilarranz2014_Datos_Sierras.xlsx", "Metaweb", 12),
    ("moebus_data.mat", None, 12),
)


def ours(R: Floats, k: int, seed: int = 0) -> SparseTriFactorization:
    return SparseTriFactorization(k, SPARSITY, random_state=seed).fit(R)


def measure() -> Iterator[Line]:
    if not (folder := folder_with(*(name for name, *_ in MATRICES))):
        return
    for name, pick, k in MATRICES:
        R = dense(read_matrix(folder / name, ReadOptions(pick=pick)).values)
        pipeline = partial(peer, spams_learner(500), R, k, SPARSITY, "auto")
        fit, rival = race({"ours": partial(ours, R, k), "SPAMS": pipeline}, 11).values()
        errors = [ours(R, k, seed).relative_error_ for seed in range(SEEDS)]
        yield Line(
            f"fit of {name}, k={k} (error {np.median(errors):.4f}, at worst {max(errors):.4f}, "
            f"SVD {fit.result.svd_error_:.4f})",
            fit.seconds,
            f"SPAMS (error {error_of(R, rival.result):.4f})",
            rival.seconds,
        )
