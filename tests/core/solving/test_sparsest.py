from itertools import combinations

import numpy as np
import pytest
from scipy.linalg import null_space

from tests.core.solving.planted import Planted, haar, plant, recovered, sparse_rows
from trifact import SparseTriFactorization
from trifact.fitting.factorise import factorise
from trifact.solving.coding import Candidate
from trifact.solving.search import Budget
from trifact.solving.sparsest import sparsest


def fit(planted, s=None, k=None, noise=0.0, steps=6000):
    sparsity = (s, s) if s else planted.sparsity
    R, rng = planted.matrix(noise), np.random.default_rng(1)
    return factorise(R, k or len(planted.S), sparsity, rng, budget=Budget.of(steps))


def assert_recovered(factors, planted):
    assert factors.exact
    assert recovered(factors.A, planted.A)
    assert recovered(factors.B, planted.B)
    assert factors.unique is True


@pytest.mark.parametrize("law", [{}, {"amplitude": None}, {"degrees": 3}], ids=str)
@pytest.mark.parametrize("mean", [3, 8, 13])
def test_bernoulli_supports_are_recovered(mean, law):
    planted = plant(0, s=mean, bernoulli=True, **law)
    assert_recovered(fit(planted), planted)


def test_two_directions_that_nearly_meet_are_parted():
    planted = plant(1007, s=3, bernoulli=True, amplitude=None)
    model = SparseTriFactorization(50, planted.sparsity, random_state=1008).fit(planted.matrix())
    assert recovered(model.A_, planted.A)


@pytest.mark.parametrize(
    ("k", "true", "given"),
    [
        (20, 2, 3),
        (20, 2, 10),
        (20, 2, 19),
        (20, 2, 20),
        (20, 5, 14),
        (20, 12, 17),
        (20, 8, 18),
        (10, 4, 9),
        (5, 2, 5),
    ],
)
def test_a_sparsity_above_the_truth_gives_the_truth(k, true, given):
    planted = plant(0, 600, 500, k, true)
    assert_recovered(fit(planted, given), planted)


def test_rows_of_one_atom_decide_between_fits_of_two():
    planted = plant(0, 100, 100, 2, 1, bernoulli=True)
    assert not planted.A.any(axis=1).all()
    assert_recovered(fit(planted), planted)


@pytest.mark.parametrize("mean", [2, 5])
def test_the_fullest_row_is_found_as_the_sparsity(mean):
    planted = plant(0, 600, 500, 20, mean, bernoulli=True, amplitude=None)
    model = SparseTriFactorization("auto", "auto", random_state=0).fit(planted.matrix())
    assert model.sparsity_ == planted.sparsity
    assert recovered(model.A_, planted.A)
    assert recovered(model.B_, planted.B)


@pytest.mark.parametrize("law", [{}, {"amplitude": None}], ids=str)
def test_popular_atoms_of_one_sign_are_recovered(law):
    planted = plant(0, s=8, positive=True, skew=1, **law)
    assert_recovered(fit(planted), planted)


@pytest.mark.parametrize("seed", range(5))
def test_mixed_columns_are_taken_apart(seed):
    rng = np.random.default_rng(seed)
    X = sparse_rows(rng, 400, 12, 2, amplitude=None)
    # Each column holds the next one too, all the way round, and three are mixed freely.
    mixing = np.eye(12) + np.roll(np.diag(rng.uniform(0.1, 0.9, 12)), 1, axis=0)
    mixing[:3, :3] = haar(rng, 3, 3)
    found = sparsest(X, Candidate(X @ mixing, np.linalg.inv(mixing), 0.0), 12, np.ones(400))
    assert recovered(found.X, X)
    assert found.misfit < 1e-11
    assert found.unique is True


def test_no_exchange_overfills_a_row():
    # The difference of the columns is sparser than either, but would give two rows three each.
    X = np.array([[1.0, 1, 0]] * 5 + [[0, 1, 2], [0, 3, 1], [1, 0, 5], [7, 0, 1]])
    counts = {}
    for s in (2, 3):
        found = sparsest(X, Candidate(X.copy(), np.eye(3), 0.0), s, np.ones(len(X)))
        assert np.count_nonzero(found.X, axis=1).max() <= s
        counts[s] = np.count_nonzero(found.X)
    assert counts[3] < counts[2] == np.count_nonzero(X)


def sparsest_bases(X):
    """The fewest nonzeros in a basis of X's span, and how many bases have them, by enumeration."""
    k, vectors = X.shape[1], {}
    for rows in combinations(X, k - 1):
        if (direction := null_space(np.array(rows), 1e-10)).shape[1] == 1:
            vectors[tuple(np.abs(X @ direction[:, 0]) > 1e-9)] = direction[:, 0]
    supports = sorted(vectors, key=sum)[:14]
    totals = [
        np.sum(basis)
        for basis in combinations(supports, k)
        if abs(np.linalg.det([vectors[support] for support in basis])) > 1e-9
    ]
    return min(totals), totals.count(min(totals))


def test_verdicts_agree_with_enumeration():
    verdicts = []
    for seed in range(30):
        rng = np.random.default_rng(seed)
        X = sparse_rows(rng, 9, 3, 1.7, amplitude=None, bernoulli=True)
        if np.linalg.matrix_rank(X) < 3:
            continue
        planted = Planted(X, haar(rng, 3, 3), np.eye(3))
        factors, (fewest, bases) = fit(planted, 3, steps=100), sparsest_bases(X)
        assert np.count_nonzero(factors.A) == fewest
        assert factors.unique == (bases == 1)
        verdicts.append(factors.unique)
    assert min(verdicts.count(True), verdicts.count(False)) >= 5


def test_an_atom_that_never_appears_without_another_is_not_unique():
    planted = plant(0, 300, 300, 8, 2)
    planted.A[:, 0] += planted.A[:, 1] * np.random.default_rng(0).uniform(1, 2, 300)
    factors = fit(planted)
    assert factors.exact
    assert factors.unique is False


def test_dense_factors_are_not_unique():
    factors = fit(plant(0, 60, 50, 6, 6))
    assert (factors.exact, factors.unique) == (True, False)
    assert np.count_nonzero(factors.A == 0) == 6 * 5


def test_spare_components_are_not_unique_and_other_doubts_stay_open():
    assert fit(plant(0, 120, 90, 6, 2), k=8).unique is False
    assert fit(plant(0, 120, 90, 6, 2), noise=0.01).unique is None
    low_rank = fit(plant(0, 300, 300, 10, 2, rank=8))
    assert (low_rank.exact, low_rank.unique) == (True, None)


def test_a_sparsity_above_the_truth_gives_the_truth_at_low_rank():
    planted = plant(0, 300, 300, 15, 2, rank=12)
    factors = factorise(planted.matrix(), 15, (4, 4), np.random.default_rng(1))
    assert recovered(factors.A, planted.A)
    assert recovered(factors.B, planted.B)
