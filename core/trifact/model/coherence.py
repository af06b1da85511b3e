"""The constants of Assumptions 3 and 4, read from a trial's S."""

import math

import numpy as np
from numba import njit

from trifact.common.arrays import Floats
from trifact.model.ranks import latent_rank
from trifact.model.spectra import gram_spectra


@njit(cache=True, error_model="numpy")
def normalise_grams(grams: Floats, cosines: Floats) -> tuple[Floats, Floats]:
    """Fill in the cosines between the vectors behind each matrix; a zero vector's are 0.

    Returns their lengths, and three rows: the least length, the greatest, and the coherence.
    """
    count, k, _ = grams.shape
    lengths, found, (inverse, peaks) = np.empty((count, k)), np.empty((3, count)), np.empty((2, k))
    for at in range(count):
        shortest, longest, coherence = math.inf, 0.0, 0.0
        for i in range(k):
            lengths[at, i] = length = math.sqrt(max(grams[at, i, i], 0.0))
            shortest, longest = min(shortest, length), max(longest, length)
            inverse[i], peaks[i] = 1 / length if length > 0 else 0.0, 0.0
        for i in range(k):
            own, peak = inverse[i], peaks[i]
            for j in range(k):
                cosines[at, i, j] = cosine = grams[at, i, j] * own * inverse[j]
                peaks[j] = max(peaks[j], abs(cosine))
            peaks[i] = peak
        for j in range(k):
            coherence = max(coherence, peaks[j])
        found[0, at], found[1, at], found[2, at] = shortest, longest, coherence
    return lengths, found


def lengths_and_coherence(latents: Floats, by_rows: Floats) -> dict[str, Floats]:
    """l_s, u_s and μ_s/√d over the rows and columns of each S. `by_rows` receives S Sᵀ."""
    np.matmul(latents, latents.mT, out=by_rows)
    by_columns, scratch = latents.mT @ latents, np.empty_like(by_rows)
    columns, rows = normalise_grams(by_columns, scratch)[1], normalise_grams(by_rows, scratch)[1]
    longest, coherence = np.maximum(rows[1:], columns[1:])
    return {"l_s": np.minimum(rows[0], columns[0]), "u_s": longest, "coherence_s": coherence}


def measure_latent(latent: Floats) -> dict[str, float]:
    by_rows = np.empty((1, *latent.shape))
    found = {name: own.item() for name, own in lengths_and_coherence(latent[None], by_rows).items()}
    return found | {"rank_s": latent_rank(latent, gram_spectra(by_rows)[0, 0])}
