import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.utils.estimator_checks import estimator_checks_generator

from tests.core.solving.planted import plant, recovered
from trifact import SparseTriFactorization


def fit(R, k=6, s=2, seed=0):
    return SparseTriFactorization(k, s, random_state=seed).fit(R)


def example(kind, seed):
    if kind == "counts":
        rng = np.random.default_rng(seed)
        return rng.poisson(rng.gamma(0.6, 1, (70, 8)) @ rng.gamma(0.6, 1, (8, 50))).astype(float)
    return plant(seed, 120, 90, 6, 2).matrix(noise=0.2 * (kind == "noisy"))


every_example = pytest.mark.parametrize(
    "R",
    [
        pytest.param(example(kind, seed), id=f"{kind}{seed}")
        for kind in ("exact", "noisy", "counts")
        for seed in range(3)
    ],
)


def literal_error(R, model):
    return np.linalg.norm(R - model.A_ @ model.S_ @ model.B_.T) / np.linalg.norm(R)


def assert_same_fit(one, other, scale=1.0):
    for X, Y in ((one.A_, other.A_), (one.B_, other.B_)):
        np.testing.assert_array_equal(X != 0, Y != 0)
        np.testing.assert_allclose(X, Y, atol=1e-7)
    np.testing.assert_allclose(one.S_, other.S_ / scale, atol=1e-7 * np.abs(one.S_).max())
    assert one.relative_error_ == pytest.approx(other.relative_error_, abs=1e-9)


# The estimator does not claim the array API, whose check can only skip.
@pytest.mark.parametrize(
    ("estimator", "check"),
    [
        pytest.param(estimator, check, id=check.func.__name__)
        for estimator, check in estimator_checks_generator(SparseTriFactorization())
        if "array_api" not in check.func.__name__
    ],
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("s", "rank"), [(3, None), ((3, 12), None), (3, 30)])
def test_both_sides_and_the_core_are_recovered(s, rank):
    planted = plant(5, s=s, rank=rank)
    R = planted.matrix()
    model = fit(R, 50, s)
    assert model.exact_
    assert literal_error(R, model) < 1e-10
    assert recovered(model.A_, planted.A)
    assert recovered(model.B_, planted.B)


@every_example
def test_what_a_fit_reports_is_true(R):
    before, model = R.copy(), fit(R)
    np.testing.assert_array_equal(R, before)
    assert model.relative_error_ == pytest.approx(literal_error(R, model), abs=1e-10)
    assert model.exact_ == (literal_error(R, model) < 1e-8)
    tail = np.linalg.svd(R, compute_uv=False)[6:]
    assert model.svd_error_ == pytest.approx(np.linalg.norm(tail) / np.linalg.norm(R), abs=1e-4)
    for X in (model.A_, model.B_):
        assert np.count_nonzero(X, axis=1).max() == 2
        np.testing.assert_allclose(np.linalg.norm(X, axis=0), 1)
    assert np.all(np.diff(np.abs(np.diag(model.S_))) <= 0)


@pytest.mark.parametrize("noise", [1e-10, 1e-7, 1e-4])
def test_small_errors_are_measured_and_judged(noise):
    R = plant(0, 120, 90, 6, 2).matrix(noise)
    for model, tolerance in ((fit(R), 1e-5), (fit(sparse.csr_array(R)), 0.1)):
        assert model.relative_error_ == pytest.approx(literal_error(R, model), rel=tolerance)
        assert model.relative_error_ < 1.5 * noise
        assert model.exact_ == (noise < 1e-8)


@pytest.mark.parametrize("seed", range(3))
def test_a_noisy_fit_is_closer_than_the_truth(seed):
    planted = plant(seed, 120, 90, 6, 2)
    R = planted.matrix(noise=0.3)
    assert fit(R).relative_error_ < np.linalg.norm(R - planted.matrix()) / np.linalg.norm(R)


@every_example
def test_transform_repeats_the_fit_and_inverts(R):
    model = fit(R)
    np.testing.assert_allclose(model.transform(R[::-3]), model.A_[::-3], atol=1e-9)
    np.testing.assert_allclose(model.inverse_transform(model.A_), model.A_ @ model.S_ @ model.B_.T)


def test_new_rows_get_their_true_supports():
    planted = plant(0, 300, 200, 10, 3)
    R = planted.matrix()
    model = fit(R[:250], 10, 3)
    assert recovered(model.transform(sparse.csr_array(R[250:])), planted.A[250:])


