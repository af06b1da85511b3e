"""Splitting against exact rates and plain trials. benchmarks/rare.py does the same at length."""

import numpy as np
import pytest
from scipy import stats

import trifact
from tests.support.built_in import KINDS, cell_of, numbers, select_one, splitting_runs
from tests.support.exact_rates import count_outside, least_count_rate, limits
from trifact.common.errors import InputError
from trifact.inference import levels
from trifact.inference.splitting_runs import Ending, rare_rate
from trifact.kinds.built_in import BUILT_IN
from trifact.kinds.splitting import climb, moves, pilot
from trifact.kinds.splitting.margins import UNJUDGED, Margins
from trifact.kinds.splitting.population import Population, Problem
from trifact.plugins.registering import registry_with
from trifact.plugins.sources import from_function
from trifact.study.plan import plan_experiment
from trifact.study.trials import measuring, run_trials

COUNTS = {"n": 60, "m": 12, "k": 3, "s": 1, "amp_max": 1}
SMALL = {"n": 40, "m": 30, "k": 4, "s": 2}


@pytest.fixture
def few_draws(monkeypatch):
    monkeypatch.setattr(climb, "draw_limits", lambda _: (32, 32))
    monkeypatch.setattr(pilot, "_DRAWS", 12)


def holds(runs, rate, factor=2):
    """The factor is about three standard errors of the few small runs that a test can afford."""
    return 1 / factor < rare_rate(runs).rate / rate < factor


@pytest.fixture(scope="module")
def tied():
    return splitting_runs("lemma9.lower.a", 80, **COUNTS, delta=0.7)


@pytest.mark.parametrize("delta", [None, 0.69, 0.55, 0.3])
def test_runs_are_unbiased_and_their_intervals_cover_though_every_level_ties(tied, delta):
    exact = least_count_rate(60, 3, delta or 0.7)
    values = levels.estimates_at(tied, delta)[0] if delta else tied["estimate"]
    assert abs(values.mean() - exact) < 3 * stats.sem(values) < 0.2 * exact
    groups = ({name: own[at : at + 4] for name, own in tied.items()} for at in range(0, 80, 4))
    found = [rare_rate(group, delta=delta) for group in groups]
    assert sum(own.low <= exact <= own.high for own in found) >= 18


@pytest.mark.parametrize("deviation", [0.3, 1.0, 1.5])
def test_intervals_cover_the_mean_of_skewed_runs(deviation):
    rng, covered, plain = np.random.default_rng(0), 0, dict.fromkeys(("ending", "limit"), 0)
    for _ in range(400):
        runs = {name: np.full(30, value) for name, value in (plain | {"judged": 0.5}).items()}
        estimates = 1e-12 * rng.lognormal(-(deviation**2) / 2, deviation, 30)
        found = rare_rate(runs | {"estimate": estimates, "least_error": np.zeros(30)})
        covered += found.low <= 2e-12 <= found.high
    assert 0.9 <= covered / 400 <= 0.99


def test_both_tails_of_a_two_sided_check_count():
    runs = splitting_runs("lemma9.both.a", 6, **COUNTS | {"k": 2}, delta=0.5)
    assert holds(runs, count_outside(60, 2, *limits(60, 2, 0.5)), 1.5)
    runs = splitting_runs("sqrt(6) <= sigma_min_a and sigma_max_a <= sqrt(36)", 8, **COUNTS)
    assert holds(runs, count_outside(60, 3, 6, 36), 1.4)


def test_a_rank_is_reached_through_the_least_singular_value(few_draws):
    runs = splitting_runs("rank_a >= k", 5, **COUNTS | {"n": 24})
    assert holds(runs, count_outside(24, 3, 1, 24))


@trifact.statistic
def corner(trial):
    return trial.S[0, 0]


@trifact.statistic
def peak(trial):
    return abs(trial.A).max()


