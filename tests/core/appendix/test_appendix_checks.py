from functools import cache

import numpy as np
import pytest
from scipy import stats

from tests.core import literal_bounds
from tests.core.appendix.appendix_formulas import transcribe
from tests.support.built_in import KINDS, cell_of, numbers, select_checks
from trifact.inference.promises import printed_failure
from trifact.kinds.built_in import BUILT_IN
from trifact.kinds.statements import STATEMENTS
from trifact.study.trials import run_trials
from trifact_service.results.descriptions import describe_statements

CHECKS = {id: check for kind in KINDS.values() for id, check in kind.checks.items()}
APPENDIX = {id: check for id, check in CHECKS.items() if not check.is_default}


@cache
def columns(kind, measure, count, **setting):
    cell, own = cell_of(kind, 0, setting), KINDS[kind].measures[measure]
    block = run_trials(KINDS[kind], own, cell, 0, count)
    assert not block.errors
    return block.columns(own)


def scope_for(id, count, at=(), **setting):
    kind = next(name for name, kind in KINDS.items() if id in kind.checks)
    measures = KINDS[kind].measures_for(CHECKS[id].statistics)
    stored = (columns(kind, measure.name, count, **setting) for measure in measures)
    return CHECKS[id].scope(numbers(cell_of(kind, 0, setting), at), *stored)


def counts(id, count, at=(), **setting):
    verdicts = CHECKS[id].verdicts(scope_for(id, count, at, **setting))
    return {name: int((flags * np.ones(count)).sum()) for name, flags in verdicts._asdict().items()}


@pytest.mark.parametrize("seed", range(3))
def test_every_formula_and_probability_equals_a_second_transcription(seed):
    rng = np.random.default_rng(seed)
    values = {name: rng.uniform(0.5, 2) for kind in KINDS.values() for name in kind.statistics}
    values |= {"n": 700.0, "m": 1100.0, "k": 90.0, "rank_s": 70.0, "s_a": 3.0, "s_b": 4.0}
    values |= {"amp_min_a": 0.7, "amp_max_a": 1.3, "amp_min_b": 2.0, "amp_max_b": 5.0}
    values |= {"l_s": 0.9, "u_s": 1.2, "mean_a": 0.8, "mean_b": 3.0, "rows": 20, "iterations": 7}
    small = "delta delta_x delta_y delta_n eta count_slack column_slack coherence_s C"
    values |= {name: rng.uniform(0.01, 0.2) for name in small.split()}
    for side in "ab":  # Eq. 184 peaks below, between and above the limits
        values |= {f"isometry_low_{side}": 0.3, f"isometry_high_{side}": 0.7}
        values |= {f"isometry_order_{side}": 2, f"isometry_shift_{side}": 0.15 + 0.2 * seed}
    constants = literal_bounds.transcribe(values)[0]
    wanted = transcribe(values, constants, "a") | transcribe(values, constants, "b")
    assert wanted.keys() == APPENDIX.keys()
    for id, (claims, failure) in wanted.items():
        check = APPENDIX[id]
        scope = check.scope(values)
        for claim, (observed, relation, bound) in zip(check.claims, claims, strict=True):
            assert claim.outcome(scope)[:2] == pytest.approx((observed, bound), rel=1e-9, abs=0), id
            assert claim.at_most == (relation == "<"), id
        found = scope.evaluate(check.failure) if check.failure else 0
        assert found == pytest.approx(failure or 0, rel=1e-9, abs=0), id


def test_every_numbered_statement_has_a_check_or_a_reason():
    numbered = {
        "Assumption": [1, 2, 3, 4, 36],
        "Definition": [5, 6, 7, 8, 22, 23, 24, 25, 26, 35, 40],
        "Corollary": [10, 12],
        "Theorem": [19, 20, 21, 28, 33],
    }
    forms = {number: form for form, own in numbered.items() for number in own}
    wanted = [f"{forms.get(number, 'Lemma')} {number}" for number in range(1, 49)]
    entries = describe_statements(BUILT_IN)
    assert [entry["name"] for entry in entries] == wanted + [f"Algorithm {i}" for i in range(1, 5)]
    assert all(bool(entry["checks"]) != bool(entry["reason"]) for entry in entries)
    prefixes = {id.partition(".")[0] for id in CHECKS}
    assert prefixes - {statement.prefix for statement in STATEMENTS} == {"entries", "recovery"}
    unchecked = [s.number for s in STATEMENTS if s.reason and s.form in ("Lemma", "Theorem")]
    assert unchecked == [27, 29, 30]


SMALL = {"n": 200, "m": 150, "k": 12, "s": 2}
NEAR = {"n": 20_000, "m": 20_000, "k": 6, "s": 1, "perturbation": 0, "amp_max": 1.0}


@pytest.mark.parametrize(
    "setting",
    [
        {"method": "auto"},
        {"method": "paper", "iterations": 1},
        {"method": "paper", "init": "perturbed", "rank": 5},
        {"method": "paper", "iterations": 2, "n": 5, "support": "bernoulli"},
        {"method": "paper", "iterations": 2, "atom_skew": 1, "condition": 1e4},
        {"method": "theorem19", "iterations": 1, "init_error": 0.5},
        {"method": "theorem19", "iterations": 1, **NEAR},
    ],
)
def test_what_is_always_true_never_fails_within_its_conditions(setting):
    certain = ["theorem33.error", "lemma34", "lemma42", "lemma43.a.corrected"]
    for check in select_checks("recovery", certain):
        found = counts(check.id, 2, **SMALL | setting)
        assert found["violations_in_conditions"] == found["errors"] == 0, check.id
        assert found["conditions_met"] == 2 or not NEAR.items() <= setting.items(), check.id


