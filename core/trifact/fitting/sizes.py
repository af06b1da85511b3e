"""Read k and the sparsities off a matrix that is exactly low-rank and sparse."""

import numpy as np

from trifact.common.arrays import Floats, Integers
from trifact.fitting.inputs import MAX_FACTOR_ENTRIES, require_room
from trifact.fitting.repeats import originals
from trifact.fitting.scaling import at_unit_scale
from trifact.fitting.sides import PARALLEL, learn_side
from trifact.solving.linear import Matrix, row_energies
from trifact.solving.search import Budget
from trifact.solving.sparsest import without_limit
from trifact.solving.svd import CompactSVD, oversampled_svd

RANKS_TRIED = (64, 256)
# Looking for a rank takes this many numbers at most, unless it is the first tried.
MAX_SKETCH = 10_000_000
# Files round their numbers. Singular values that lie this far below the last one are that rounding.
CLIFF = 1e-3
# Too large an s still fits exactly, and shows the true one. So a few guesses cover every s.
DENSITIES_TRIED = (0.17, 0.25, 0.31, 0.9, 0.7, 0.6, 0.54)
# At small ranks a guess must be closer, and costs little.
EVERY_S_UP_TO = 24
OVERCOMPLETE_SPARSITIES_TRIED = (1, 2, 3, 4, 5)
GUESS_BUDGET = Budget(langevin=600, overcomplete=150)


def most_components(shape: tuple[int, int]) -> int:
    """The largest k that is tried when none is given."""
    tried = RANKS_TRIED[-1] if RANKS_TRIED[-1] * sum(shape) <= MAX_SKETCH else RANKS_TRIED[0]
    return min(tried, MAX_FACTOR_ENTRIES // sum(shape), *shape)


def find_sizes(
    R: Matrix, k: int | None, sparsity: tuple[int, int] | None, rng: np.random.Generator
) -> tuple[int, tuple[int, int]] | None:
    """Fill in whichever of k and the sparsities is None, if R has exactly sparse factors."""
    if k is not None and sparsity is not None:
        return k, sparsity
    R, _, _ = at_unit_scale(R)
    require_room(R.shape, k or 1)
    svd, rank = _spectrum(R, k, rng)
    if rank is None or rank > (k or rank) or (sparsity and max(sparsity) > rank):
        return None
    rounding = svd.values[rank] / svd.values[rank - 1] if rank < len(svd.values) else 0.0
    found = []
    for side, vectors in enumerate((svd.left, svd.right)):
        given = sparsity[side] if sparsity else None
        s = _sparsity(vectors[:, :rank], svd.values[:rank], k or rank, given, rounding, rng)
        if s is None:
            return None
        found.append(s)
    return k or rank, sparsity or (found[0], found[1])


def _spectrum(R: Matrix, k: int | None, rng: np.random.Generator) -> tuple[CompactSVD, int | None]:
    """The leading triplets, and the rank if it is below that of a generic matrix."""
    for tried in (k,) if k else RANKS_TRIED:
        tried = min(tried, MAX_FACTOR_ENTRIES // sum(R.shape))
        svd = oversampled_svd(R, tried, rng)
        values = svd.values
        if len(values) <= tried and len(values) < min(R.shape):
            values = np.append(values, 0)
        cliffs = np.flatnonzero(values[1:] < CLIFF * values[:-1])
        if len(cliffs):
            return svd, int(cliffs[-1]) + 1
        if tried >= most_components(R.shape):
            break
    return svd, None


def _sparsity(
    vectors: Floats,
    values: Floats,
    k: int,
    given: int | None,
    rounding: float,
    rng: np.random.Generator,
) -> int | None:
    """The most nonzeros that a row of this side needs, if that is few enough to mean something."""
    n, rank = vectors.shape
    if rank == 1:
        return 1
    guesses = [min(max(round(density * rank), 1), rank - 1) for density in DENSITIES_TRIED]
    guesses += range(1, rank) if rank <= EVERY_S_UP_TO else []
    tries = [(rank, s) for s in dict.fromkeys([given] if given else guesses)]
    if k > rank:
        tries = tries[:1] + [(k, s) for s in OVERCOMPLETE_SPARSITIES_TRIED if s < rank] + tries[1:]
    tolerance = max(10 * rounding, 1e-8) * np.sqrt(rank / n)
    live = vectors[row_energies(vectors) > tolerance**2]
    directions = len(np.unique(originals(live, PARALLEL, any_multiple=True)))
    if directions <= k and len(live) >= 2 * directions:
        return 1

    doubtful: list[int] = []

    def counts(atoms: int, s: int) -> Integers | None:
        """The nonzeros of each row in an exact fit, if one is found that says anything."""
        # Any rows can serve as atoms, and any atom can be turned to give rank - 1 rows a zero.
        if s < 1 or (directions - atoms) * (rank - s) < 1.2 * atoms * (rank - 1):
            return None
        coding = learn_side(vectors, values, atoms, s, rng, GUESS_BUDGET, not rounding)
        X, D = coding.coefficients, coding.dictionary / values
        fits = np.abs(vectors - X @ D).max() < tolerance
        used = (np.abs(X) * np.sqrt(row_energies(D)) > tolerance).sum(axis=1)
        if not given and atoms == rank and not (fits and used.min() == used.max()):
            # A guess that is too low comes near the atoms too, or is met by denser factors.
            free = without_limit(live * len(live) ** 0.5, D)
            if free.unique:
                return np.count_nonzero(free.X, axis=1)
        if not fits:
            return None
        if not given and atoms == rank and coding.unique is False:
            # A guess that is too high can be met without the atoms. A closer one may do better.
            doubtful.append(int(used.max()))
            return None
        return used[used > 0]

    for atoms, s in tries:
        if (used := counts(atoms, s)) is not None:
            return int(used.max())
    return min(doubtful, default=None)
