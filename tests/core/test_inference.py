import numpy as np
import pytest
from scipy import special, stats

from tests.support.built_in import scope_of, select_one
from trifact.checks.check import Verdicts
from trifact.inference.closeness import tightness
from trifact.inference.delta import smallest_delta
from trifact.inference.intervals import clopper_pearson, confidence_sequence
from trifact.inference.stopping import follow_rule
from trifact.inference.tally import rate_rows, tally
from trifact.study.spec import Stop

COUNTS = [(0, 1), (1, 1), (0, 200), (61, 2000), (200, 200), (3, 10**9), (5 * 10**8, 10**9)]
RULES = [{"violations": 10}, {"width": 0.06}, {"threshold": 0.05}, {"threshold": 0.1}]


@pytest.mark.parametrize(("v", "n"), COUNTS[:5])
def test_clopper_pearson_is_scipys_exact_interval(v, n):
    assert clopper_pearson(v, n) == pytest.approx(
        tuple(stats.binomtest(v, n).proportion_ci()), abs=1e-10
    )


@pytest.mark.parametrize(("v", "n"), COUNTS)
def test_the_sequence_ends_where_the_mixture_reaches_twenty(v, n):
    low, high = confidence_sequence(v, n)
    assert (low == 0, high == 1) == (v == 0, v == n)
    assert low <= v / n <= high
    for p in {float(low), float(high)} - {0, 1}:
        mixture = special.betaln(v + 0.5, n - v + 0.5) - special.betaln(0.5, 0.5)
        assert mixture - v * np.log(p) - (n - v) * np.log1p(-p) == pytest.approx(
            np.log(20), abs=1e-4
        )


def verdicts(violations, undefined=None):
    nothing = np.zeros(len(violations), dtype=bool)
    return Verdicts(violations, nothing if undefined is None else undefined, *[nothing] * 4)


@pytest.mark.parametrize("rule", RULES)
def test_intervals_cover_the_truth_under_each_rule(rule):
    rng, covered = np.random.default_rng(0), 0
    for _ in range(300):
        _, _, v, n = follow_rule(Stop(check="", **rule), verdicts(rng.random(1000) < 0.05), 0, 0)
        low, high = confidence_sequence(v, n)
        covered += low <= 0.05 <= high
    assert covered >= 0.95 * 300


def test_only_the_sequence_survives_someone_who_cancels_at_the_worst_moment():
    v, n = np.cumsum(np.random.default_rng(0).random((300, 600)) < 0.05, axis=1), np.arange(1, 601)

    def ever_wrong(interval):
        low, high = interval(v, np.broadcast_to(n, v.shape))
        return ((low > 0.05) | (high < 0.05)).any(axis=1).mean()

    assert ever_wrong(confidence_sequence) <= 0.05
    assert ever_wrong(clopper_pearson) > 0.15


@pytest.mark.parametrize("rule", [RULES[0], RULES[1], RULES[3]])
@pytest.mark.parametrize("batch", [1, 7, 500])
def test_the_stopping_index_does_not_depend_on_batches(rule, batch):
    rng, rule = np.random.default_rng(1), Stop(check="", **rule)
    undefined = rng.random(3000) < 0.2
    violated = (rng.random(3000) < 0.05) & ~undefined
    index, stopped, v, n = 0, False, 0, 0
    while not stopped:
        some = slice(index, index + batch)
        taken, stopped, v, n = follow_rule(rule, verdicts(violated[some], undefined[some]), v, n)
        index += taken
    assert (index, True, v, n) == follow_rule(rule, verdicts(violated, undefined), 0, 0)
    assert (v, n) == (violated[:index].sum(), (~undefined[:index]).sum())


def search(inequality, values, share):
    check, columns = select_one("bounds", inequality), {"l_s": values, "bounds failed": values < 0}

    def counts_at(deltas):
        return tally([check], [({"delta": delta}, columns) for delta in deltas])[:, 0]

    return smallest_delta(counts_at, len(values), share, "clopper-pearson")


def test_the_smallest_delta_of_a_monotone_check_is_a_quantile():
    values = np.random.default_rng(0).uniform(0, 0.5, 2000)
    found = search("l_s <= delta", values, 0.95)
    assert found["delta"] == pytest.approx(np.sort(values)[1899], rel=2e-5)
    assert (
        found["ci_low"]
        < min(0.475, found["delta"])
        <= max(0.475, found["delta"])
        < found["ci_high"]
    )


def test_the_smallest_delta_of_a_check_that_holds_only_in_a_window():
    values = np.linspace(0.10, 0.12, 1000)
    assert search("l_s <= delta <= 0.13", values, 1)["delta"] == pytest.approx(0.12, rel=2e-5)
    assert search("l_s <= delta <= 0.13", values, 1)["ci_high"] is None
    nowhere = search("l_s <= delta + 0 * sqrt(0.11 - delta)", values, 0.9)
    assert nowhere["delta"] is None
    assert nowhere["best_share"] == pytest.approx(0.5, abs=0.01)


def test_tightness_finds_the_ratios_and_the_closest_trial():
    scope = scope_of(l_s=np.array([3, 1.5, np.nan, 8]))
    lower = tightness(select_one("bounds", "l_s >= 1"), [(0, scope)])
    assert (lower["direction"], lower["ratio"]["median"]) == ("at_least", 3)
    assert lower["closest"] == {"index": 1, "observed": 1.5, "bound": 1}
    both = tightness(select_one("bounds", "1 <= l_s <= 10"), [(0, scope)])
    assert (both["direction"], both["ratio"]["max"], both["closest"]["index"]) == ("both", 0.8, 3)


def test_tightness_keeps_infinite_ratios_and_has_none_against_a_negative_bound():
    scope = [(0, scope_of(l_s=np.array([0.0, 0, 2])))]
    assert tightness(select_one("bounds", "1 <= l_s <= 10"), scope)["ratio"]["median"] == np.inf
    assert tightness(select_one("bounds", "l_s >= -1"), scope)["ratio"]["median"] is None


def test_a_rule_ends_at_the_violation_that_meets_it_and_counts_only_judged_trials():
    violated, undefined = np.array([[1, 0, 0, 1, 0, 1], [0, 1, 0, 0, 0, 0]], dtype=bool)
    rule = Stop(check="", violations=3)
    assert follow_rule(rule, verdicts(violated, undefined), 1, 10) == (4, True, 3, 13)


def test_a_rate_and_its_interval_are_over_the_trials_that_have_a_verdict():
    (row,) = rate_rows(np.array([[3, 10, 30, 60, 3, 0]]), [100], ["clopper-pearson"])
    exact = stats.binomtest(3, 60).proportion_ci()
    assert (row["rate"], row["ci_low"], row["ci_high"]) == pytest.approx((0.05, *exact))
