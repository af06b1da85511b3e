"""Past `keep`, the workers count. Whatever they count, a stored run of the same spec agrees."""

import shutil
import warnings
from collections import Counter
from types import SimpleNamespace

import pytest

import trifact
from tests.support.bench import anywhere, bench_on
from tests.support.rows import TINY
from trifact.study.counting import GIVE_UP_AFTER, KEPT_VIOLATIONS
from trifact_service import InvalidRequest

SPEC = {
    "trials": 400,
    "parameters": TINY | {"m": [40, 50], "delta": [0.3, 0.5]},
    "checks": ["lemma9.both.a", "lemma15.b"],
}
RARE = {"trials": 600, "parameters": TINY | {"delta": 0.5}, "checks": ["lemma9.both.a"]}
pytestmark = pytest.mark.filterwarnings("ignore:This uses the first")


@pytest.fixture
def local(tmp_path):
    with bench_on(f"sqlite:///{tmp_path}/test.db") as bench:
        yield bench


@trifact.kind
def flaky(rng, *, share=0.1):
    value = rng.random()
    if value < share:
        raise ValueError("too small")
    return {"value": value}


def assert_same_counts(bench, spec, keep):
    counted = bench.run(spec | {"keep": keep})
    rows = bench.sql("SELECT max(stored) FROM series")[0][0]
    stored = bench.run(spec)
    assert rows <= keep
    for field in ("status", "trials_done", "trials_total", "errors"):
        assert getattr(counted, field) == getattr(stored, field)
    assert counted.violation_rates().equals(stored.violation_rates())
    return counted, stored


@pytest.mark.parametrize("keep", [0, 37])
def test_counts_equal_a_stored_runs(bench, keep):
    counted, _ = assert_same_counts(bench, SPEC, keep)
    assert counted.violation_rates()["violations"].between(1, 399).any()


@pytest.mark.parametrize("rule", [{"violations": 25}, {"width": 0.25}, {"threshold": 0.9}])
def test_a_rule_stops_at_the_same_trial(local, rule):
    stop = {"check": "lemma9.both.a", "delta": 0.3} | rule
    counted, _ = assert_same_counts(local, SPEC | {"stop": stop}, 5)
    assert counted.violation_rates()["trials"].between(6, 399).all()


def test_errors_are_counted_with_their_causes_and_a_hopeless_cell_is_given_up(local):
    local.install(flaky)
    spec = {"kind": "flaky", "trials": 300, "parameters": {"share": [0.1, 1]}}
    counted, stored = assert_same_counts(local, spec | {"checks": ["value <= 0.9"]}, 3)
    assert counted.violation_rates()["trials"].tolist() == [300, GIVE_UP_AFTER]
    kept, every = (list(run.records("errors", cell=0)) for run in (counted, stored))
    assert len(kept) >= 20
    assert kept == every[: len(kept)]


def test_counts_survive_restarts_and_batches_that_come_twice_cut_differently(local):
    counted = local.client.submit(SPEC | {"keep": 10})
    for step in range(40):
        local.step()
        if step % 3 == 0 and local.in_flight:
            local.backlog.repeat(counted.id, local.random.choice(local.in_flight).pieces)
        if step in (7, 19):
            local.restart()
    local.finish()
    counted.extend(500)
    local.finish()
    assert counted.violation_rates()[["trials", "violations"]].equals(
        local.run(SPEC | {"trials": 500}).violation_rates()[["trials", "violations"]]
    )


def test_counting_is_sent_only_after_the_rows(local):
    local.client.submit(SPEC | {"keep": 50})
    local.recorder.read_requests()
    batches = iter(lambda: local.backlog.next_batch(anywhere, Counter()), None)
    counts = [bool(piece.job.counting) for batch in batches for piece in batch.pieces]
    assert counts == sorted(counts)
    assert len(set(counts)) == 2


def test_the_first_violations_past_the_rows_are_listed_and_replay(local):
    counted, stored = assert_same_counts(local, RARE, 2)
    kept, every = (run.trials(violated="lemma9.both.a") for run in (counted, stored))
    assert (kept["index"] >= 2).sum() == KEPT_VIOLATIONS < len(every)
    assert kept.drop(columns="violated").equals(every.drop(columns="violated")[: len(kept)])
    with pytest.warns(UserWarning, match="worse ones may be among the rest"):
        worst = list(counted.records("counterexamples", check="lemma9.both.a"))
    assert sorted(row["index"] for row in worst) == kept["index"].tolist()
    replayed = counted.replay(0, int(kept["index"].iloc[-1]))
    assert replayed["matches"] is None
    assert replayed["statistics"]["sigma_min_a"] == kept["sigma_min_a"].iloc[-1]


def test_a_question_that_needs_rows_says_that_it_used_the_first(local):
    counted = local.run(SPEC | {"keep": 30})
    path = f"/v1/experiments/{counted.id}/violation-rates"
    assert local.client.transport.json("GET", path)["note"] is None
    for ask in (counted.summary, counted.tightness, counted.trials, counted.smallest_delta):
        with pytest.warns(UserWarning, match="the first 30 trials"):
            ask()
    for _ in range(2):  # the second answer is remembered
        with pytest.warns(UserWarning, match="the first 30 trials"):
            rates = counted.violation_rates("lemma9.both.a", delta=[0.3, 0.4], m=40)
        assert rates["trials"].tolist() == [400, 30]


def test_an_export_has_the_note_of_its_last_rows(local, monkeypatch):
    monkeypatch.setattr("trifact_service.results.export._ROWS_PER_CHUNK", 1)
    counted = local.run(SPEC | {"keep": 30})
    with pytest.warns(UserWarning, match="the first 30 trials"):
        list(counted.stream("export/rates", check="lemma9.both.a", delta=[0.3, 0.4], m=40))
    with warnings.catch_warnings(action="error"):
        list(counted.stream("export/rates"))


@pytest.mark.parametrize("more", [{}, {"keep": 20}])
def test_a_spec_that_is_submitted_again_is_neither_run_nor_counted_again(bench, more):
    first, trials_run = bench.run(SPEC | more), bench.trials_run
    again = bench.client.submit(SPEC | more)
    bench.recorder.read_requests()
    assert (again.refresh().status, bench.trials_run) == ("completed", trials_run)
    assert again.violation_rates().equals(first.violation_rates())
    for change in ({"trials": 100}, {"parameters": SPEC["parameters"] | {"delta": 0.4}}):
        other = bench.run(SPEC | more | change)
        fresh = bench.run(SPEC | change | {"keep": 0}).violation_rates()
        assert other.violation_rates().equals(fresh)


def test_a_run_that_cannot_fit_on_the_disk_is_refused(local, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10**7))
    with pytest.raises(InvalidRequest, match="`keep"):
        local.client.submit({"trials": 10**5})
    with pytest.raises(InvalidRequest, match="`keep"):
        local.run(SPEC | {"trials": 2}).extend(10**5)
    assert local.client.submit({"trials": 10**9, "keep": 100}).status == "queued"


def test_the_expected_space_is_near_what_is_taken(local):
    def size():
        return local.sql("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")

    spec, before = RARE | {"trials": 3000}, size()[0][0]
    expected = local.client.validate(spec)["expected_bytes"]
    local.run(spec)
    assert size()[0][0] - before == pytest.approx(expected, rel=0.3)
    assert local.client.validate(spec)["expected_seconds"] == 0
