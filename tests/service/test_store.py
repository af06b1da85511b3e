"""One suite over both databases."""

import numpy as np
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import inspect

from tests.support.rows import TINY, assert_undisturbed
from trifact.kinds.built_in import BUILT_IN
from trifact_service import Client, Conflict, InvalidRequest, NotFound
from trifact_service.runtime.hosting import private_api
from trifact_service.store import counters, intake
from trifact_service.store.database import Database, parse_url
from trifact_service.store.lease import Lease, LeaseLost
from trifact_service.store.schema import metadata, trial_table

SPEC = {"trials": 150, "parameters": TINY | {"m": [40, 50], "delta": [0.05, 0.1]}}
STOP = {"check": "lemma15.b", "delta": 0.05, "violations": 20}


def test_the_migrations_build_the_declared_tables(bench):
    def is_fixed(name, what, _):
        return what != "table" or not name.endswith("_trials")

    with bench.database.reading() as connection:
        own = MigrationContext.configure(connection, opts={"include_name": is_fixed})
        assert compare_metadata(own, metadata) == []
        for kind in BUILT_IN.kinds.values():
            table = trial_table(kind.measures[kind.name])
            found = inspect(connection).get_columns(table.name)
            assert [column["name"] for column in found] == [column.name for column in table.c]


def test_a_newer_database_is_refused_untouched(bench, database_url):
    bench.sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(ValueError, match="newer trifact"):
        Database(database_url).migrate()


@pytest.mark.parametrize("kind", ["bounds", "recovery", "spectral"])
def test_order_and_size_of_batches_change_nothing(bench, kind):
    experiment = bench.run(SPEC | {"kind": kind, "trials": 150 if kind == "bounds" else 6})
    assert_undisturbed(experiment)
    assert set(experiment.violation_rates()["interval"]) == {"clopper-pearson"}
    assert bench.sql(f"SELECT count(*), count(l_s) FROM {kind}_trials") == [
        (experiment.trials_done,) * 2
    ]


def test_what_a_method_does_not_measure_is_null_in_sql(bench):
    bench.run({"kind": "recovery", "trials": 2, "parameters": TINY})
    assert bench.sql("SELECT count(*), count(start_error_max_a) FROM recovery_trials") == [(2, 0)]


def test_a_restart_at_any_moment_loses_and_repeats_nothing(bench):
    experiment = bench.client.submit(SPEC)
    for _ in range(6):
        bench.step()
        bench.step()
        bench.restart()
    bench.finish()
    assert_undisturbed(experiment)


def test_a_commit_whose_answer_was_lost_can_be_repeated(bench, monkeypatch):
    experiment = bench.client.submit(SPEC)
    with monkeypatch.context() as patch:
        patch.setattr(bench.backlog, "mark_stored", lambda *_: None)
        for _ in range(4):
            bench.step()
    bench.finish()
    assert_undisturbed(experiment)


def test_earlier_trials_are_reused_and_each_experiment_sees_its_own_prefix(bench):
    first = bench.run(SPEC)
    fewer, more = (
        bench.client.submit(SPEC | {"trials": 20}),
        bench.client.submit(SPEC | {"trials": 200}),
    )
    bench.finish()
    assert bench.trials_run == 400
    for experiment in (first, fewer, more):
        assert_undisturbed(experiment)
    assert set(fewer.summary()["count"]) == set(fewer.violation_rates(delta=0.3)["trials"]) == {20}


def test_cancelling_freezes_one_experiment_and_spares_the_other(bench):
    cancelled, other = bench.client.submit(SPEC), bench.client.submit(SPEC)
    while not cancelled.refresh().trials_done:
        bench.step()
    done = cancelled.cancel().trials_done
    bench.finish()
    assert_undisturbed(other)
    assert (cancelled.refresh().status, len(cancelled.trials())) == ("cancelled", done)
    rates = cancelled.violation_rates()
    assert set(rates[rates["trials"] < 150]["interval"]) == {"confidence-sequence"}
    cancelled.resume()
    bench.finish()
    assert_undisturbed(cancelled)


