"""Plug-ins through the real API, store and scheduler, with trials run in this process."""

import json
import math
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import trifact
from tests.support.bench import bench_on
from tests.support.rows import TINY, assert_undisturbed
from trifact.study.counting import GIVE_UP_AFTER
from trifact_service import Conflict, InvalidRequest

EXAMPLES = Path(__file__).parents[2] / "examples"
SPEC = {"trials": 60, "parameters": TINY | {"m": [40, 50]}, "checks": ["lemma15.b"]}
RECOVERY = {"kind": "recovery", "trials": 3, "checks": ["recovery"]}
COIN = """
import trifact
{imports}

@trifact.kind
def coin(rng, *, bias=0.5):
    return {{"heads": {value}}}
"""
TOSSES = {"kind": "coin", "trials": 50, "checks": ["heads <= 0.5"]}


@pytest.fixture
def local(tmp_path):
    with bench_on(f"sqlite:///{tmp_path}/test.db") as bench:
        yield bench


def coin_file(folder, value="rng.random()", imports=""):
    (folder / "coin.py").write_text(COIN.format(value=value, imports=imports))
    return folder / "coin.py"


@trifact.statistic
def corner(trial):
    return trial.S[0, 0] + trial.A.sum() * trial.rng.random()


def test_one_more_statistic_is_measured_alone_on_the_same_matrices(bench):
    bench.install(corner)
    before = bench.run(SPEC)
    rates, bench.run_by = before.violation_rates(), type(bench.run_by)()
    after = bench.run(SPEC | {"statistics": ["corner"]})
    assert bench.run_by == {"corner": 120}
    assert_undisturbed(after, registry=bench.installed.registry)
    pd.testing.assert_frame_equal(after.violation_rates(), rates)
    assert after.trials(m=50)["corner"][7] == corner(trifact.sample(index=7, **TINY))
    assert 0 < after.violation_rates("corner <= 0", m=40)["violations"].item() < 60
    assert after.replay(1, 7)["matches"]
    table = f"corner_{after.versions['corner']}_trials"
    assert bench.sql(f"SELECT count(corner) FROM {table} JOIN cells ON id = cell_id") == [(120,)]
    with pytest.raises(InvalidRequest, match=r"did not measure corner.*statistics: \[corner\]"):
        before.violation_rates("corner <= 0")
    for experiment in (before, after):
        experiment.delete()
    assert bench.sql(f"SELECT count(*) FROM {table}") == [(0,)]


def test_a_statistic_that_fails_spoils_only_the_checks_that_read_it(bench, tmp_path):
    (flag := tmp_path / "broken").touch()

    @trifact.statistic
    def moody(trial):
        return 1 / (not (flag.exists() and trial.index % 3 == 0))

    bench.install(moody)
    experiment = bench.run(SPEC | {"checks": ["lemma15.b", "moody <= 0"]})
    rates = experiment.violation_rates(m=40)
    assert (experiment.errors, rates["errors"].tolist()) == (40, [0, 20])
    first = experiment.error_rows().iloc[0]
    assert (first["measure"], first["index"]) == ("moody", 0)
    assert first["cause"].startswith("ZeroDivisionError")
    assert "in moody\n    return 1 / (not" in first["cause"]
    flag.unlink()
    experiment.resume()
    bench.finish()
    assert experiment.refresh().errors == 0
    assert_undisturbed(experiment, registry=bench.installed.registry)


def test_an_infinite_statistic_has_a_verdict_and_survives_every_answer(bench):
    @trifact.kind
    def ratios(rng):
        return {"ratio": [math.inf, -math.inf, 1.0][rng.integers(3)]}

    bench.install(ratios)
    experiment = bench.run({"kind": "ratios", "trials": 90, "checks": ["ratio <= 5", "ratio >= 0"]})
    values = experiment.trials()["ratio"]
    counts = [(values == math.inf).sum(), (values == -math.inf).sum()]
    for rates in (
        experiment.violation_rates(),
        experiment.violation_rates(["ratio<=5", "0<=ratio"]),
    ):
        assert rates[["violations", "errors"]].to_numpy().T.tolist() == [counts, [0, 0]]
    (summary,) = experiment.summary().to_dict("records")
    assert (summary["count"], summary["infinite"], summary["median"]) == (90, sum(counts), 1)
    lines = b"".join(experiment.stream("export/trials", format="jsonl")).splitlines()
    assert {json.loads(line, parse_constant=pytest.fail)["ratio"] for line in lines} == {1, None}
    assert experiment.replay(0, int(values.idxmax()))["matches"]
    assert experiment.figure("bound").content("png")


