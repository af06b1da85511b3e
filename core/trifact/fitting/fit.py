"""The one way from a matrix to its factors, for the command, the estimator and experiments."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from trifact.common.arrays import Floats
from trifact.fitting.factorise import factorise
from trifact.fitting.factors import Factors
from trifact.fitting.gaps import fit_known
from trifact.fitting.held_rows import choose_sizes
from trifact.fitting.inputs import energy_of
from trifact.fitting.known import KnownEntries
from trifact.fitting.sizes import find_sizes
from trifact.solving.linear import Matrix
from trifact.solving.search import THOROUGH, Budget


def fit_matrix(
    R: Matrix,
    k: int | None,
    sparsity: tuple[int, int] | None,
    rng: np.random.Generator,
    *,
    progress: bool = False,
    budget: Budget = THOROUGH,
    observe: Callable[[int, Floats], object] | None = None,
) -> Factors:
    """Fit R ≈ A S Bᵀ, with offsets where R has unknown entries and they predict better with them.

    R comes from `float_matrix`, or is a `Product` if both sizes are given. `k` and `sparsity` have
    passed `check_sizes`. One that is None is read off an exactly sparse matrix, or else chosen
    by the error on held-out entries. `rng` seeds the search, `budget` ends it, and `progress` shows
    bars on standard error. `observe(side, coefficients)` is as in `factorise`; with unknown entries
    it sees both sides after each sweep in which they are sparse.

    >>> R = np.kron([[3.0, 1], [1, 2]], np.ones((8, 8)))
    >>> R[0, 0] = np.nan
    >>> factors = fit_matrix(R, 2, (1, 1), np.random.default_rng(0))
    >>> factors.exact, factors.at(np.array([0]), np.array([0])).round(6)
    (True, array([3.]))
    """
    if np.isnan(energy := energy_of(R)):
        return fit_known(KnownEntries.of(R), k, sparsity, rng, progress, budget, observe)
    [chooser] = rng.spawn(1)
    if sizes := find_sizes(R, k, sparsity, chooser):
        return factorise(R, *sizes, rng, progress, budget, observe, energy)
    sizes, validation = choose_sizes(R, k, sparsity, chooser, progress)
    factors = factorise(R, *sizes, rng, progress, budget, observe, energy)
    return replace(factors, validation=validation(factors.relative_error))
