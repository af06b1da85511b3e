"""`sampler: splitting` through the real API and store."""

from urllib.parse import parse_qsl

import numpy as np
import pandas as pd
import pytest

from tests.support.bench import bench_on
from tests.support.exact_rates import least_count_rate
from trifact.kinds.paper_specs import SPECS
from trifact_service.cli.outcome import print_outcome
from trifact_service.cli.printing import print_rates
from trifact_service.common.formatting import number_text, setting_text
from trifact_service.common.problems import InvalidRequest
from trifact_service.report.tail import TAIL_SPEC, tail_of
from trifact_service.web.templating import render

SETTING = {"n": 120, "m": 20, "k": 4, "s": 1, "amp_max": 1}
LOWER, UPPER = "lemma9.lower.a", "lemma9.upper.a"
SPEC = {
    "sampler": "splitting",
    "trials": 6,
    "parameters": SETTING | {"delta": [0.4, 0.7]},
    "checks": [LOWER, UPPER],
}


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with bench_on(f"sqlite:///{tmp_path_factory.mktemp('rare')}/rare.db") as bench:
        yield bench


@pytest.fixture(scope="module")
def rare(shared):
    return shared.run(SPEC)


def test_each_check_and_delta_has_one_row_and_runs_of_its_own(rare):
    rows = list(rare.records("violation-rates"))
    assert [(r["cell"], r["check"], r["parameters"]["delta"]) for r in rows] == [
        (0, LOWER, 0.4),
        (1, UPPER, 0.4),
        (2, LOWER, 0.7),
        (3, UPPER, 0.7),
    ]
    assert {(r["interval"], r["outcome"], r["trials"]) for r in rows} == {
        ("splitting", "estimated", 6)
    }
    for row in rows[::2]:
        exact = least_count_rate(120, 4, row["parameters"]["delta"])
        assert row["rate"] == pytest.approx(exact, rel=0.5)
        assert row["ci_low"] < row["rate"] < row["ci_high"]


def test_a_smaller_delta_is_answered_and_anything_else_needs_a_run(rare):
    between, beyond = rare.records("violation-rates", check=LOWER, delta=[0.6, 0.8])
    assert between["cell"] == 2
    assert between["rate"] == pytest.approx(least_count_rate(120, 4, 0.6), rel=0.5)
    (other,) = rare.records("violation-rates", check="lemma15.a", delta=0.4)
    for row in (beyond, other):
        assert (row["rate"], row["ci_high"], row["outcome"]) == (None, None, "needs_run")
        assert "new run" in row["note"]


def test_a_rare_violation_is_listed_replayed_and_downloaded(rare, tmp_path):
    listed = rare.trials(violated=LOWER, delta=0.7)
    assert list(listed["cell"]) == [2] * 6
    assert {tuple(ids) for ids in listed["violated"]} == {(LOWER,)}
    assert rare.save_trial(2, 3, tmp_path / "t.npz") == "matches"
    saved = np.load(tmp_path / "t.npz")
    least = np.linalg.svd(saved["A"], compute_uv=False)[-1]
    assert least == pytest.approx(listed["observed"][3])
    assert least == pytest.approx(saved["sigma_min_a"])
    assert least**2 < 0.3 * 120 / 4
    assert ((saved["A"] != 0).sum(axis=1) == 1).all()


def test_runs_are_reused_and_extended(shared, rare):
    before = shared.trials_run
    spec = SPEC | {"trials": 7, "checks": [LOWER], "parameters": SETTING | {"delta": 0.4}}
    assert list(shared.run(spec).violation_rates()["trials"]) == [7]
    assert shared.trials_run == before + 1


def test_counterexamples_and_exports_hold_only_the_runs_of_their_check(rare, tmp_path):
    worst = rare.counterexamples(UPPER, delta=0.7)
    assert set(worst["cell"]) == {3}
    assert (worst["observed"] > worst["bound"]).all()
    rare.export("trials", tmp_path / "t.csv", violated=UPPER)
    runs = pd.read_csv(tmp_path / "t.csv")
    assert (set(runs["check"]), set(runs["delta"]), len(runs)) == ({UPPER}, {0.4, 0.7}, 12)
    rare.export("rates", tmp_path / "r.csv", delta=[0.7, 0.8])
    rates = pd.read_csv(tmp_path / "r.csv")
    assert list(rates["outcome"]) == ["estimated"] * 2 + ["needs_run"] * 2
    assert rates["rate"][1] == pytest.approx(runs["estimate"][runs["cell"] == 3].mean())
    table = b"".join(rare.stream("export/rates", format="latex")).decode()
    assert "splitting" in table
    assert "Clopper" not in table


def test_a_rare_rate_of_either_tail_tightens_the_constant(rare):
    rows = rare.tightness("lemma9.both.a")
    low = rare.violation_rates(UPPER, delta=0.7)["ci_low"][0]
    assert rows["c_max"][1] == pytest.approx(np.log(4 / low) / (0.7**2 * 120 / 4), rel=0.02)
    assert rows["c_max"][1] <= rows["c_max_overall"][0] < rows["c_max"][0]


def test_the_curve_ends_at_the_last_aim_and_the_terminal_says_what_is_missing(rare, capsys):
    curve = rare.curve(LOWER)
    assert (curve["delta"].max(), curve["rate"].isna().sum()) == (0.7, 0)
    assert b"<svg" in rare.figure("rates", delta=[0.5, 0.7, 0.9]).content()
    print_outcome(rare)
    print_rates(list(rare.records("violation-rates", delta=0.9)))
    printed = capsys.readouterr().out
    assert f"{curve['rate'].iloc[-1]:.3g}" in printed
    assert "[1] This needs a new run" in printed


@pytest.mark.parametrize("what", ["smallest-delta", "figures/bound", "summary?statistic=l_s"])
def test_answers_that_need_plain_trials_say_so(rare, what):
    path, _, query = what.partition("?")
    with pytest.raises(InvalidRequest, match="without `sampler`"):
        list(rare.stream(path, **dict(parse_qsl(query))))


def test_the_reports_tail_states_the_least_constant_of_its_cells(shared):
    small = {"n": 120, "k": 4, "s": [1, 2], "delta": [0.8, 0.6]}
    tail = tail_of(shared.run(SPECS[TAIL_SPEC] | {"trials": 2, "parameters": small}))
    assert [row["parameters"]["s"] for row in tail.rows] == [1, 2]
    assert min(row["c_max"] for row in tail.rows) <= tail.constant < 5
    page = render("report_tail.html", tail=tail, setting_text=setting_text, number_text=number_text)
    assert f"can claim no C above {tail.constant:.2g}" in page
    assert page.count("<img") == 2