def test_the_birthday_example_gives_the_exact_rate_and_all_that_a_kind_gets(local, tmp_path):
    local.install(EXAMPLES / "birthdays.py")
    experiment = local.run(EXAMPLES / "birthdays.yaml")
    for row in experiment.records("violation-rates"):
        exact = 1 - math.prod(1 - i / 365 for i in range(row["parameters"]["people"]))
        assert stats.binomtest(row["violations"], row["trials"], exact).pvalue > 1e-3
    stop = {"check": "most_on_a_day <= 1", "violations": 9}
    stopped = local.run(experiment.spec | {"stop": stop})
    assert set(stopped.violation_rates()["violations"]) == {9}
    assert (
        experiment.smallest_delta("days_taken >= people * (1 - delta)", people=40)["delta"][0] > 0
    )
    assert experiment.save_trial(1, 5, tmp_path / "trial.npz") == "matches"
    for name in ("rates", "bound", "statistics"):
        assert b"people" in experiment.figure(name).content()
    for format in ("csv", "latex"):
        assert b"people" in b"".join(experiment.stream("export/rates", format=format))
    assert "birthdays" in [kind["name"] for kind in local.client.kinds()]


def test_the_statistic_example_settles_as_the_central_limit_says(local):
    local.install(EXAMPLES / "fourth_moment.py")
    rates = local.run(EXAMPLES / "fourth_moment.yaml").violation_rates()
    fourth, eighth = (stats.uniform(1, 0.5).moment(power) for power in (4, 8))
    expected = 2 * stats.norm.sf(0.03 * fourth / np.sqrt((eighth - fourth**2) / (3 * rates["n"])))
    assert rates["m"].tolist() == [100, 200, 400, 800, 1600]
    np.testing.assert_allclose(rates["rate"], expected, atol=0.04)


def test_names_that_tables_and_queries_use_already_stay_apart(bench, tmp_path):
    @trifact.kind
    def awkward(rng, *, rate=0.25, x="left", check=False, delta=3):
        return {"error": rate, "index": delta, "select": check, "Order": x == "left", "xmax": 1}

    bench.install(awkward)
    parameters = {"rate": [0.25, 2], "x": ["left", "=right"], "check": True}
    spec = {"kind": "awkward", "trials": 3, "parameters": parameters, "checks": ["error <= 1"]}
    experiment = bench.run(spec)
    rates = experiment.violation_rates(x="left", check_=True)
    assert rates[["rate_", "rate", "delta"]].to_numpy().tolist() == [[0.25, 0, 3], [2, 1, 3]]
    for trials in (experiment.trials(rate=2), pd.DataFrame(experiment.trials(rate_=2))):
        assert (set(trials["error_"]), trials["error"].isna().all()) == ({2}, True)
    experiment.export("rates", tmp_path / "rates.csv")
    exported = pd.read_csv(tmp_path / "rates.csv")
    assert exported[["rate_", "rate", "x"]].iloc[-1].tolist() == [2, 1, "'=right"]
    with pytest.raises(InvalidRequest, match="belongs to the kind"):
        experiment.curve()


def test_a_kind_without_checks_or_parameters_can_be_run_and_asked(local):
    @trifact.kind
    def bare(rng):
        return dict(value=rng.spawn(1)[0].random())  # noqa: C408

    local.install(bare)
    experiment = local.run({"kind": "bare", "trials": 40})
    assert (experiment.status, len(experiment.violation_rates())) == ("completed", 0)
    assert experiment.trials()["value"].nunique() == 40
    assert 5 < experiment.violation_rates("value <= 0.5")["violations"].item() < 35
    with pytest.raises(InvalidRequest, match="unknown parameter 'n'"):
        local.client.submit({"kind": "bare", "parameters": {"n": 3}})


def test_an_edited_plug_in_starts_afresh_and_its_old_experiment_stays_readable(bench, tmp_path):
    bench.install(coin_file(tmp_path))
    old = bench.run(TOSSES)
    rates = old.violation_rates()
    bench.install(coin_file(tmp_path, "1 + rng.random()"))
    new = bench.run(TOSSES)
    assert (bench.trials_run, new.violation_rates()["rate"].item()) == (100, 1)
    np.testing.assert_allclose(new.trials()["heads"], 1 + old.trials()["heads"])
    pd.testing.assert_frame_equal(old.violation_rates(), rates)


