"""`bounds` trials: every statistic of §6 and Theorem 21, from k×k matrices and the sparse rows.

With A and B of full column rank, F_B F_Bᵀ = S BᵀB Sᵀ and F_A F_Aᵀ = Sᵀ AᵀA S whatever the rank
of S, so neither R nor its SVD is needed. `deficient` has the other cases.
"""

import math
from collections.abc import Mapping
from functools import reduce
from typing import Any

import numpy as np
from numba import njit

from trifact.common.arrays import Flags, Floats
from trifact.kinds.bounds import deficient, row_statistics
from trifact.model.auxiliary import loadings
from trifact.model.coherence import lengths_and_coherence, normalise_grams
from trifact.model.generator import Coefficients, Instances
from trifact.model.ranks import Root, latent_rank
from trifact.model.spectra import gram_spectra
from trifact.model.trial import Bundle, Trial

Columns = dict[str, Any]  # each statistic of each trial

# A Gram matrix squares the condition number. Above this λ_min/λ_max, it keeps eleven digits.
WELL_CONDITIONED = 1e-5
# Past this condition number, rounding leaves fewer than three of its digits.
_MEASURABLE = 1e-3 * 2.0**52
# The eight Gram matrices of a trial: those of A and B, X_A and X_B, D_A and D_B, S and S̃.
_COEFFICIENTS, _DICTIONARY, _LATENT, _AUXILIARY_LATENT = 2, 4, 6, 7


def measure_trial(trial: Trial, details: dict[str, Any] | None) -> dict[str, float]:
    return {name: column.item() for name, column in measure_bundle(trial.bundle, details).items()}


def measure_bundle(bundle: Bundle, details: dict[str, Any] | None = None) -> Columns:
    # Only in the paper's model are A and B rarely near singular.
    strict = not bundle.is_papers_model
    return measure(bundle.instances, bundle.parameters, details, strict=strict, drawn_latent=True)


@np.errstate(divide="ignore", invalid="ignore")
def measure(
    instances: Instances,
    parameters: Mapping[str, Any],
    details: dict[str, Any] | None = None,
    *,
    strict: bool = False,
    drawn_latent: bool = False,
) -> Columns:
    """Every statistic, for any S. `details` receives the first trial's sampled rows and pairs.

    A trial's bits do not depend on which others are measured with it.

    A drawn A or B is rarely near singular, so a Gram matrix of full rank is taken as it is.
    `strict` is for matrices of any origin, and takes a slower route wherever digits would be lost.
    A `drawn_latent` has Haar singular vectors, and so loses none however ill-conditioned it is.
    """
    S, sides, least_ratio = instances.latents, (instances.a, instances.b), strict * WELL_CONDITIONED
    trials, k, _ = S.shape
    size = sides[0].count * sides[1].count // trials**2
    grams, forms = np.empty((8, trials, k, k)), np.empty((2, trials, k, k))
    grams[0], grams[1] = grams_of(sides[0], trials), grams_of(sides[1], trials)
    found: Columns = lengths_and_coherence(S, grams[_LATENT])
    np.matmul(S.mT, grams[0] @ S, out=forms[0])  # F_A F_Aᵀ
    np.matmul(S, grams[1] @ S.mT, out=forms[1])
    weights, scaled_latents = _fill_auxiliary_grams(grams, S, forms, size, found)
    spectra = gram_spectra(grams)

    ranks = spectra[0, _LATENT].copy()
    for at in (ranks < k).nonzero()[0]:
        ranks[at] = latent_rank(S[at], ranks[at])
    found["rank_s"], found["rank_r"] = ranks, ranks.copy()
    doubts = is_doubtful(spectra, k, least_ratio)
    doubtful = doubts[:_DICTIONARY].any(axis=0) | doubts[_LATENT] & (strict and not drawn_latent)
    factors = None
    if trials == 1 and doubtful[0]:
        a, b = roots = [Root.of(sides[here], grams[here, 0], least_ratio) for here in range(2)]
        if strict:
            f_a, f_b, found["rank_r"][0] = deficient.rotated_loadings(a, S[0], int(ranks[0]), b)
            factors = f_a, f_b
        else:
            f_a, f_b, singular_values = loadings(a, S[0], b)
            found["rank_r"][0] = len(singular_values)
        forms[:, 0] = f_a @ f_a.T, f_b @ f_b.T
        weights, scaled_latents = _fill_auxiliary_grams(grams, S, forms, size, found)
        spectra = gram_spectra(grams)
        for at in is_doubtful(spectra, k, least_ratio)[:_DICTIONARY].nonzero()[0]:
            scales = weights[1 - at % 2, 0] if at >= _COEFFICIENTS else np.ones(k)
            spectra[:2, at, 0] = deficient.rank_and_least(roots[at % 2], scales)

    _record_spectra(found, grams, spectra, weights)
    _record_condition(found, S, scaled_latents, spectra)
    submatrices = np.zeros((2, trials, *2 * (min(parameters["rows"], k),)))
    exact = {}
    for here, side in enumerate("ab"):
        rows, form, weight = sides[here], forms[1 - here], weights[1 - here]
        (
            found[f"x_entry_min_{side}"],
            found[f"x_entry_max_{side}"],
            found[f"y_row_norm_{side}"],
            found[f"norm_shift_{side}"],
        ) = row_statistics.every_row(rows, form, weight)
        among = rows.count // trials, instances.keys, side
        chosen = row_statistics.sampled_rows(*among, parameters["rows"])
        own = row_statistics.submatrix_grams(rows, chosen, form)
        submatrices[here, :, : own.shape[1], : own.shape[1]] = own
        if factors:  # a quadratic form loses digits as a Gram matrix does
            norms = deficient.observation_norms(
                rows, chosen[0], factors[1 - here] / math.sqrt(size)
            )
            exact[f"y_row_norm_{side}"], exact[f"y_submatrix_norm_{side}"] = np.c_[norms,]
        pairs = row_statistics.sampled_pairs(*among, parameters["pairs"])
        cosines, shifts = row_statistics.pair_cosines(rows, pairs, weight)
        found[f"angle_shift_acute_{side}"], found[f"angle_shift_obtuse_{side}"] = shifts
        if details is not None:
            details[f"sampled_rows_{side}"] = chosen[0]
            details[f"pairs_{side}"] = pairs[0].reshape(-1, 2)
            details[f"cosine_original_{side}"], details[f"cosine_auxiliary_{side}"] = cosines[:, 0]
    _record_sides(found, y_submatrix_norm=np.sqrt(gram_spectra(submatrices)[2]))

    for at in doubtful.nonzero()[0] if trials > 1 else ():
        alone = measure(instances.only(at), parameters, strict=strict, drawn_latent=drawn_latent)
        for name, column in alone.items():
            found[name][at] = column[0]
    return found | exact


