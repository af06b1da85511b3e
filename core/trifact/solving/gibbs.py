"""Rough atoms for a side with many more atoms than dimensions.

There, any dictionary fits most of each row, and taking each row's best atoms holds on to a
wrong one. Drawing the atoms from their posterior does not. The model is the crudest that works:
a row is a sum of s atoms with signs, and all else, unequal magnitudes included, is noise.
"""

import numpy as np

from trifact.common.arrays import Floats
from trifact.solving.linear import solve_gram, unit_rows

# The share of each row's energy that counts as noise, from the first sweep to the last.
NOISE_SHARES = (0.16, 0.06)
# A step past the least-squares atoms, without which the draws and the atoms hold each other still.
OVERSHOOT = 2.5
ROWS_AN_ATOM = 60


def sample_atoms(Z: Floats, k: int, s: int, sweeps: int, rng: np.random.Generator) -> Floats:
    """Stochastic EM on white Z: draw each row's atoms in turn, then move the atoms."""
    n, d = min(len(Z), ROWS_AN_ATOM * k), Z.shape[1]
    rows = Z[rng.choice(len(Z), n, replace=False)].astype(np.float32)
    D = rows[:k] / s**0.5
    recent = D.astype(np.float64)
    # Choices 0 to k - 1 are the atoms, and k to 2k - 1 their negatives.
    choices, each = rng.integers(2 * k, size=(s, n)), np.arange(n)
    for noise in np.geomspace(*NOISE_SHARES, sweeps).tolist():
        signed = np.concatenate([D, -D])
        residual = rows - signed[choices].sum(axis=0)
        X = np.zeros((n, k), np.float32)
        for chosen in choices:
            residual += signed[chosen]
            odds = signed / noise @ residual.T
            odds -= np.sum(signed**2, axis=1, keepdims=True) / (2 * noise)
            odds -= odds.max(axis=0)
            # The floor keeps clear of subnormal numbers, which are slow.
            np.exp(np.maximum(odds, -30, out=odds), out=odds)
            for choice in range(1, 2 * k):
                odds[choice] += odds[choice - 1]
            chosen[:] = np.sum(odds[:-1] < odds[-1] * rng.random(n, np.float32), axis=0)
            residual -= signed[chosen]
            X[each, chosen % k] += np.where(chosen < k, 1, -1)
        step = solve_gram(X.T @ X + np.eye(k), (X.T @ residual).astype(np.float64))
        D = D + OVERSHOOT * step.astype(np.float32)
        D *= ((1 - noise) * d * k / s / float(np.sum(D**2))) ** 0.5
        recent += 0.1 * (D - recent)
    return unit_rows(recent)
