"""The search for a crossing and the fit of a decay, on answers that are known in closed form."""

import numpy as np
import pytest
from scipy.special import expit

from tests.support import known_decays
from tests.support.known_crossings import CASES, UNIT, Case, covers, grid_trials, search, trials_of
from tests.support.known_decays import DESIGNS, fitted
from trifact.inference.exponents import printed_form
from trifact.inference.probes import Survey, counted_probe
from trifact.inference.search_outcome import crossings
from trifact.inference.spans import Span
from trifact.kinds.built_in import BUILT_IN


@pytest.mark.parametrize("name", CASES)
def test_the_interval_of_a_search_covers_the_crossing(name):
    case = CASES[name]
    runs = [search(case, seed) for seed in range(20)]
    assert sum(covers(case, outcome, found) for outcome, found, _ in runs) >= 17
    assert all(probe.trials <= case.cap for *_, survey in runs for probe in survey.probes.values())
    for outcome, found, _ in runs:
        assert outcome != "found" or found[0].ci_low <= found[0].value <= found[0].ci_high


def test_a_search_takes_a_fifth_of_an_even_grids_trials():
    case = CASES["normal tail in n"]
    runs = [search(case, seed) for seed in range(10)]
    width = np.mean([one.ci_high - one.ci_low for _, (one,), _ in runs])
    assert np.mean([trials_of(survey) for *_, survey in runs]) < grid_trials(case, width) / 5
    assert np.mean([one.value for _, (one,), _ in runs]) == pytest.approx(case.crossing, rel=0.02)


@pytest.mark.parametrize(
    ("rate", "direction"), [(np.less, "falling"), (np.greater_equal, "rising")]
)
def test_a_whole_step_is_found_exactly(rate, direction):
    case = Case(lambda n: float(rate(n, 7919)), Span(1, 10**6, True), 0.05, 7919, 200)
    assert search(case, 0)[:2] == ("found", [(7919, 7918, 7919, direction)])


def test_a_step_near_zero_is_found_to_its_own_scale():
    _, (one,), _ = search(Case(lambda x: float(x > 3e-8), UNIT, 0.5, 3e-8, 50), 0)
    assert one.ci_low <= 3e-8 < one.ci_high < 1.001 * one.ci_low


def test_no_crossing_several_and_doubt_are_told_apart():
    def outcome(rate, cap=2000):
        return search(Case(rate, UNIT, 0.1, 0, cap), 0)

    assert outcome(lambda x: 0.5)[0] == outcome(lambda x: 0.01 * x)[0] == "none"
    assert outcome(lambda x: 0.1)[0] == "uncertain"
    status, (rise, fall), _ = outcome(lambda x: 0.9 * (0.3 < x < 0.45))
    assert (status, rise.direction, fall.direction) == ("several", "rising", "falling")
    assert (rise.value, fall.value) == pytest.approx((0.3, 0.45), abs=1e-4)
    # Twenty trials can never show a rate below 0.1, but still place the crossing.
    status, (one,), _ = outcome(lambda x: expit(200 * (0.6 - x)), cap=20)
    assert (status, one.ci_high) == ("uncertain", None)
    assert one.ci_low < one.value == pytest.approx(0.611, abs=0.02)


@pytest.mark.parametrize(
    ("past", "end", "retried"),
    [((1000, 75), 0.7, False), ((125, 1), 0.5, False), ((500, 28), 0.7, True)],
)
def test_a_lucky_verdict_does_not_end_the_interval(past, end, retried):
    counts = {0.0: (1000, 900), 0.4: (1000, 150), 0.5: past, 0.6: (1000, 85), 0.7: (1000, 50)}
    survey = Survey({x: counted_probe(*count) for x, count in counts.items()}, 0.1, 1000)
    outcome, (one,) = crossings(survey, UNIT)
    assert (outcome, one.ci_low, one.ci_high) == ("found", 0.4, end)
    assert survey.needs_trials(0.5) == retried


@pytest.mark.parametrize("runs", [None, 30])
@pytest.mark.parametrize("name", ["a sweep of n", "a range of Δ in one cell"])
def test_the_interval_of_a_decay_covers_its_constant(name, runs):
    fits = [fitted(DESIGNS[name], seed, runs=runs) for seed in range(20)]
    assert sum(map(known_decays.covers, fits)) >= 17
    assert not any(fit.is_poor for fit in fits)
    assert max(fit.ci_high - fit.ci_low for fit in fits) < 0.2 * known_decays.C


def test_a_poor_fit_names_the_wrong_power():
    decay = fitted(DESIGNS["Δ, k and s together"], 0, true_power=0.5)
    assert decay.is_poor
    assert decay.power[:3] == ("s", "exponent", pytest.approx(-0.5, abs=0.03))


def test_every_printed_form_is_taken_apart_faithfully():
    kind = BUILT_IN.kind("bounds")
    numbers = kind.numbers(kind.cell(0, {"n": 900, "m": 700}), {"delta": 0.3})
    for id in ("lemma9.lower.a", "lemma15.b", "corollary10"):
        check = kind.checks[id]
        form, scope = printed_form(check, kind.checks), check.scope(numbers, {"C": 300.0})
        factor, exponent = form.at(scope)
        assert np.log(factor) - 300 * exponent == pytest.approx(np.log(scope.evaluate(form.text)))