@pytest.mark.parametrize("setting", [{}, {"signs": "positive"}, {"condition": 1e10}, {"n": 3}])
def test_lemma_41_holds_in_every_trial_though_it_is_attained(setting):
    for side in "ab":
        found = counts(f"lemma41.both.{side}", 10, **SMALL | setting)
        assert (found["violations"], found["undefined"], found["errors"]) == (0, 0, 0)


@pytest.mark.parametrize(
    ("id", "setting", "violations"),
    [
        ("lemma39.a", {"values": "gaussian"}, 0),
        ("lemma39.a", {"support": "bernoulli"}, 3),  # its rows have another second moment
        ("theorem28.deviation.a", {"support": "bernoulli", "atom_skew": 1}, 0),
    ],
)
def test_many_rows_with_a_mean_tell_the_second_moment(id, setting, violations):
    found = counts(id, 3, {"delta": 0.05}, n=10**5, m=50, k=6, s=2, signs="positive", **setting)
    assert (found["violations"], found["undefined"], found["errors"]) == (violations, 0, 0)


def test_theorem_28_has_no_value_for_unbounded_rows():
    assert counts("theorem28.norm.a", 3, **SMALL, values="gaussian")["undefined"] == 3


@pytest.mark.parametrize(
    ("id", "at", "setting"),
    [
        ("lemma43.a", {}, SMALL | {"method": "paper", "iterations": 1}),
        ("lemma45.support.a", {}, {"n": 5000, "m": 100, "k": 40, "s": 2}),
        ("lemma45.coefficients.a", {}, {"n": 20_000, "m": 2000, "k": 20}),
        ("lemma38.a", {"delta_n": 0.5}, {"n": 100, "m": 20, "k": 10, "s": 1, "rank": 1}),
        ("lemma48.a", {}, SMALL | {"amp_min_a": 1e-7, "amp_max_a": 1.1e-7, "s": 2, "k": 20}),
    ],
)
def test_a_wrong_statement_fails_where_its_twin_does_not(id, at, setting):
    assert counts(id, 3, at, **setting)["violations_in_conditions"] == 3
    assert counts(f"{id}.corrected", 3, at, **setting)["violations"] == 0


def test_lemma_32_promises_too_much_for_a_large_delta():
    at, setting = {"count_slack": 18.5}, {"n": 5, "m": 5, "k": 50, "s": 1}
    one_column = stats.binom.sf(1, 5, 1 / 50)  # P(2 or more), and 2 > 19.5 · 0.1
    printed, corrected = (
        printed_failure(CHECKS[id], scope_for(id, 1, at, **setting), 1)
        for id in ("lemma32.both.a", "lemma32.both.a.corrected")
    )
    exact = 1 - np.prod(1 - np.arange(5) / 50)  # the birthday problem
    assert printed < exact / 5 < 50 * one_column < corrected
    found = counts("lemma32.both.a", 400, at, **setting)["violations"]
    assert stats.binomtest(found, 400, exact).pvalue > 1e-3


def test_lemma_37_promises_too_much_for_many_neighbours():
    # Rows {p, a} and {p, b}. A neighbour has p, or else both a and b, which leaves it connected to
    # none of those that have p but neither a nor b.
    k, N = 1536 * 2**3, 600
    odd, plain = 1 / k, (k - 3) / k
    exact = stats.binom.pmf(10, N, odd) * (plain / (1 - odd)) ** (N - 10)
    assert 1 - 10 * (N - 10) / (N * (N - 1) / 2) < 62 / 64
    printed, corrected = (
        printed_failure(check, check.scope({"unique_pairs_a": 1, "unique_neighbours_a": N}), 1)
        for check in (CHECKS["lemma37.unique.a"], CHECKS["lemma37.unique.a.corrected"])
    )
    assert printed * 1e10 < exact < corrected


@pytest.mark.parametrize(
    ("id", "name", "bound"),
    [
        ("theorem33.isometry.a", "double_isometry", lambda _: 0.2),
        ("lemma43.a", "estimate_isometry", lambda d: d + 0.4 * np.sqrt(1 - d) - 0.04),
        ("lemma43.a.corrected", "estimate_isometry", lambda d: d + 0.2 * np.sqrt(2 + 2 * d) + 0.02),
    ],
)
def test_a_verdict_from_limits_is_that_of_every_value_between_them(id, name, bound):
    rng = np.random.default_rng(0)
    (low, true, high), (own_low, own, own_high) = np.sort(rng.random((2, 3, 20_000)), axis=1)
    own_low[:100] = bound(high[:100]) * (1 + 1e-10)  # within a claim's allowance for rounding
    own[:100] = own_high[:100] = 5
    values = {"isometry_low_a": low, "isometry_high_a": high, "isometry_order_a": 2}
    values |= {f"{name}_low_a": own_low, f"{name}_high_a": own_high, "isometry_shift_a": 0.1}
    verdicts, fails = CHECKS[id].verdicts(CHECKS[id].scope(values)), own > bound(true)
    held = ~(verdicts.violations | verdicts.undefined | verdicts.errors)
    assert fails[verdicts.violations].all()
    assert not fails[held].any()
    assert min(held.sum(), verdicts.violations.sum(), verdicts.undefined.sum()) > 50
