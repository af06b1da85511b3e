"""What a release stored opens whole. `tests/released/write.py` had that release write it."""

import gzip
import json
import subprocess
from pathlib import Path

import pytest

from tests.support.bench import bench_on
from tests.support.rows import assert_undisturbed
from trifact_service import Conflict

FOLDER = Path(__file__).parents[1] / "released" / "version1"


def unpacked(name):
    return gzip.decompress((FOLDER / f"{name}.gz").read_bytes())


@pytest.fixture
def answers(database_url):
    return json.loads(unpacked("answers.json"))[database_url.partition(":")[0]]


@pytest.fixture
def released(database_url, request):
    if database_url.startswith("sqlite"):
        Path(database_url.removeprefix("sqlite:///")).write_bytes(unpacked("trifact.db"))
    else:
        psql = [request.getfixturevalue("postgres").binaries / "psql", "-qv", "ON_ERROR_STOP=1"]
        subprocess.run([*psql, database_url], input=unpacked("dump.sql"), check=True)
    with bench_on(database_url) as bench:
        yield bench


def opened(released, answers, name):
    return released.client.experiment(answers[name]["state"]["id"])


def assert_same(found, then):
    """Later releases may add fields, and SciPy may round an interval differently."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert_same(found[key], value)
    elif isinstance(then, list):
        for pair in zip(found, then, strict=True):
            assert_same(*pair)
    else:
        assert found == (pytest.approx(then, rel=1e-12, abs=0) if type(then) is float else then)


def test_every_answer_is_the_one_that_the_release_gave(released, answers):
    assert len(released.client.experiments()) == len(answers) == 8
    for name, then in answers.items():
        experiment = opened(released, answers, name)
        assert_same(experiment.state, then["state"])
        assert_same(list(experiment.records("violation-rates")), then["rates"])
        assert_same(list(experiment.records("violation-rates", delta=0.2)), then["rates at 0.2"])
        assert_same(list(experiment.records("trials")), then["trials"])


def test_its_trials_replay(released, answers):
    for name, cell in (("sweep", 1), ("stopped", 0), ("recovery", 4), ("spectral", 0)):
        assert opened(released, answers, name).replay(cell, 2)["matches"] is True
    assert opened(released, answers, "error").replay(0, 5)["error"].startswith("ZeroDivision")


def test_a_solver_that_has_changed_stays_readable_and_alone_is_run_again(released, answers):
    old = opened(released, answers, "recovery")
    new = released.run(old.spec)
    assert (released.trials_run, new.versions["auto"]) == (6, "2")
    for action in (old.resume, lambda: old.replay(0, 0)):
        with pytest.raises(Conflict, match="version 1 of auto"):
            action()


def test_the_documented_sql_still_runs(released, answers):
    rows = released.sql(
        "SELECT avg(d_coherence_b) FROM bounds_trials JOIN cells ON cells.id = cell_id "
        "GROUP BY cell_id ORDER BY cell_id"
    )
    assert rows[0][0] == pytest.approx(
        opened(released, answers, "sweep").summary("d_coherence_b")["mean"][0]
    )


def test_its_runs_carry_on_and_its_trials_are_reused(released, answers):
    for name in ("sweep", "spectral", "stopped", "extended"):
        again = released.run(answers[name]["state"]["spec"])
        assert (again.status, released.trials_run) == ("completed", 0)
        assert again.trials_done == answers[name]["state"]["trials_done"]

    (before,) = released.sql("SELECT count(*) FROM bounds_trials JOIN cells ON id = cell_id")[0]
    resumed = [opened(released, answers, name).resume() for name in ("cancelled", "error")]
    released.finish()
    added = released.sql("SELECT count(*) FROM bounds_trials")[0][0] - before
    assert 0 < added == released.trials_run - 1 < 200
    for experiment in resumed:
        assert (experiment.refresh().status, experiment.errors) == ("completed", 0)
        assert_undisturbed(experiment, tolerance=1e-9)
