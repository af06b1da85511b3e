"""From a matrix, k and the sparsities to its factors."""

from collections.abc import Callable
from functools import partial

import numpy as np

from trifact.common.arrays import Floats
from trifact.fitting.factors import (
    EXACT,
    Factors,
    code_rows,
    probed_error,
    relative_error,
    standard_form,
)
from trifact.fitting.inputs import entries, require_room
from trifact.fitting.refinement import MAX_SWEEPS, SWEEPS_A_MOVE, refine
from trifact.fitting.repeats import originals
from trifact.fitting.scaling import at_unit_scale
from trifact.fitting.sides import learn_side
from trifact.fitting.stage_bar import progress_bar
from trifact.solving.linear import ROUNDING, Matrix
from trifact.solving.product import Product
from trifact.solving.search import BRIEF, THOROUGH, Budget
from trifact.solving.svd import MAX_POWER_STEPS, oversampled_svd

# A drop in the spectrum of this size marks a low-rank matrix under noise.
GAP = 1.5
# Tries at leaving a local optimum share about this many multiplications a sweep. A low-rank
# matrix has had a thorough search already, and gets a hundredth of them.
MOVE_WORK = 4e8


def factorise(
    R: Matrix,
    k: int,
    sparsity: tuple[int, int],
    rng: np.random.Generator,
    progress: bool = False,
    budget: Budget = THOROUGH,
    observe: Callable[[int, Floats], object] | None = None,
    energy: float | None = None,
) -> Factors:
    """Fit R ≈ A S Bᵀ with k components and at most `sparsity` nonzeros in a row of A and of B.

    R comes from `float_matrix` or is a `Product`, and the sizes have passed `check_sizes`. `rng`
    seeds the search, `budget` ends it, and `progress` shows bars on standard error.
    `energy` is `energy_of(R)`, which spares a pass over R if it is known.

    `observe(side, coefficients)` sees A (side 0) and then B (side 1), in any scale and order,
    after each iteration in which they exist. Where they are then refined against R, it sees
    each once more at the end. It does not change the result.

    >>> R = Product(np.repeat([[3.0, 1], [0, 2]], 4, axis=0), np.repeat(np.eye(2), 5, axis=0))
    >>> factorise(R, 2, (1, 1), np.random.default_rng(0)).exact
    True
    """
    require_room(R.shape, k)
    R, unit, energy = at_unit_scale(R, energy)
    with progress_bar("Singular vectors", 1 + MAX_POWER_STEPS, progress) as bar:
        sketch = oversampled_svd(R, k, rng, bar.update)
    svd, noiseless = sketch.leading(k), len(sketch.values) <= k
    low_rank = noiseless or _stands_above_noise(sketch.values, k, min(sparsity))

    codings, budget = [], budget if low_rank else BRIEF
    with progress_bar("Sparse codes", 2, progress) as bar:
        for side, (vectors, s) in enumerate(zip((svd.left, svd.right), sparsity, strict=True)):
            watch = partial(observe, side) if observe else None
            codings.append(learn_side(vectors, svd.values, k, s, rng, budget, noiseless, watch))
            bar.update()
    iterations = codings[0].iterations, codings[1].iterations
    verdicts = {coding.unique for coding in codings}
    # U Σ = A D and V Σ = B E give R = A (D Σ⁻¹ Eᵀ) Bᵀ.
    S = codings[0].dictionary / svd.values @ codings[1].dictionary.T
    A, B = codings.pop(0).coefficients, codings.pop().coefficients
    error = probed_error(R, energy, A @ S, B, probes=1) if noiseless else np.inf
    if error > ROUNDING:
        error = relative_error(R, energy, A @ S, B)

    unique = None if error >= EXACT else False if False in verdicts else all(verdicts) or None
    refined = error >= EXACT or len(svd.values) < k
    # The next two stages work on Gram matrices, and can lose where S is badly conditioned.
    if error >= EXACT:
        moves = _affordable_moves(R, k, MOVE_WORK / (100 if low_rank else 1))
        with progress_bar("Refining", MAX_SWEEPS + moves * SWEEPS_A_MOVE, progress) as bar:
            new_a, new_s, new_b = refine(R, A, B, sparsity, moves, rng, bar.update)
        if (new_error := relative_error(R, energy, new_a @ new_s, new_b)) < 1.001 * error:
            A, S, B, error = new_a, new_s, new_b, new_error
    if error >= EXACT or len(svd.values) < k:
        # Such codes depend on where their search began. Take those that `code_rows` will give
        # to the same rows later.
        A, S, B = standard_form(A, S, B)
        new_b = code_rows(R.T, S.T, A, sparsity[1])
        new_a = code_rows(R, S, new_b, sparsity[0])
        new_error = relative_error(R, energy, new_a @ S, new_b)
        denser = _nonzeros(new_a, new_b) > _nonzeros(A, B)
        if new_error < max(EXACT, 1.05 * error) and not (error < EXACT and denser):
            A, B, error = new_a, new_b, new_error

    for X in (A, B):
        # Repeated rows of R have codes that are equal to rounding. Make them equal.
        firsts = originals(X, ROUNDING)
        repeats = np.flatnonzero(firsts != np.arange(len(X)))
        X[repeats] = X[firsts[repeats]]
    A, S, B = standard_form(A, S, B)
    if observe and refined:
        observe(0, A.copy())
        observe(1, B.copy())
    floor = 0.0 if noiseless else relative_error(R, energy, svd.left * svd.values, svd.right)
    return Factors(A, S * unit, B, sparsity, error, min(floor, error), iterations, unique)


def _nonzeros(A: Floats, B: Floats) -> int:
    return int(np.count_nonzero(A) + np.count_nonzero(B))


def _stands_above_noise(values: Floats, k: int, s: int) -> bool:
    """Whether the spectrum drops at k, or between s and k to a floor that is flat from there."""
    drops = (values[:k] > GAP * values[1 : k + 1]) & (values[1 : k + 1] < 1.2 * values[k])
    return bool(drops[min(s, k - 1) :].any())


def _affordable_moves(R: Matrix, k: int, work: float) -> int:
    nonzeros = R.shape[0] * R.shape[1] if isinstance(R, Product) else np.count_nonzero(entries(R))
    sweep = (nonzeros + sum(R.shape) * k) * k
    return 2 * min(k, int(work / sweep / 2))
