import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.model_selection import GridSearchCV

from tests.core.solving.planted import plant, recovered
from trifact import KnownEntries, SparseTriFactorization
from trifact.fitting.fit import fit_matrix
from trifact.fitting.matching_spec import recovery_spec
from trifact.fitting.stability import measure_stability


def fit(R, k=6, s=2):
    return SparseTriFactorization(k, s, random_state=0).fit(R)


def with_gaps(R, share, seed=0):
    return np.where(np.random.default_rng([seed, 1]).random(R.shape) < share, R, np.nan)


def predictions(model):
    return model.predict_entries(*np.ix_(range(len(model.A_)), range(len(model.B_))))


def rms(values):
    return np.sqrt(np.nanmean(values**2))


@pytest.fixture(scope="module")
def ratings():
    """Sparse factors under offsets, those entries with noise of 0.5, and 40% of the latter."""
    rng, signal = np.random.default_rng(0), plant(0, 200, 150, 6, 2).matrix()
    truth = signal / signal.std() + 5 + rng.normal(size=(200, 1)) + rng.normal(size=150)
    noisy = truth + 0.5 * rng.normal(size=truth.shape)
    return truth, noisy, with_gaps(noisy, 0.4)


@pytest.fixture(scope="module")
def model(ratings):
    return fit(ratings[2], "auto", "auto")


@pytest.mark.slow
def test_factors_are_recovered_from_fewer_entries_than_the_rank_could_be_completed_from():
    planted = plant(0, k=50, s=3)
    R = with_gaps(planted.matrix(), 0.05)
    assert np.isfinite(R).sum() < 50 * (1500 + 1200 - 50)
    model = fit(R, 50, 3)
    assert recovered(model.A_, planted.A)
    assert recovered(model.B_, planted.B)


@pytest.mark.parametrize(
    ("sizes", "signs"),
    [((6, (2, 3)), np.abs), ((6, 4), np.asarray), ((8, 3), np.abs), (("auto", "auto"), np.asarray)],
)
def test_an_exact_matrix_gets_its_sparsest_factors_and_neither_offsets_nor_shrinkage(sizes, signs):
    planted = plant(1, 200, 150, 6, (2, 3))
    A, B = signs(planted.A), signs(planted.B)
    R = A @ (planted.S + 1) @ B.T
    model = fit(with_gaps(R, 0.5), *sizes)
    assert (model.exact_, model.mean_, model.shrinkage_) == (True, 0, 0)
    assert recovered(model.A_[:, :6], A)
    assert recovered(model.B_[:, :6], B)
    np.testing.assert_allclose(predictions(model), R, atol=1e-8)
    if "auto" in sizes:
        assert (model.n_components_, model.sparsity_) == (6, (2, 3))


def test_a_row_with_one_entry_makes_an_exact_fit_not_unique():
    R = with_gaps(plant(1, 200, 150, 6, 2).matrix(), 0.5)
    assert fit(R).unique_
    R[0] = [1] + [np.nan] * 149
    model = fit(R)
    assert (model.exact_, model.unique_) == (True, False)


def test_sizes_offsets_and_shrinkage_are_chosen_from_noisy_data(ratings, model):
    truth, _, _ = ratings
    assert (model.n_components_, model.sparsity_) == (6, (2, 2))
    assert model.mean_ == pytest.approx(truth.mean(), abs=0.05)
    assert model.shrinkage_ > 0
    assert rms(predictions(model) - truth) < 0.2


def test_the_reported_errors_are_those_of_fresh_entries(ratings, model):
    _, noisy, R = ratings
    errors, unknown = model.validation_, np.isnan(R)
    assert errors.fitted == pytest.approx(rms(predictions(model) - R))
    assert model.relative_error_ == pytest.approx(errors.fitted / rms(R))
    assert errors.held_out == pytest.approx(rms((predictions(model) - noisy)[unknown]), rel=0.06)
    means = np.nanmean(R, 0) + np.nanmean(R, 1)[:, None] - np.nanmean(R)
    assert errors.offsets == pytest.approx(rms((means - noisy)[unknown]), rel=0.06)