@pytest.mark.parametrize(
    ("check", "changes", "exact"),
    [
        ("corner <= 0.999", {"k": 3, "perturbation": 0}, 0.0005),  # Archimedes: it is uniform
        ("peak <= 5", {"values": "gaussian"}, 160 * stats.norm.sf(5)),
        ("peak <= 20", {"values": "student_t"}, 160 * stats.t.sf(20 / np.sqrt(0.6), 5)),
    ],
)
def test_plug_ins_reach_their_known_tails(few_draws, check, changes, exact):
    registry = registry_with((from_function(corner), from_function(peak)))
    assert holds(splitting_runs(check, 4, registry=registry, **SMALL | changes), exact)


@pytest.mark.parametrize(
    ("check", "changes"),
    [
        ("lemma11.lower.a.corrected", {"delta": 0.25, "m": 4}),  # its guard fails in many trials
        ("lemma15.b", {"delta": 0.08}),
        ("lemma18.a", {"delta": 0.14, "rows": 2}),
        ("lemma32.upper.a", {"delta": 0.3}),
        ("angle_shift_acute_a <= 0.12", {"pairs": 3}),
    ],
)
def test_it_agrees_with_plain_trials(few_draws, check, changes):
    own, cell = select_one("bounds", check), cell_of("bounds", 1, SMALL | changes)
    measure = KINDS["bounds"].measures_for(own.statistics)[-1]
    columns = run_trials(KINDS["bounds"], measure, cell, 0, 1000).columns(measure)
    verdicts = own.verdicts(own.scope(numbers(cell, changes), columns))
    plain = verdicts.violations.sum() / (~verdicts.undefined).sum()
    assert 0.02 < plain < 0.35
    assert holds(splitting_runs(check, 3, **SMALL | changes), plain)


def problem_of(text, **changes):
    kind, cell = KINDS["bounds"], cell_of("bounds", 0, SMALL | changes)
    with measuring(kind, kind.measures["bounds"], cell) as (draws, measure):
        margins = Margins(select_one("bounds", text), numbers(cell))
        return Problem(draws.draw(0).draws, margins, {"bounds": measure})


@pytest.mark.parametrize(
    ("check", "changes", "parts"),
    [
        ("lemma9.lower.b", {}, {"b"}),
        ("lemma15.a", {}, {"a", "latent"}),
        ("lemma15.a", {"latent_seed": 1}, {"a"}),
        ("lemma11.lower.a.corrected", {"m": 4, "delta": 0.5}, {"a", "b", "latent"}),
        ("l_s >= 0.1", {}, {"latent"}),
        ("lemma18.a", {"delta": 0.9}, {"a", "b", "latent", "index"}),
    ],
)
def test_moves_reach_what_a_check_reads_and_no_more(check, changes, parts):
    (found,) = moves.moves_by_claim(problem_of(check, **changes), np.random.default_rng(0))
    assert {move.part for move in found} == parts
    assert (moves.RedrawRows("a", "rows") in found) == ("index" in parts)


@pytest.mark.parametrize(
    ("move", "changes"),
    [
        (moves.RedrawRows("a"), {"support": "bernoulli", "k": 12, "n": 150}),
        (moves.RedrawRows("a", "pairs"), {"atom_skew": 1, "signs": "positive"}),
        (moves.RescaleExtreme("a", largest=True), {"values": "student_t", "n": 10}),
    ],
)
def test_a_move_keeps_the_model_above_a_level_and_its_gram_matrices(move, changes):
    problem, rng = problem_of("sigma_max_a <= 100", **changes), np.random.default_rng(0)
    fresh, moved = (Population(problem, (), 500, rng) for _ in range(2))
    level = np.median(fresh.margins)
    moved.refill(moved.margins[0] > level, rng)
    before = moved.margins.copy()
    for _ in range(8):
        moves.attempt(moved, move, 0.3, 0, level, rng)
    assert (moved.margins != before).mean() > 0.8
    assert stats.ks_2samp(moved.margins[0], fresh.margins[fresh.margins > level]).pvalue > 0.005
    dense = np.array([moved.trial(draw).A for draw in range(500)])
    np.testing.assert_allclose(moved.sides["a"].grams, dense.mT @ dense, atol=1e-9)
    np.testing.assert_allclose(moved.table[:, 0], np.linalg.norm(dense, 2, (1, 2)))


