"""The other models, each against a literal draw or an exact probability."""

import math
import tracemalloc
from collections import Counter
from itertools import permutations

import mpmath
import numpy as np
import pytest
from scipy import stats

import trifact
from tests.core.test_ill_conditioned import exact
from tests.core.test_statistics import assert_matches_the_dense_route
from tests.support.built_in import (
    KINDS,
    cell_of,
    columns_of,
    numbers,
    parts,
    replay,
    run_trials,
    select_checks,
)
from trifact.common.errors import InputError
from trifact.inference.tally import COUNTS, tally
from trifact.kinds.built_in import BUILT_IN
from trifact.kinds.recovery import scoring
from trifact.kinds.recovery.estimate import Estimate
from trifact.model.ziggurat import layer_edges, settle_draw
from trifact.study.plan import plan_experiment
from trifact.study.trials import measuring

SMALL = {"n": 150, "m": 120, "k": 8, "s": 2}
MODELS = [
    {"values": "gaussian"},
    {"values": "student_t", "degrees": 2.1},
    {"signs": "positive"},
    {"support": "bernoulli", "s": 1},
    {"atom_skew": 6},
    {"values_b": "gaussian", "support_a": "bernoulli", "atom_skew": 1, "condition": 50},
]


def student(degrees):
    return stats.t(degrees, scale=math.sqrt((degrees - 2) / degrees))


def counts_of(kind, setting, checks, trials=6):
    cell, chosen = cell_of(kind, 0, SMALL | setting), select_checks(kind, checks)
    counts = tally(chosen, [(numbers(cell), columns_of(cell, trials))])[0].tolist()
    return {
        c.id: dict(zip(COUNTS, row, strict=True)) for c, row in zip(chosen, counts, strict=True)
    }


@pytest.mark.parametrize(
    ("setting", "law"),
    [
        ({"values": "gaussian"}, stats.norm()),
        ({"values": "student_t"}, student(5)),
        ({"values": "student_t", "degrees": 2.001}, student(2.001)),
        ({"values": "student_t", "degrees": 9e5}, student(9e5)),
        ({"values": "gaussian", "signs": "positive"}, stats.halfnorm()),
        ({"signs": "positive", "support": "bernoulli"}, stats.uniform(1, 0.5)),
    ],
)
def test_values_follow_their_law_into_the_tails(setting, law):
    A = trifact.sample(n=250_000, k=4, s=4, **setting).A
    ends = np.geomspace(1e-5, 0.01, 7)
    shares = np.r_[0, ends, np.linspace(0.02, 0.98, 97), 1 - ends[::-1], 1]
    found = np.histogram(A, law.ppf(shares))[0]
    assert stats.chisquare(found, A.size * np.diff(shares)).pvalue > 1e-3
    assert stats.spearmanr(abs(A[:20_000, 0]), abs(A[:20_000, 1])).pvalue > 1e-3


@pytest.mark.parametrize("degrees", [2.5, 5.0, math.inf])
def test_the_rare_steps_of_the_ziggurat_are_exact(degrees):
    edges, law = layer_edges(degrees), stats.t(degrees)
    areas = edges[1:-1] * np.diff(law.pdf(edges[1:]))
    np.testing.assert_allclose(areas, edges[1] * law.pdf(edges[1]) + law.sf(edges[1]), rtol=1e-7)
    tail = [settle_draw(key, 0, 0.0, degrees, edges) for key in range(20_000)]
    assert stats.kstest(law.sf(tail) / law.sf(edges[1]), "uniform").pvalue > 1e-3
    x, layer = (edges[700] + 2 * edges[701]) / 3, 700
    kept = sum(settle_draw(key, layer, x, degrees, edges) == x for key in range(5000))
    low, middle, high = law.pdf([edges[700], x, edges[701]])
    assert stats.binomtest(kept, 5000, (middle - low) / (high - low)).pvalue > 1e-3


@pytest.mark.parametrize(
    ("support", "skew", "s"),
    [("bernoulli", 0, 2), ("fixed", 1, 2), ("fixed", 3, 3), ("bernoulli", 1.5, 2)],
)
def test_each_support_has_its_exact_probability(support, skew, s):
    k, n = 5, 60_000
    weights, chances = np.arange(1.0, k + 1) ** -skew, Counter()
    for count in range(k + 1) if support == "bernoulli" else [s]:
        of_count = stats.binom.pmf(count, k, s / k) if support == "bernoulli" else 1
        for order in permutations(range(k), count):
            steps = (
                weights[j] / np.delete(weights, order[:at]).sum() for at, j in enumerate(order)
            )
            chances[sum(2**j for j in order)] += of_count * math.prod(steps)
    A = trifact.sample(n=n, k=k, s=s, support=support, atom_skew=skew).A
    found = Counter(((A != 0) @ 2 ** np.arange(k)).tolist())
    expected = n * np.array(list(chances.values()))
    assert stats.chisquare([found[code] for code in chances], expected).pvalue > 1e-3


