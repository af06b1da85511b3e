"""Turn a fit of the known entries into factors: shrunk ones, or the sparsest exact ones."""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from trifact.fitting.choice import Sizes
from trifact.fitting.completion.halves import with_offset
from trifact.fitting.completion.shrunk import Shrunk
from trifact.fitting.factorise import factorise
from trifact.fitting.factors import EXACT, Factors, Offsets, RowPrior, standard_form
from trifact.fitting.known import KnownEntries
from trifact.fitting.sizes import find_sizes
from trifact.solving.product import Product
from trifact.solving.search import Budget


def shrunk_factors(fit: Shrunk, known: KnownEntries, sizes: Sizes) -> Factors:
    """With the prior under which new rows get the codes that these rows have."""
    fit = fit.recoded()
    factors, rows, (scales, column_scales) = (
        _plain(fit, sizes),
        fit.halves[0],
        fit.data.baseline.scales,
    )
    unit, ridges = np.abs(factors.S).max() or 1, fit.ridges(0)
    atoms = with_offset(np.linalg.lstsq(factors.A, rows.U / scales[:, None])[0] / unit)
    pulls = None if rows.W is None else rows.W / unit * ridges @ atoms.T
    prior = RowPrior(column_scales, atoms * ridges @ atoms.T, pulls)
    return _measured(replace(factors, shrinkage=fit.shrinkage, prior=prior), known)


def exact_factors(
    fit: Shrunk,
    known: KnownEntries,
    k: int | None,
    sparsity: tuple[int, int] | None,
    rng: np.random.Generator,
    budget: Budget,
) -> Factors | None:
    """The sparsest factors, within the sizes given, of the matrix that an exact fit completes."""
    slots = [len(h.D) if h.support is None else h.support.shape[1] for h in fit.halves]
    atoms = k or max(len(half.D) for half in fit.halves)
    own = _plain(fit, (atoms, sparsity or (slots[0], slots[1])))
    for X in (own.A, own.B):
        # What is left in the spare slots of an exact row is rounding.
        X[np.abs(X) < EXACT / 10 * np.abs(X).max(axis=1, keepdims=True)] = 0
    own = _measured(own, known)
    # With as many free numbers as entries, meeting them shows nothing.
    if not own.exact or own.nonzeros + np.count_nonzero(own.S) // 2 > len(known.values):
        return None

    completed = Product(own.A @ own.S, own.B)
    allowed = max(own.sparsity) <= atoms and all(np.less_equal(slots, own.sparsity))
    found = [own] if allowed else []
    if sizes := find_sizes(completed, k, sparsity, rng):
        sparsest = factorise(completed, *sizes, rng, budget=budget)
        found.insert(0, _measured(replace(sparsest, offsets=own.offsets), known))
    best = min((f for f in found if f.exact), key=lambda f: f.nonzeros, default=None)
    return best and replace(best, unique=False if _has_rivals(best, known) else best.unique)


def _has_rivals(factors: Factors, known: KnownEntries) -> bool:
    """Whether the pattern of the entries is enough to show that other factors meet them too."""
    (n, m), counts = known.shape, known.counts()
    for count, X in zip(counts, (factors.A, factors.B), strict=True):
        # Any atoms can meet as many entries as they are.
        if np.any((count > 0) & (count <= np.count_nonzero(X, axis=1)) & (count < X.shape[1])):
            return True
    # Parts that share no row or column can be scaled apart.
    links = np.ones(len(known.values), dtype=bool), (known.rows, n + known.columns)
    _, parts = connected_components(sparse.coo_array(links, shape=(n + m,) * 2), directed=False)
    return len(np.unique(parts[:n][factors.A.any(axis=1)])) > 1


def _plain(fit: Shrunk, sizes: Sizes) -> Factors:
    """The fit as factors of R itself, with k components. Its error is yet to be measured."""
    (k, sparsity), baseline, (first, second) = sizes, fit.data.baseline, fit.halves
    A, B = (
        np.pad(half.X / scales[:, None], ((0, 0), (0, k - len(half.D))))
        for half, scales in zip(fit.halves, baseline.scales, strict=True)
    )
    S = np.zeros((k, k))
    S[: len(first.D), : len(second.D)] = first.D @ second.D.T
    offsets = Offsets(baseline.mean, first.offsets, second.offsets) if baseline.spreads[0] else None
    return Factors(*standard_form(A, S, B), sparsity, np.nan, None, (0, 0), offsets=offsets)


def _measured(factors: Factors, known: KnownEntries) -> Factors:
    residual = known.values - factors.at(*known.positions)
    error = float(np.linalg.norm(residual) / np.linalg.norm(known.values))
    return replace(factors, relative_error=error, svd_error=None)
