"""Bring a matrix to a scale at which its squares neither overflow nor vanish."""

import numpy as np

from trifact.fitting.inputs import energy_of, entries, require_finite
from trifact.solving.linear import Matrix
from trifact.solving.product import Product

_COPIED_FREELY = 250_000
_ALL_ZERO = "every entry is zero (rank 0), so there is nothing to factorise"


def at_unit_scale(R: Matrix, energy: float | None = None) -> tuple[Matrix, float, float]:
    """R / unit, that unit, and ‖R / unit‖², which neither overflows nor vanishes. `energy` is ‖R‖².

    Dividing also makes multiples of a 0/1 matrix identical, so that their tied singular values
    are broken alike. It takes a copy, which a large matrix of ordinary values is spared.
    """
    energy = energy_of(R) if energy is None else energy
    if 1e-60 < energy < 1e60 and (isinstance(R, Product) or len(entries(R)) > _COPIED_FREELY):
        return R, 1.0, energy
    if isinstance(R, Product):
        (left, a), (right, b) = by_largest(R.left), by_largest(R.right)
        R = Product(left, right)
        if (energy := R.energy()) <= 0:
            raise ValueError(_ALL_ZERO)
        return R, a * b, energy
    R, unit = by_largest(R)
    return R, unit, energy_of(R)


def by_largest(R: Matrix) -> tuple[Matrix, float]:
    """R over its largest magnitude, and that magnitude."""
    require_finite(R)
    unit = float(np.abs(entries(R)).max(initial=0))
    if unit < np.finfo(float).tiny:
        raise ValueError(_ALL_ZERO)
    R = R.copy()
    values = entries(R)
    values /= unit
    return R, unit
