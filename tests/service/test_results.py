import csv
import io
import json

import numpy as np
import pandas as pd
import pytest
from scipy.io import loadmat

import trifact
from tests.support.rows import TINY
from trifact_service import InvalidRequest, NotFound
from trifact_service.results import view as view_module


def test_another_delta_equals_a_run_at_that_delta(shared_bench, sweep):
    rerun = shared_bench.run(
        sweep.spec | {"parameters": sweep.spec["parameters"] | {"delta": 0.17, "delta_x": 0.02}}
    )
    columns = ["cell", "check", "violations", "undefined", "vacuous", "ci_high"]
    pd.testing.assert_frame_equal(
        sweep.violation_rates(delta=0.17, delta_x=0.02)[columns], rerun.violation_rates()[columns]
    )


def test_rates_are_what_the_listed_statistics_give(sweep):
    trials = sweep.trials(m=40, s=2)
    violating = trials[trials["d_coherence_b"] > 0.2 / 0.9 + trials["coherence_s"]]
    (row,) = sweep.records("violation-rates", check="lemma15.b", m=40, s_b=2, delta=0.1)
    assert 0 < len(violating) == row["violations"] < 300
    assert (
        sweep.trials("lemma15.b", m=40, s=2, delta=0.1)["index"].tolist()
        == violating["index"].tolist()
    )


def test_a_users_inequality_gets_all_that_a_built_in_check_gets(shared_bench, sweep):
    own = "coherence_s + 2 * delta / (1 - delta) >= d_coherence_b"
    in_spec = shared_bench.run(sweep.spec | {"checks": [own]})
    on_demand = sweep.violation_rates(own)
    pd.testing.assert_frame_equal(in_spec.violation_rates()[on_demand.columns], on_demand)
    for ask, columns in (
        (sweep.violation_rates, ["violations", "ci_low"]),
        (sweep.curve, ["delta", "violations", "vacuous"]),
        (sweep.smallest_delta, ["delta", "ci_high"]),
        (sweep.tightness, ["ratio_median", "closest_index"]),
        (sweep.trials, ["index"]),
    ):
        pd.testing.assert_frame_equal(ask(own, m=40)[columns], ask("lemma15.b", m=40)[columns])


@pytest.mark.parametrize(
    ("what", "query"),
    [
        ("violation-rates", {"check": "lemma15"}),
        ("violation-rates", {"check": "lemma16.a", "delta": [0.2, 0.3]}),
        ("trials", {"from_index": 280}),
        ("trials", {"violated": "lemma15.b", "from_index": 200}),
        ("summary", {"statistic": "l_s"}),
        ("tightness", {"check": "lemma17"}),
    ],
)
def test_pages_join_up(sweep, monkeypatch, what, query):
    whole = list(sweep.records(what, **query))
    monkeypatch.setattr(view_module, "TRIALS_PER_READ", 64)
    assert len(whole) > 3
    assert list(sweep.records(what, page_size=3, **query)) == whole


@pytest.mark.parametrize("query", [{}, {"violated": "lemma15.b", "limit": 7}, {"m": 1}])
def test_the_data_frame_holds_what_the_json_does(sweep, query):
    frame = sweep.trials(**query)
    listed = list(sweep.records("trials", **query | {"limit": None}))[: query.get("limit")]
    assert list(frame["violated"]) == [row["violated"] for row in listed]
    for row, (_, same) in zip(listed[::97], frame.iloc[::97].iterrows(), strict=True):
        expected = (
            row["parameters"] | row["statistics"] | {"cell": row["cell"], "index": row["index"]}
        )
        assert same[list(expected)].to_dict() == expected


def test_the_list_of_violations_adds_up_to_the_rates(sweep):
    assert len(sweep.trials("lemma15.b")) == sweep.violation_rates("lemma15.b")["violations"].sum()


def test_the_overview_sums_the_rates(sweep):
    rates = sweep.violation_rates().groupby("check")
    for row in sweep.records("overview"):
        own = rates.get_group(row["check"])
        assert (row["violations"], row["points_violated"]) == (
            own["violations"].sum(),
            (own["violations"] > 0).sum(),
        )
        assert row["worst"]["rate"] == (None if own["rate"].isna().all() else own["rate"].max())


def test_the_summary_describes_the_trials(sweep):
    values, (row,) = sweep.trials(cell=1)["u_s"], sweep.summary("u_s", cell=1).to_dict("records")
    expected = [values.mean(), values.std(), values.sem(), values.quantile(0.95), values.min()]
    assert [row[name] for name in ("mean", "std", "standard_error", "q95", "min")] == pytest.approx(
        expected
    )


