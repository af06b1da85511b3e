"""What the appendix says of A and its support, measured in memory that does not grow with n."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from trifact.checks.vocabulary import Scope
from trifact.common.arrays import Floats
from trifact.kinds.appendix.inclusion import inclusion_chances
from trifact.model.auxiliary import loadings
from trifact.model.constants import CONSTANTS
from trifact.model.generator import Coefficients
from trifact.model.laws import model_numbers
from trifact.model.ranks import Root
from trifact.model.sparse_rows import SparseRows
from trifact.model.spectra import gram_spectra
from trifact.model.trial import Trial

_CONSTANTS = {constant.name: constant for constant in CONSTANTS}
_ENTRIES_AT_ONCE = 2**20


def _sides(trial: Trial) -> dict[str, Coefficients]:
    return {"a": trial.a, "b": trial.b}


def _gram(blocks: Iterable[SparseRows], k: int) -> Floats:
    return sum((block.gram() for block in blocks), np.zeros((k, k)))


def _support(block: SparseRows) -> SparseRows:
    return SparseRows(block.columns, (block.values != 0).astype(float), block.k)


def _largest_norm(grams: Floats) -> float:
    used = grams[np.trace(grams, axis1=1, axis2=2) > 0]
    return math.sqrt(gram_spectra(used)[2].max(initial=0.0))


def _scales(trial: Trial, grams: dict[str, Floats]) -> dict[str, Floats]:
    """The c of Definition 40: X_A = A diag(c), where c holds the row lengths of F̂_B."""
    a, b = (Root.of(rows, grams[side], 0.0) for side, rows in _sides(trial).items())
    f_a, f_b, _ = loadings(a, trial.latent, b)
    size = math.sqrt(trial.a.count * trial.b.count)
    return {"a": np.linalg.norm(f_b, axis=1) / size, "b": np.linalg.norm(f_a, axis=1) / size}


def _grams(trial: Trial) -> dict[str, Floats]:
    return {side: _gram(rows.blocks(), rows.k) for side, rows in _sides(trial).items()}


def columns(trial: Trial, _: dict[str, Any] | None) -> dict[str, float]:
    found: dict[str, float] = {}
    for side, rows in _sides(trial).items():
        uses = np.zeros(rows.k, np.int64)
        for block in rows.blocks():
            uses += np.bincount(block.columns[block.values != 0], minlength=rows.k)
        found |= {f"atom_uses_min_{side}": uses.min(), f"atom_uses_max_{side}": uses.max()}
    return found


def support(trial: Trial, _: dict[str, Any] | None) -> dict[str, float]:
    return {
        f"support_norm_{side}": _largest_norm(_gram(map(_support, rows.blocks()), rows.k)[None])
        for side, rows in _sides(trial).items()
    }


def _second_moment(trial: Trial, side: str) -> Floats:
    """Σ = E[aᵀa] under the cell's own law, entry by entry (Eqs. 104-105)."""
    p, law = trial.parameters, Scope(_CONSTANTS)
    law |= {**p, **model_numbers(p, trial.options)}
    is_bernoulli = p[f"support_{side}"] == "bernoulli"
    chances = inclusion_chances(p["k"], p[f"s_{side}"], is_bernoulli, p["atom_skew"])
    moment: Floats = chances * law[f"mean_{side}"] ** 2
    np.fill_diagonal(moment, chances.diagonal() * law[f"sigma_{side}"] ** 2)
    return moment


def moments(trial: Trial, _: dict[str, Any] | None) -> dict[str, float]:
    grams, found = _grams(trial), {}
    for side, scales in _scales(trial, grams).items():
        gram, moment = grams[side], _second_moment(trial, side)
        found[f"sigma_second_{side}"] = math.sqrt(max(np.linalg.eigvalsh(gram)[-2:][0], 0))
        if np.isfinite(moment).all():  # a user's law does not give its mean
            deviation = gram / _sides(trial)[side].count - moment
            own, gap, scaled = np.linalg.eigvalsh(
                [moment, deviation, moment * np.outer(scales, scales)]
            )
            found[f"moment_norm_{side}"] = own[-1]
            found[f"moment_deviation_{side}"] = np.abs(gap).max()
            found[f"x_moment_min_{side}"] = max(scaled[0], 0.0)
            found[f"x_moment_max_{side}"] = scaled[-1]
    return found


def atom_rows(trial: Trial, _: dict[str, Any] | None) -> dict[str, float]:
    found: dict[str, float] = {}
    for side, scales in _scales(trial, _grams(trial)).items():
        rows = _sides(trial)[side]
        step = max(1, _ENTRIES_AT_ONCE // rows.k**2)
        for start in range(0, rows.k, step):
            atoms = np.arange(start, min(start + step, rows.k))
            of_support, of_values = _grams_by_atom(rows, atoms.tolist())
            of_values *= np.outer(scales, scales)
            for name, grams in (("atom_support", of_support), ("atom_rows", of_values)):
                whole = _largest_norm(grams)
                grams[atoms - start, atoms] = grams[atoms - start, :, atoms] = 0
                for part, norm in (("norm", whole), ("rest", _largest_norm(grams))):
                    key = f"{name}_{part}_{side}"
                    found[key] = max(found.get(key, 0.0), norm)
    return found


def _grams_by_atom(rows: Coefficients, atoms: list[int]) -> tuple[Floats, Floats]:
    """For each atom, the Gram matrices of the support and of the values of the rows that use it."""
    of_support, of_values = np.zeros((2, len(atoms), rows.k, rows.k))
    for block in rows.blocks():
        used = np.where(block.values != 0, block.columns, -1).ravel()
        for place, atom in enumerate(atoms):
            own = block.take(np.flatnonzero(used == atom) // block.columns.shape[1])
            of_support[place] += _support(own).gram()
            of_values[place] += own.gram()
    return of_support, of_values