def test_noise_is_not_taken_for_structure():
    R = with_gaps(np.random.default_rng(0).normal(size=(150, 100)), 0.4)
    model = fit(R, "auto", "auto")
    assert rms(predictions(model)) < 0.15
    assert model.validation_.held_out > 0.99 * model.validation_.offsets


def test_which_entries_are_known_helps_where_people_rate_what_they_like():
    rng = np.random.default_rng(0)
    truth = 3 + np.outer(rng.choice([-1, 1], 600), rng.choice([-1, 1], 100))
    noisy = truth + 2 * rng.normal(size=truth.shape)
    errors = []
    for chance in (np.where(truth > 3, 0.18, 0.06), 0.12):
        known = rng.random(truth.shape) < chance
        model = fit(np.where(known, noisy, np.nan), 3, 3)
        errors.append(np.sqrt(np.mean((predictions(model) - truth) ** 2 * chance) / 0.12))
    assert errors[0] < 0.92 * errors[1]


def test_predictions_are_the_product_and_the_offsets(ratings, model):
    literal = model.A_ @ model.S_ @ model.B_.T + model.mean_ + model.column_offsets_
    np.testing.assert_allclose(model.inverse_transform(model.A_), literal)
    literal += model.row_offsets_[:, None]
    np.testing.assert_allclose(predictions(pickle.loads(pickle.dumps(model))), literal)
    np.testing.assert_allclose(model.transform(ratings[2][::-3]), model.A_[::-3], atol=1e-9)
    np.testing.assert_allclose(model.predict_rows(ratings[2][:9]), literal[:9])
    np.testing.assert_array_equal(model.row_labels_, np.abs(model.A_).argmax(axis=1))
    np.testing.assert_array_equal(model.column_labels_, np.abs(model.B_).argmax(axis=1))


@pytest.mark.parametrize(
    ("rows", "columns", "message"),
    [([200], [0], "between 0 and 199"), ([0], [-1], "one is -1"), ([0.5], [0], "whole positions")],
)
def test_a_position_outside_the_matrix_is_refused(model, rows, columns, message):
    with pytest.raises(ValueError, match=message):
        model.predict_entries(rows, columns)


def test_every_way_to_mark_a_gap_gives_the_same_fit_at_any_scale(ratings):
    R = ratings[2][:60, :40].copy()
    R[0, :30] = 0
    unknown, expected = np.isnan(R), predictions(fit(R, 3, 1))
    forms = [
        np.ma.array(np.where(unknown, np.inf, R), mask=unknown),
        pd.DataFrame(R).astype("Float64"),
        sparse.csr_array(R),
        KnownEntries(*(p.tolist() for p in np.nonzero(~unknown)), R[~unknown].tolist(), R.shape),
    ]
    for form in forms:
        np.testing.assert_allclose(predictions(fit(form, 3, 1)), expected)
    for scale in (2.0**-660, 2.0**660):
        np.testing.assert_allclose(predictions(fit(R * scale, 3, 1)) / scale, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("R", "message"),
    [
        (np.full((3, 3), np.nan), "two known entries, but there are 0"),
        (np.array([[0, np.nan], [0, 0]]), "every entry is zero"),
        (np.array([[1, np.nan], [np.inf, 0]]), "row 2, column 1 .* infinity"),
        (
            KnownEntries([0, 1, 1], [0, 2, 2], [1, 2, 3], (3, 3)),
            "row 1, column 2 .* more than once",
        ),
        (KnownEntries([0, 3], [0, 2], [1, 2], (3, 3)), "rows must lie between 0 and 2"),
        (KnownEntries([0, 1], [0, 2], [1], (3, 3)), "three lists of one length"),
        (sparse.coo_array(([np.nan], ([0], [0])), (10**5, 10**5)), "zeros .* are known entries"),
    ],
)
def test_entries_that_cannot_be_fitted_are_refused(R, message):
    with pytest.raises(ValueError, match=message):
        fit(R, 1, 1)


