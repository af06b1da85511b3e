"""A `bounds` trial: every statistic of §6 and Theorem 21, from k×k matrices and the sparse rows.

With A and B of full column rank, F_B F_Bᵀ = S BᵀB Sᵀ and F_A F_Aᵀ = Sᵀ AᵀA S whatever the rank
of S, so neither R nor its SVD is needed. `deficient` has the other cases.
"""

import math
from collections.abc import Mapping
from functools import reduce
from typing import Any

import numpy as np

from trifact.common.arrays import Floats
from trifact.kinds.bounds import deficient, row_statistics
from trifact.model.auxiliary import loadings
from trifact.model.coherence import lengths_and_coherence, normalise_gram
from trifact.model.generator import Coefficients, Instance
from trifact.model.ranks import Root, latent_rank
from trifact.model.spectra import gram_spectra
from trifact.model.trial import Trial

# A Gram matrix squares the condition number. Above this λ_min/λ_max, it keeps eleven digits.
WELL_CONDITIONED = 1e-5
# Past this condition number, rounding leaves fewer than three of its digits.
_MEASURABLE = 1e-3 * 2.0**52
# The eight Gram matrices of a trial. The first three names are for side a; side b follows each.
_ORIGINAL, _COEFFICIENTS, _DICTIONARY, _LATENT, _AUXILIARY_LATENT = 0, 2, 4, 6, 7


def measure_trial(trial: Trial, details: dict[str, Any] | None) -> dict[str, float]:
    # Only in the paper's model are A and B rarely near singular.
    strict = not trial.is_papers_model
    return measure(trial.instance, trial.parameters, details, strict=strict, drawn_latent=True)


def measure(
    instance: Instance,
    parameters: Mapping[str, Any],
    details: dict[str, Any] | None = None,
    *,
    strict: bool = False,
    drawn_latent: bool = False,
) -> dict[str, float]:
    """Every statistic, for any S. `details` receives the sampled rows and pairs.

    A drawn A or B is rarely near singular, so a Gram matrix of full rank is taken as it is.
    `strict` is for matrices of any origin, and takes a slower route wherever digits would be lost.
    A `drawn_latent` has Haar singular vectors, and so loses none however ill-conditioned it is.
    """
    least_ratio = WELL_CONDITIONED if strict else 0.0
    S, sides = instance.latent, (instance.a, instance.b)
    k, size = len(S), instance.a.count * instance.b.count
    grams = np.empty((8, k, k))
    grams[0], grams[1] = gram_of(instance.a), gram_of(instance.b)
    np.matmul(S, S.T, out=grams[_LATENT])
    found = lengths_and_coherence(grams[_LATENT], S.T @ S)

    forms = (S.T @ (grams[0] @ S) / size, S @ (grams[1] @ S.T) / size)  # F̂_A F̂_Aᵀ, F̂_B F̂_Bᵀ
    weights, scaled_latent = _fill_auxiliary_grams(grams, S, forms, size, found)
    spectra = gram_spectra(grams).tolist()
    found["rank_s"] = found["rank_r"] = rank = latent_rank(S, spectra[_LATENT][0])
    watched = spectra[:_DICTIONARY] + [spectra[_LATENT]] * (strict and not drawn_latent)
    factors = None
    if any(_is_doubtful(spectrum, k, least_ratio) for spectrum in watched):
        a, b = roots = [Root.of(sides[here], grams[here], least_ratio) for here in range(2)]
        if strict:
            f_a, f_b, found["rank_r"] = deficient.rotated_loadings(a, S, rank, b)
            factors = f_a, f_b
        else:
            f_a, f_b, singular_values = loadings(a, S, b)
            found["rank_r"] = len(singular_values)
        forms = (f_a @ f_a.T / size, f_b @ f_b.T / size)
        weights, scaled_latent = _fill_auxiliary_grams(grams, S, forms, size, found)
        spectra = gram_spectra(grams).tolist()
        for at in range(_DICTIONARY):
            if _is_doubtful(spectra[at], k, least_ratio):
                scales = weights[1 - at % 2] if at >= _COEFFICIENTS else np.ones(k)
                spectra[at][:2] = deficient.rank_and_least(roots[at % 2], scales)

    submatrices = np.zeros((2, *2 * (min(parameters["rows"], k),)))
    found["support_changes"], exact = 0, {}
    for here, side in enumerate("ab"):
        rows, form, weight = sides[here], forms[1 - here], weights[1 - here]
        _record_spectra(found, side, k, *spectra[here:_LATENT:2])
        columns = grams[_COEFFICIENTS + here].diagonal().tolist()
        found[f"x_column_min_{side}"], found[f"x_column_max_{side}"] = min(columns), max(columns)
        if min(columns) == 0:
            lost = (weight == 0) & (grams[_ORIGINAL + here].diagonal() > 0)
            found["support_changes"] += int(lost.sum())
        (
            found[f"x_entry_min_{side}"],
            found[f"x_entry_max_{side}"],
            found[f"y_row_norm_{side}"],
            found[f"norm_shift_{side}"],
        ) = row_statistics.every_row(rows, form, weight)
        chosen = row_statistics.sampled_rows(rows, instance.key, side, parameters["rows"])
        submatrix = row_statistics.submatrix_gram(rows, chosen, form)
        submatrices[here, : len(submatrix), : len(submatrix)] = submatrix
        if factors:  # a quadratic form loses digits as a Gram matrix does
            loading = factors[1 - here] / math.sqrt(size)
            exact[f"y_row_norm_{side}"], exact[f"y_submatrix_norm_{side}"] = (
                deficient.observation_norms(rows, chosen, loading)
            )
        pairs = row_statistics.sampled_pairs(rows, instance.key, side, parameters["pairs"])
        cosines = row_statistics.pair_cosines(rows, pairs, weight)
        shifts = row_statistics.angle_shifts(cosines)
        found[f"angle_shift_acute_{side}"], found[f"angle_shift_obtuse_{side}"] = shifts
        if details is not None:
            details[f"sampled_rows_{side}"] = chosen
            details[f"pairs_{side}"] = pairs.reshape(-1, 2)
            details[f"cosine_original_{side}"], details[f"cosine_auxiliary_{side}"] = cosines

    largest = np.sqrt(gram_spectra(submatrices)[:, 2]).tolist()
    found["y_submatrix_norm_a"], found["y_submatrix_norm_b"] = largest
    found["condition_shift"] = math.nan
    if min(found["f_norm_min_a"], found["f_norm_min_b"]) > 0:
        after = _condition(scaled_latent, rank, *spectra[_AUXILIARY_LATENT])
        found["condition_shift"] = math.sqrt(after / _condition(S, rank, *spectra[_LATENT]))
    return found | exact