def test_a_database_opens_without_its_plug_ins_and_runs_none_of_their_code(tmp_path):
    url, mark = f"sqlite:///{tmp_path}/test.db", tmp_path / "ran"
    with bench_on(url) as bench:
        bench.install(coin_file(tmp_path, imports=f"open({str(mark)!r}, 'w').close()"))
        rates = (ran := bench.run(TOSSES)).violation_rates()
        (design,) = bench.sql("SELECT design FROM experiments")[0]
        source = {"content": f"open({str(mark)!r}, 'w')", "path": str(tmp_path / "coin.py")}
        forged = json.loads(design)
        forged["plugins"][0]["source"] = source
        with bench.database.writing() as connection:
            connection.exec_driver_sql("UPDATE experiments SET design = ?", (json.dumps(forged),))
        bench.lease.release()
    mark.unlink()
    assert str(tmp_path) not in design
    with bench_on(url) as bench:
        experiment = bench.client.experiment(ran.id)
        pd.testing.assert_frame_equal(experiment.violation_rates(), rates)
        assert experiment.violation_rates("heads <= 2")["rate"].item() == 0
        for action in (lambda: experiment.extend(60), lambda: experiment.replay(0, 0)):
            with pytest.raises(Conflict, match="needs the plug-in coin"):
                action()
        bench.sql("UPDATE experiments SET status = 'queued', revision = 99")
        bench.finish()
        assert experiment.refresh().status == "failed"
        for kind in ("coin", str(tmp_path / "coin.py"), "os:getpid"):
            with pytest.raises(InvalidRequest, match="unknown kind"):
                bench.client.submit({"kind": kind})
    assert not mark.exists()


def test_stored_trials_are_audited_and_a_changed_import_starts_a_new_version(bench, tmp_path):
    helper = f"helper_{id(tmp_path)}"
    (tmp_path / f"{helper}.py").write_text("shift = 0")
    bench.install(coin_file(tmp_path, f"{helper}.shift + rng.random()", f"import {helper}"))
    first, again = bench.run(TOSSES), bench.run(TOSSES)
    assert (again.versions, again.trials_done) == (first.versions, 50)
    assert 50 < bench.trials_run <= 55
    rates = first.violation_rates()

    sys.modules[helper].shift = 1
    renewed = bench.run(TOSSES)
    assert renewed.versions["coin"] == first.versions["coin"] + "_2"
    assert (renewed.status, renewed.violation_rates()["rate"].item()) == ("completed", 1)
    assert bench.run(TOSSES).versions == renewed.versions
    again.extend(80)
    bench.finish()
    assert (again.refresh().status, again.trials_done) == ("failed", 50)
    assert "imports has changed" in again.message
    pd.testing.assert_frame_equal(first.violation_rates(), rates)


def test_changing_one_solver_leaves_the_others_trials_reusable(local):
    def mine_at(level):
        @trifact.solver
        def mine(R, k, s_a, s_b, rng, *, iterations=2):
            return np.eye(len(R), k), level * iterations * np.eye(k), np.eye(R.shape[1], k)

        return mine

    spec = RECOVERY | {"parameters": TINY | {"method": ["auto", "paper", "mine"]}}
    local.install(mine_at(1))
    old = local.run(spec)
    local.install(mine_at(2))
    new = local.run(spec)
    assert (local.trials_run, old.versions["mine"] != new.versions["mine"]) == (12, True)
    iterations = local.sql("SELECT json_extract(parameters, '$.iterations') FROM cells ORDER BY id")
    assert iterations == [(None,), (20,), (2,), (2,)]


