"""Whoever holds the lease, every experiment that some scheduler wants is served."""

import trifact
from tests.support.rows import TINY, assert_undisturbed
from trifact.plugins.installed import Installed
from trifact_service.scheduler.recorder import Recorder
from trifact_service.store.lease import Lease, Standby


@trifact.kind
def toss(rng):
    return {"heads": rng.random()}


def test_a_run_serves_earlier_experiments_while_a_server_stands_by(bench):
    earlier = bench.client.submit({"trials": 20, "parameters": TINY})
    bench.recorder = Recorder(bench.lease, bench.backlog, bench.installed, since=1)
    bench.finish()
    assert earlier.refresh().status == "queued"
    Lease(bench.database, "server").stand_by(Standby(0, []))
    bench.finish()
    assert_undisturbed(earlier)


def test_an_experiment_waits_for_the_scheduler_that_has_its_plugin(bench):
    bench.install(toss)
    experiment = bench.client.submit({"kind": "toss", "checks": ["heads <= 0.5"]})
    Lease(bench.database, "other").stand_by(Standby(0, bench.installed.labels()))
    bench.recorder = Recorder(bench.lease, bench.backlog, Installed(), since=0)
    bench.finish()
    assert (experiment.refresh().status, bench.recorder.sharing.is_turn_of_another) == (
        "queued",
        True,
    )

    bench.sql("UPDATE standbys SET expires_at = 0")
    bench.lease.renew({"waiting": None})
    bench.finish()
    assert experiment.refresh().status == "failed"
    assert "needs the plug-in toss" in experiment.message
