"""From an exact fit to the sparsest one near it, and whether any other is as sparse.

Rows with room to spare let a fit be exact and still mix its atoms. The columns of X span the same
space in every exact fit, and a basis of a space is the sparsest when none of its columns can be
exchanged for a sparser vector. So each column x is tried against x - c v, for the vectors v in
the span of the others that are zero, or nearly everywhere zero, where x is.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import lapack

from trifact.common.arrays import Flags, Floats, Integers
from trifact.solving.coding import Candidate, Trace
from trifact.solving.linear import grams_without, row_energies, unit_rows
from trifact.solving.square import polish, refitted

MAX_DESCENTS = 4
# A fit whose columns keep turning out arbitrary is left after this many of them in a row.
MAX_TIES = 8
# A column that is free in more directions than it has zeros says nothing about the atoms.
FREE_DIRECTIONS_TRIED = 3
# Examining a column takes about k³ operations. All examinations share this many.
WORK = 2e10


def sparsest(Z: Floats, fit: Candidate, s: int, copies: Floats) -> Candidate:
    """The exact `fit` of Z after every exchange that saves nonzeros, with `unique` filled in.

    Row i counts `copies[i]` times, and never comes to hold more than s nonzeros.
    """
    fit.prune()
    # Exchanges lose digits, which can hide further ones. So the verdict waits for a clean fit.
    for _ in range(MAX_DESCENTS):
        basis = _Basis(fit.X, fit.D, s, copies, max(1e-10, 30 * fit.misfit))
        unique, changed = basis.descend()
        if not changed:
            return replace(fit, unique=unique)
        found = Candidate.of(Z, basis.X, basis.D)
        if len(fit.D) == Z.shape[1]:
            found = refitted(Z, found)
        if found.misfit > 10 * basis.tolerance:
            break
        fit = found
        fit.prune()
    return fit


def without_limit(Z: Floats, D: Floats) -> Candidate:
    """The sparsest fit of Z near the square dictionary D, with no limit on any row."""
    d = len(D)
    W = unit_rows(np.linalg.pinv(D).T.astype(np.float64)).T
    return sparsest(Z, polish(Z, W, d, Trace(d, np.ones(d), None)), d, np.ones(len(Z)))


@dataclass(frozen=True)
class _Exchange:
    """A new column, the old one less X · `mixture`, and the nonzeros that it saves."""

    column: Floats
    mixture: Floats
    saved: float
    allowed: bool


@dataclass
class _Basis:
    X: Floats
    D: Floats
    s: int
    copies: Floats
    tolerance: float

    def descend(self) -> tuple[bool | None, bool]:
        """Exchange columns while that pays: whether the end is unique, and whether it moved."""
        k, changed, ties = len(self.D), False, 0
        allowance = min(20 * k, max(WORK / k**3, MAX_TIES))
        while True:
            unique: bool | None = True
            moved = False
            for j, partners in self._suspects():
                if allowance <= 0 or ties >= MAX_TIES:
                    return (False if unique is False else None), changed or moved
                allowance -= 1
                rivals = [e for e in self._exchanges(j, partners) if e.saved >= 0]
                best = max((e for e in rivals if e.allowed), key=lambda e: e.saved, default=None)
                if best is None:
                    unique = None if rivals and unique else unique
                elif best.saved > 0 and self._worth_making(j, best):
                    self.X[:, j] = best.column
                    self.D += np.outer(best.mixture, self.D[j])
                    moved, ties = True, 0
                else:
                    unique, ties = False, ties + 1
            if not moved:
                return unique, changed
            changed = True

    def _worth_making(self, j: int, exchange: _Exchange) -> bool:
        """Any column can be given k - 1 zeros, one at a time. Only the last few are pursued."""
        zeros = int(np.count_nonzero(self.X[:, j] == 0))
        return exchange.saved > 1 or zeros >= len(self.D) - 1 - FREE_DIRECTIONS_TRIED

    def _suspects(self) -> Iterator[tuple[int, Integers]]:
        """The columns that quick tests do not clear, each with those that it mostly holds."""
        used = self.X != 0
        pattern, k = used.astype(np.float32), len(self.D)
        counts = pattern @ np.ones(k, np.float32)
        # Mixed atoms would give some rows more nonzeros than others.
        full, even = counts >= self.s, counts.min() == counts.max()
        overlaps = pattern.T @ (pattern * self.copies.astype(np.float32)[:, None])
        # A column that shares no row with another can neither cancel nor be cancelled.
        linked = np.count_nonzero(overlaps, axis=1) > 1

        # Subtracting column l from column j fills the rows that have l alone, and can at best
        # empty those that have both.
        pairs = (2 * overlaps >= overlaps.diagonal()) & (overlaps > 0) & ~np.eye(k, dtype=bool)
        if pairs.any():
            among_full = pattern[full].T @ pattern[full]
            pairs &= among_full == among_full.diagonal()
        suspect = pairs.any(axis=1) | ~_has_zeros_to_spare(pattern, linked)
        if not even or suspect.any():
            self._normalise()
        if not even:
            suspect |= ~self._determined(used)
        for j in np.flatnonzero(suspect & linked):
            yield int(j), np.flatnonzero(pairs[j])

    def _normalise(self) -> None:
        """New arrays, in which the columns have mean square one."""
        spreads = np.sqrt(row_energies(self.X.T) / len(self.X))
        spreads[spreads == 0] = 1
        self.X, self.D = self.X / spreads, self.D * spreads[:, None]

    def _determined(self, used: Flags) -> Flags:
        """For each column, whether the others are independent on the rows where it is zero."""
        n, k = used.shape
        found = np.empty(k, dtype=bool)
        for j, G in enumerate(grams_without(self.X, self.X.T @ self.X, used)):
            G[j, j] = n
            factor, failed = lapack.dpotrf(G, lower=True, clean=False, overwrite_a=True)
            found[j] = not failed and factor.diagonal().min() ** 2 > 1e-8 * n
        return found

    def _exchanges(self, j: int, partners: Integers) -> Iterator[_Exchange]:
        """Against each partner, and each direction that at most one zero of column j holds."""
        X, (n, k) = self.X, self.X.shape
        others = np.flatnonzero((np.arange(k) != j) & X.any(axis=0))
        rows = X[X[:, j] == 0][:, others]
        energies, axes = np.linalg.eigh(rows.T @ rows)
        free = energies < max(1e-13, self.tolerance**2) * n
        whitening = axes[:, ~free] / np.sqrt(energies[~free])
        white = rows @ whitening
        # A row of leverage one is the only row that its direction moves.
        alone = white[row_energies(white) > 1 - 1e-8] @ whitening.T
        found = np.vstack([axes[:, free].T[:FREE_DIRECTIONS_TRIED], alone])
        directions = np.zeros((len(found), k))
        directions[:, others] = found / np.sqrt(row_energies(found))[:, None]
        directions = np.vstack([directions, np.eye(k)[partners]])
        room = np.count_nonzero(X, axis=1) < self.s
        for direction, v in zip(directions, directions @ X.T, strict=True):
            v[np.abs(v) <= self.tolerance] = 0
            if (c := self._commonest_ratio(X[:, j], v)) is not None:
                column = X[:, j] - c * v
                column[np.abs(column) <= self.tolerance * (1 + abs(c))] = 0
                before, after = X[:, j] != 0, column != 0
                saved = float(self.copies @ before - self.copies @ after)
                allowed = bool(after.any() and room[after & ~before].all())
                yield _Exchange(column, c * direction, saved, allowed)

    def _commonest_ratio(self, x: Floats, v: Floats) -> float | None:
        """The c that makes x - c v zero on most rows, and the smallest of those that tie."""
        rows = np.flatnonzero((x != 0) & (v != 0))
        if not len(rows):
            return None
        rows = rows[np.argsort(x[rows] / v[rows])]
        x, v = x[rows], v[rows]
        ratios = x / v
        margins = self.tolerance * (1 + np.abs(ratios)) / np.abs(v)
        starts = np.flatnonzero(np.r_[True, np.diff(ratios) > margins[1:] + margins[:-1]])
        counts = np.add.reduceat(self.copies[rows], starts)
        fitted = np.add.reduceat(x * v, starts) / np.add.reduceat(v * v, starts)
        tied = fitted[counts == counts.max()]
        return float(tied[np.abs(tied).argmin()])


def _has_zeros_to_spare(pattern: Floats, linked: Flags) -> Flags:
    """For each column: are any t others, together, nonzero on more than t of its zero rows?

    If the values are in general position, t columns can cancel only t entries, so the column then
    loses by every exchange. Each row is shared out among its columns, the rarer taking more, and
    the shares of any t columns are a lower bound on their rows.
    """
    k = len(linked)
    claims = 1 / np.maximum(np.ones(len(pattern), np.float32) @ pattern, 1)
    both = pattern.T @ (pattern / np.maximum(pattern @ claims, 1e-30)[:, None])
    shares = (both.diagonal() - both) * claims
    shares[:, ~linked] = np.inf
    shares.flat[:: k + 1] = np.inf
    return (np.sort(shares, axis=1).cumsum(axis=1) / np.arange(1, k + 1)).min(axis=1) > 1.001
