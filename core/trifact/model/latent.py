"""The latent relation matrix S, as a function of independent standard Gaussians."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import njit
from scipy.linalg.lapack import dorgqr

from trifact.common.arrays import Floats
from trifact.model.streams import normal


@njit(cache=True, error_model="numpy")
def _fill_reflectors(gaussians: Floats, vectors: Floats, scales: Floats, signs: Floats) -> None:
    k = vectors.shape[1]
    start = 0
    for j in range(len(vectors)):
        x = gaussians[start : start + k - j]
        start += k - j
        squared = 0.0
        for i in range(x.size):
            squared += x[i] * x[i]
        diagonal = -math.copysign(math.sqrt(squared), x[0])
        shrink = 1 / (x[0] - diagonal)
        for i in range(x.size):
            vectors[j, j + i] = x[i] * shrink
        scales[j] = (diagonal - x[0]) / diagonal
        signs[j] = math.copysign(1.0, diagonal)


def haar_frame(gaussians: Floats, k: int, d: int) -> Floats:
    """d orthonormal columns in Rᵏ: the Q of a Gaussian matrix's QR, with R's diagonal positive.

    Each Householder step of that QR meets a fresh Gaussian vector, so the reflectors are drawn
    directly and the factorisation itself is never run.
    """
    vectors, scales, signs = np.zeros((d, k)), np.empty(d), np.empty(d)
    _fill_reflectors(gaussians, vectors, scales, signs)
    frame: Floats = dorgqr(vectors.T, scales, lwork=64 * d, overwrite_a=True)[0]
    frame *= signs
    return frame


@dataclass(frozen=True)
class LatentLaw:
    """S = O + perturbation·L, with O Haar and unit Gaussian rows in L (§6.2).

    Without a perturbation, S = U Σ Vᵀ for two Haar frames of `rank` columns (Experiment 3), with
    singular values that fall geometrically from 1 to 1/condition.
    """

    k: int
    rank: int
    perturbation: float | None
    condition: float

    @classmethod
    def of(cls, p: Mapping[str, Any]) -> "LatentLaw":
        return cls(p["k"], p.get("rank", p["k"]), p.get("perturbation"), p.get("condition", 1.0))

    def gaussians(self, keys: tuple[int, int]) -> tuple[Floats, Floats]:
        """Two vectors of independent standard Gaussians, of the lengths that `matrix` takes."""
        frame = self.rank * self.k - self.rank * (self.rank - 1) // 2
        second = frame if self.perturbation is None else self.k**2
        return normal(keys[0], frame), normal(keys[1], second)

    def matrix(self, first: Floats, second: Floats) -> Floats:
        k, rank = self.k, self.rank
        frame = haar_frame(first, k, rank)
        if self.perturbation is None:
            if self.condition > 1:
                frame *= self.condition ** (np.arange(rank) / -max(rank - 1, 1))
            return frame @ haar_frame(second, k, rank).T
        rows = second.reshape(k, k)
        latent: Floats = rows * (self.perturbation / np.sqrt(np.vecdot(rows, rows)))[:, None]
        latent += frame.T
        return latent