def test_a_margin_rises_towards_a_bound_of_any_sign():
    table = np.array([[9.0], [4.0], [2.5], [2.1], [np.nan]])
    for text in ("sigma_min_a >= 2", "sigma_min_a - 2 >= 0", "sigma_min_a - 3 >= -1"):
        (margins,) = Margins(select_one("bounds", text), {"k": 4})(table)
        assert (np.diff(margins[:4]) > 0).all()
        assert margins[4] == UNJUDGED


@pytest.mark.parametrize(
    ("check", "changes", "outcome", "limit"),
    [
        ("sigma_min_a >= -1", {}, "impossible", 3 / 32),
        ("sigma_max_a <= 4", {"n": 4, "k": 2}, "stuck", 1 / 8),  # all four rows in one column
        ("sigma_max_a <= 100", {"n": 300}, "too_rare", 1e-25),
    ],
)
def test_a_failure_is_reported_with_its_limit(few_draws, check, changes, outcome, limit):
    found = rare_rate(splitting_runs(check, 2, **COUNTS | changes))
    assert (found.outcome, found.rate, found.low) == (outcome, None, 0)
    assert found.limit <= found.high
    assert abs(np.log10(found.limit / limit)) < (4 if outcome == "too_rare" else 1)


def test_runs_that_die_out_count_as_zeros_until_most_do(tied):
    def with_dead(count):
        runs = {name: own[:30].copy() for name, own in tied.items()}
        for name, value in {"estimate": 0, "ending": Ending.DIED_OUT, "limit": 0.01}.items():
            runs[name][:count] = value
        return rare_rate(runs)

    assert with_dead(2).rate == pytest.approx(tied["estimate"][2:30].sum() / 30)
    assert [with_dead(count).outcome for count in (2, 10)] == ["estimated", "scattered"]
    assert with_dead(20)[:2] == with_dead(30)[:2] == ("died_out", None)
    assert with_dead(30).high >= 0.01


def test_levels_are_kept_only_where_a_smaller_delta_tightens_the_bound():
    runs = splitting_runs("sigma_min_a >= 6 * delta", 2, **COUNTS, delta=0.6)
    assert rare_rate(runs).outcome == "estimated"
    assert rare_rate(runs, delta=0.5).outcome == "needs_run"


def plan(**keys):
    return plan_experiment({"sampler": "splitting", "checks": ["lemma15.b"]} | keys, BUILT_IN)


@pytest.mark.parametrize(
    ("keys", "field", "reason"),
    [
        ({"kind": "recovery"}, "sampler", "Only the kind bounds"),
        ({"sampler": "subset"}, "sampler", "must be 'splitting'"),
        ({"checks": None}, "checks", "must be named"),
        ({"stop": {"check": "lemma15.b", "width": 0.1}}, "stop", "skewed"),
        ({"statistics": ["l_s"]}, "statistics", "mislead"),
        ({"checks": ["d >= 3"]}, "checks", "same rank"),
        ({"checks": ["l_s >= 0.5"], "parameters": {"latent_seed": 1}}, "checks", "latent_seed"),
        ({"parameters": {"n": 10**7}}, "sampler", "GiB"),
    ],
)
def test_refusals_give_the_reason(keys, field, reason):
    with pytest.raises(InputError, match=reason) as caught:
        plan(**keys)
    assert caught.value.field == field


def test_a_cell_is_named_by_its_check_and_the_tolerances_that_it_reads():
    planned = plan(checks=["lemma15.b", "l_s >= 0.5"], parameters={"delta": [0.1, 0.2]})
    assert [len(cell.points) for cell in planned.cells] == [1, 2, 1]
    assert planned.trials_total == 90
    assert plan(parameters={"delta_x": 0.3}).cells[0].cell.key == planned.cells[0].cell.key


def test_runs_stay_where_they_were(tied):
    """If this moves, raise the sampler's version: stored runs would no longer replay."""
    assert tied["estimate"][:2] == pytest.approx(
        [1.7968545963586e-05, 2.8067060212954e-05], rel=1e-9, abs=0
    )
