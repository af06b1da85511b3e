"""The held-out error of `factorise` on a complete matrix, which may be sparse.

Some rows are left out of the fit. Each is then coded from four fifths of its columns, and predicts
the other fifth, in turns.
"""

from collections.abc import Callable

import numpy as np

from trifact.common.arrays import Floats, Integers
from trifact.fitting.choice import TRYING, Sizes, SizeSearch, Validation
from trifact.fitting.factorise import factorise
from trifact.fitting.factors import EXACT, Factors, code_rows
from trifact.fitting.inputs import entries
from trifact.fitting.new_rows import FOLDS, column_folds, hidden_squares
from trifact.fitting.refinement import refine
from trifact.fitting.scaling import at_unit_scale
from trifact.fitting.sizes import most_components
from trifact.fitting.stage_bar import progress_bar
from trifact.solving.linear import Matrix, dense
from trifact.solving.svd import truncated_svd

# Further fifths of the rows are held out, each with a fit of its own, until there are this many.
ENOUGH_ROWS = 100
# Held-out rows are made dense, up to this many entries.
MOST_HELD_OUT = 2_000_000
# Past this many stored entries, a sample of the rows is fitted.
MOST_FITTED = 2_000_000
# A fit has failed if its error, beside that of the SVD, is this many times another fold's.
FAILED = 1.1


def choose_sizes(
    R: Matrix,
    k: int | None,
    sparsity: tuple[int, int] | None,
    rng: np.random.Generator,
    progress: bool,
) -> tuple[Sizes, Callable[[float], Validation | None]]:
    """The sizes, and their validation once the relative error of the whole fit is known."""
    if min(R.shape) == 1:  # nothing is left to predict an entry from
        return (k or max(sparsity or (1,)), sparsity or (1, 1)), lambda _: None
    R, unit, energy = at_unit_scale(R)
    (n, m), seed = R.shape, rng.integers(2**63)
    folds = [(R[rest], dense(R[held])) for rest, held in _row_folds(R, rng)]
    hidden = column_folds(m)
    size = float(np.sqrt(sum(np.vdot(held, held) for _, held in folds)))
    baseline = float(np.sqrt(sum(_offsets_energy(*fold, hidden) for fold in folds)))
    with progress_bar("Sizes tried", None, progress) as bar:

        def squares(k: int, sparsity: tuple[int, int]) -> Floats:
            bar.update()
            fits = _fits([rest for rest, _ in folds], k, sparsity, np.random.default_rng(seed))
            pairs = zip(folds, fits, strict=True)
            return np.concatenate(
                [hidden_squares(held, hidden, S, B, sparsity[0]) for (_, held), (S, B) in pairs]
            )

        search = SizeSearch(squares, size, baseline)
        sizes = search.choose(k, sparsity, most_components(R.shape))
        error = search.error(sizes)
    count = sum(held.size for _, held in folds)
    held_out, offsets, scale = error / count**0.5, baseline / count**0.5, (energy / n / m) ** 0.5
    curve = search.curve(count)
    return sizes, lambda share: Validation(count, held_out, offsets, share * scale, curve).times(
        unit
    )


def _row_folds(R: Matrix, rng: np.random.Generator) -> list[tuple[Integers, Integers]]:
    """Pairs of the rows to fit and the rows to hold out."""
    n, m = R.shape
    order, folds = rng.permutation(n), []
    size = max(min(n // FOLDS, MOST_HELD_OUT // m), 1)
    fitted = max(int(n * MOST_FITTED / len(entries(R))), 10 * size)
    for start in range(0, min(ENOUGH_ROWS, FOLDS * size, n), size):
        rest = np.delete(order, slice(start, start + size))[:fitted]
        folds.append((np.sort(rest), order[start : start + size]))
    return folds


def _fits(
    parts: list[Matrix], k: int, sparsity: tuple[int, int], rng: np.random.Generator
) -> list[tuple[Floats, Floats]]:
    """S and B for each of these samples of the rows."""
    fits = [(np.zeros((1, 1)), np.zeros((part.shape[1], 1))) for part in parts]
    live = {i: part for i, part in enumerate(parts) if entries(part).any()}
    if min(sparsity) >= k:
        for i, part in live.items():
            B = truncated_svd(part, k, rng).right
            fits[i] = np.eye(B.shape[1]), B
        return fits

    found = {i: factorise(part, k, sparsity, rng, budget=TRYING) for i, part in live.items()}
    for i, part in live.items():
        # Each search is brief. One that has clearly failed starts again where the best has ended.
        own, best = found[i], min(found.values(), key=_excess)
        fits[i] = own.S, own.B
        if _excess(own) > FAILED * _excess(best):
            A = code_rows(part, best.S, best.B, sparsity[0])
            _, S, B = refine(part, A, best.B, sparsity, 0, rng, lambda: None)
            fits[i] = S, B
    return fits


def _excess(factors: Factors) -> float:
    return (factors.relative_error + EXACT) / ((factors.svd_error or 0) + EXACT)


def _offsets_energy(rest: Matrix, held: Floats, hidden: list[Integers]) -> float:
    """The squared error of the columns' means, and of each row's mean over the columns it shows."""
    centred, energy = held - rest.mean(axis=0), 0.0
    for columns in hidden:
        residual = centred[:, columns] - np.delete(centred, columns, axis=1).mean(axis=1)[:, None]
        energy += float(np.vdot(residual, residual))
    return energy
