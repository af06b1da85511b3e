from itertools import combinations

import numpy as np
import pytest
from scipy import sparse

from trifact.fitting.completion.row_fits import code, descend, fresh_start, products

K = 6


@pytest.fixture
def problem():
    rng = np.random.default_rng(0)
    known = rng.random((30, 40)) < np.linspace(0.3, 0.9, 30)[:, None]
    known[4], known[5] = False, True
    Y, design, pulls = (rng.normal(size=s) for s in ((30, 40), (40, K + 1), (30, K + 1)))
    pulls[4] = 0
    return sparse.csr_array(Y * known), design, rng.uniform(1, 3, K + 1), pulls


def literal(problem, i, atoms):
    """Row i's best coefficients on these atoms and the free entry, and their objective."""
    targets, design, ridges, pulls = problem
    y, used = targets.toarray()[i], [*atoms, K]
    C = design[y != 0][:, used]
    right, x = C.T @ y[y != 0] + pulls[i, used], np.zeros(K + 1)
    x[used] = np.linalg.solve(C.T @ C + np.diag(ridges[used]), right)
    return x, -x[used] @ right


def test_products_are_the_entries_of_the_product():
    rng = np.random.default_rng(0)
    left, right = rng.normal(size=(9, 5)), rng.normal(size=(7, 5))
    rows, columns = rng.integers(9, size=50), rng.integers(7, size=50)
    np.testing.assert_allclose(
        products(rows, columns, left, right), (left @ right.T)[rows, columns]
    )


def test_descent_ends_at_each_row_s_ridge_regression(problem):
    X = np.ones((30, K + 1))
    for _ in range(40):
        X = descend(*problem, X)
    np.testing.assert_allclose(X, [literal(problem, i, range(K))[0] for i in range(30)], atol=1e-9)


@pytest.mark.parametrize("s", [1, 3, K])
def test_a_code_is_the_regression_on_atoms_that_no_exchange_improves(problem, s):
    targets, design, ridges, pulls = problem
    X, support = code(targets, design, np.diag(ridges), pulls, fresh_start(30, K, s))
    assert not X[4].any()
    for i in set(range(30)) - {4}:
        x, objective = literal(problem, i, support[i])
        np.testing.assert_allclose(X[i], x, atol=1e-12)
        neighbours = (c for c in combinations(range(K), s) if len({*c} - {*support[i]}) <= 1)
        assert objective <= min(literal(problem, i, atoms)[1] for atoms in neighbours) + 1e-9
