"""`solve` and `decay` through the API, the store and the scheduler."""

import math

import numpy as np
import pytest

import trifact
from tests.support.bench import bench_on
from tests.support.exact_rates import least_count_rate
from tests.support.rows import TINY
from trifact_service import ServiceError
from trifact_service.cli.trend_verbs import print_search


@trifact.kind
def coin(rng, *, n=100, scale=20.0, fragile=0):
    """`u >= exp(-n / scale)` fails at exactly that rate."""
    if n < fragile:
        raise ValueError("too small")
    return {"u": rng.random()}


COIN = {"for": "n", "between": [1, 1000], "check": "u >= exp(-n / scale)", "rate": 0.2}
SPEC = {"kind": "coin", "trials": 100, "parameters": {"scale": [10, 40]}, "solve": COIN}
LEMMA = {"check": "lemma9.both.a", "rate": 0.3}


@pytest.fixture(scope="module")
def coins(tmp_path_factory):
    with bench_on(f"sqlite:///{tmp_path_factory.mktemp('coins')}/test.db") as bench:
        bench.install(coin)
        yield bench


@pytest.fixture(scope="module")
def solved(coins):
    return coins.run(SPEC)


def rows_of(experiment, what="thresholds", **query):
    return list(experiment.records(what, **query))


def test_each_setting_gets_its_crossing(solved):
    rows, rates = rows_of(solved), solved.violation_rates()
    assert [row["parameters"]["scale"] for row in rows] == [10, 40]
    for row in rows:
        assert (row["status"], row["direction"]) == ("found", "falling")
        assert row["ci_low"] < row["parameters"]["scale"] * math.log(5) < row["ci_high"]
    assert rows_of(solved, scale=40) == rows[1:]
    assert set(rates["interval"]) == {"confidence-sequence"}
    assert rates["trials"].min() < rates["trials"].max() == 100
    assert (solved.status, solved.cells) == ("completed", len(rates))
    assert solved.trials_total == rates["trials"].sum() == sum(row["trials"] for row in rows)
    assert len(solved.trials()) == solved.trials_done


def test_the_command_line_prints_them(solved, capsys):
    print_search(solved)
    printed = capsys.readouterr().out
    assert all(row["interval_text"] in printed for row in rows_of(solved))


def test_batches_kills_and_cancels_change_nothing(solved, bench):
    bench.install(coin)
    bench.random.seed(7)
    experiment = bench.client.submit(SPEC)
    for turn in range(8):
        bench.step()
        if turn % 3 == 0:
            bench.restart()
        assert "not over" in rows_of(experiment)[0]["note"]
    assert "not finished" in rows_of(experiment.cancel())[0]["note"]
    experiment.resume()
    bench.finish()
    assert rows_of(experiment) == rows_of(solved)
    assert rows_of(experiment, "violation-rates") == rows_of(solved, "violation-rates")


def test_a_repeat_reuses_the_cells_and_an_extension_narrows(coins, solved):
    before = coins.trials_run
    again = coins.run(SPEC | {"parameters": {"scale": 40}})
    (row,) = rows_of(again)
    assert row == rows_of(solved)[1]
    assert coins.trials_run - before <= 5 * again.cells  # one audit of each
    again.extend(600)
    coins.finish()
    (finer,) = rows_of(again)
    assert finer["ci_high"] - finer["ci_low"] < 0.7 * (row["ci_high"] - row["ci_low"])


def test_a_lower_cap_holds_for_a_round_under_way(coins):
    experiment = coins.client.submit(SPEC | {"seed": 1, "parameters": {}}).extend(5)
    coins.finish()
    assert experiment.violation_rates()["trials"].max() == 5


def test_counting_without_rows_gives_the_same_answers(coins, solved, shared_bench):
    spec = SPEC | {"keep": 20, "parameters": {"scale": 10}}
    assert rows_of(coins.run(spec)) == rows_of(solved)[:1]
    solve = LEMMA | {"for": "delta", "between": [0.01, 0.99]}
    spec = {"trials": 40, "seed": 1, "parameters": TINY, "solve": solve}
    assert rows_of(shared_bench.run(spec | {"keep": 10})) == rows_of(shared_bench.run(spec))