@pytest.mark.parametrize("sizes", [(6, 2), (3, 3)])
def test_an_empty_row_or_column_gets_zeros_and_no_cluster(ratings, sizes):
    R = ratings[2].copy()
    R[3], R[:, 5] = np.nan, np.nan
    model = fit(R, *sizes)
    assert not np.r_[
        model.A_[3], model.B_[5], model.row_offsets_[3], model.column_offsets_[5]
    ].any()
    assert (model.row_labels_[3], model.column_labels_[5]) == (-1, -1)


def test_memory_grows_with_the_known_entries(model):
    rng = np.random.default_rng(0)
    rows, columns = np.divmod(rng.choice(20_000 * 10_000, 40_000, replace=False), 10_000)
    tracemalloc.start()
    fit(KnownEntries(rows, columns, rng.normal(3, 1, 40_000), (20_000, 10_000)), 3, 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000 * 10_000 / 4


@pytest.mark.parametrize("seed", range(20))
def test_small_degenerate_matrices_give_honest_fits(seed):
    rng = np.random.default_rng(seed)
    (n, m), k = rng.integers(2, 12, 2), rng.integers(1, 6)
    R = [
        np.eye(n, m),
        rng.random((n, m)) < 0.2,
        np.outer(rng.normal(size=n), rng.normal(size=m)),
        np.ones((n, m)),
        rng.normal(size=(n, 1)) + rng.normal(size=m) + 5,
    ][seed % 5]
    R = with_gaps(R, rng.uniform(0.2, 1), seed)
    R[0, 0], R[-1] = np.nan, 1
    model = fit(R, *[(k, rng.integers(1, k + 1)), ("auto", "auto")][seed % 2])
    assert model.relative_error_ == pytest.approx(rms(predictions(model) - R) / rms(R), abs=1e-9)
    assert np.count_nonzero(model.A_, axis=1).max() <= model.sparsity_[0]
    assert np.count_nonzero(model.B_, axis=1).max() <= model.sparsity_[1]
    assert np.isfinite(model.score(R))


def test_a_complete_fit_codes_new_rows_from_their_known_entries():
    planted = plant(0, 200, 150, 6, 2)
    R = planted.matrix()
    new = np.vstack([with_gaps(R[150:190], 0.2), R[190:]])
    assert recovered(fit(R[:150]).transform(new), planted.A[150:])


@pytest.mark.parametrize("share", [1, 0.5])
def test_the_score_is_of_hidden_entries_so_a_grid_search_finds_the_sparsity(share):
    R = plant(0, 240, 120, 8, 2).matrix()
    R = with_gaps(R / R.std() + 0.5 * np.random.default_rng(0).normal(size=R.shape), share)
    search = GridSearchCV(
        SparseTriFactorization(8, max_iter=600, random_state=0), {"sparsity": [1, 2, 8]}, cv=2
    )
    assert search.fit(R).best_params_ == {"sparsity": 2}
    assert 0.5 < -search.best_score_ < 0.62


def test_a_frame_s_labels_reach_the_factors():
    R = plant(0, 40, 30, 3, 1).matrix()
    frame = pd.DataFrame(R, [f"gene {i}" for i in range(40)], [f"cell {j}" for j in range(30)])
    model = fit(frame, 3, 1)
    A, S, B = model.labelled_factors()
    pd.testing.assert_frame_equal(A @ S @ B.T, frame)
    assert model.set_output(transform="pandas").fit_transform(frame).index.equals(frame.index)


def test_stability_and_the_spec_take_gaps():
    R = with_gaps(plant(0, 200, 150, 6, 2).matrix(noise=0.3), 0.4)
    rng = np.random.default_rng(0)
    factors = fit_matrix(R, 6, (2, 2), rng)
    stability = measure_stability(R, factors, 1, rng)
    assert min(stability.restarts.min(), stability.resampled.min()) > 0.98
    parameters = recovery_spec(R, factors, "")["parameters"]
    assert (parameters["observed"], parameters["noise"]) == pytest.approx((0.4, 0.3), rel=0.05)
