"""The real command, on embedded Ray."""

import json
import re
import shutil
import signal
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import pytest
from scipy import stats

from tests.support.processes import TRIFACT, Running, eventually, free_port, is_alive, sabotage
from tests.support.rows import TINY, assert_undisturbed
from trifact_service import Client


def stored(folder):
    with (
        suppress(sqlite3.OperationalError),
        closing(sqlite3.connect(f"file:{folder}/trifact.db?mode=ro", uri=True)) as database,
    ):
        return database.execute("SELECT count(*) FROM bounds_trials").fetchone()[0]
    return 0


def rates_from(folder, *arguments):
    return json.loads(
        subprocess.check_output([*TRIFACT, *arguments, "--format", "json"], cwd=folder)
    )


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Running(tmp_path_factory.mktemp("server"), "serve", "--port", 0) as server:
        yield server


def test_section_6_3_over_http_agrees_with_an_independent_replication(server):
    spec = {"trials": 6000, "parameters": {"m": 500, "delta": 0.05}}
    experiment = server.client().submit(spec).wait(120, progress=False)
    (row,) = experiment.records("violation-rates", check="lemma15.b")
    assert (row["trials"], row["interval"]) == (6000, "clopper-pearson")
    # The replication found 183 violations in 6,000 trials.
    assert (
        stats.fisher_exact([[row["violations"], 6000 - row["violations"]], [183, 5817]]).pvalue
        > 1e-3
    )
    assert_undisturbed(experiment)


def test_our_solver_recovers_where_the_papers_fails(server):
    parameters = {"s": [3, 35], "method": ["auto", "paper"]}
    spec = {"kind": "recovery", "trials": 4, "parameters": parameters, "checks": ["recovery"]}
    rates = server.client().submit(spec).wait(300, progress=False).violation_rates()
    rate = rates.set_index(["check", "method", "s"])["rate"]
    assert rate["recovery.exact", "auto", 3] == rate["recovery.exact", "auto", 35] == 0
    assert rate["recovery.approximate", "paper", 3] <= 0.5
    assert rate["recovery.approximate", "paper", 35] == 1


def test_a_small_experiment_is_not_held_up_by_a_huge_one(server):
    client = server.client()
    huge = client.submit({"trials": 10**9, "keep": 10**5})
    eventually(lambda: huge.refresh().seconds_left)
    assert_undisturbed(client.submit({"parameters": TINY}).wait(60, progress=False))
    assert huge.refresh().status == "running"

    def metric(name):
        return float(
            re.search(
                rf"^trifact_{name} (\S+)", client.transport.request("GET", "/metrics").text, re.M
            )[1]
        )

    assert metric("trials_queued") > 10**8
    assert min(map(metric, ("trials_per_second", "trials_stored_total", "batches_in_flight"))) > 0
    huge.delete()
    eventually(lambda: metric("batches_in_flight") == 0)
    assert metric("retries_total") == 0


def test_the_command_line_works_through_a_server(server, tmp_path):
    (tmp_path / "spec.json").write_text(json.dumps({"seed": 3, "trials": 30, "parameters": TINY}))
    assert {
        row["trials"] for row in rates_from(tmp_path, "run", "spec.json", "--server", server.url)
    } == {30}
    assert {
        row["trials"]
        for row in rates_from(tmp_path, "extend", "last", "--trials", "50", "--server", server.url)
    } == {50}
    assert not (tmp_path / "trifact.db").exists()


def test_ctrl_c_loses_nothing_and_the_same_command_carries_on(tmp_path):
    (tmp_path / "spec.json").write_text(json.dumps({"trials": 5000, "parameters": TINY}))
    with Running(tmp_path, "run", "spec.json", env=sabotage(delay=0.005)) as run:
        before, family = eventually(lambda: stored(tmp_path)), run.family()
        run.popen.send_signal(signal.SIGINT)
        assert run.popen.wait(30) == 130
        assert "Traceback" not in run.log
    assert before <= stored(tmp_path) < 5000
    assert not any(map(is_alive, family))
    carried_on = rates_from(tmp_path, "run", "spec.json", "--cpus", "1")
    assert (stored(tmp_path), len(rates_from(tmp_path, "list"))) == (5000, 1)
    (tmp_path / "other").mkdir()
    assert carried_on == rates_from(tmp_path / "other", "run", "../spec.json", "--cpus", "3")


@pytest.mark.parametrize("sent", [signal.SIGTERM, signal.SIGKILL])
@pytest.mark.slow
def test_a_stopped_server_leaves_no_process_and_a_client_outlasts_it(tmp_path, sent):
    port = free_port()
    client = Client(f"http://127.0.0.1:{port}", patience=90)
    with Running(tmp_path, "serve", "--port", port, env=sabotage(delay=0.005)) as first:
        experiment = client.submit({"trials": 4000, "parameters": TINY})
        eventually(lambda: experiment.refresh().trials_done)
        family, folder = first.family(), Path(first.named("trifact_service.runtime.child")[0].cwd())
        first.popen.send_signal(sent)
        assert first.popen.wait(30) == (0 if sent == signal.SIGTERM else -sent)
        eventually(
            lambda: not any(map(is_alive, family)) and not folder.exists(),
            0 if sent == signal.SIGTERM else 20,
        )
    assert stored(tmp_path) < 4000
    with ThreadPoolExecutor() as pool:
        submitted_meanwhile = pool.submit(client.submit, {"seed": 1, "parameters": TINY})
        with Running(tmp_path, "serve", "--port", port):
            assert_undisturbed(experiment.wait(90, progress=False))
            assert_undisturbed(submitted_meanwhile.result().wait(90, progress=False))
            assert len(client.experiments()) == 2


def test_embedded_use_contacts_nothing_but_loopback(tmp_path):
    if not shutil.which("strace"):
        pytest.skip("strace is not installed")
    # Long enough for whatever Ray does on a timer after it starts.
    (tmp_path / "spec.json").write_text(json.dumps({"trials": 1500, "parameters": TINY}))
    strace = [
        "strace",
        "-f",
        "-qq",
        "--seccomp-bpf",
        "-o",
        "calls",
        "-e",
        "trace=connect,bind,sendto,sendmsg,sendmmsg",
    ]
    with Running(
        tmp_path, "run", "spec.json", command=strace + TRIFACT, env=sabotage(delay=0.01)
    ) as run:
        assert run.popen.wait(180) == 0
    calls = (tmp_path / "calls").read_text(errors="replace")
    addresses = set(re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"', calls))
    assert "127.0.0.1" in addresses
    assert addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert "htons(53)" not in calls