def test_a_method_parameter_can_be_solved_for_where_it_has_effect(shared_bench):
    solve = {"for": "iterations", "between": [1, 40], "rate": 0.5}
    solve["check"] = "iterations + 0 * d_error_max_a >= 3"
    parameters = TINY | {"method": "paper"}
    spec = {"kind": "recovery", "trials": 10, "parameters": parameters, "solve": solve}
    outline = shared_bench.client.validate(spec)
    assert (outline["swept"], outline["cells"]) == (["iterations"], 5)
    with pytest.raises(ServiceError, match="iterations has no effect"):
        shared_bench.client.validate(spec | {"parameters": TINY})


def test_a_changed_import_moves_a_search_to_new_cells(tmp_path):
    spec = SPEC | {"trials": 20, "seed": 2, "parameters": {}}
    with bench_on(f"sqlite:///{tmp_path}/test.db") as bench:
        bench.install(coin)
        first = bench.run(spec)
        ((table,),) = bench.sql("SELECT DISTINCT table_name FROM series")
        bench.sql(f"UPDATE {table} SET u = 2")
        second = bench.run(spec)
        assert second.versions != first.versions
        assert (second.status, rows_of(second)) == ("completed", rows_of(first))


def test_it_says_why_there_is_no_answer(coins):
    spec = SPEC | {"trials": 40, "parameters": {"scale": 1e6, "fragile": [0, 2000]}}
    none, blank = rows_of(experiment := coins.run(spec))
    assert (none["status"], none["value"], blank["status"]) == ("none", None, "no-verdict")
    assert "No crossing in the range: the rate is above 0.2" in none["note"]
    bump = COIN | {"between": [0, 100], "check": "abs(n - 50) >= 10 + 0 * u"}
    (row,) = rows_of(several := coins.run(SPEC | {"trials": 40, "parameters": {}, "solve": bump}))
    assert [one["value"] for one in row["crossings"]] == [41, 60]
    assert (row["value"], row["note"][:22]) == (None, "More than one crossing")
    for each in (experiment, several):
        assert each.figure("thresholds").content().startswith(b"<?xml")


def test_a_crossing_beside_cells_that_fail_is_found(coins):
    step = COIN | {"check": "n + 0 * u >= 45"}
    spec = SPEC | {"trials": 40, "parameters": {"fragile": 40}, "solve": step}
    (row,) = rows_of(coins.run(spec))
    assert (row["value"], row["ci_low"]) == (45, 44)
    assert "No trial has a verdict at" in row["note"]


def test_solving_for_delta_reads_one_cell_and_agrees_with_the_quantile(shared_bench):
    solve = LEMMA | {"for": "delta", "between": [0.01, 0.99]}
    experiment = shared_bench.run({"trials": 200, "parameters": TINY, "solve": solve})
    (row,), (direct,) = rows_of(experiment), rows_of(experiment, "smallest-delta", share=0.7)
    assert (experiment.cells, row["trials"], len(experiment.trials())) == (1, 200, 200)
    assert row["ci_low"] < direct["delta"] < row["ci_high"]
    assert row["value"] == pytest.approx(direct["delta"], rel=0.03)


def test_followers_impossible_ends_and_shared_cells(shared_bench):
    parameters = {"k": 4, "s": 2, "m": "n", "delta": [0.4, 0.6]}
    solve = {"for": "n", "between": [1, "100 * k"]} | LEMMA
    experiment = shared_bench.run({"trials": 40, "parameters": parameters, "solve": solve})
    tight, loose = rows_of(experiment)
    assert tight["parameters"] == {"k": 4, "s": 2, "delta": 0.4}
    assert tight["value"] > loose["value"]
    assert rows_of(experiment, delta=0.6) == [loose]
    with pytest.raises(ServiceError, match="needs a new search"):
        experiment.thresholds(delta=0.5)
    rates = experiment.violation_rates()
    assert (rates["m"] == rates["n"]).all()
    assert experiment.figure("rates").content()
    table = b"".join(experiment.stream("export/rates", format="csv"))
    assert table.count(b"\n") == 1 + len(rates)
    assert b"lemma9.both.a &" in b"".join(experiment.stream("export/rates", format="latex"))
    solve = {"for": "s", "between": [1, 50], "check": "s_a + 0 * sigma_min_a <= 2", "rate": 0.5}
    (row,) = rows_of(shared_bench.run({"parameters": {"k": 4, "n": 20, "m": 20}, "solve": solve}))
    assert (row["between"], row["value"], row["direction"]) == ([1, 4], 3, "rising")