def is_doubtful(spectra: Floats, k: int, least_ratio: float) -> Flags:
    ranks, smallest, largest = spectra
    return np.asarray((ranks < k) | (smallest < least_ratio * largest))


def grams_of(rows: Coefficients, trials: int) -> Floats:
    return reduce(np.add, (block.grams(trials) for block in rows.blocks()))


def _record_sides(found: Columns, **statistics: Floats) -> None:
    for name, both in statistics.items():
        found[f"{name}_a"], found[f"{name}_b"] = both[0], both[1]


def _fill_auxiliary_grams(
    grams: Floats, S: Floats, forms: Floats, size: int, found: Columns
) -> tuple[Floats, Floats]:
    """Turn F Fᵀ into F̂ F̂ᵀ, and fill in XᵀX, D Dᵀ and S̃ S̃ᵀ. Returns the row lengths of F̂, and S̃."""
    k = S.shape[-1]
    forms *= 1 / size
    cosines = grams[_DICTIONARY:_LATENT].reshape(-1, k, k)
    lengths, extremes = normalise_grams(forms.reshape(-1, k, k), cosines)
    weights, (shortest, longest, coherence) = lengths.reshape(2, -1, k), extremes.reshape(3, 2, -1)
    coherence[shortest == 0] = math.nan  # a zero row of F has no direction, so D does not exist
    scale = math.sqrt(size)
    _record_sides(
        found, f_norm_min=shortest * scale, f_norm_max=longest * scale, d_coherence=coherence
    )
    for here in range(2):
        _scale(grams[here], weights[1 - here], weights[1 - here], grams[_COEFFICIENTS + here])
    inverses, scaled_latents = 1 / np.where(weights > 0, weights, 1), np.empty_like(S)
    _scale(S, inverses[1], inverses[0], scaled_latents)
    np.matmul(scaled_latents, scaled_latents.mT, out=grams[_AUXILIARY_LATENT])
    return weights, scaled_latents


@njit(cache=True)
def _scale(matrices: Floats, left: Floats, right: Floats, out: Floats) -> None:
    """diag(left)·M·diag(right) for each matrix."""
    for at in range(len(out)):
        for i in range(out.shape[1]):
            own = left[at, i]
            for j in range(out.shape[2]):
                out[at, i, j] = matrices[at, i, j] * (own * right[at, j])


def _record_spectra(found: Columns, grams: Floats, spectra: Floats, weights: Floats) -> None:
    least = np.sqrt(np.where(spectra[0] == grams.shape[-1], spectra[1], 0))
    greatest, squares = np.sqrt(spectra[2]), grams[:_DICTIONARY].diagonal(0, 2, 3).copy()
    vanishes = weights == 0
    _record_sides(
        found,
        rank=spectra[0],
        sigma_min=least,
        sigma_max=greatest,
        x_sigma_min=least[_COEFFICIENTS:],
        x_sigma_max=greatest[_COEFFICIENTS:],
        x_column_min=squares[_COEFFICIENTS:].min(axis=2),
        x_column_max=squares[_COEFFICIENTS:].max(axis=2),
        d_norm=np.where(vanishes.any(axis=2), math.nan, greatest[_DICTIONARY:_LATENT]),
    )
    found["support_changes"] = (vanishes[::-1] & (squares[:_COEFFICIENTS] > 0)).sum(axis=(0, 2))


def _record_condition(found: Columns, S: Floats, scaled: Floats, spectra: Floats) -> None:
    """κ = σ₁/σ_d is NaN where rounding hides σ_d."""
    (gram_ranks, smallest, largest), ranks = spectra[:, _LATENT:], found["rank_s"]
    conditions = np.sqrt(largest / smallest)
    is_clear = (gram_ranks == ranks) & (smallest > WELL_CONDITIONED * largest)
    for which, at in zip(*(~is_clear).nonzero(), strict=True):
        values = np.linalg.svd((S, scaled)[which][at], compute_uv=False)
        first, last = values[0], values[int(ranks[at]) - 1]
        conditions[which, at] = first / last if first < _MEASURABLE * last else math.nan
    exists = np.minimum(found["f_norm_min_a"], found["f_norm_min_b"]) > 0
    found["condition_shift"] = np.where(exists, np.sqrt(conditions[1] / conditions[0]), math.nan)
