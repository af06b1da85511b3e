"""Align an estimate with the truth in order and sign, and measure Eqs. 23-27 and 59-62."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from trifact.common.arrays import Floats, Integers


@dataclass(frozen=True)
class Alignment:
    """True atom `targets[i]` is estimated by `signs[i]` times the atom `sources[i]`."""

    targets: Integers
    sources: Integers
    signs: Floats
    atom_errors: Floats

    @classmethod
    def of(cls, estimate: Floats, truth: Floats) -> "Alignment":
        """A true atom left without a partner is as far off as an atom can be, √2."""
        cosines = truth @ estimate.T
        targets, sources = linear_sum_assignment(np.abs(cosines), maximize=True)
        signs = np.where(cosines[targets, sources] < 0, -1.0, 1.0)
        errors = np.full(len(truth), math.sqrt(2))
        errors[targets] = np.linalg.norm(
            signs[:, None] * estimate[sources] - truth[targets], axis=1
        )
        return cls(targets, sources, signs, errors)

    def rows(self, matrix: Floats) -> Floats:
        """A matrix with one row for each of k estimated atoms, in the truth's order and signs."""
        return matrix[self.sources] * self.signs[:, None]

    def columns(self, matrix: Floats) -> Floats:
        return matrix.take(self.sources, axis=1) * self.signs

    def statistics(self, prefix: str, side: str) -> dict[str, float]:
        errors = self.atom_errors
        return {f"{prefix}_max_{side}": errors.max(), f"{prefix}_mean_{side}": errors.mean()}


def coefficient_errors(aligned: Floats, truth: Floats, side: str) -> dict[str, float]:
    difference = aligned - truth
    largest = np.abs(difference).max()
    found, wanted = aligned != 0, truth != 0
    squares = np.vecdot(truth, truth)
    used = squares > 0  # a zero row has no relative error
    by_row = np.sqrt(np.vecdot(difference, difference)[used] / squares[used])
    return {
        f"x_error_max_{side}": largest,
        f"x_error_relative_{side}": largest / np.abs(truth).max(),
        f"x_error_mean_{side}": by_row.mean(),
        f"support_accuracy_{side}": np.count_nonzero(found & wanted) / np.count_nonzero(wanted),
        f"wrong_supports_{side}": np.count_nonzero((found != wanted).any(axis=1)),
    }


def latent_errors(aligned: Floats, truth: Floats, size: int) -> dict[str, float]:
    """Against S̃, not S: Eq. 62 as printed compares matrices of different scales."""
    difference = aligned - truth
    return {
        "s_error_max": np.abs(difference).max() / size,
        "s_error_relative": float(np.linalg.norm(difference, 2) / np.linalg.norm(truth, 2)),
    }
