"""Statistics that a Gram matrix would spoil, against Definition 5 in 80 digits."""

import math

import mpmath
import numpy as np
import pytest
from scipy.linalg import hadamard

import trifact
from trifact.kinds.bounds.gram_trial import measure
from trifact.model.auxiliary import Auxiliary
from trifact.model.coherence import measure_latent
from trifact.model.generator import Instances
from trifact.model.sparse_rows import SparseRows


def with_singular_values(rows, values):
    """4 columns. Powers of two between Hadamard matrices, so that every entry is exact."""
    rng = np.random.default_rng(rows)
    left = rng.permutation(hadamard(rows))[:, :4] * rng.choice([-1, 1], (rows, 1))
    return (
        left * np.array(values) @ np.array([[2, 1, 0, 1], [0, 1, 2, 1], [1, 0, 1, 3], [1, 2, 1, 0]])
    )


@mpmath.workdps(80)
def exact(A, S, B):
    A, S, B = (mpmath.matrix(factor.tolist()) for factor in (A, S, B))

    def spectrum(matrix):
        values = sorted(mpmath.svd_r(matrix, compute_uv=False), reverse=True)
        return [value for value in values if value > values[0] * 1e-60]

    def lengths(matrix):
        return [mpmath.norm(matrix[i, :]) for i in range(matrix.rows)]

    R = A * S * B.T
    U, _, Vt = mpmath.svd_r(R)
    d, scale = len(spectrum(R)), mpmath.sqrt(A.rows * B.rows)
    F_A, F_B = S.T * A.T * U[:, :d], S * B.T * Vt[:d, :].T
    L_A, L_B = (mpmath.diag([1 / length for length in lengths(F)]) for F in (F_A, F_B))
    before, after = spectrum(S), spectrum(L_B * S * L_A)
    found = {"rank_r": d, "rank_s": len(before)}
    found["condition_shift"] = mpmath.sqrt(after[0] / after[-1] * before[-1] / before[0])
    for side, C, F, L, other, other_L in (
        ("a", A, F_A, L_A, F_B, L_B),
        ("b", B, F_B, L_B, F_A, L_A),
    ):
        of_c, of_x, Y = spectrum(C), spectrum(C * other_L**-1 / scale), C * other / scale
        cosines = L * F * F.T * L
        own = {
            "rank": len(of_c),
            "sigma_min": of_c[-1] * (len(of_c) == 4),
            "x_sigma_min": of_x[-1] * (len(of_x) == 4),
            "x_sigma_max": of_x[0],
            "f_norm_min": min(lengths(F)),
            "f_norm_max": max(lengths(F)),
            "d_coherence": max(abs(cosines[i, j]) for i in range(4) for j in range(i)),
            "d_norm": spectrum(L * F)[0],
            "y_row_norm": max(lengths(Y)),
            "y_submatrix_norm": spectrum(Y)[0],
        }
        found |= {f"{name}_{side}": value for name, value in own.items()}
    return {name: float(value) for name, value in found.items()}


TINY, FINE = 2.0**-33, [1, 1, 0.5, 0.5]
ILL, DEFICIENT = [1, 2.0**-9, 2.0**-27, TINY], [1, 0.5, 2.0**-27, 0]
SPECTRA = {
    "S": (FINE, ILL, FINE),
    "S, short of the Gram matrix's limit": (FINE, [1, 1, 1, 2.0**-21], FINE),
    "S, and of rank 3": (FINE, DEFICIENT, FINE),
    "A": (ILL, FINE, FINE),
    "B, short of the Gram matrix's limit": (FINE, FINE, [1, 1, 1, 2.0**-21]),
    "all three": (ILL, ILL, ILL),
    "A, and of rank 3": (DEFICIENT, FINE, FINE),
    "S, with B of rank 3": (FINE, ILL, [1, 1, 1, 0]),
    "A, with B of rank 2": (ILL, FINE, [1, 0, 1, 0]),
}
FACTORS = {
    name: tuple(map(with_singular_values, (8, 4, 16), spectra)) for name, spectra in SPECTRA.items()
}
_A, _S, _B = (with_singular_values(rows, FINE) for rows in (8, 4, 16))
FACTORS["a short row of S"] = (_A, _S * [[1], [1], [1], [TINY]], _B)
FACTORS["S near the null space of A"] = (
    np.array([[1, 1 + TINY, 0, 0], [1, 1, 0, 0], [0, 0, 1, 0], [0, 0, 1, 1]]),
    np.array([[1.0, 1, 0, 0], [-1, 1, 0, 1], [0, 1, 1, 0], [0, 0, 1, 2]]),
    _B,
)


@pytest.mark.parametrize("factors", FACTORS.values(), ids=FACTORS)
def test_check_bounds_is_right_to_working_precision(factors):
    expected = exact(*factors)
    results = trifact.check_bounds(*factors, checks=[f"{name} >= 0" for name in expected])
    for (name, value), result in zip(expected.items(), results.values(), strict=True):
        # A rounding of the entries moves a value of 2⁻³³ by about 2⁻¹⁹ of itself.
        assert result.observed == pytest.approx(value, rel=3e-5, abs=0), name


@pytest.mark.parametrize("name", [name for name in SPECTRA if name.startswith("S")])
def test_a_simulated_trial_is_right_for_an_ill_conditioned_s(name):
    A, S, B = FACTORS[name]
    instance = Instances(SparseRows.of(A), S[None], SparseRows.of(B), lambda _: np.array([1]))
    found, expected = measure(instance, {"rows": 20, "pairs": 5}), exact(A, S, B)
    assert {name: found[name][0] for name in expected} == pytest.approx(expected, rel=3e-5, abs=0)
    assert measure_latent(S)["rank_s"] == expected["rank_s"]
    assert len(Auxiliary.exact(A, S, B).singular_values) == expected["rank_r"]


def test_a_condition_number_that_rounding_hides_has_no_verdict():
    S = with_singular_values(4, [1, 1, 1, 2.0**-44])
    results = trifact.check_bounds(_A, S, _B, checks=["theorem21.condition", "rank_s >= 4"])
    assert [result.held for result in results.values()] == [None, True]
    assert math.isnan(results["theorem21.condition"].observed)


@pytest.mark.parametrize("rows", [300, 200_000])
def test_rounding_over_many_rows_does_not_add_to_the_rank(rows):
    A = np.ones((rows, 4)) * [0.1, 0.7, 1, 0]
    A[::3, 2] = 0.3
    A[:, 3] = A[:, 0] + A[:, 2]
    results = trifact.check_bounds(A, _S, _B, checks=["rank_a >= 0", "rank_r >= 0"])
    assert [result.observed for result in results.values()] == [2, 2]
