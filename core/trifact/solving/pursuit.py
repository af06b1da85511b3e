"""Sparse coding: the few atoms of a dictionary that best explain each row."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from trifact.common.arrays import Floats, Integers

EMPTY = -1
# An atom with less than this share of its energy outside the span of the others adds nothing.
_INDEPENDENT = 1e-10
# Gains this close are ties, so that rounding never decides between two atoms.
_TIE = 1 + 1e-9


@dataclass(frozen=True)
class Codes:
    """X (n×k), each row's atoms (n×s, EMPTY in an unused slot) and its ‖y‖² - ‖y - x D‖²."""

    X: Floats
    support: Integers
    explained: Floats

    def keep_better(self, rows: Integers, other: "Codes") -> None:
        """Take those of `other`, the codes of `rows` (which may repeat), that explain more."""
        better = np.flatnonzero(other.explained > self.explained[rows] * _TIE)
        better = better[np.argsort(-other.explained[better], kind="stable")]
        improved, first = np.unique(rows[better], return_index=True)
        self.X[improved] = other.X[better[first]]
        self.support[improved] = other.support[better[first]]
        self.explained[improved] = other.explained[better[first]]


def no_atoms(n: int, s: int) -> Integers:
    """The start from which `pursue` is greedy."""
    return np.full((n, s), EMPTY)


def largest(X: Floats, s: int) -> Integers:
    """The columns of the s largest magnitudes in each row."""
    return np.argpartition(-np.abs(X), s - 1, axis=1)[:, :s]


def pursue(correlations: Floats, gram: Floats, start: Integers) -> Codes:
    """Minimise each ‖y - x D‖ over x with at most s nonzeros, given Y Dᵀ and D Dᵀ.

    From the atoms in `start` (n×s), fill the empty slots greedily, then exchange one atom at a
    time until no exchange helps. The values are the least-squares fit on the final atoms.
    """
    (n, s), k = start.shape, len(gram)
    codes = Codes(np.zeros((n, k)), np.array(start, dtype=np.int64, order="C"), np.empty(n))
    inputs = np.ascontiguousarray(correlations), np.ascontiguousarray(gram)
    exchange_atoms(*inputs, codes.X, codes.support, codes.explained, *exchange_scratch(s, k))
    return codes


def exchange_scratch(s: int, k: int) -> tuple[Floats, Floats, Floats, Floats]:
    """The last arguments of `exchange_atoms`. Numba is slow to compile NumPy's constructors."""
    return np.empty((s, k)), np.empty((s, s)), np.empty(s), np.empty((4, k))


@njit(cache=True, error_model="numpy", nogil=True)
def exchange_atoms(
    correlations: Floats,
    G: Floats,
    X: Floats,
    support: Integers,
    energies: Floats,
    T: Floats,
    H: Floats,
    x: Floats,
    work: Floats,
) -> None:
    """`pursue` for other kernels: it fills X, which starts at zero, `support` and `energies`.

    This is stepwise regression by the sweep operator, so an atom enters or leaves in O(ks).
    With I the chosen atoms, H = G_II⁻¹ and T = H G_I. For each atom, c is its correlation with
    the residual and v its energy outside the span of I, so that adding it gains c²/v.
    """
    n, s = support.shape
    k = len(G)
    c, v, gain, floor = work[0], work[1], work[2], work[3]
    for j in range(k):
        floor[j] = _INDEPENDENT * G[j, j]
    for i in range(n):
        atoms = support[i]
        for j in range(k):
            c[j], v[j] = correlations[i, j], G[j, j]
        for t in range(s):
            x[t] = 0.0
            for j in range(k):
                T[t, j] = 0.0
            for r in range(s):
                H[t, r] = 0.0
        # Rounding grows with the worst conditioning met so far, and so must the margins.
        explained, settled, growth = 0.0, 0, 1.0
        for step in range(20 * s):
            t = step % s
            leaving = atoms[t] if step >= s else EMPTY
            h = 1 / H[t, t] if leaving != EMPTY else 0.0
            loss = x[t] * x[t] * h

            # The best atom for slot t, were the slot empty.
            best = atoms[t]
            if step >= s or best == EMPTY or v[best] <= floor[best] * growth:
                lost = x[t] * h
                for j in range(k):
                    outside = v[j] + T[t, j] * T[t, j] * h
                    along = c[j] + T[t, j] * lost
                    gain[j] = along * along / outside if outside > floor[j] * growth else 0.0
                for r in range(s):
                    if H[r, r] != 0:
                        gain[atoms[r]] = 0.0
                best, bar = leaving, loss * (1 + (_TIE - 1) * growth) + 1e-26 * explained
                for j in range(k):
                    if gain[j] > bar:
                        best, bar = j, gain[j] * _TIE
            atoms[t] = best
            if best == leaving:
                settled += 1
                if settled >= s and step >= s - 1:
                    break
                continue
            settled = 1 if step >= s else 0

            if leaving != EMPTY:
                for j in range(k):
                    c[j] += T[t, j] * x[t] * h
                    v[j] += T[t, j] * T[t, j] * h
                for r in range(s):
                    if r != t:
                        share = H[r, t] * h
                        x[r] -= share * x[t]
                        for j in range(k):
                            T[r, j] -= share * T[t, j]
                        for q in range(s):
                            H[r, q] -= share * H[t, q]

            pivot = v[best]
            x[t] = c[best] / pivot
            explained += x[t] * c[best] - loss
            for j in range(k):
                gain[j] = G[best, j]
            for r in range(s):
                if r != t and H[r, r] != 0:
                    overlap = G[best, atoms[r]]
                    for j in range(k):
                        gain[j] -= overlap * T[r, j]
            for j in range(k):
                T[t, j] = gain[j] / pivot
                c[j] -= gain[j] * x[t]
                v[j] -= gain[j] * T[t, j]
            for q in range(s):
                H[t, q] = -T[q, best] / pivot
            H[t, t] = 1 / pivot
            for r in range(s):
                if r != t:
                    share = T[r, best]
                    x[r] -= share * x[t]
                    for j in range(k):
                        T[r, j] -= share * T[t, j]
                    for q in range(s):
                        H[r, q] -= share * H[t, q]
                if H[r, r] != 0:
                    growth = max(growth, 1e-2 * H[r, r] * G[atoms[r], atoms[r]])

        energies[i] = explained
        for t in range(s):
            if atoms[t] != EMPTY:
                X[i, atoms[t]] = x[t]
