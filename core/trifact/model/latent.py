"""The latent relation matrix S, as a function of independent standard Gaussians."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import njit

from trifact.common.arrays import Floats
from trifact.model.lanes import WIDTH, aligned_zeros, load, splat, store


@njit(cache=True, error_model="numpy", fastmath={"reassoc", "contract"})
def _fill_reflectors(gaussians: Floats, vectors: Floats, scales: Floats, signs: Floats) -> None:
    """Reflector j is I - scales[j]·v vᵀ for v = vectors[j], whose first j entries are 0."""
    k, start = vectors.shape[1], 0
    for j in range(len(scales)):
        x, v = gaussians[start : start + k - j], vectors[j, j:]
        start += k - j
        squared = 0.0
        for i in range(x.size):
            squared += x[i] * x[i]
            v[i] = x[i]
        diagonal = -math.copysign(math.sqrt(squared), x[0])
        v[0] -= diagonal
        scales[j], signs[j] = -1 / (diagonal * v[0]), math.copysign(1.0, diagonal)


@njit(cache=True)
def _reflect(block: Floats, vectors: Floats, scales: Floats, last: int) -> None:
    """Apply reflectors `last`, ..., 0 to eight columns. One sweep also forms the next one's vᵀx."""
    k, step = vectors.shape[1], splat(0)
    for j in range(last, -2, -1):
        applied, coming = vectors[min(j + 1, last)], vectors[max(j, 0)]
        even, odd, first = splat(0), splat(0), max(j, 0)
        for pair in range((k - first) // 2):
            i = np.uint64(first + 2 * pair)
            x = load(block, i) - step * splat(applied[i])
            store(block, i, x)
            even = even + x * splat(coming[i])
            i += np.uint64(1)
            x = load(block, i) - step * splat(applied[i])
            store(block, i, x)
            odd = odd + x * splat(coming[i])
        if (k - first) % 2:
            x = load(block, k - 1) - step * splat(applied[k - 1])
            store(block, k - 1, x)
            even = even + x * splat(coming[k - 1])
        step = (even + odd) * splat(scales[first])


@njit(cache=True)
def haar_frames(gaussians: Floats, k: int, d: int) -> Floats:
    """For each row, d orthonormal rows in Rᵏ: the Qᵀ of a Gaussian matrix's QR, with R's diagonal
    positive.

    Each Householder step of that QR meets a fresh Gaussian vector, so the reflectors are drawn
    directly and the factorisation itself is never run.
    """
    frames, block = np.empty((len(gaussians), d, k)), aligned_zeros(k)
    vectors, scales, signs = np.zeros((d, k)), np.empty(d), np.empty(d)
    for at in range(len(frames)):
        _fill_reflectors(gaussians[at], vectors, scales, signs)
        for end in range(d, 0, -WIDTH):
            first = max(end - WIDTH, 0)
            block.fill(0.0)
            for j in range(first, end):
                block[j * WIDTH + j - first] = signs[j]
            _reflect(block, vectors, scales, end - 1)
            for j in range(end - first):
                for i in range(k):
                    frames[at, np.uint64(first + j), i] = block[i * WIDTH + j]
    return frames


@njit(cache=True, error_model="numpy", fastmath={"reassoc", "contract"})
def _add_directions(rows: Floats, gaussians: Floats, length: float) -> None:
    for i in range(len(rows)):
        squared = 0.0
        for j in range(rows.shape[1]):
            squared += gaussians[i, j] * gaussians[i, j]
        scale = length / math.sqrt(squared)
        for j in range(rows.shape[1]):
            rows[i, j] += scale * gaussians[i, j]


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

    @property
    def sizes(self) -> tuple[int, int]:
        """The lengths of the two vectors of independent standard Gaussians that make an S."""
        frame = self.rank * self.k - self.rank * (self.rank - 1) // 2
        return frame, frame if self.perturbation is None else self.k**2

    def matrices(self, first: Floats, second: Floats) -> Floats:
        """An S for each pair of rows."""
        k, rank = self.k, self.rank
        frames = haar_frames(first, k, rank)
        if self.perturbation is None:
            if self.condition > 1:
                frames *= self.condition ** (np.arange(rank)[:, None] / -max(rank - 1, 1))
            return frames.mT @ haar_frames(second, k, rank)
        _add_directions(frames.reshape(-1, k), second.reshape(-1, k), float(self.perturbation))
        return frames
