import tracemalloc

import numpy as np
import pytest

from tests.core.solving.planted import plant, recovered
from trifact.fitting.factorise import factorise
from trifact.solving import Product
from trifact.solving.search import Budget


def fit(R, k, s, **options):
    return factorise(R, k, (s, s), np.random.default_rng(1), **options)


def implicit(planted):
    return Product(planted.A @ planted.S, planted.B)


@pytest.mark.parametrize(
    ("rank", "k", "s", "exact"),
    [(None, 8, 3, True), (6, 8, 2, True), (None, 8, 1, False), (None, 5, 2, False)],
)
def test_a_product_is_fitted_as_its_dense_matrix_is(rank, k, s, exact):
    planted = plant(0, 200, 150, 8, 2, rank=rank)
    dense, thin = (
        fit(R, k, s, budget=Budget.of(1000)) for R in (planted.matrix(), implicit(planted))
    )
    assert thin.exact == dense.exact == exact
    assert thin.side_iterations == dense.side_iterations
    assert thin.relative_error == pytest.approx(dense.relative_error, abs=1e-9)
    for name in "ASB":
        np.testing.assert_allclose(getattr(thin, name), getattr(dense, name), atol=1e-6)


@pytest.mark.parametrize("s", [2, 1])
def test_a_product_is_never_formed(s):
    planted = plant(0, 20_000, 20_000, 5, 2)
    fit(implicit(plant(0, 50, 50, 5, 2)), 5, s, budget=Budget.of(20))
    tracemalloc.start()
    factors = fit(implicit(planted), 5, s, budget=Budget.of(20))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert factors.exact == (s == 2)
    assert peak < 20 * (planted.A.nbytes + planted.B.nbytes)


@pytest.mark.parametrize("scale", [1e-140, 1e140])
def test_a_product_of_any_scale_is_fitted(scale):
    planted = plant(0, 100, 100, 5, 2)
    factors = fit(Product(planted.A @ planted.S * scale, planted.B * scale), 5, 2)
    R = factors.A @ (factors.S / scale**2) @ factors.B.T
    np.testing.assert_allclose(R, planted.matrix(), atol=1e-10)


def test_a_zero_product_is_refused():
    with pytest.raises(ValueError, match="every entry is zero"):
        fit(Product(np.eye(2)[[0, 0]], np.eye(2)[[1, 1]]), 1, 1)


def test_the_distance_of_a_product_keeps_its_digits():
    planted = plant(0, 60, 50, 5, 2)
    near = planted.A @ (planted.S + 1e-11)
    literal = np.linalg.norm(planted.matrix() - near @ planted.B.T)
    assert implicit(planted).distance(near, planted.B) == pytest.approx(literal, rel=1e-3)


@pytest.mark.parametrize(("n", "noise"), [(200, 0), (200, 0.01), (6000, 0.01)])
def test_an_observer_sees_all_rows_of_each_side_and_changes_nothing(n, noise):
    planted, seen = plant(0, n, 40, 4, 2), {0: [], 1: []}
    planted.A[:3], planted.A[4] = 0, 5 * planted.A[5]

    def spoil(side, coefficients):
        seen[side].append(coefficients.copy())
        coefficients[:] = 0

    R, budget = planted.matrix(noise), Budget.of(100)
    watched, alone = (fit(R, 4, 2, budget=budget, observe=o) for o in (spoil, None))
    np.testing.assert_array_equal(watched.A, alone.A)
    assert watched.side_iterations == alone.side_iterations
    for side, final in enumerate((alone.A, alone.B)):
        assert {X.shape for X in seen[side]} == {final.shape}
        assert 0 < len(seen[side]) <= alone.side_iterations[side] + 1
        assert recovered(seen[side][-1], final)
