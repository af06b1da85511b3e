import numpy as np
import pytest
from scipy import sparse

from tests.core.solving.planted import haar, plant
from trifact.solving import truncated_svd


def with_spectrum(values, n=90, m=70):
    rng = np.random.default_rng(0)
    return haar(rng, n, len(values)) * values @ haar(rng, m, len(values)).T


@pytest.mark.parametrize(
    "form", [np.asarray, np.asfortranarray, sparse.csr_array, sparse.csc_array]
)
@pytest.mark.parametrize(
    "values", [[5.0], [3, 2, 1], np.geomspace(1, 1e-9, 8), [1, 1, 1e-10], np.ones(10)]
)
def test_a_low_rank_matrix_is_rebuilt_without_its_zero_triplets(form, values):
    R = with_spectrum(values)
    svd = truncated_svd(form(R), 10, np.random.default_rng(1))
    np.testing.assert_allclose(svd.values, values, atol=1e-13)
    np.testing.assert_allclose(svd.left * svd.values @ svd.right.T, R, atol=1e-13)
    for vectors in (svd.left, svd.right):
        np.testing.assert_allclose(vectors.T @ vectors, np.eye(len(values)), atol=1e-12)
    np.testing.assert_array_equal(R, with_spectrum(values))


def test_under_noise_the_leading_triplets_are_those_of_the_full_svd():
    R = plant(0, 200, 150, 8, 2).matrix(noise=0.3)
    U, values, Vt = np.linalg.svd(R)
    svd = truncated_svd(R, 8, np.random.default_rng(1))
    best = U[:, :8] * values[:8] @ Vt[:8]
    assert np.linalg.norm(svd.left * svd.values @ svd.right.T - best) < 1e-4 * np.linalg.norm(best)


def test_rows_that_fall_into_one_sum_are_not_lost():
    R = np.zeros((40, 30))
    R[[0, 9, 18], [0, 1, 2]] = 3, 2, 1  # nine sums are taken at k = 3
    np.testing.assert_allclose(truncated_svd(R, 3, np.random.default_rng(0)).values, [3, 2, 1])


@pytest.mark.parametrize("shape", [(1, 1), (1, 7), (7, 1), (3, 4)])
def test_k_may_exceed_the_shape(shape):
    R = np.random.default_rng(0).normal(size=shape)
    svd = truncated_svd(R, 5, np.random.default_rng(1))
    np.testing.assert_allclose(svd.values, np.linalg.svd(R, compute_uv=False))
