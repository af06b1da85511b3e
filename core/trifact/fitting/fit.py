"""The one way from a matrix to its factors, for the command, the estimator and experiments."""

from collections.abc import Callable

import numpy as np

from trifact.common.arrays import Floats
from trifact.fitting.factorise import factorise
from trifact.fitting.factors import Factors
from trifact.fitting.inputs import has_gaps
from trifact.fitting.sizes import find_sizes
from trifact.solver.linear import Matrix
from trifact.solver.product import Product
from trifact.solver.search import THOROUGH, Budget


def fit_matrix(
    R: Matrix,
    k: int | None,
    sparsity: tuple[int, int] | None,
    rng: np.random.Generator,
    *,
    progress: bool = False,
    budget: Budget = THOROUGH,
    names: tuple[str, str] = ("k", "sparsity"),
    observe: Callable[[int, Floats], object] | None = None,
) -> Factors:
    """Fit R, which comes from `float_matrix`. A size that is None is chosen from the data."""
    if not isinstance(R, Product) and has_gaps(R):
        raise ValueError("the matrix has unknown entries (NaN), which cannot be fitted yet")
    k, sparsity = find_sizes(R, k, sparsity, rng.spawn(1)[0], *names)
    return factorise(R, k, sparsity, rng, progress, budget, observe)
