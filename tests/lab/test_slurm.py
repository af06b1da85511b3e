"""deploy/trifact.sbatch on a real Slurm, whose two nodes are namespaces. `make test-slurm`."""

import json
import os
import re
import secrets
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import psutil
import pytest

from tests.support.network import Network
from tests.support.processes import TRIFACT, Running, eventually

SCRIPT = Path(__file__).parents[2] / "deploy/trifact.sbatch"
SETTINGS = """
ClusterName=test
SlurmctldHost=login(10.77.0.2)
SlurmUser=root
AuthInfo=socket={folder}/own/munge,cred_expire=30
StateSaveLocation={folder}/state
SlurmctldPidFile={folder}/controller.pid
SlurmdPidFile={folder}/%n.pid
SlurmdSpoolDir={folder}/spool-%n
SlurmdParameters=config_overrides
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
JobAcctGatherType=jobacct_gather/linux
JobAcctGatherParams=UsePss,OverMemoryKill
JobAcctGatherFrequency=task=2
ReturnToService=2
NodeName=node1 NodeAddr=10.77.0.3 CPUs=2 RealMemory=8000
NodeName=node2 NodeAddr=10.77.0.4 CPUs=2 RealMemory=8000
PartitionName=all Nodes=ALL Default=YES
"""
# Slow until the test removes a file, so that the first turn cannot finish and the second can.
PLUGIN = """
import os, socket, time
import trifact

@trifact.kind
def draw(rng):
    if os.path.exists({slow!r}):
        open({slow!r} + "-on-" + socket.gethostname(), "w").close()
        time.sleep(0.1)
    return {{"x": rng.random()}}
"""
TRIALS = 20_000


@pytest.fixture(scope="module")
def slurm():
    """Runs a command on the login node, in a folder that all nodes share."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm-", dir="/tmp")))
        network = Network(stack, folder, ["login", "node1", "node2"], named=["node1", "node2"])
        (folder / "slurm.conf").write_text(SETTINGS.format(folder=folder))
        (folder / "key").write_bytes(secrets.token_bytes(64))
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}:/usr/sbin"
        variables = {"SLURM_CONF": f"{folder}/slurm.conf", "PATH": path}

        def start(host, line):
            command = [*network.enter[host], *line.split()]
            stack.enter_context(Running(folder, command=command, env=variables))

        def run(*command):
            return subprocess.check_output(
                [*network.enter["login"], *command],
                cwd=folder,
                env=os.environ | variables,
                text=True,
            ).strip()

        (own := folder / "own").mkdir()
        files = f"--key-file={folder}/key --pid-file={own}/pid --seed-file={own}/seed"
        for host in network.addresses:
            network.run(host, f"mount -t tmpfs none {own}")
            start(host, f"munged --foreground --force --socket={own}/munge {files}")
            eventually(Path(f"/proc/{network.pids[host]}/root{own}/munge").exists)
        start("login", "slurmctld -D")
        for node in ("node1", "node2"):
            start(node, f"slurmd -D -N {node}")
        eventually(lambda: run("sinfo", "--noheader", "--format=%D %t") == "2 idle")
        try:
            yield run, folder, network
        finally:
            run("scancel", "--partition=all")
            eventually(lambda: not run("squeue", "--noheader"), 120)


def field(run, job, name):
    return re.search(rf"\b{name}=(\S+)", run("scontrol", "show", "job", job))[1]


def has_ended(run, job):
    state = field(run, job, "JobState")
    return state not in ("PENDING", "RUNNING", "COMPLETING") and state


def test_a_job_keeps_to_its_grant_and_carries_on_after_its_time_limit(slurm, tmp_path):
    run, folder, network = slurm
    (slow := folder / "slow").touch()
    (folder / "draw.py").write_text(PLUGIN.format(slow=str(slow)))
    spec = {"kind": "draw", "trials": TRIALS, "checks": ["x < 0.9"]}
    (folder / "spec.json").write_text(json.dumps(spec))
    arguments = [f"{folder}/spec.json", "--plugin", f"{folder}/draw.py", "--format", "json"]
    grant = ["--nodes=2", "--cpus-per-task=1", "--mem=2000M", "--time=30"]
    job = run("sbatch", "--parsable", *grant, "--output=out", "--error=log", SCRIPT, *arguments)

    def stored():
        with closing(sqlite3.connect(f"file:{folder}/trifact.db?mode=ro", uri=True)) as database:
            return database.execute("SELECT trials_done FROM experiments").fetchall()

    try:
        eventually(lambda: len(list(folder.glob("slow-on-node*"))) == 2, 300)
        # Bring the limit near only now, however long starting has taken.
        _, minutes, _ = field(run, job, "RunTime").split(":")
        run("scontrol", "update", f"JobId={job}", f"TimeLimit={int(minutes) + 2}")
        eventually(lambda: field(run, job, "Restarts") == "1", 240)
        ((before,),) = stored()
        assert 0 < before < TRIALS
        slow.unlink()
        eventually(lambda: field(run, job, "JobState") != "COMPLETING")
        run("scontrol", "update", f"JobId={job}", "TimeLimit=30")
        assert eventually(lambda: has_ended(run, job), 400) == "COMPLETED"
    finally:
        print(log := (folder / "log").read_text())

    assert stored() == [(TRIALS,)]
    undisturbed = subprocess.check_output([*TRIFACT, "run", *arguments], cwd=tmp_path)
    assert json.loads((folder / "out").read_text()) == json.loads(undisturbed)
    joined = re.findall(r"Joined .* is (\S+), and gives trials (\d+) CPUs and (\d+) MiB", log)
    assert {(ip, cpus) for ip, cpus, _ in joined} == {("10.77.0.3", "1"), ("10.77.0.4", "1")}
    assert all(int(memory) <= 1500 for _, _, memory in joined)
    assert "Killed" not in log
    eventually(lambda: not left_on(network))


def left_on(network):
    """The processes of trifact's and Ray's that are still on the nodes."""
    nodes, found = {os.readlink(f"/proc/{pid}/ns/net") for pid in network.pids.values()}, []
    for process in psutil.process_iter():
        with suppress(OSError, psutil.Error):
            if os.readlink(f"/proc/{process.pid}/ns/net") in nodes:
                found += re.findall("ray|trifact", " ".join(process.cmdline()))
    return found


def test_a_bad_spec_fails_the_job_at_once(slurm):
    run, folder, network = slurm
    (folder / "bad.yaml").write_text("trails: 5")
    job = run("sbatch", "--parsable", "--mem=2000M", "--output=bad.log", SCRIPT, "bad.yaml")
    assert eventually(lambda: has_ended(run, job), 180) == "FAILED"
    assert "trails" in (folder / "bad.log").read_text()
    assert field(run, job, "Restarts") == "0"
    eventually(lambda: not left_on(network))
