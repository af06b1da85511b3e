from itertools import combinations

import numpy as np
import pytest

from tests.core.solving.planted import sparse_rows
from trifact.solving.encoding import encode
from trifact.solving.pursuit import EMPTY, no_atoms, pursue


def least_error(y, D, atoms):
    chosen = D[list(atoms)].T
    return np.sum((y - chosen @ np.linalg.lstsq(chosen, y)[0]) ** 2)


@pytest.mark.parametrize("greedy", [True, False])
@pytest.mark.parametrize(("k", "d", "s"), [(8, 5, 1), (8, 5, 3), (9, 9, 6), (4, 6, 4)])
def test_codes_are_least_squares_fits_that_no_exchange_improves(k, d, s, greedy):
    rng = np.random.default_rng(k + s)
    Y, D = rng.normal(size=(15, d)), rng.normal(size=(k, d))
    codes = pursue(Y @ D.T, D @ D.T, no_atoms(15, s) if greedy else rng.integers(k, size=(15, s)))
    for y, x, atoms, explained in zip(Y, codes.X, codes.support, codes.explained, strict=True):
        error = np.sum((y - x @ D) ** 2)
        assert set(np.flatnonzero(x)) == set(atoms)
        assert error == pytest.approx(least_error(y, D, atoms))
        assert error == pytest.approx(y @ y - explained)
        for slot, atom in np.ndindex(s, k):
            assert least_error(y, D, {*np.delete(atoms, slot), atom}) > error * (1 - 1e-7)


def test_repeated_and_zero_atoms_are_left_out():
    D = np.array([[1.0, 0], [2, 0], [0, 0]])
    codes = pursue(np.array([[3.0, 4], [0, 0]]) @ D.T, D @ D.T, np.array([[0, 1, 2], [EMPTY] * 3]))
    np.testing.assert_array_equal(codes.X, [[3, 0, 0], [0, 0, 0]])


def test_encoding_two_atoms_matches_exhaustive_search():
    rng = np.random.default_rng(0)
    Y, D = rng.normal(size=(30, 5)), rng.normal(size=(9, 5))
    best = [min(least_error(y, D, pair) for pair in combinations(range(9), 2)) for y in Y]
    np.testing.assert_allclose(np.sum((Y - encode(Y, D, 2) @ D) ** 2, axis=1), best)


@pytest.mark.parametrize("s", [3, 17])
def test_encoding_finds_exact_codes_in_a_badly_conditioned_dictionary(s):
    rng = np.random.default_rng(0)
    X, D = sparse_rows(rng, 50, 20, s), rng.normal(size=(20, 20)) * np.geomspace(1, 1e-4, 20)
    found = encode(X @ D, D, s)
    np.testing.assert_array_equal(found != 0, X != 0)
    np.testing.assert_allclose(found, X, atol=1e-8)
