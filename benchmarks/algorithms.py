"""The paper's algorithms against their literal loops."""

from collections.abc import Iterator
from time import perf_counter

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.table import Line
from benchmarks.timing import race
from tests.core import reference
from tests.support.built_in import cell_of, matrices, replay
from trifact.paper.alternating import alternate
from trifact.paper.correlation_graph import correlation_graph
from trifact.paper.fista import fista_code
from trifact.paper.spectral import spectral_atoms
from trifact.paper.starts import random_atoms

SAMPLED_EDGES = 10_000


def measure() -> Iterator[Line]:
    for s in (2, 3):
        yield _algorithm_3(s)
    Y, start = matrices(cell_of("recovery", 0, {}), 0)["Y_U"], random_atoms(0, 50, 50)
    timed = race(
        {
            "ours": lambda: alternate(Y, start, lambda D: fista_code(Y, D, 3), 1),
            "literal": lambda: reference.algorithm_2(Y, start, 3, 1),
        },
        3,
    )
    yield Line(
        "Algorithm 2, one iteration",
        timed["ours"].seconds,
        "literal loop",
        timed["literal"].seconds,
    )


def _algorithm_3(s: int) -> Line:
    """The literal loop takes minutes, so its time on a random sample of edges is scaled up."""
    cell = cell_of(
        "spectral", 0, {"n": 3000, "m": 4000, "s": s, "amp_max": 1.1, "perturbation": 0.001}
    )
    Y, rho = matrices(cell, 0)["Y_V"], replay(cell, 0)[0]["rho_b"]
    ours = race({"ours": lambda: spectral_atoms(Y, correlation_graph(Y, rho), 0.6, 62 / 64)})[
        "ours"
    ]
    connected, edges = reference.graph_and_edges(Y, rho)
    some = np.random.default_rng(0).choice(edges, SAMPLED_EDGES, replace=False)
    with threadpool_limits(1):
        began = perf_counter()
        reference.algorithm_3(Y, rho, 0.6, 62 / 64, connected, some)
        literal = (perf_counter() - began) * len(edges) / SAMPLED_EDGES
    return Line(
        f"Algorithm 3 at §7.2, s={s}",
        ours.seconds,
        f"literal loop, scaled from {SAMPLED_EDGES:,} edges",
        literal,
    )