def test_the_steepest_weights_still_fill_a_row():
    assert trifact.sample(n=50, k=200, s=200, atom_skew=10).A.all()


@pytest.mark.parametrize("rank", [None, 3])
def test_a_condition_number_sets_the_singular_values_between_haar_frames(rank):
    def literal():
        U, V = (stats.ortho_group.rvs(5, random_state=rng)[:, : len(values)] for _ in "UV")
        return U * values @ V.T

    rng, values = np.random.default_rng(0), np.geomspace(1, 1e-3, rank or 5)
    cell = cell_of("bounds", 0, {"n": 9, "m": 9, "k": 5, "rank": rank, "condition": 1e3})
    with measuring(*parts(cell)) as (draws, _):
        ours = np.array([draws.draw(index).S for index in range(400)])
    np.testing.assert_allclose(np.linalg.svd(ours[0])[1][: len(values)], values, rtol=1e-10)
    theirs = np.array([literal() for _ in range(400)])
    for view in (lambda S: S[:, 0, 0], lambda S: S[:, 4, 1], lambda S: np.einsum("tii->t", S)):
        assert stats.ks_2samp(view(ours), view(theirs)).pvalue > 1e-3


def test_gaps_hide_entries_of_the_same_matrix():
    whole, half, tenth = (trifact.sample(noise=0.1, observed=p, **SMALL) for p in (1, 0.5, 0.1))
    seen = ~np.isnan(tenth.R)
    assert stats.binomtest(int(seen.sum()), seen.size, 0.1).pvalue > 1e-3
    assert stats.chisquare(seen.sum(axis=0)).pvalue > 1e-3
    assert np.array_equal(tenth.R[seen], whole.R[seen])
    assert not np.isnan(half.R[seen]).any()
    assert np.array_equal(tenth.Y_U, whole.Y_U)
    assert "R" in tenth.arrays()


def test_auto_recovers_from_part_of_r_and_from_rows_of_any_count():
    for setting in ({"observed": 0.6}, {"support": "bernoulli", "values": "gaussian"}):
        found = counts_of("recovery", {"n": 300, "m": 300} | setting, ["recovery.exact"], 1)
        assert found["recovery.exact"]["conditions_met"] == 1
        assert found["recovery.exact"]["violations"] == 0


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"parameters": {"observed": 0.5}}, "only `kind: recovery`"),
        ({"kind": "recovery", "parameters": {"observed": 0.5, "method": "paper"}}, "every entry"),
        ({"parameters": {"values": "gausian"}}, "gaussian"),
        ({"parameters": {"values": "student_t", "degrees": 2}}, "strictly between 2"),
        ({"parameters": {"condition": 1e13}}, "to 1e\\+12"),
        ({"parameters": {"condition": 1e12, "k": 5000}}, "hides the rank"),
    ],
)
def test_an_impossible_model_is_refused(spec, message):
    with pytest.raises(InputError, match=message):
        plan_experiment(spec, BUILT_IN)


def test_defaults_and_parameters_without_effect_change_no_cell():
    def planned(**parameters):
        plan = plan_experiment({"kind": "recovery", "parameters": parameters}, BUILT_IN)
        assert plan_experiment(plan.spec.model_dump(), BUILT_IN).ignored == plan.ignored
        return [cell.cell.key for cell in plan.cells], plan.ignored

    stated = {"values": "uniform", "signs": "both", "support": "fixed", "atom_skew": 0}
    assert planned(**stated, observed=1, degrees=[3, 4]) == (planned()[0], ["degrees"])
    assert planned(values="gaussian", amp_min=[2, 3]) == (
        planned(values="gaussian")[0],
        ["amp_min"],
    )
    assert planned(values_a="gaussian", amp_max=2)[1] == []
    assert planned(condition=10, perturbation=0.5)[1] == ["perturbation"]


@pytest.mark.parametrize("model", [*MODELS, {"support": "bernoulli", "n": 70_000, "m": 9}], ids=str)
def test_every_statistic_matches_the_dense_route(model):
    assert_matches_the_dense_route(cell_of("bounds", 0, SMALL | model), 0)


@pytest.mark.parametrize("model", MODELS, ids=str)
def test_every_kind_runs_and_no_check_errs(model):
    solvers = ({"method": "theorem19"}, {"method": "paper", "init": "spectral"})
    runs = [
        ("bounds", {}),
        ("spectral", {}),
        *(("recovery", s | {"iterations": 2}) for s in solvers),
    ]
    for kind, more in runs:
        found = counts_of(kind, model | more, None, 2)
        assert [id for id, counts in found.items() if counts["errors"]] == []
    assert replay(cell_of("recovery", 0, SMALL | model | solvers[0]), 0)[0]["x_error_mean_a"] >= 0


def test_an_empty_factor_is_an_error_that_says_so():
    cell = cell_of("bounds", 0, {"n": 1, "s": 1, "support": "bernoulli"})
    assert {*run_trials(cell, 0, 9).errors.values()} == {
        "ValueError: A or B has no nonzero entry, so R has no auxiliary problem"
    }