def test_extending_runs_only_the_new_trials_and_changes_the_interval(bench):
    experiment = bench.run(SPEC).extend(180)
    bench.finish()
    assert_undisturbed(experiment)
    assert (bench.trials_run, set(experiment.violation_rates()["interval"])) == (
        360,
        {"confidence-sequence"},
    )
    with pytest.raises(InvalidRequest, match="at least 180"):
        experiment.extend(10)


@pytest.mark.parametrize("stored_before", [False, True])
def test_a_rule_stops_each_cell_at_the_same_index(bench, stored_before):
    if stored_before:
        bench.run(SPEC)
    stopped = bench.run(SPEC | {"trials": 10**6, "stop": STOP})
    violating = bench.run(SPEC).trials("lemma15.b", delta=0.05)
    twentieth = [group["index"].iloc[19] + 1 for _, group in violating.groupby("cell")]
    rates = stopped.violation_rates("lemma15.b", delta=0.05)
    assert (stopped.status, stopped.trials_done, stopped.trials_total) == (
        "completed",
        *[sum(twentieth)] * 2,
    )
    assert rates[["trials", "violations"]].to_numpy().tolist() == [
        [count, 20] for count in twentieth
    ]
    assert set(rates["interval"]) == {"confidence-sequence"}


def test_deleting_removes_only_what_no_other_experiment_shares(bench):
    doomed = bench.run(SPEC)
    survivor = bench.run({"trials": 100, "parameters": TINY})
    doomed.delete()
    assert bench.sql("SELECT count(*) FROM bounds_trials") == [(150,)]
    assert_undisturbed(survivor)
    with pytest.raises(NotFound):
        doomed.refresh()


def test_deleting_mid_run_and_submitting_again(bench):
    doomed = bench.client.submit(SPEC)
    for _ in range(3):
        bench.step()
    doomed.delete()
    assert_undisturbed(bench.run(SPEC))
    assert bench.sql("SELECT count(*) FROM bounds_trials") == [(300,)]


@pytest.mark.parametrize("how", ["resume", "resubmit"])
def test_error_rows_count_apart_until_they_are_tried_again(bench, how):
    bench.failing = {3, 77}
    experiment = bench.run(SPEC)
    for rates in (
        experiment.violation_rates(),
        experiment.violation_rates("lemma9.both.a", delta=0.01),
    ):
        assert (experiment.errors, set(rates["errors"])) == (4, {2})
    assert set(rates["violations"]) == {148}
    assert set(rates["rate"]) == {1}
    assert experiment.trials(limit=5)["error"].notna().tolist() == [False] * 3 + [True, False]
    assert experiment.replay(0, 3)["error"] == "=Boom: on purpose"
    assert b"\"'=Boom" in b"".join(experiment.stream("export/trials"))

    bench.failing = {77}
    again = experiment.resume() if how == "resume" else bench.client.submit(SPEC)
    assert again.status == "queued"
    bench.finish()
    assert (again.refresh().errors, experiment.refresh().errors) == (2, 2)
    bench.failing = set()
    experiment.resume()
    bench.finish()
    assert_undisturbed(again)
    assert_undisturbed(experiment)


def test_a_mended_trial_moves_the_stopping_index(bench):
    bench.failing = set(range(10))
    stopped = bench.run(SPEC | {"stop": STOP})
    bench.failing = set()
    plain = bench.run(SPEC)
    violating = plain.trials("lemma15.b", delta=0.05).groupby("cell")["index"]
    assert (stopped.refresh().status, stopped.errors) == ("completed", 0)
    assert stopped.trials_done == sum(violating.nth(19) + 1)


def test_counting_that_is_cut_short_is_carried_on(bench, monkeypatch):
    monkeypatch.setattr(counters, "_WORK_PER_ADVANCE", 60)
    assert_undisturbed(bench.run(SPEC))


