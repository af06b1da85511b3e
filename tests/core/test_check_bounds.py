import math

import numpy as np
import pytest
from scipy import sparse

import trifact
from tests.support.built_in import cell_of, columns_of, matrices, select_checks
from trifact.common.errors import InputError
from trifact.kinds.bounds import one_trial, own_factors


class TestCheckBounds:
    @pytest.fixture
    def factors(self):
        found = matrices(cell_of("bounds", 0, {}), 0)
        return found["A"], found["S"], found["B"]

    def test_it_agrees_with_the_trial_that_drew_the_matrices(self, factors):
        results = trifact.check_bounds(*factors, amplitude=(1, 1.5), delta=0.1)
        columns = columns_of(cell_of("bounds", 0, {}), 1)
        assert list(results) == [check.id for check in select_checks("bounds", None)]
        assert not any(result.unmet_assumptions for result in results.values())
        assert results["lemma15.b"].observed == pytest.approx(columns["d_coherence_b"][0])
        assert results["lemma15.b"].bound == pytest.approx(0.2 / 0.9 + columns["coherence_s"][0])
        assert results["lemma15.b"].held is True
        assert results["lemma9.lower.a"].held is False
        assert results["lemma9.lower.a"].bound == pytest.approx(math.sqrt(4.75 / 3 * 0.9 * 90))

    def test_sparse_and_column_major_input_give_the_same(self, factors):
        A, S, B = factors
        other = trifact.check_bounds(sparse.csr_array(A), np.asfortranarray(S), B.tolist())
        assert other == trifact.check_bounds(A, S, B)

    def test_a_zero_row_of_s_leaves_the_dictionary_undefined(self, factors):
        A, S, B = factors
        S[3] = 0
        results = trifact.check_bounds(A, S, B)
        assert results["lemma15.b"].held is None
        assert results["theorem21.support"].held is False
        assert results["theorem21.support"].unmet_assumptions == ()
        assert results["lemma9.both.a"].unmet_assumptions == ()
        assert results["lemma15.b"].unmet_assumptions == (
            "Assumption 3: S has a zero row or column",
        )

    @pytest.mark.parametrize(
        ("change", "message"),
        [
            ({"amplitude": (1, 1.2)}, "nonzeros of A run from"),
            ({"delta": 1}, "delta: must be a number strictly between 0 and 1"),
            ({"S": np.eye(3)}, "shapes must be"),
            ({"B": np.full((4, 50), np.nan)}, "B: the entry in row 0, column 0 is nan"),
            ({"A": np.zeros((4, 50))}, "A: its largest entry"),
        ],
    )
    def test_bad_input_is_named(self, factors, change, message):
        with pytest.raises(InputError, match=message):
            trifact.check_bounds(**dict(zip("ASB", factors, strict=True)) | change)


def bernoulli(rng, rows, k=8, share=0.25):
    values = rng.uniform(1, 1.5, (rows, k)) * rng.choice([-1, 1], (rows, k))
    return values * (rng.random((rows, k)) < share)


def test_uneven_rows_give_their_mean_to_moments_and_their_greatest_to_supports():
    rng = np.random.default_rng(0)
    A, B = bernoulli(rng, 20_000), bernoulli(rng, 15_000, share=0.4)
    counts = np.count_nonzero(A, axis=1)
    results = trifact.check_bounds(A, np.eye(8), B)
    assert all(result.held for result in results.values() if result.held is not None)
    # σ²·n·s/k is the mean of the squared singular values, zero rows or not.
    assert results["lemma9.lower.a"].bound == pytest.approx(math.sqrt(0.9 * np.sum(A**2) / 8))
    weight = np.sum(B**2) / len(B) * 1.1 / (len(A) * 8)
    fullest = counts.max()
    assert results["lemma17.a"].bound == pytest.approx(
        np.abs(A).max() * math.sqrt(weight * fullest * (1 + fullest * 0.2 / 0.9))
    )
    uneven_a = f"Assumption 1: the rows of A hold 0 to {fullest} nonzeros"
    assert results["lemma9.lower.a"].unmet_assumptions == (uneven_a,)
    assert len(results["lemma17.a"].unmet_assumptions) == 2


def test_an_angle_bound_is_not_vacuous_for_a_mean_count_below_one():
    A = bernoulli(np.random.default_rng(0), 2000, share=0.1)
    assert not trifact.check_bounds(A, np.eye(8), A)["theorem21.angle.a"].vacuous


def test_one_signed_values_and_favoured_columns_are_named_on_their_own_side():
    found = matrices(cell_of("bounds", 0, {"k": 6, "s": 2}), 0)
    A, B = np.abs(found["A"]), found["B"]
    B[:400] = [1, -1, 0, 0, 0, 0]
    results = trifact.check_bounds(A, found["S"], B, checks=["lemma9.both", "l_s >= 0"])
    (of_a,), (of_b,), of_own = (result.unmet_assumptions for result in results.values())
    assert of_a.startswith("Assumption 2: the nonzeros of A have mean 1.2")
    assert of_b.startswith("Assumption 1: the supports of B are not uniform")
    assert of_own == ()


def test_a_row_that_vanishes_in_x_is_an_infinite_norm_shift():
    A, B = np.eye(3), np.eye(3)[:2]  # B leaves a component unused
    results = trifact.check_bounds(A, np.eye(3), B)
    assert (results["theorem21.norm.a"].observed, results["theorem21.norm.a"].held) == (
        math.inf,
        False,
    )
    assert results["theorem21.condition"].held is None


@pytest.mark.parametrize("delta", [0.01, 0.3, 0.9])
def test_the_short_cut_judges_as_the_checks_do(delta, monkeypatch):
    def both_ways(checks, scope):
        found = one_trial.judge_all(checks, scope)
        np.testing.assert_equal(found, [one_trial.judge(check, scope) for check in checks])
        seen.update(held for _, _, held, _ in found)
        return found

    monkeypatch.setattr(own_factors, "judge_all", both_ways)
    rng, seen = np.random.default_rng(0), set()
    own = ["sigma_max_a / sigma_min_a <= 5", "0 <= l_s <= sqrt(u_s - 2)", "sigma_min_b >= 0"]
    checks = [check.id for check in select_checks("bounds", None)] + own
    for rows in (3, 8, 12, 400):
        for S in (np.eye(8), rng.normal(size=(8, 8)), np.diag(np.arange(8.0))):
            A, B = bernoulli(rng, rows), bernoulli(rng, 2 * rows)
            trifact.check_bounds(A, S, B, delta=delta, checks=checks)
    assert seen == {True, False, None}
