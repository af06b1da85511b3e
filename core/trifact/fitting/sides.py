"""The sparse coefficients of one side of a matrix, from its singular vectors."""

from collections.abc import Callable

import numpy as np

from trifact.common.arrays import Floats
from trifact.fitting.repeats import originals
from trifact.solving.coding import Coding, Observer
from trifact.solving.dictionary import learn_dictionary
from trifact.solving.linear import row_energies, unit_rows
from trifact.solving.pursuit import largest, pursue
from trifact.solving.search import Budget
from trifact.solving.svd import RANK_FLOOR

# Rows whose directions are this close count as one.
PARALLEL = 1e-10
# More rows than this only sharpen the atoms, which refinement on all rows does anyway.
ROWS_AN_ATOM = 100


Watcher = Callable[[Floats], object]


def learn_side(
    vectors: Floats,
    values: Floats,
    k: int,
    s: int,
    rng: np.random.Generator,
    budget: Budget,
    noiseless: bool,
    watch: Watcher | None = None,
) -> Coding:
    """`learn_dictionary` on vectors · diag(values), for rows that may be zero or of any size.

    `watch` sees the coefficients of all rows after each iteration in which they exist.
    """
    Y = vectors * values
    live = row_energies(Y) > (RANK_FLOOR * values[0]) ** 2 / len(Y)
    everyone = live.all()
    if not everyone:
        vectors, Y = vectors[live], Y[live]
    stand_in, copies, restore = _evened(vectors, values, Y) if noiseless else _sampled(Y, k, s, rng)

    def whole(X: Floats, D: Floats) -> tuple[Floats, Floats]:
        X, D = restore(X, D)
        if everyone:
            return X, D
        coefficients = np.zeros((len(live), k))
        coefficients[live] = X
        return coefficients, D

    observe: Observer | None = (lambda X, D: watch(whole(X, D)[0])) if watch else None
    coding = learn_dictionary(stand_in, k, s, rng, observe, budget, copies)
    # What holds for a sample need not hold for all rows.
    unique = coding.unique if noiseless or stand_in is Y else None
    return Coding(*whole(coding.coefficients, coding.dictionary), coding.iterations, unique)


# The rows to learn from, how many each stands for, and the way from their fit to that of Y.
_StandIn = tuple[Floats, Floats | None, Callable[[Floats, Floats], tuple[Floats, Floats]]]


def _evened(vectors: Floats, values: Floats, Y: Floats) -> _StandIn:
    leverages, firsts = row_energies(vectors), originals(vectors, PARALLEL, any_multiple=True)
    if np.array_equal(firsts, np.arange(len(Y))) and leverages.std() < leverages.mean():
        return Y, None, lambda X, D: (X, D)
    distinct, copy_of = np.unique(firsts, return_inverse=True)

    # A few large or much repeated rows would decide the whitening. So take each direction once,
    # and even out the sizes: that keeps the supports, but would magnify any noise.
    evened, basis = vectors[distinct], np.diag(values)
    for _ in range(3):
        evened, triangle = np.linalg.qr(unit_rows(evened))
        basis = triangle @ basis
    stand_ins = (evened @ basis)[copy_of]
    sizes = np.einsum("ij,ij->i", Y, stand_ins) / row_energies(stand_ins)

    def restore(X: Floats, D: Floats) -> tuple[Floats, Floats]:
        atoms = D @ basis
        return X[copy_of] * sizes[:, None] * np.sqrt(row_energies(atoms)), unit_rows(atoms)

    return evened, np.bincount(copy_of).astype(np.float64), restore


def _sampled(Y: Floats, k: int, s: int, rng: np.random.Generator) -> _StandIn:
    if len(Y) <= ROWS_AN_ATOM * k + 5000:
        return Y, None, lambda X, D: (X, D)
    # Drawn by leverage, so that a component which few rows use is in the sample.
    leverages = row_energies(Y / np.sqrt(row_energies(Y.T)))
    sample = Y[rng.choice(len(Y), ROWS_AN_ATOM * k + 2000, False, leverages / leverages.sum())]
    U, values, axes = np.linalg.svd(sample, full_matrices=False)

    def restore(_: Floats, D: Floats) -> tuple[Floats, Floats]:
        D = D @ axes
        return pursue(Y @ D.T, D @ D.T, largest(Y @ np.linalg.pinv(D), s)).X, D

    return U * values, None, restore
