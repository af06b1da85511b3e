"""Algorithm 2: alternate sparse coding with a least-squares dictionary."""

from collections.abc import Callable

import numpy as np

from trifact.common.arrays import Floats
from trifact.model.ranks import rank_tolerance
from trifact.solving.coding import Observer


def least_squares(X: Floats, Y: Floats) -> Floats:
    """X†Y, through the k×k Gram matrix."""
    gram = X.T @ X
    lengths = np.sqrt(gram.diagonal())
    inverse_lengths = np.divide(1, lengths, out=np.zeros(len(gram)), where=lengths > 0)
    scaling = np.outer(inverse_lengths, inverse_lengths)
    inverse = np.linalg.pinv(gram * scaling, rtol=rank_tolerance(len(gram)), hermitian=True)
    solution: Floats = (inverse * scaling) @ (X.T @ Y)
    return solution


def alternate(
    Y: Floats,
    start: Floats,
    code: Callable[[Floats], Floats],
    iterations: int,
    observe: Observer | None = None,
) -> tuple[Floats, Floats]:
    """X_T and D_T. `code(D)` is steps 5-9. An atom that no row uses stays as it was."""
    D = start
    for _ in range(iterations):
        X = code(D)
        update = least_squares(X, Y)
        lengths = np.linalg.norm(update, axis=1, keepdims=True)
        D = np.divide(update, lengths, out=D.copy(), where=lengths > 0)
        if observe:
            observe(X, D)
    return X, D