def _is_doubtful(spectrum: list[float], k: int, least_ratio: float) -> bool:
    rank, smallest, largest = spectrum
    return rank < k or smallest < least_ratio * largest


def gram_of(rows: Coefficients) -> Floats:
    return reduce(np.add, (block.gram() for block in rows.blocks()))


def _fill_auxiliary_grams(
    grams: Floats, S: Floats, forms: tuple[Floats, Floats], size: int, found: dict[str, float]
) -> tuple[list[Floats], Floats]:
    """Fill in XᵀX, D Dᵀ and S̃ S̃ᵀ. Returns the row lengths of F̂_A and F̂_B, and S̃."""
    weights, divisors = [], []
    for here, side in enumerate("ab"):
        form, cosines = forms[here], grams[_DICTIONARY + here]
        shortest, longest, coherence = normalise_gram(form, cosines)
        weight = divisor = np.sqrt(np.abs(form.diagonal()))
        if shortest == 0:  # a zero row of F has no direction, so D does not exist
            coherence, divisor = math.nan, np.where(weight > 0, weight, 1)
        weights.append(weight)
        divisors.append(divisor)
        found[f"f_norm_min_{side}"] = shortest * math.sqrt(size)
        found[f"f_norm_max_{side}"] = longest * math.sqrt(size)
        found[f"d_coherence_{side}"] = coherence
        other = 1 - here
        np.multiply(grams[other], weight[:, None] * weight, out=grams[_COEFFICIENTS + other])
    scaled_latent = S / (divisors[1][:, None] * divisors[0])
    np.matmul(scaled_latent, scaled_latent.T, out=grams[_AUXILIARY_LATENT])
    return weights, scaled_latent


def _record_spectra(
    found: dict[str, float],
    side: str,
    k: int,
    original: list[float],
    coefficients: list[float],
    dictionary: list[float],
) -> None:
    found[f"rank_{side}"] = original[0]
    for prefix, (rank, smallest, largest) in (("sigma", original), ("x_sigma", coefficients)):
        found[f"{prefix}_min_{side}"] = math.sqrt(smallest) if rank == k else 0.0
        found[f"{prefix}_max_{side}"] = math.sqrt(largest)
    exists = found[f"f_norm_min_{side}"] > 0
    found[f"d_norm_{side}"] = math.sqrt(dictionary[2]) if exists else math.nan


def _condition(matrix: Floats, d: int, gram_rank: float, smallest: float, largest: float) -> float:
    """κ = σ₁/σ_d, or NaN where rounding hides σ_d."""
    if gram_rank == d and smallest > WELL_CONDITIONED * largest:
        return math.sqrt(largest / smallest)
    values = np.linalg.svd(matrix, compute_uv=False)
    first, last = float(values[0]), float(values[d - 1])
    return first / last if first < _MEASURABLE * last else math.nan
