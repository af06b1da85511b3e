"""Some of a `bounds` trial's statistics, bit for bit, from only the matrices that they need."""

import math
from collections.abc import Collection, Iterable, Iterator
from itertools import islice

import numpy as np

from trifact.kinds.bounds.gram_trial import WELL_CONDITIONED, gram_of
from trifact.model.coherence import lengths_and_coherence
from trifact.model.lanes import WIDTH
from trifact.model.spectra import gram_spectra
from trifact.model.trial import Trial


def singular_values(
    trials: Iterable[Trial], names: Collection[str]
) -> Iterator[dict[str, float] | None]:
    """Of A, B or both. Trials share the lanes. None where the whole measure takes more care."""
    sides, remaining = sorted({name[-1] for name in names}), iter(trials)
    while grams := [
        gram_of(getattr(trial, side))
        for trial in islice(remaining, WIDTH // len(sides))
        for side in sides
    ]:
        for spectra in gram_spectra(np.array(grams)).reshape(-1, len(sides), 3).tolist():
            found, is_plain = {}, True
            for side, (rank, least, greatest) in zip(sides, spectra, strict=True):
                is_plain &= rank == len(grams[0]) and least >= WELL_CONDITIONED * greatest
                found[f"rank_{side}"] = rank
                found[f"sigma_min_{side}"] = math.sqrt(max(least, 0))
                found[f"sigma_max_{side}"] = math.sqrt(greatest)
            yield found if is_plain else None


def latent_lengths(trials: Iterable[Trial], _: Collection[str]) -> Iterator[dict[str, float]]:
    for S in (trial.latent for trial in trials):
        yield lengths_and_coherence(S @ S.T, S.T @ S)