@every_example
def test_containers_give_the_same_fit(R):
    model = fit(R)
    for form in (pd.DataFrame, np.asfortranarray, sparse.csr_matrix, sparse.coo_array, list):
        assert_same_fit(model, fit(form(R)))


@every_example
def test_scale_changes_only_the_core(R):
    model = fit(R)
    for scale in (1e-12, 1e-200, 1e200, 3.0):
        scaled = fit(R * scale)
        assert_same_fit(model, scaled, scale)
        np.testing.assert_allclose(scaled.transform(R * scale), model.A_, atol=1e-7)


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int8, np.int64, np.float32])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_narrow_types_give_the_result_of_their_double_copy(dtype, form):
    R = (np.minimum(example("counts", 0), 12) * 10).astype(dtype)
    assert_same_fit(fit(R.astype(float)), fit(form(R)))


@every_example
def test_zero_rows_and_columns_get_zero_codes_and_leave_the_rest_fitted(R):
    padded = np.insert(np.insert(R, [0, 0, 9, len(R)], 0, axis=0), [0, 5], 0, axis=1)
    model = fit(padded)
    np.testing.assert_array_equal(model.A_.any(axis=1), padded.any(axis=1))
    np.testing.assert_array_equal(model.B_.any(axis=1), padded.any(axis=0))
    assert model.relative_error_ < 1.05 * fit(R).relative_error_ + 1e-10


@every_example
@pytest.mark.parametrize("copies", [1, 100])
def test_repeated_rows_and_columns_get_equal_codes(R, copies):
    rows, columns = np.r_[[3] * copies, : len(R)], np.r_[: R.shape[1], [0] * copies]
    model = fit(R[np.ix_(rows, columns)])
    assert (model.A_[rows == 3] == model.A_[0]).all()
    assert (model.B_[columns == 0] == model.B_[0]).all()
    assert model.exact_ == fit(R).exact_


@pytest.mark.parametrize("seed", range(3))
def test_rows_of_very_different_sizes_are_recovered(seed):
    planted, sizes = plant(seed, 300, 200, 10, 3), np.geomspace(1e-3, 1e3, 300)[:, None]
    assert recovered(fit(sizes * planted.matrix(), 10, 3).A_, sizes * planted.A)


def test_a_tall_noisy_matrix_is_learned_from_a_sample_that_holds_its_rare_components():
    planted = plant(0, 12_000, 60, 4, 1)
    planted.A[20:, 0], planted.A[:20] = 0, [20, 0, 0, 0]
    R = planted.matrix(noise=0.05)
    assert fit(R, 4, 1).relative_error_ < np.linalg.norm(R - planted.matrix()) / np.linalg.norm(R)


def test_spare_components_stay_unused():
    planted = plant(0, 120, 90, 6, 2)
    model = fit(planted.matrix(), k=9)
    assert model.exact_
    assert not model.A_[:, 6:].any()
    assert recovered(model.A_[:, :6], planted.A)


@pytest.mark.parametrize(("k", "s"), [(1, 1), (4, 1), (4, 4), (30, 2)])
def test_a_constant_matrix_is_fitted_exactly(k, s):
    R = np.full((9, 7), 2.5)
    assert literal_error(R, fit(R, k, s)) < 1e-12


@pytest.mark.parametrize("seed", range(40))
def test_small_degenerate_matrices_give_honest_fits(seed):
    rng = np.random.default_rng(seed)
    (n, m), k = rng.integers(1, 14, 2), rng.integers(1, 8)
    R = [
        np.eye(n, m),
        rng.random((n, m)) < 0.2,
        np.outer(rng.normal(size=n), rng.normal(size=m)),
        rng.integers(3, size=(3, 3))[np.ix_(rng.integers(3, size=n), rng.integers(3, size=m))],
    ][seed % 4].astype(float)
    R[-1, -1] = 1
    s_a, s_b = rng.integers(1, k + 1, 2)
    model = fit(R, k, (s_a, s_b))
    assert model.relative_error_ == pytest.approx(literal_error(R, model), abs=1e-9)
    assert model.relative_error_ < 1
    assert np.count_nonzero(model.A_, axis=1).max() <= s_a
    assert np.count_nonzero(model.B_, axis=1).max() <= s_b


