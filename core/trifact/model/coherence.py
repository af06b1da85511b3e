"""The constants of Assumptions 3 and 4, read from a trial's S."""

import math

import numpy as np
from numba import njit

from trifact.common.arrays import Floats
from trifact.model.ranks import latent_rank
from trifact.model.spectra import gram_spectra


@njit(cache=True, error_model="numpy")
def normalise_gram(gram: Floats, cosines: Floats) -> tuple[float, float, float]:
    """Fill in the cosines between the vectors behind `gram`; a zero vector has cosines of 0.

    Returns their least length, their greatest length and their coherence.
    """
    k = len(gram)
    inverse, column_peak = np.empty(k), np.zeros(k)
    shortest, longest, coherence = math.inf, 0.0, 0.0
    for i in range(k):
        length = math.sqrt(max(gram[i, i], 0.0))
        shortest, longest = min(shortest, length), max(longest, length)
        inverse[i] = 1 / length if length > 0 else 0.0
    for i in range(k):
        for j in range(k):
            cosine = gram[i, j] * inverse[i] * inverse[j]
            cosines[i, j] = cosine
            column_peak[j] = max(column_peak[j], abs(cosine) if i != j else 0.0)
    for j in range(k):
        coherence = max(coherence, column_peak[j])
    return shortest, longest, coherence


def lengths_and_coherence(by_rows: Floats, by_columns: Floats) -> dict[str, float]:
    """l_s, u_s and μ_s/√d over rows and columns together, from S Sᵀ and SᵀS."""
    scratch = np.empty_like(by_rows)
    rows, columns = normalise_gram(by_rows, scratch), normalise_gram(by_columns, scratch)
    return {
        "l_s": min(rows[0], columns[0]),
        "u_s": max(rows[1], columns[1]),
        "coherence_s": max(rows[2], columns[2]),
    }


def measure_latent(latent: Floats) -> dict[str, float]:
    by_rows = latent @ latent.T
    rank = latent_rank(latent, gram_spectra(by_rows[None])[0, 0])
    return lengths_and_coherence(by_rows, latent.T @ latent) | {"rank_s": rank}