def test_a_solver_is_scored_on_its_own_factors_whatever_their_order_sign_and_scale(local):
    @trifact.solver
    def oracle(R, k, s_a, s_b, rng, *, scale=1.0, gives_up=False):
        trial = next(
            t for t in (trifact.sample(index=i, **TINY) for i in range(3)) if (t.R == R).all()
        )
        a, b, weights = rng.permutation(k), rng.permutation(k), rng.normal(size=k)
        S = scale * trial.S[np.ix_(a, b)] / weights[:, None]
        return None if gives_up else (trial.A[:, a] * weights, S, trial.B[:, b])

    local.install(oracle)
    axes = {"method": "oracle", "scale": [1, 1.5, 1], "gives_up": [False, False, True]}
    experiment = local.run(
        RECOVERY | {"parameters": TINY | axes, "paired": [["scale", "gives_up"]]}
    )
    assert experiment.violation_rates("recovery.exact")["rate"].tolist() == [0, 1, 1]
    residuals = experiment.summary("residual")["median"]
    assert (experiment.errors, residuals.tolist()) == (0, pytest.approx([0, 0.5, 1], abs=1e-12))


def writes(R, k, s_a, s_b, rng):
    R[0, 0] = 0


def draws_globally(R, k, s_a, s_b, rng):
    return np.random.normal(size=(60, 6)), np.eye(6), np.ones((50, 6))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (writes, "ValueError: assignment destination is read-only\n.*in writes"),
        (draws_globally, "NumPy's global generator"),
        (lambda R, k, a, b, rng: (R, R), "the three factors A, S and B.*a tuple of 2"),
        (
            lambda R, k, a, b, rng: (R[:, :k], R[:k, :k], R[:k]),
            r"B.*shape \(50, 6\), not.*\(6, 50\)",
        ),
        (lambda R, k, a, b, rng: (R[:, :k] * np.nan, R[:k, :k], R[:k].T), "A.*holds NaN"),
        (lambda R, k, a, b, rng: sys.exit(2), "SystemExit: 2"),
    ],
)
def test_a_faulty_solver_is_told_its_fault_and_harms_no_other(local, function, message):
    function.__name__ = "faulty"
    local.install(trifact.solver(function))
    experiment = local.run(RECOVERY | {"parameters": TINY | {"method": ["faulty", "auto"]}})
    causes = experiment.error_rows()
    assert (causes["cause"].str.contains(message).tolist(), set(causes["cell"])) == (
        [True] * 3,
        {0},
    )
    assert experiment.violation_rates(method="auto")["errors"].tolist() == [0, 0]
    with pytest.warns(
        UserWarning, match="3 of 6 trials are errors. The first is trial 0 of cell 0"
    ):
        experiment.wait(progress=False)


def test_a_cell_of_nothing_but_errors_is_given_up_and_the_others_carry_on(bench, tmp_path):
    (flag := tmp_path / "broken").touch()
    value = f"rng.random() / (bias > 0 or not Path({str(flag)!r}).exists())"
    bench.install(coin_file(tmp_path, value, "from pathlib import Path"))
    experiment = bench.run(TOSSES | {"trials": 600, "parameters": {"bias": [0, 0.5]}})
    rates = experiment.violation_rates()[["trials", "errors"]].to_numpy().tolist()
    assert (experiment.status, rates) == ("completed", [[GIVE_UP_AFTER] * 2, [600, 0]])
    flag.unlink()
    experiment.resume()
    bench.finish()
    assert_undisturbed(experiment, registry=bench.installed.registry)


def test_two_methods_are_compared_trial_by_trial(local):
    parameters = TINY | {"method": ["auto", "paper"], "iterations": [2, 20], "m": [50, 60]}
    experiment = local.run(RECOVERY | {"trials": 12, "parameters": parameters})
    rows = experiment.compare(check="recovery.approximate")
    assert rows[["m", "iterations", "first", "second"]].to_numpy().tolist() == [
        [m, iterations, "auto", "paper"] for m in (50, 60) for iterations in (2, 20)
    ]
    for row in rows.itertuples():
        first, second = (
            set(experiment.trials("recovery.approximate", cell=cell)["index"])
            for cell in (row.first_cell, row.second_cell)
        )
        counts = len(first - second), len(second - first)
        assert (row.only_first, row.only_second, row.both) == (*counts, len(first & second))
        assert row.p == pytest.approx(stats.binomtest(counts[0], sum(counts)).pvalue)
        assert row.same_draws
        assert min(row.first_cpu_seconds, row.second_cpu_seconds) > 0
    assert len(experiment.compare("iterations")) == 2 * 2
    assert not experiment.compare("m")["same_draws"].any()
    assert set(experiment.timings()["cpu_seconds_count"]) == {12}
    assert b"CPU seconds" in experiment.figure("time").content()
    with pytest.raises(InvalidRequest, match="it sweeps m, method, iterations"):
        experiment.compare("k")
