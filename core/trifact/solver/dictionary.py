"""Learn one side: Y ≈ X D with at most s nonzeros in each row of X."""

import numpy as np

from trifact.common.arrays import Floats
from trifact.solver.alternation import settle
from trifact.solver.coding import Candidate, Coding, Observer, Trace
from trifact.solver.linear import row_energies
from trifact.solver.search import THOROUGH, Budget, Search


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
    peak = max(Y.max(), -Y.min())
    Z = np.divide(Y, peak, order="C")
    spreads = np.sqrt(row_energies(Z.T) / n)
    Z /= spreads
    trace = Trace(k, peak * spreads, observe)
    if d <= s or n <= k:
        # The axes, or the rows themselves, are an exact dictionary.
        best = Candidate(Z, np.eye(d), 0.0) if d <= s else Candidate(np.eye(n), Z, 0.0)
        trace.record(best.X, best.D)
    else:
        best = Search(k, s, budget, rng, trace).run(Z)
    if best.exact:
        best.prune()
    else:
        best = settle(Y, best, s, trace)
    return trace.coding(best.X, best.D)