@pytest.mark.parametrize(
    ("change", "more", "reason"),
    [
        ({"for": "nn"}, {}, "solve.for: unknown parameter"),
        ({"fro": "n"}, {}, "solve.fro: unknown key"),
        ({"between": [5, 5]}, {}, "not a range"),
        ({"between": [5.5, 9]}, {}, "solve.between: n must be a whole number"),
        ({"for": "s", "between": [60, 90]}, {}, "no value makes a possible cell"),
        ({"for": "column_slack", "between": [0.1, 0.2]}, {}, "has no effect on lemma9"),
        ({"check": "lemma9"}, {}, "solve.check"),
        ({"rate": 1e-9}, {}, "splitting"),
        ({}, {"parameters": {"n": 5}}, "leave it out"),
        ({}, {"stop": {"check": "lemma15.a", "violations": 1}}, "cannot go with"),
    ],
)
def test_a_bad_search_is_refused_with_its_cause(shared_bench, change, more, reason):
    with pytest.raises(ServiceError, match=reason):
        shared_bench.client.submit(
            {"solve": LEMMA | {"for": "n", "between": [9, 99]} | change} | more
        )


def test_decay_measures_a_known_constant_and_names_a_wrong_power(coins):
    parameters = {"n": [15, 30, 45], "scale": [10, 14]}
    spec = {"kind": "coin", "trials": 1500, "parameters": parameters, "checks": [COIN["check"]]}
    experiment = coins.run(spec)
    (right,) = rows_of(experiment, "decay", exponent="2 * n / scale")
    assert (right["fit"], right["ci_low"] < 0.5 < right["ci_high"]) == ("good", True)
    (wrong,) = rows_of(experiment, "decay", exponent="n / scale**4")
    assert (wrong["fit"], wrong["power"]["parameter"]) == ("poor", "scale")
    assert wrong["power"]["ci_low"] < 3 < wrong["power"]["ci_high"]
    with pytest.raises(ServiceError, match="no printed exponent"):
        experiment.decay()


def test_decay_of_one_cell_ranges_over_delta(shared_bench):
    experiment = shared_bench.run(
        {"trials": 1000, "parameters": TINY, "checks": ["lemma9.lower.a"]}
    )
    (row,) = rows_of(experiment, "decay")
    assert row["exponent"].startswith("delta ** 2")
    assert 0 < row["ci_low"] < row["constant"] < row["ci_high"]
    assert len({point["parameters"]["delta"] for point in row["points"] if point["used"]}) > 3
    assert b"Decay of the failure rate" in experiment.figure("decay").content()


def test_splitting_finds_a_rare_level_and_its_decay(shared_bench):
    solve = {"for": "delta", "between": [0.3, 0.99], "check": "lemma9.lower.a", "rate": 1e-6}
    parameters = {"n": 80, "m": 20, "k": 4, "s": 1, "amp_max": 1}
    spec = {"sampler": "splitting", "trials": 8, "parameters": parameters, "solve": solve}
    experiment = shared_bench.run(spec)
    (row,), (decay,) = rows_of(experiment), rows_of(experiment, "decay")
    assert least_count_rate(80, 4, row["ci_low"]) > 1e-6 > least_count_rate(80, 4, row["ci_high"])
    assert row["ci_high"] - row["ci_low"] < 0.15
    used = [point for point in decay["points"] if point["used"]]
    exact = [math.log(least_count_rate(80, 4, point["parameters"]["delta"])) for point in used]
    slope = np.polyfit([point["exponent"] for point in used], exact, 1)[0]
    assert decay["constant"] == pytest.approx(-slope, rel=0.15)
