"""Alternate between sparse codes and atoms: for more atoms than dimensions, and for noise."""

import numpy as np

from trifact.common.arrays import Floats, Integers
from trifact.solving.coding import Candidate, Trace
from trifact.solving.linear import ROUNDING, row_energies, solve_gram, unit_rows
from trifact.solving.pursuit import Codes, largest, no_atoms, pursue

SETTLING_STEPS = 10
# Fixed codes hold the atoms back, so a longer step than least squares takes converges sooner.
OVERSHOOT = 1.3
# An atom is moved when this many iterations gain less than 5%.
PATIENCE = 3
# After this many, the start is given up.
MAX_IDLE = 40


def settle(Y: Floats, start: Candidate, s: int, trace: Trace) -> Candidate:
    """Descend ‖Y - X D‖ from a fit of Z = Y / scales. Noise is white in Y, and not in Z."""
    scales = trace.scales / trace.scales[0]
    Y = Y / trace.scales[0]
    X, support, misfit = start.X, largest(start.X, s), np.inf
    for _ in range(SETTLING_STEPS):
        D = unit_rows(solve_gram(X.T @ X, X.T @ Y))
        codes = pursue(Y @ D.T, D @ D.T, support)
        X, support = codes.X, codes.support
        trace.record(X, D / scales)
        before, misfit = misfit, float(np.linalg.norm(Y - X @ D) / np.linalg.norm(Y))
        if misfit > 0.995 * before:
            break
    return Candidate(X, D / scales, misfit)


def alternate(
    Z: Floats, D: Floats, s: int, steps: int, rng: np.random.Generator, trace: Trace
) -> Candidate:
    """The best fit of Z within `steps` iterations, from the unit atoms D."""
    n, k = len(Z), len(D)
    energies, support = row_energies(Z), no_atoms(n, s)
    best, history, to_beat, idle = Candidate(np.zeros((n, k)), D, 1.0), [], 1.0, 0
    for _ in range(steps):
        codes = _encode_with_retries(Z, energies, D, support, rng)
        X, support = codes.X, codes.support
        residual = Z - X @ D
        errors = row_energies(residual)
        trace.record(X, D)
        misfit = float(np.sqrt(errors.sum() / energies.sum()))
        if misfit < best.misfit:
            best = Candidate(X, D, misfit)
        to_beat, idle = (0.95 * misfit, 0) if misfit < to_beat else (to_beat, idle + 1)
        if idle == MAX_IDLE or misfit < ROUNDING / 10 or (best.exact and misfit > best.misfit):
            break

        # Rows with the wrong atoms have large errors, and must not pull the right atoms away.
        weighted = X / (errors + 4 * errors.mean())[:, None]
        D = unit_rows(D + OVERSHOOT * solve_gram(weighted.T @ X, weighted.T @ residual))
        history.append(misfit)
        if len(history) > PATIENCE and misfit > 0.95 * history[-PATIENCE - 1]:
            # A missing atom spoils many rows. A handful of bad rows only need more retries.
            if errors.sum() ** 2 > errors @ errors * n * s / k / 20:
                _move_an_atom(D, X, residual, rng)
            history.clear()
    return best


def _encode_with_retries(
    Z: Floats, energies: Floats, D: Floats, support: Integers, rng: np.random.Generator
) -> Codes:
    """Improve the last supports, then restart the rows that fit worst from random atoms."""
    correlations, gram = Z @ D.T, D @ D.T
    codes = pursue(correlations, gram, support)
    errors = np.maximum(energies - codes.explained, 0) + ROUNDING * energies.mean()
    rows = rng.choice(len(Z), len(Z) // 2, p=errors / errors.sum())
    start = no_atoms(len(rows), support.shape[1])
    start[:, 0] = rng.integers(len(D), size=len(rows))
    # Some rows are missed by greedy choice from any one atom, so half of the starts draw two.
    start[::2, 1:2] = rng.integers(len(D), size=start[::2, 1:2].shape)
    codes.keep_better(rows, pursue(correlations[rows], gram, start))
    return codes


def _move_an_atom(D: Floats, X: Floats, residual: Floats, rng: np.random.Generator) -> None:
    """Split an atom whose rows fit badly, at the cost of one that would be missed little."""
    k = len(D)
    weights, errors = X * X, row_energies(residual)
    strain = errors @ weights / (weights.sum(axis=0) + ROUNDING)
    split = np.argmax(strain * rng.uniform(0.7, 1, k))
    overlaps = (D @ D.T - np.eye(k)) ** 2
    # An atom is worth the rows that it helps to fit well, unless another atom is nearly the same.
    shares = np.minimum(weights / (weights.sum(axis=1, keepdims=True) + ROUNDING), 0.1)
    worth = 1 / (errors + errors.mean()) @ shares
    worth *= np.minimum(1 - overlaps.max(axis=1), 0.3) * rng.uniform(0.7, 1, k)
    worth[split] = np.inf
    spread = residual * X[:, [split]]
    direction = np.linalg.eigh(spread.T @ spread)[1][:, -1]
    D[[np.argmin(worth), split]] = unit_rows(D[split] + np.outer([0.5, -0.5], direction))
