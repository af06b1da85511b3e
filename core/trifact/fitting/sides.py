"""The sparse coefficients of one side of a matrix, from its singular vectors."""

import numpy as np

from trifact.common.arrays import Floats
from trifact.fitting.repeats import originals
from trifact.solver import Coding, learn_dictionary
from trifact.solver.linear import row_energies, unit_rows
from trifact.solver.pursuit import largest, pursue
from trifact.solver.search import Budget
from trifact.solver.svd import RANK_FLOOR

# Rows whose directions are this close count as one.
PARALLEL = 1e-10
# More rows than this only sharpen the atoms, which refinement on all rows does anyway.
ROWS_AN_ATOM = 100


def learn_side(
    vectors: Floats,
    values: Floats,
    k: int,
    s: int,
    rng: np.random.Generator,
    budget: Budget,
    noiseless: bool,
) -> Coding:
    """`learn_dictionary` on vectors · diag(values), for rows that may be zero or of any size."""
    Y = vectors * values
    live = row_energies(Y) > (RANK_FLOOR * values[0]) ** 2 / len(Y)
    if not live.all():
        part = learn_side(vectors[live], values, k, s, rng, budget, noiseless)
        coefficients = np.zeros((len(Y), k))
        coefficients[live] = part.coefficients
        return Coding(coefficients, part.dictionary, part.iterations)

    if not noiseless:
        many = len(Y) > ROWS_AN_ATOM * k + 5000
        return (_learn_from_sample if many else learn_dictionary)(Y, k, s, rng, budget=budget)
    leverages, firsts = row_energies(vectors), originals(vectors, PARALLEL, any_multiple=True)
    distinct, copy_of = np.unique(firsts, return_inverse=True)
    if len(distinct) == len(Y) and leverages.std() < leverages.mean():
        return learn_dictionary(Y, k, s, rng, budget=budget)

    # A few large or much repeated rows would decide the whitening. So take each direction once,
    # and even out the sizes: that keeps the supports, but would magnify any noise.
    evened, basis = vectors[distinct], np.diag(values)
    for _ in range(3):
        evened, triangle = np.linalg.qr(unit_rows(evened))
        basis = triangle @ basis
    coding = learn_dictionary(evened, k, s, rng, budget=budget)
    atoms = coding.dictionary @ basis
    stand_ins = (evened @ basis)[copy_of]
    sizes = np.einsum("ij,ij->i", Y, stand_ins) / row_energies(stand_ins)
    coefficients = coding.coefficients[copy_of] * sizes[:, None] * np.sqrt(row_energies(atoms))
    return Coding(coefficients, unit_rows(atoms), coding.iterations)


def _learn_from_sample(
    Y: Floats, k: int, s: int, rng: np.random.Generator, budget: Budget
) -> Coding:
    # Drawn by leverage, so that a component which few rows use is in the sample.
    leverages = row_energies(Y / np.sqrt(row_energies(Y.T)))
    sample = Y[rng.choice(len(Y), ROWS_AN_ATOM * k + 2000, False, leverages / leverages.sum())]
    U, values, axes = np.linalg.svd(sample, full_matrices=False)
    coding = learn_dictionary(U * values, k, s, rng, budget=budget)
    D = coding.dictionary @ axes
    codes = pursue(Y @ D.T, D @ D.T, largest(Y @ np.linalg.pinv(D), s))
    return Coding(codes.X, D, coding.iterations)