@pytest.mark.parametrize(
    ("seed", "n", "m", "k", "s", "setting"),
    [
        (229, 192, 11, 15, 9, {"rank": 1}),
        (257, 291, 352, 23, 17, {"rank": 17}),
        (421, 269, 253, 18, 17, {"rank": 5}),
        (162, 372, 103, 15, 11, {"condition": 1e10}),
    ],
)
def test_nearly_dependent_atoms_neither_spoil_the_fit_nor_its_error(seed, n, m, k, s, setting):
    R = plant(seed, n, m, k, s, **setting).matrix(noise=1e-9)
    model = SparseTriFactorization(k, s, max_iter=500, random_state=seed).fit(R)
    rounding = 1e-15 * np.abs(model.S_).max() / np.linalg.norm(R)
    literal = pytest.approx(literal_error(R, model), rel=1e-4, abs=1e-12 + rounding)
    assert model.relative_error_ == literal
    assert model.relative_error_ < 1e-2
    rebuilt = model.inverse_transform(model.transform(R))
    assert np.linalg.norm(R - rebuilt) < 1e-2 * np.linalg.norm(R)


def test_a_zero_matrix_is_refused_by_its_rank():
    with pytest.raises(ValueError, match="rank 0"):
        fit(sparse.csr_array((5, 4)))


@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array])
def test_an_infinite_entry_is_located(form):
    R = np.ones((600, 500))
    R[2, 1] = np.inf
    with pytest.raises(ValueError, match=r"row 3, column 2 .* infinity"):
        fit(form(R))


@pytest.mark.parametrize(
    ("k", "s", "message"),
    [
        (4, 0, "sparsity: must be a whole number of at least 1"),
        (4, 5, "sparsity: 5 nonzeros do not fit in a row of n_components = 4"),
        (4, (2, 5), "sparsity: 5"),
        (4, (1, 2, 3), "sparsity: must be a number, a pair"),
        (4, 1.5, "sparsity"),
        (4, True, "sparsity"),
        (0, 1, "n_components"),
        ("all", 1, "n_components"),
        (10**6, 1, "n_components: 1000000 is past the limit"),
    ],
)
def test_bad_sizes_are_refused_before_the_matrix_is_looked_at(k, s, message):
    with pytest.raises(ValueError, match=message):
        fit("not a matrix", k, s)


def test_the_search_ends_with_max_iter():
    R = plant(0, 900, 900, 30, 9).matrix()
    hurried = SparseTriFactorization(30, 9, max_iter=5, random_state=0).fit(R)
    assert (hurried.exact_, fit(R, 30, 9).exact_) == (False, True)
    assert hurried.n_iter_ < 150
    with pytest.raises(ValueError, match="max_iter"):
        hurried.set_params(max_iter=0).fit(R)


def test_sparse_input_is_never_made_dense():
    R = sparse.random_array((20_000, 10_000), density=2e-4, format="csr", rng=0)
    fit(R[:50], 3, 1)  # loads the kernel, whose memory is not the fit's
    tracemalloc.start()
    fit(R, 3, 1).transform(R)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 20_000 * 10_000 / 50


@pytest.mark.parametrize(("k", "s"), [(6, (1, 1)), (10, (2, 4)), (20, (3, 13)), (70, (3, 3))])
def test_sizes_are_found_where_the_data_are_exact(k, s):
    R = plant(0, 40 * k, 30 * k, k, s).matrix()
    for sizes in (("auto", "auto"), (k, "auto"), ("auto", s)):
        model = fit(R, *sizes)
        assert (model.n_components_, model.sparsity_, model.exact_) == (k, s, True)


def test_sizes_are_found_through_the_rounding_of_a_file():
    model = fit(plant(0, 300, 200, 10, 2).matrix().round(5), "auto", "auto")
    assert (model.n_components_, model.sparsity_) == (10, (2, 2))


@pytest.mark.parametrize(
    ("form", "k", "s"),
    [(np.asarray, 6, 2), pytest.param(sparse.csr_array, 3, 1, marks=pytest.mark.slow)],
)
def test_otherwise_held_out_entries_choose_the_sizes(form, k, s):
    R = plant(0, 500, 90, k, s).matrix(noise=0.2)
    model = fit(form(R), "auto", "auto")
    assert (model.n_components_, model.sparsity_) == (k, (s, s))
    assert_same_fit(model, fit(form(R), k, s))
    errors, noise = model.validation_, 0.2 * np.sqrt(np.mean(R**2) / 1.04)
    assert errors.fitted == pytest.approx(literal_error(R, model) * np.sqrt(np.mean(R**2)))
    assert errors.fitted < noise < errors.held_out < 1.1 * noise
    assert errors.offsets == pytest.approx(R.std(), rel=0.1)


def test_a_low_rank_matrix_that_is_not_sparse_gets_dense_rows():
    model = fit(plant(0, 120, 90, 6, 6).matrix(), "auto", "auto")
    assert (model.n_components_, model.sparsity_, model.exact_) == (6, (6, 6), True)
