"""Exact atoms from small sets of rows, when the atoms are few.

If k - 1 rows all do without an atom, the direction that is zero on them is that atom's own, and is
zero on many more rows. With few atoms a random set is often like that.
"""

import numpy as np

from trifact.common.arrays import Floats
from trifact.solving.linear import row_energies

MAX_ATOMS = 10
FEW_SETS, MAX_SETS = 24, 200
ROWS_COUNTED = 300


def sets_needed(k: int, s: int) -> int:
    """Enough to meet every atom. Where s leaves no hope, a few in case rows are much sparser."""
    zeros = max(1 - s / k, 0.2)
    # The chance that just one of k rows uses a given atom. About half of such sets are singular.
    lucky = k * zeros ** (k - 1) * (1 - zeros)
    return min(int(20 / lucky), MAX_SETS) if lucky * MAX_SETS > 4 else FEW_SETS


def sparsest_directions(Z: Floats, sets: int, rng: np.random.Generator) -> Floats | None:
    """The k independent directions with most zeros that sets of rows give, if k stand out."""
    n, k = Z.shape
    bases = Z[rng.integers(n, size=(sets, k))]
    bases = bases[np.abs(np.linalg.det(bases)) > 1e-6]
    if not len(bases):
        return None
    directions = np.linalg.inv(bases).transpose(0, 2, 1).reshape(-1, k)
    directions /= np.sqrt(row_energies(directions))[:, None]
    counts = (np.abs(directions @ Z[:: -(-n // ROWS_COUNTED)].T) < 1e-7).sum(axis=1)

    outside, chosen = directions.copy(), []
    for _ in range(k):
        best = np.argmax(counts * (row_energies(outside) > 1e-6))
        length = np.sqrt(outside[best] @ outside[best])
        if counts[best] < k or length <= 1e-3:
            return None
        chosen.append(best)
        outside -= (outside @ outside[best] / length**2)[:, None] * outside[best]
    return directions[chosen].T
