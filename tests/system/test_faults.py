"""Break a part of a real deployment mid-sweep. The rows must be those of an undisturbed run."""

import itertools
import os
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import pytest

from tests.support.postgres import Postgres
from tests.support.processes import TRIFACT, Running, eventually, free_port, kill, sabotage
from tests.support.rows import TINY, assert_undisturbed
from trifact_service.store.database import Database

SLOW = sabotage(delay=0.003)
RAY_TOKEN, TOKEN = "the-clusters-secret", "the-apis-secret"
SEEDS = itertools.count()


class Lab:
    """PostgreSQL, a head, two nodes, and a server with its scheduler."""

    def __init__(self, stack, folder):
        self.stack, self.folder, self.address = stack, folder, f"127.0.0.1:{free_port()}"
        self.postgres = stack.enter_context(Postgres())
        self.settings = {
            "TRIFACT_DATABASE_URL": self.postgres.new_database(),
            "TRIFACT_TOKEN": TOKEN,
        }
        self.settings |= {"TRIFACT_RAY_ADDRESS": self.address, "TRIFACT_RAY_TOKEN": RAY_TOKEN}
        self.started = []
        self.head = self.start("head", self.address, "--cpus", 0)
        self.server = self.start("serve", "--port", 0)
        self.client = self.server.client(TOKEN)
        self.nodes = []

    def start(self, *arguments, env=SLOW):
        self.started.append(
            self.stack.enter_context(Running(self.folder, *arguments, env=self.settings | env))
        )
        return self.started[-1]

    def between_writes(self):
        """A scheduler frozen inside a write is cut off too, but only after half a minute."""
        return Database(self.settings["TRIFACT_DATABASE_URL"]).writing()

    def cpus(self):
        return self.client.transport.json("GET", "/readyz")["cpus"]

    def two_nodes(self):
        self.nodes = [node for node in self.nodes if node.popen.poll() is None]
        self.nodes += [self.start("join", "--cpus", 1) for _ in range(2 - len(self.nodes))]
        eventually(lambda: self.cpus() == 2)
        return self.nodes

    def under_way(self, trials=2000):
        self.two_nodes()
        experiment = self.client.submit({"seed": next(SEEDS), "trials": trials, "parameters": TINY})
        assert eventually(lambda: experiment.refresh().trials_done) < trials / 2
        return experiment


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with ExitStack() as stack:
        yield Lab(stack, tmp_path_factory.mktemp("lab"))


def finishes_undisturbed(experiment):
    assert_undisturbed(experiment.wait(150, progress=False))


def test_work_waits_for_a_usable_node_and_another_engine_is_refused_by_name(lab):
    experiment = lab.client.submit({"seed": next(SEEDS), "parameters": TINY})
    eventually(lambda: "no usable Ray node" in (experiment.refresh().waiting or ""))
    with lab.start("join", "--cpus", 1, "--name", "old-box", env=sabotage(engine=0)):
        eventually(lambda: "old-box" in (experiment.refresh().waiting or ""))
        assert "engine version 0+auto.2, not 1+auto.2" in experiment.waiting
        assert experiment.trials_done == 0
        lab.two_nodes()
        finishes_undisturbed(experiment)


def test_a_node_with_the_wrong_token_cannot_join(lab):
    lab.two_nodes()
    with lab.start("join", "--cpus", 1, env={"TRIFACT_RAY_TOKEN": "another-secret"}) as intruder:
        intruder.says("another TRIFACT_RAY_TOKEN")
        assert "Joined" not in intruder.log
        assert lab.cpus() == 2


def test_a_killed_worker(lab):
    experiment = lab.under_way()
    kill(eventually(lambda: lab.nodes[0].named("ray::run_batch")))
    finishes_undisturbed(experiment)
    assert "its worker process died" in lab.server.log


def test_a_killed_node_and_a_new_one(lab):
    experiment = lab.under_way(trials=4000)
    kill(lab.nodes[0].family())
    lab.nodes[0].popen.wait()
    newcomer = lab.start("join", "--cpus", 1)
    lab.nodes[0] = newcomer
    eventually(lambda: newcomer.named("ray::run_batch"))
    finishes_undisturbed(experiment)


@pytest.mark.slow
def test_a_frozen_node(lab):
    experiment, frozen = lab.under_way(), lab.nodes[0].family()
    try:
        for process in frozen:
            with suppress(psutil.NoSuchProcess):
                process.suspend()
        finishes_undisturbed(experiment)
    finally:
        for process in frozen:
            with suppress(psutil.NoSuchProcess):
                process.resume()
    assert "overdue" in lab.server.log