def test_an_experiment_that_cannot_be_counted_fails_alone(bench):
    broken, other = bench.client.submit(SPEC), bench.client.submit(SPEC)
    bench.sql(f"""UPDATE experiment_cells SET points = '[3]' WHERE experiment_id = '{broken.id}'""")
    bench.finish()
    assert (broken.refresh().status, "AttributeError" in broken.message) == ("failed", True)
    assert_undisturbed(other)


def test_a_retry_asked_for_by_a_cancelled_experiment_does_not_strand_another(bench):
    bench.failing = {0}
    small = bench.run(SPEC | {"trials": 5})
    large = bench.client.submit(SPEC)
    for _ in range(3):
        bench.step()
    small.resume().cancel()
    bench.finish()
    assert large.refresh().status == "completed"


def test_an_older_engine_is_readable_but_never_run_or_pooled(bench):
    old = bench.run(SPEC)
    rates, unfinished = old.violation_rates(), bench.client.submit(SPEC | {"trials": 500})
    bench.sql("UPDATE experiments SET engine = 0")
    bench.sql("UPDATE cells SET engine = 0, key = 'old' || key")
    assert_undisturbed(bench.run(SPEC))
    assert bench.trials_run == 600
    assert (unfinished.refresh().status, old.violation_rates().equals(rates)) == ("failed", True)
    for action in (old.resume, lambda: old.extend(500), lambda: old.replay(0, 0)):
        with pytest.raises(Conflict, match="engine version 0"):
            action()


def test_counts_made_with_other_formulas_are_not_trusted(bench):
    experiment = bench.run(SPEC)
    bench.sql("UPDATE experiment_cells SET counts = NULL, fingerprint = 'other'")
    assert_undisturbed(experiment)
    experiment.extend(160)
    bench.finish()
    assert_undisturbed(experiment)


def test_counts_are_rebuilt_once_and_kept(bench):
    experiment = bench.run(SPEC)
    rates = experiment.violation_rates()
    bench.sql("UPDATE experiment_cells SET counts = NULL, fingerprint = 'other'")
    assert experiment.violation_rates("lemma15.b", m=40)["violations"].any()
    assert list(experiment.records("overview"))
    bench.sql("DELETE FROM bounds_trials")
    with private_api(bench.database, bench.installed) as address:  # which has cached nothing
        assert Client(*address).experiment(experiment.id).violation_rates().equals(rates)


def test_polling_rates_reads_no_trial(bench):
    experiment = bench.run(SPEC)
    bench.sql("DELETE FROM bounds_trials")
    assert np.all(experiment.violation_rates()["trials"] == 150)


def test_only_the_holder_of_the_lease_can_write(bench):
    rival = Lease(bench.database, "rival")
    assert not rival.renew({}, acquire=True)
    bench.sql("UPDATE control SET expires_at = 0")
    assert rival.renew({}, acquire=True)
    assert not bench.lease.renew({})
    with pytest.raises(LeaseLost), bench.lease.writing() as connection:
        intake.count(connection, "any", {})


def test_an_idempotency_key_gives_one_experiment(bench):
    first, second = (bench.client.submit(SPEC, idempotency_key="once") for _ in range(2))
    assert (first.id, len(bench.client.experiments())) == (second.id, 1)
    with pytest.raises(Conflict):
        bench.client.submit(SPEC | {"seed": 1}, idempotency_key="once")


@pytest.mark.parametrize(
    "url",
    [
        "mysql://u:hunter2@h/d",
        "postgresql://u:hun@ter2@h/d",
        "postgresql://u:hunter2@h:x/d",
        "hunter2",
    ],
)
def test_a_bad_url_is_refused_without_its_password(url):
    with pytest.raises(ValueError, match="database") as refusal:
        parse_url(url)
    assert "ter2" not in str(refusal.value)
