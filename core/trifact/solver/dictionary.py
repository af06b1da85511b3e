"""Learn one side: Y ≈ X D with at most s nonzeros in each row of X."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle

import numpy as np

from trifact.arrays import Floats
from trifact.solver.alternation import search_overcomplete, settle
from trifact.solver.coding import Candidate, Coding, Observer, Trace
from trifact.solver.langevin import Langevin, choose_score
from trifact.solver.rotation import Singles, maximise_kurtosis, random_rotation
from trifact.solver.square import polish

# Up to this share of nonzeros, the kurtosis leads straight to the atoms.
VERY_SPARSE = 0.17
SUMMIT_STEPS = 10
# The best temperature depends a little on the data, so the rounds take turns.
WARMTHS = (1.0, 1.0, 0.75, 1.0, 1.25)


@dataclass(frozen=True)
class Budget:
    """The iterations after which each search gives up."""

    langevin: int
    overcomplete: int


THOROUGH = Budget(langevin=5000, overcomplete=400)
# For a matrix far from rank k, where there is no exact answer to wait for.
BRIEF = Budget(langevin=0, overcomplete=20)


def learn_dictionary(
    Y: Floats,
    k: int,
    s: int,
    rng: np.random.Generator,
    observe: Observer | None = None,
    budget: Budget = THOROUGH,
) -> Coding:
    """Factorise Y, which has d ≤ k orthogonal columns, into sparse rows and k unit atoms.

    The search ends at an exact fit, at a fit that it has found twice, or with its budget.
    `observe(coefficients, dictionary)` sees every iteration in which both exist.
    """
    n, d = Y.shape
    peak = np.abs(Y).max()
    trace = Trace(k, peak * np.sqrt(np.mean((Y / peak) ** 2, axis=0)), observe)
    Z = Y / trace.scales
    if d <= s or n <= k:
        # The axes, or the rows themselves, are an exact dictionary.
        best = Candidate(Z, np.eye(d), 0.0) if d <= s else Candidate(np.eye(n), Z, 0.0)
        trace.record(best.X, best.D)
    elif d < k:
        best = search_overcomplete(Z, k, s, budget.overcomplete, rng, trace)
    else:
        best = _search_square(Z, s, budget.langevin, rng, trace)
    if not best.exact:
        best = settle(Y, best, s, trace)
    return trace.coding(best.X, best.D)


def _search_square(
    Z: Floats, s: int, steps: int, rng: np.random.Generator, trace: Trace
) -> Candidate:
    leaders: list[Candidate] = []
    for W in _rotations(Z.astype(np.float32), s, steps, rng, trace):
        latest = polish(Z, W.astype(np.float64), s, trace)
        if latest.exact:
            return latest
        repeated = bool(leaders) and latest.agrees_with(leaders[0])
        leaders = sorted([*leaders, latest], key=lambda candidate: candidate.misfit)[:1]
        if repeated:
            break
    return leaders[0]


def _rotations(
    Z: Singles, s: int, budget: int, rng: np.random.Generator, trace: Trace
) -> Iterator[Singles]:
    """Rough rotations, the cheapest first."""
    for _ in range(1 if budget == 0 else 2 if s <= VERY_SPARSE * Z.shape[1] else 0):
        W, steps = maximise_kurtosis(Z, random_rotation(Z, rng))
        trace.iterations += steps
        yield W
    walk, spent, warmths = Langevin(Z, choose_score(Z, s), rng), 0, cycle(WARMTHS)
    while spent < budget:
        steps = min(60 + spent // 2, 400, budget - spent)
        walk.wander(steps, next(warmths))
        spent += steps
        trace.iterations += steps + SUMMIT_STEPS
        yield walk.summit(SUMMIT_STEPS)