def test_the_smallest_delta_is_where_the_rate_crosses(sweep):
    (row,) = sweep.records("smallest-delta", check="lemma15.b", cell=1, share=0.9)
    below, at = sweep.violation_rates(
        "lemma15.b", cell=1, delta=[row["delta"] * 0.9999, row["delta"]]
    )["rate"]
    assert below > 0.1 >= at
    assert row["ci_low"] < row["delta"] < row["ci_high"]


@pytest.mark.parametrize("suffix", [".npz", ".mat"])
def test_a_counterexample_can_be_taken_away_and_checked(sweep, tmp_path, suffix):
    trial = sweep.trials("lemma15.b", delta=0.1, s=2, limit=1).iloc[0]
    assert (
        sweep.save_trial(int(trial["cell"]), int(trial["index"]), tmp_path / f"t{suffix}")
        == "matches"
    )
    saved = (np.load if suffix == ".npz" else loadmat)(tmp_path / f"t{suffix}")
    result = trifact.check_bounds(saved["A"], saved["S"], saved["B"], amplitude=(1, 1.5))[
        "lemma15.b"
    ]
    assert (result.held, result.observed) == (False, pytest.approx(trial["d_coherence_b"]))
    np.testing.assert_allclose(saved["X_A"] @ saved["D_B"], saved["Y_U"], atol=1e-14)


def test_a_replay_notices_a_changed_row(shared_bench):
    experiment = shared_bench.run({"seed": 99, "trials": 2, "parameters": TINY})
    shared_bench.sql(
        "UPDATE bounds_trials SET u_s = 7 WHERE trial = 1 "
        "AND cell_id = (SELECT id FROM cells WHERE seed = 99)"
    )
    assert [experiment.replay(0, index)["differing"] for index in (0, 1)] == [[], ["u_s"]]
    with pytest.raises(NotFound, match="has 2 trials"):
        experiment.replay(0, 2)


@pytest.mark.parametrize("what", ["rates", "trials"])
@pytest.mark.parametrize(
    ("suffix", "read"),
    [
        (".csv", pd.read_csv),
        (".jsonl", lambda path: pd.DataFrame(map(json.loads, path.read_text().splitlines()))),
        (".parquet", pd.read_parquet),
    ],
)
def test_exports_hold_every_digit(sweep, tmp_path, monkeypatch, what, suffix, read):
    monkeypatch.setattr("trifact_service.results.export._ROWS_PER_CHUNK", 170)
    sweep.export(what, tmp_path / f"out{suffix}")
    listed = sweep.violation_rates() if what == "rates" else sweep.trials()
    columns = [
        "cell",
        "m",
        *(["delta", "violations", "ci_high"] if what == "rates" else ["index", "d_norm_b"]),
    ]
    np.testing.assert_array_equal(
        read(tmp_path / f"out{suffix}")[columns].to_numpy(float), listed[columns].to_numpy(float)
    )


def test_counterexamples_can_be_exported(sweep, tmp_path):
    sweep.export("trials", tmp_path / "out.parquet", violated="lemma15.b", delta=0.1)
    exported, listed = (
        pd.read_parquet(tmp_path / "out.parquet"),
        sweep.trials("lemma15.b", delta=0.1),
    )
    assert exported["index"].tolist() == listed["index"].tolist()
    with pytest.raises(InvalidRequest, match="no verdicts"):
        sweep.export("trials", tmp_path / "out.csv", check="lemma15.b")


def test_users_text_stays_text_in_exports(sweep):
    def exported(format):
        return b"".join(
            sweep.stream("export/rates", format=format, check="-l_s <= u_s**2")
        ).decode()

    row = next(csv.DictReader(io.StringIO(exported("csv"))))
    assert (row["name"], row["check"]) == ("'=1+1 & <b>$x$</b>", "'-l_s <= u_s**2")
    assert r"=1+1 \& \textless{}b\textgreater{}\$x\$" in exported("latex")
    assert r"l\_s \textless{}= u\_s{*}{*}2 &" in exported("latex")


def test_a_refused_export_leaves_the_old_file(sweep, tmp_path):
    (tmp_path / "kept.tex").write_text("mine")
    with pytest.raises(InvalidRequest, match="only rates"):
        sweep.export("trials", tmp_path / "kept.tex")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize(
    ("query", "field"),
    [
        ({"delta": 1}, "delta"),
        ({"mm": 3}, "mm"),
        ({"m": "x"}, "m"),
        ({"check": "nope"}, "check"),
        ({"noise": 0.1}, "noise"),
    ],
)
def test_a_bad_query_names_its_field(sweep, query, field):
    with pytest.raises(InvalidRequest) as refusal:
        sweep.violation_rates(**query)
    assert refusal.value.field == field
