from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from tests.support.built_in import select_one
from trifact.kinds.paper_specs import SPECS
from trifact_service.report.contents import WRONG_BOUNDS
from trifact_service.report.writer import _twin_rows
from trifact_service.results.tightness import tightness_rows
from trifact_service.results.view import Archive


def promises(rows):
    assert list(rows["informative"]) == list(rows["promise"].isin(["kept", "broken"]))
    return list(rows["promise"])


def test_a_constant_that_is_only_loosely_limited_proves_nothing(shared_bench):
    rows = shared_bench.run({"trials": 40}).tightness(["lemma15.a", "lemma15.b", "lemma13.both.a"])
    assert rows["probability"][0] > 0 > rows["probability"][1]
    assert promises(rows) == ["unknown", "empty", "unknown"]
    assert rows[["c_max", "c_max_overall"]].iloc[2].isna().all()


def test_the_constant_is_limited_by_every_cell_and_by_lemma_9_together(sweep):
    rates = sweep.violation_rates(["lemma9.both", "lemma15.b"])
    rates = rates[rates["violations"] > 0]
    rows = np.where(rates["check"].str.endswith("a"), 60, rates["m"])
    exponent = rates["delta"] ** 2 * (4.75 / 3) * rows / (6 * 2.25)
    low = stats.beta.ppf(0.025 / (8 * 3), rates["violations"], 301 - rates["violations"])
    for filters in ({}, {"m": 40}):
        found = sweep.tightness("lemma15.b", **filters)["c_max_overall"]
        np.testing.assert_allclose(found, (np.log(6 / low) / exponent).min())
    assert found[0] > sweep.tightness(["lemma9.both", "lemma15.b"])["c_max"].min()


def test_promises_at_a_given_constant(sweep):
    found = [
        promises(sweep.tightness("lemma15.b", m=40, s=2, delta=0.1, constant=constant))
        for constant in (1.6, 40, 1e4)
    ]
    assert found == [["empty"], ["kept"], ["broken"]]


def test_no_violation_keeps_no_promise_that_is_too_small_to_see(sweep):
    rows = sweep.tightness("lemma17.a", m=200, s=2, delta=0.1, constant=1e3)
    assert (rows["rate"][0], promises(rows)) == (0, ["unknown"])


def test_a_probability_without_a_constant_is_judged_as_it_stands(shared_bench, sweep):
    view = Archive(shared_bench.database, shared_bench.installed).view(sweep.id)
    view = view.where(m=[40], s=[2], delta=[0.1])
    check = select_one("bounds", "lemma15.b")
    rate = sweep.violation_rates(check.id, m=40, s=2, delta=0.1)["rate"][0]
    for failure, promise in {1.5: "empty", 0.99: "kept", rate: "unknown", 1e-4: "broken"}.items():
        checks = [replace(check, failure=str(failure), constant_from="")]
        (row,) = tightness_rows(view, list(view.targets()), checks, None)
        assert (row["promise"], row["c_max_overall"]) == (promise, None)
        assert row["probability"] == pytest.approx(1 - failure)


def test_an_extended_run_limits_the_constant_by_its_confidence_sequence(shared_bench):
    spec = {"parameters": {"n": 300, "m": 300, "k": 3, "s": 1, "delta": 0.2}, "checks": ["lemma9"]}
    extended = shared_bench.run(spec | {"trials": 50})
    extended.extend(100)
    shared_bench.finish()
    planned = shared_bench.run(spec | {"trials": 100, "name": "planned"})
    wide, narrow = (run.tightness("lemma9.both.a").iloc[0] for run in (extended, planned))
    assert wide["rate"] == narrow["rate"]
    assert wide["c_max_overall"] > narrow["c_max_overall"]


def test_lemma_14s_promise_is_broken_and_its_twins_is_not(shared_bench):
    (item,) = (item for item in WRONG_BOUNDS if item.check.startswith("lemma14"))
    experiment = shared_bench.run(SPECS[item.spec] | {"trials": 100})
    assert [row["promise"] for row in _twin_rows(experiment, item)] == ["broken", "empty"]
    # At this Δ, Lemma 9 fails too, so a small C could account for the violations.
    rows = experiment.tightness(item.check, delta=0.02)
    assert rows["rate"][0] > 0.7
    assert promises(rows) == ["empty"]
