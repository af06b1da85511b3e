"""Statistics of several `bounds` trials at once, from only the matrices that they need."""

from collections.abc import Collection, Sequence

import numpy as np

from trifact.kinds.bounds.gram_trial import (
    WELL_CONDITIONED,
    Columns,
    grams_of,
    is_doubtful,
    measure_drawn,
)
from trifact.model.coherence import lengths_and_coherence
from trifact.model.spectra import gram_spectra
from trifact.model.trial import Draws


def everything(draws: Draws, indices: Sequence[int], _: Collection[str]) -> Columns:
    return measure_drawn(draws, draws.instances(indices))


def singular_values(draws: Draws, indices: Sequence[int], names: Collection[str]) -> Columns:
    """Of A, B or both. Where digits are at risk, the whole measure takes more care."""
    found, doubtful = Columns(), np.zeros(len(indices), dtype=bool)
    for side in {name[-1] for name in names}:
        rows = draws.generator.side(draws.keys(indices), side)
        spectra = gram_spectra(grams_of(rows, len(indices)))
        doubtful |= is_doubtful(spectra, rows.k, WELL_CONDITIONED)
        found[f"rank_{side}"] = spectra[0]
        found[f"sigma_min_{side}"], found[f"sigma_max_{side}"] = np.sqrt(abs(spectra[1:]))
    if doubtful.any():
        careful = everything(draws, [indices[at] for at in doubtful.nonzero()[0]], names)
        for name, column in found.items():
            column[doubtful] = careful[name]
    return found


def latent_lengths(draws: Draws, indices: Sequence[int], _: Collection[str]) -> Columns:
    latents = draws.generator.latents(draws.keys(indices), len(indices))
    return lengths_and_coherence(latents, np.empty_like(latents))
