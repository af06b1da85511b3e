"""Statistics of several `bounds` trials at once, from only the matrices that they need.

A trial with an empty A or B is an error, which only the whole measure notices.
"""

from collections.abc import Collection

import numpy as np

from trifact.kinds.bounds.gram_trial import (
    WELL_CONDITIONED,
    Columns,
    grams_of,
    is_doubtful,
    measure_bundle,
)
from trifact.model.coherence import lengths_and_coherence
from trifact.model.spectra import gram_spectra
from trifact.model.trial import Bundle


def everything(bundle: Bundle, _: Collection[str]) -> Columns:
    return measure_bundle(bundle)


def singular_values(bundle: Bundle, names: Collection[str]) -> Columns:
    """Of A, B or both. Where digits are at risk, the whole measure takes more care."""
    found = Columns()
    for side in {name[-1] for name in names}:
        rows = getattr(bundle, side)
        spectra = gram_spectra(grams_of(rows, bundle.count))
        if bundle.may_be_empty or is_doubtful(spectra, rows.k, WELL_CONDITIONED).any():
            return measure_bundle(bundle)
        found[f"rank_{side}"] = spectra[0]
        found[f"sigma_min_{side}"], found[f"sigma_max_{side}"] = np.sqrt(spectra[1:])
    return found


def latent_lengths(bundle: Bundle, _: Collection[str]) -> Columns:
    if bundle.may_be_empty:
        return measure_bundle(bundle)
    return lengths_and_coherence(bundle.latents, np.empty_like(bundle.latents))
