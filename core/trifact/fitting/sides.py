"""The sparse coefficients of one side of a matrix, from its singular vectors."""

import numpy as np

from trifact.arrays import Floats
from trifact.solver import Coding, learn_dictionary
from trifact.solver.dictionary import Budget
from trifact.solver.linear import row_energies
from trifact.solver.svd import RANK_FLOOR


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

    leverages = row_energies(vectors)
    if not noiseless or leverages.std() < leverages.mean():
        return learn_dictionary(Y, k, s, rng, budget=budget)

    # A few large rows would decide the whitening, so even the rows out. That keeps their
    # supports, but would magnify the noise of small rows.
    evened, sizes = vectors, np.ones((len(Y), 1))
    for _ in range(3):
        norms = np.sqrt(row_energies(evened))[:, None]
        evened, sizes = np.linalg.qr(evened / norms)[0], sizes * norms
    coding = learn_dictionary(evened, k, s, rng, budget=budget)
    atoms = coding.dictionary @ (evened.T @ (Y / sizes))
    lengths = np.sqrt(row_energies(atoms))
    return Coding(
        coding.coefficients * sizes * lengths, atoms / lengths[:, None], coding.iterations
    )