def test_a_killed_scheduler(lab):
    experiment = lab.under_way()
    kill(lab.server.named("trifact_service.runtime.child"))
    finishes_undisturbed(experiment)


@pytest.mark.slow
def test_a_killed_head_with_reads_answered_meanwhile(lab):
    experiment = lab.under_way()
    kill(lab.head.family())
    eventually(lambda: "does not answer" in (experiment.refresh().waiting or ""))
    assert set(experiment.violation_rates()["trials"]) == {experiment.trials_done} != {2000}
    lab.head = lab.start("head", lab.address, "--cpus", 0)
    finishes_undisturbed(experiment)


def test_a_postgresql_crash_and_restart(lab):
    experiment = lab.under_way()
    lab.postgres.crash()
    lab.server.says("Waiting: the database")
    lab.postgres.start()
    finishes_undisturbed(experiment)


@pytest.mark.slow
def test_a_second_scheduler_stands_by_then_takes_over_from_a_frozen_one(lab):
    with lab.start("scheduler") as second:
        second.says("Standing by")
        experiment, (first,) = (
            lab.under_way(trials=4000),
            lab.server.named("trifact_service.runtime.child"),
        )
        with lab.between_writes():
            first.suspend()
        try:
            second.says("now holds the database")
        finally:
            first.resume()
        lab.server.says("another scheduler has taken over")
        finishes_undisturbed(experiment)


def test_no_secret_reached_a_log_a_response_or_a_command_line(lab):
    texts = [running.log for running in lab.started]
    texts += [
        lab.client.transport.request("GET", path).text
        for path in ("/v1/experiments", "/metrics", "/readyz")
    ]
    texts += [" ".join(process.cmdline()) for process in lab.server.family()]
    for secret in (TOKEN, RAY_TOKEN, lab.postgres.password):
        assert not any(secret in text for text in texts)


def test_bad_trials_are_singled_out_and_can_be_tried_again(tmp_path):
    (flag := tmp_path / "broken").touch()
    faults = sabotage(raises=5, kills=11, while_exists=str(flag))
    with Running(tmp_path, "serve", "--port", 0, env=faults) as server:
        experiment = (
            server.client().submit({"trials": 16, "parameters": TINY}).wait(120, progress=False)
        )
        assert experiment.trials().set_index("index")["error"].dropna().to_dict() == {
            5: "ZeroDivisionError: sabotaged",
            11: "its worker process died, on each of 3 attempts",
        }
        assert set(experiment.violation_rates()["errors"]) == {2}
        flag.unlink()
        finishes_undisturbed(experiment.resume())


@pytest.mark.parametrize("victim", ["raylet/raylet", "everything"])
@pytest.mark.slow
def test_a_killed_embedded_ray_or_whole_server(tmp_path, victim):
    port = free_port()
    with ExitStack() as stack:
        server = stack.enter_context(Running(tmp_path, "serve", "--port", port, env=SLOW))
        experiment = server.client().submit({"trials": 2500, "parameters": TINY})
        assert eventually(lambda: experiment.refresh().trials_done) < 1250
        kill(
            server.family() if victim == "everything" else eventually(lambda: server.named(victim))
        )
        if victim == "everything":
            server.popen.wait()
            stack.enter_context(Running(tmp_path, "serve", "--port", port))
        finishes_undisturbed(experiment)


@pytest.mark.slow
def test_a_full_disk_that_is_later_freed(tmp_path):
    if subprocess.run(["sh", "-c", "unshare -m true"], capture_output=True).returncode:
        pytest.skip("making a small disk needs the right to create a mount namespace")
    (disk := tmp_path / "disk").mkdir()
    on_small_disk = [
        "unshare",
        "-m",
        "sh",
        "-c",
        f'mount -t tmpfs -o size=32m none {disk} && exec "$@"',
        "sh",
        *TRIFACT,
    ]
    arguments = ["serve", "--port", 0, "--database-url", f"sqlite:///{disk}/trifact.db"]
    with Running(tmp_path, *arguments, env=SLOW, command=on_small_disk) as server:
        experiment = server.client().submit({"trials": 3000, "parameters": TINY})
        eventually(lambda: experiment.refresh().trials_done)
        filler = Path(f"/proc/{server.popen.pid}/root{disk}/filler")
        with pytest.raises(OSError, match=os.strerror(28)):
            filler.write_bytes(bytes(2**26))
        server.says("disk is full")
        assert 0 < experiment.violation_rates()["trials"].max() < 3000
        filler.unlink()
        finishes_undisturbed(experiment)
