"""A run's estimate at every smaller Δ, kept in a fixed number of levels.

The estimate P(Δ) rises as Δ falls. Level j is the Δ below which it exceeds a chance q_j. The q_j
are geometric with step h, from a random offset, so h·Σ q_j over the levels above Δ is unbiased.
"""

from collections.abc import Mapping

import numpy as np

from trifact.checks.vocabulary import Statistic
from trifact.common.arrays import Floats

COUNT = 48
_TOP = 2.0  # a sum over claims can pass 1
_NAMES = [f"delta_{number}" for number in range(COUNT)]
STATISTICS = (
    Statistic("level_floor", "", "The least chance that the stored levels resolve"),
    Statistic("level_offset", "", "Their random offset"),
    *(
        Statistic(name, "", f"Level {at}: the Δ at which its chance is reached", floor="1e-9")
        for at, name in enumerate(_NAMES)
    ),
)


def _chances(floor: Floats, offset: Floats) -> tuple[Floats, Floats]:
    step = np.log(_TOP / floor) / COUNT
    return floor * np.exp(step * (np.arange(COUNT)[:, None] + offset)), step


def stored_levels(
    critical: Floats, weights: Floats, estimate: float, offset: float
) -> dict[str, float]:
    """From weighted draws, each of which violates the check below its `critical` Δ."""
    floor = estimate or float(weights.min())
    order = np.argsort(-critical, kind="stable")
    chances = _chances(np.array([floor]), np.array([offset]))[0][:, 0]
    deltas = np.append(critical[order], 0.0)[np.searchsorted(weights[order].cumsum(), chances)]
    named = dict(zip(_NAMES, deltas.tolist(), strict=True))
    return {"level_floor": floor, "level_offset": offset} | named


def estimates_at(runs: Mapping[str, Floats], delta: float) -> tuple[Floats, Floats]:
    """Each run's, or NaN if it stored no levels, and its standard error with perfect moves."""
    chances, step = _chances(runs["level_floor"], runs["level_offset"])
    above = np.array([runs[name] for name in _NAMES]) >= delta
    estimates: Floats = runs["estimate"] + step * (chances * above).sum(axis=0)
    halvings = -np.log2(np.clip(estimates, runs["level_floor"], 1))
    return estimates, estimates * np.sqrt(halvings / runs["draws"] + step**2 / 12)
