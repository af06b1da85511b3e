"""The estimator against its peers, from a dense 1500 × 1200 matrix with k = 50 and s = 3."""

from collections.abc import Iterator

from benchmarks.solver_peers import against, fast_ica, spams_learner
from benchmarks.table import Line
from tests.core.solving.planted import plant

K, S, SEEDS = 50, 3, (101, 102, 103)


def measure() -> Iterator[Line]:
    for seed in SEEDS:
        peers = {"FastICA": fast_ica, "SPAMS": spams_learner(100)}
        yield from against(peers, f"fit at §6.2, matrix {seed}", plant(seed).matrix(), K, S, 21)