@pytest.mark.parametrize("model", [{"values": "gaussian"}, {"values": "student_t", "degrees": 12}])
def test_a_laws_constants_are_its_moments(model):
    scope = KINDS["bounds"].vocabulary.scope(numbers(cell_of("bounds", 0, model)))
    law = student(12) if "degrees" in model else stats.norm()
    assert (scope["sigma_b"] ** 2, scope["moment4_b"]) == pytest.approx(
        (law.moment(2), law.moment(4))
    )


def test_a_bound_on_a_missing_limit_is_undefined_and_no_other_is():
    found = counts_of("bounds", {"values_a": "gaussian", "perturbation": 0}, None)
    assert {id for id, counts in found.items() if counts["undefined"]} == {
        *("entries.lower.a", "entries.upper.a", "entries.both.a", "lemma17.a", "theorem21.angle.a")
    }
    found = counts_of("recovery", {"values": "gaussian", "method": "paper"}, ["x_error_max_a <= 0"])
    assert found["x_error_max_a <= 0"]["violations"] == 6


@pytest.mark.parametrize(
    ("model", "unmet"),
    [
        ({"condition": 10}, set()),
        ({"support": "bernoulli", "s": 8}, set()),
        ({"values_a": "gaussian"}, {"lemma9.both.a", "corollary10", "lemma18.b", "lemma18.a"}),
        ({"signs_b": "positive"}, {"lemma9.both.b", "corollary10", "lemma18.b", "lemma18.a"}),
        ({"support_b": "bernoulli"}, {"lemma9.both.b", "corollary10", "lemma18.b", "lemma18.a"}),
        (
            {"atom_skew": 1},
            {"lemma9.both.a", "lemma9.both.b", "corollary10", "lemma18.b", "lemma18.a"},
        ),
    ],
)
def test_a_broken_assumption_leaves_the_rate_and_clears_conditions_met(model, unmet):
    found = counts_of(
        "bounds", model, ["lemma9.both", "corollary10", "lemma18", "theorem21.support"]
    )
    found = {id: counts for id, counts in found.items() if "corrected" not in id}
    assert {id for id, counts in found.items() if counts["conditions_met"] < 6} == unmet
    assert found["lemma9.both.a"]["violations"] == 6
    assert not any(found[id]["violations_in_conditions"] for id in unmet)


def test_no_row_passes_the_count_that_a_bound_takes_for_a_support():
    found = counts_of("bounds", {"support": "bernoulli", "s": 1, "m": 9000}, ["lemma17.a"])
    assert found["lemma17.a"]["violations"] == 0
    trial = trifact.sample(support="bernoulli")
    assert trial.sparsity == tuple((X != 0).sum(axis=1).max() for X in (trial.A, trial.B))


@pytest.mark.parametrize("model", [{}, {"values": "student_t", "atom_skew": 2.0}], ids=str)
def test_statistics_are_right_at_a_condition_of_1e10(model, monkeypatch):
    setting = {"n": 14, "m": 12, "k": 4, "s": 2, "condition": 1e10} | model
    trial = trifact.sample(**setting)
    expected = exact(trial.A, trial.S, trial.B)
    with mpmath.workdps(60):
        A, S, B = (mpmath.matrix(factor.tolist()) for factor in (trial.A, trial.S, trial.B))
        expected["sigma_min_r"] = float(sorted(mpmath.svd_r(A * S * B.T, compute_uv=False))[-4])
    for kind, more in (("bounds", {}), ("spectral", {}), ("recovery", {"method": "paper"})):
        found = replay(cell_of(kind, 0, setting | more), 0)[0]
        for name in found.keys() & expected.keys():
            # S's own rounding moves its least singular value by a millionth.
            tolerance = 1e-5 if name in ("condition_shift", "sigma_min_r") else 1e-10
            assert found[name] == pytest.approx(expected[name], rel=tolerance, abs=0), name
    atoms = np.abs(trial.D_A @ trial.D_A.T - np.eye(4))
    assert atoms.max() == pytest.approx(expected["d_coherence_a"], rel=1e-10)

    def the_truth(trial, found, watch):
        return Estimate.of_factors(trial, -2 * trial.A[:, ::-1], trial.S[::-1] / -2, trial.B)

    monkeypatch.setattr("trifact.kinds.recovery.auto.solve", the_truth)
    found = scoring.measure(
        trifact.sample(**setting | {"n": 400, "m": 300, "k": 20}, noise=0), None
    )
    errors = (
        "d_error_max_a",
        "d_error_max_b",
        "x_error_relative_a",
        "s_error_relative",
        "residual",
    )
    assert max(found[name] for name in errors) < 1e-12


def test_memory_does_not_grow_with_the_rows():
    def peak(n):
        cell = cell_of("bounds", 0, {"n": n, "k": 8} | MODELS[-1])
        tracemalloc.start()
        assert not run_trials(cell, 0, 1).errors
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    assert peak(2_000_000) < 1.2 * peak(500_000) + 2**20
