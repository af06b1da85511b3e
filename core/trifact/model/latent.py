"""The two constructions of the latent relation matrix S."""

import math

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


def haar_frame(key: int, k: int, d: int) -> Floats:
    """d orthonormal columns in Rᵏ: the Q of a Gaussian matrix's QR, with R's diagonal positive.

    Each Householder step of that QR meets a fresh Gaussian vector, so the reflectors are drawn
    directly and the factorisation itself is never run.
    """
    vectors, scales, signs = np.zeros((d, k)), np.empty(d), np.empty(d)
    _fill_reflectors(normal(key, d * k - d * (d - 1) // 2), vectors, scales, signs)
    frame: Floats = dorgqr(vectors.T, scales, lwork=64 * d, overwrite_a=True)[0]
    frame *= signs
    return frame


def perturbed_orthogonal(keys: tuple[int, int], k: int, perturbation: float) -> Floats:
    """S = O + perturbation·L, with O Haar and unit Gaussian rows in L (§6.2)."""
    latent = normal(keys[1], k, k)
    latent *= (perturbation / np.sqrt(np.vecdot(latent, latent)))[:, None]
    latent += haar_frame(keys[0], k, k).T
    return latent


def low_rank(keys: tuple[int, int], k: int, rank: int) -> Floats:
    """S = U Vᵀ for two independent Haar frames (Experiment 3)."""
    return haar_frame(keys[0], k, rank) @ haar_frame(keys[1], k, rank).T
