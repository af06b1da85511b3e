"""Plug-ins on real Ray: two nodes, a script with no server, and functions that misbehave."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest

from tests.support.processes import TRIFACT, Running, eventually, free_port

ROOT = Path(__file__).parents[2]
TOKEN = {"TRIFACT_RAY_TOKEN": "a-long-secret"}
ONE_FAULT_A_CELL = 131  # a seed at which one of eight values is below 0.1 in each cell
ROGUES = """
import ctypes, itertools, os, time
import trifact

@trifact.kind
def rogue(rng, *, fault="none"):
    value = rng.random()
    if value < 0.1 and fault == "sleeps":
        time.sleep(1e6)
    if value < 0.1 and fault == "spins":
        sum(itertools.repeat(0))
    if value < 0.1 and fault == "crashes":
        ctypes.string_at(0)
    if value < 0.1 and fault == "reads":
        open("/absent")
    return {"value": value, "in_a_worker": "TRIFACT_RAY_TOKEN" not in os.environ}
"""


def trifact(folder, *arguments, status=0, **variables):
    result = subprocess.run(
        [*TRIFACT, *map(str, arguments)],
        cwd=folder,
        env=os.environ | TOKEN | variables,
        capture_output=True,
        text=True,
        timeout=400,
    )
    assert result.returncode == status, result.stderr
    return result.stderr if status else result.stdout


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Only the second node can import `special`."""
    folder, address = tmp_path_factory.mktemp("cluster"), f"127.0.0.1:{free_port()}"
    (folder / "site").mkdir()
    (folder / "site/special.py").write_text("")
    path = os.pathsep.join(filter(None, [str(folder / "site"), os.environ.get("PYTHONPATH")]))
    with ExitStack() as stack:
        stack.enter_context(
            Running(folder, "head", address, "--cpus", 1, "--name", "plain", env=TOKEN)
        )

        def join():
            node = Running(folder, "join", address, "--cpus", 1, env=TOKEN | {"PYTHONPATH": path})
            stack.enter_context(node).says("Joined")

        yield address, path, join


def test_the_file_travels_and_a_node_that_lacks_an_import_is_named(cluster, tmp_path):
    address, path, join = cluster
    (tmp_path / "mine.py").write_text(f"import special\n{ROGUES}")
    options = ["--port", 0, "--ray-address", address, "--plugin", "mine.py"]
    with Running(tmp_path, "serve", *options, env=TOKEN | {"PYTHONPATH": path}) as server:
        client = server.client()
        (tmp_path / "mine.py").unlink()
        spec = {"kind": "rogue", "trials": 12, "checks": ["value <= 0.5"], "time_limit": 1}
        experiment = client.submit(spec)
        eventually(lambda: "special" in (experiment.refresh().waiting or ""))
        assert re.match(r"node plain .* No module named 'special'", experiment.waiting)
        assert client.submit({"trials": 3}).wait(120, progress=False).trials_done == 3
        join()
        assert experiment.wait(120, progress=False).trials()["in_a_worker"].all()
        assert experiment.replay(0, 3)["matches"]

        faults = {"fault": ["sleeps", "spins", "crashes", "reads"]}
        with pytest.warns(UserWarning, match="trials are errors"):
            rogue = client.submit(
                spec | {"trials": 8, "parameters": faults, "seed": ONE_FAULT_A_CELL}
            ).wait(300)
        causes = dict(rogue.error_rows()[["fault", "cause"]].to_numpy())
        assert re.search(r"still running after 1 s.*\n.*in rogue\n +time.sleep", causes["sleeps"])
        assert re.search(r"still running after 1 s.*\n.*line 12, in rogue", causes["spins"])
        assert re.search(r"process died, on each of 3.*\n.*line 14, in rogue", causes["crashes"])
        assert causes["reads"].startswith("FileNotFoundError")
        assert (rogue.errors, (rogue.trials()["value"] >= 0.1).sum()) == (4, 28)
        faults["fault"].remove("spins")  # which takes longest to end
        with pytest.warns(UserWarning, match="trials"):
            counted = client.submit(rogue.spec | {"parameters": faults, "keep": 0}).wait(300)
        assert "process died" in counted.error_rows(fault="crashes")["cause"][0]
        same = rogue.violation_rates(fault=faults["fault"]).drop(columns="cell")
        assert counted.violation_rates().drop(columns="cell").equals(same)


@pytest.mark.slow
def test_the_pages_commands_give_a_comparison_a_phase_diagram_and_a_failure(cluster, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    page = (ROOT / "docs/plugins.md").read_text(encoding="utf-8")
    for line in re.search(r"```sh\n(trifact check-plugin.*?)```", page, re.S)[1].splitlines():
        printed = trifact(tmp_path, *shlex.split(line)[1:], TRIFACT_RAY_ADDRESS=cluster[0])
    assert "gives the stored statistics again" in printed
    assert np.load(tmp_path / "failure.npz")["x_error_relative_a"] > 1e-8
    rows = json.loads(
        trifact(tmp_path, "compare", "last", "-c", "recovery.exact", "--format", "json")
    )
    assert (len(rows), rows[0]["second"], rows[0]["p"] < 1e-4) == (4, "fastica", True)


def test_a_script_needs_no_server_and_may_define_a_function_again(tmp_path):
    script = """
import trifact
from trifact_service import Client
client = Client.local(cpus=1)
for level in (0.0, 2.0):
    @trifact.kind
    def mine(rng):
        return {"value": level + rng.random()}
    spec = {"kind": "mine", "trials": 9, "checks": ["value <= 1"]}
    print(client.submit(spec).wait().violation_rates()["violations"].item())
"""
    with Running(tmp_path, "-", command=[sys.executable, "-c", script]) as run:
        assert run.popen.wait(200) == 0
        assert re.findall(r"(?m)^\d+$", run.log) == ["0", "9"]
    assert len(json.loads(trifact(tmp_path, "list", "--format", "json"))) == 2


def test_commands_fail_with_the_cause_when_a_plug_in_does(tmp_path):
    (tmp_path / "bad.py").write_text(
        "import time, trifact\n@trifact.statistic\ndef never(trial): return [][0]\n"
        "@trifact.kind\ndef clock(rng): return {'now': time.time()}\n"
    )
    (tmp_path / "spec.yaml").write_text("{trials: 3, checks: [never <= 1]}")
    told = trifact(tmp_path, "check-plugin", "bad.py", "--trials", 2, status=1)
    assert re.search(r"(?s)never: IndexError.*line 3.*clock: trial 0 gave now = ", told)
    told = trifact(tmp_path, "run", "spec.yaml", "--cpus", 1, status=1, TRIFACT_PLUGINS="bad.py")
    assert "3 of 3 trials are errors. The first is trial 0 of cell 0: IndexError" in told


def test_a_run_with_a_plugin_takes_its_turn_beside_a_server_without_it(tmp_path):
    (tmp_path / "rogues.py").write_text(ROGUES)
    spec = {"kind": "rogue", "trials": 5000, "keep": 10, "checks": ["value <= 0.5"]}
    (tmp_path / "spec.yaml").write_text(json.dumps(spec))
    with Running(tmp_path, "serve", "--port", 0, "--cpus", 1) as server:
        server.says("now holds the database")
        assert "5,000" in trifact(
            tmp_path, "run", "spec.yaml", "--plugin", "rogues.py", "--cpus", 1
        )
        later = server.client().submit({"trials": 3}).wait(120, progress=False)
        assert later.trials_done == 3
