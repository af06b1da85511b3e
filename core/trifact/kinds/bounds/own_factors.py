"""`check_bounds`: the catalogue, applied to a user's own A, S and B."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from trifact.checks.check import RELATIVE_TOLERANCE
from trifact.common.arrays import Floats
from trifact.common.errors import InputError
from trifact.kinds.bounds import BOUNDS
from trifact.kinds.bounds.assumptions import Faults
from trifact.kinds.bounds.gram_trial import measure
from trifact.kinds.bounds.one_trial import judge_all
from trifact.model.generator import Instances
from trifact.model.sparse_rows import SparseRows
from trifact.study.axes import axis_values
from trifact.study.cells import Cell
from trifact.study.seeding import stream_family, stream_keys
from trifact.study.selection import select_checks


@dataclass(frozen=True)
class BoundResult:
    """`held` is None where the bound has no value. Of several claims, the tightest is shown.

    `unmet_assumptions` names each assumption of the statement that the factors are shown to break.
    The verdict is given all the same, but the paper then promises nothing about it.
    """

    observed: float
    bound: float
    held: bool | None
    vacuous: bool
    unmet_assumptions: tuple[str, ...] = ()


def check_bounds(
    A: ArrayLike,
    S: ArrayLike,
    B: ArrayLike,
    *,
    amplitude: ArrayLike | None = None,
    sigma: ArrayLike | None = None,
    delta: float = 0.1,
    delta_x: float | None = None,
    delta_y: float | None = None,
    column_slack: float | None = None,
    rows: int = 20,
    pairs: int = 50,
    seed: int = 0,
    checks: Iterable[str] | None = None,
) -> dict[str, BoundResult]:
    """Check the paper's bounds on R = A S Bᵀ, for A of shape (n, k), S (k, k) and B (m, k).

    `amplitude` is (M_min, M_max), or one such pair for each side. With it, σ is that of the
    uniform law on ±[M_min, M_max]. Without it, both are read from the nonzero entries. `sigma`
    (one value, or one a side) gives the standard deviation of any other law. A side's sparsity is
    its rows' mean number of nonzeros (`s_a`) where a formula means a second moment, and their
    greatest (`s_max_a`) where it means a support. `delta`, `delta_x`, `delta_y` and `column_slack`
    are the paper's Δ, Δ_X, Δ_Y and δ. `seed` picks the sampled `rows` and `pairs`, and `checks`
    takes ids, prefixes and inequalities as a spec does.

    >>> A = np.array([[1, 0], [0, -1], [1, 1], [-1, 1]])
    >>> result = check_bounds(A, np.eye(2), A)["lemma9.both.a"]
    >>> result.held, result.unmet_assumptions
    (True, ('Assumption 1: the rows of A hold 1 to 2 nonzeros',))
    """
    A, S, B = _matrix("A", A), _matrix("S", S), _matrix("B", B)
    k = A.shape[1]
    if S.shape != (k, k) or B.shape[1] != k:
        shapes = f"A is {A.shape}, S is {S.shape} and B is {B.shape}"
        raise InputError("S", f"the shapes must be (n, k), (k, k) and (m, k), but {shapes}")
    _check_range("S", S, S)  # first, since it refuses k = 0
    sides = SparseRows.of(A), SparseRows.of(B)
    _check_range("A", A, sides[0].values)
    _check_range("B", B, sides[1].values)
    settings = {"delta": delta, "delta_x": delta_x, "delta_y": delta_y}
    settings |= {"column_slack": column_slack, "rows": rows, "pairs": pairs}
    values: dict[str, Any] = {
        name: axis_values(BOUNDS.parameters[name], [value])[0]
        for name, value in settings.items()
        if value is not None
    }
    keys = partial(stream_keys, stream_family(int(seed)), [0])
    columns = measure(Instances(sides[0], S[None], sides[1], keys), values, strict=True)
    statistics = {name: column[0] for name, column in columns.items()}

    cell = Cell(BOUNDS.name, seed, values | {"n": len(A), "m": len(B), "k": k})
    scope = BOUNDS.vocabulary.scope(BOUNDS.numbers(cell, values), statistics)
    for here, side in enumerate("ab"):
        magnitudes = np.abs(sides[here].values[sides[here].values != 0])
        low, high, squares = magnitudes.min(), magnitudes.max(), magnitudes**2
        if amplitude is None:
            scope[f"sigma_{side}"] = np.sqrt(squares.sum() / len(squares))
        else:
            stated = _per_side("amplitude", amplitude, (2, 2))[here]
            if low < stated[0] * (1 - RELATIVE_TOLERANCE) or high > stated[1] * (
                1 + RELATIVE_TOLERANCE
            ):
                found = f"the nonzeros of {side.upper()} run from {low:.6g} to {high:.6g}"
                raise InputError("amplitude", f"{found}, outside {tuple(stated.tolist())}")
            low, high = stated
        if sigma is not None:
            scope[f"sigma_{side}"] = _per_side("sigma", sigma, (2,))[here]
        if amplitude is None or sigma is not None:
            scope[f"moment4_{side}"] = squares @ squares / len(squares)
        scope[f"amp_min_{side}"], scope[f"amp_max_{side}"] = low, high
        scope[f"s_{side}"] = len(magnitudes) / sides[here].count
        scope[f"s_max_{side}"] = float(sides[here].values.shape[1])

    chosen = select_checks(BOUNDS, [checks] if isinstance(checks, str) else checks)
    faults = Faults(*sides, statistics["l_s"])
    return {
        check.id: BoundResult(*judgement, faults.of(check))
        for check, judgement in zip(chosen, judge_all(chosen, scope), strict=True)
    }


def _matrix(name: str, given: Any) -> Floats:
    matrix = np.asarray(given.toarray() if sparse.issparse(given) else given)
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise InputError(
            name, f"must be a matrix of real numbers, not {matrix.dtype} {matrix.shape}"
        )
    return np.ascontiguousarray(matrix, dtype=np.float64)


def _check_range(name: str, matrix: Floats, entries: Floats) -> None:
    """`entries` holds at least the nonzeros of `matrix`."""
    peak = np.abs(entries).max(initial=0)
    if not np.isfinite(peak):
        row, column = np.argwhere(~np.isfinite(matrix))[0]
        raise InputError(name, f"the entry in row {row}, column {column} is {matrix[row, column]}")
    if not 1e-30 <= peak <= 1e30:
        raise InputError(name, f"its largest entry must be between 1e-30 and 1e30, not {peak:g}")


def _per_side(name: str, given: ArrayLike, shape: tuple[int, ...]) -> Floats:
    values = np.asarray(given, dtype=float)
    if values.shape not in (shape, shape[1:]) or not (np.isfinite(values) & (values > 0)).all():
        one = "a pair of positive numbers" if len(shape) == 2 else "a positive number"
        raise InputError(name, f"must be {one}, or one for each side")
    return np.broadcast_to(values, shape)
