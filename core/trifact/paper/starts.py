"""Starting dictionaries for Algorithm 2."""

import math

import numpy as np

from trifact.common.arrays import Floats
from trifact.model.streams import normal, sample
from trifact.solving.linear import unit_rows


def random_atoms(key: int, k: int, d: int) -> Floats:
    return unit_rows(normal(key, k, d))


def perturbed_atoms(key: int, truth: Floats, error: float) -> Floats:
    """Each atom turned in a random direction, to exactly `error` from the true one."""
    if truth.shape[1] == 1:
        return truth.copy()  # a line has no other direction
    away = normal(key, *truth.shape)
    away = unit_rows(away - np.vecdot(away, truth)[:, None] * truth)
    angle = 2 * math.asin(error / 2)
    return math.cos(angle) * truth + math.sin(angle) * away


def with_duplicates(key: int, atoms: Floats, ratio: float) -> Floats:
    """Experiment 2: a share of the atoms replaced by one vector of equal entries."""
    k, d = atoms.shape
    atoms = atoms.copy()
    atoms[sample(key, k, round(ratio * k))] = 1 / math.sqrt(d)
    return atoms
