"""Learn one side: Y ≈ X D with at most s nonzeros in each row of X."""

import numpy as np

from trifact.common.arrays import Floats
from trifact.solving.alternation import settle
from trifact.solving.coding import Candidate, Coding, Observer, Trace
from trifact.solving.linear import row_energies
from trifact.solving.search import THOROUGH, Budget, Search


def learn_dictionary(
    Y: Floats,
    k: int,
    s: int,
    rng: np.random.Generator,
    observe: Observer | None = None,
    budget: Budget = THOROUGH,
    copies: Floats | None = None,
) -> Coding:
    """Factorise Y, which has d ≤ k orthogonal columns, into sparse rows and k unit atoms.

    The search ends at an exact fit that it cannot make sparser, at a fit that it has found twice,
    or with its budget. Where nonzeros are counted, row i stands for `copies[i]` rows.
    `observe(coefficients, dictionary)` sees every iteration in which both exist.
    """
    n, d = Y.shape
    peak = max(Y.max(), -Y.min())
    Z = np.divide(Y, peak, order="C")
    spreads = np.sqrt(row_energies(Z.T) / n)
    Z /= spreads
    trace = Trace(k, peak * spreads, observe)
    if n <= k:
        # The rows themselves are an exact dictionary, and none is sparser.
        best = Candidate(np.eye(n), Z, 0.0, unique=True)
        trace.record(best.X, best.D)
    else:
        best = Search(k, s, budget, rng, trace, np.ones(n) if copies is None else copies).run(Z)
    if not best.exact:
        best = settle(Y, best, s, trace)
        return trace.coding(best.X, best.D)
    unique = best.unique
    if len(best.D) < k or not best.X.any(axis=0).all():
        # A spare atom can take over any one row.
        unique = False
    elif d < k and unique and np.count_nonzero(best.X) > n:
        # Dependent atoms allow fits whose coefficients span another space.
        unique = None
    return trace.coding(best.X, best.D, unique)
