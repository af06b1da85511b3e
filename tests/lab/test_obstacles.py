"""What keeps a cluster from running trials is named in `waiting`. `make test-obstacles`."""

import os
import platform
import secrets
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support.network import Network
from tests.support.plain_ray import ADDRESS, PlainRay
from tests.support.processes import TRIFACT, Running, eventually
from tests.support.rows import TINY, assert_undisturbed

SPEC = {"trials": 3000, "parameters": TINY}
SERVE = ("serve", "--port", 0, "--ray-address")
NO_TOKEN, TOKEN = {"RAY_AUTH_MODE": "disabled"}, {"TRIFACT_RAY_TOKEN": "secret"}
HOG = f"""
import time, ray
ray.init({ADDRESS!r})
hog = ray.remote(num_cpus=1)(type("Hog", (), {{}})).remote()
ray.get(hog.__ray_ready__.remote())
print("holding", flush=True)
time.sleep(600)
"""


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


def waits_because(experiment, text):
    eventually(lambda: text in (experiment.refresh().waiting or ""), 150)
    assert experiment.errors == 0


def test_another_ray_job_holds_every_cpu(stack, tmp_path):
    cluster = PlainRay(stack, tmp_path, cpus=1)
    cluster.head.says("Ray runtime started")
    with Running(tmp_path, HOG, command=[sys.executable, "-c"], env=cluster.variables) as other:
        other.says("holding")
        server = stack.enter_context(Running(tmp_path, *SERVE, ADDRESS, env=NO_TOKEN))
        waits_because(experiment := server.client().submit(SPEC), "other Ray jobs hold its CPUs")
    assert_undisturbed(experiment.wait(150, progress=False))


def test_a_plain_node_without_trifact(stack, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['trifact_worker'] = None")
    PlainRay(stack, tmp_path, cpus=1, PYTHONPATH=str(tmp_path))
    with Running(tmp_path, *SERVE, ADDRESS, env=NO_TOKEN) as server:
        waits_because(server.client().submit(SPEC), "trifact_worker")


def test_a_node_and_a_scheduler_that_reach_only_the_head(stack, tmp_path):
    network = Network(stack, tmp_path, ["head", "node", "desk"])
    stack.enter_context(network.calling_from("desk"))
    network.run("node", f"ip route add prohibit {network.addresses['desk']}")

    def start(host, *arguments):
        command = network.enter[host] + TRIFACT
        return stack.enter_context(Running(tmp_path, *arguments, command=command, env=TOKEN))

    start("head", "head", "head:6379", "--cpus", 0)
    start("node", "join", "head:6379", "--cpus", 1)
    experiment = start("desk", *SERVE, "head:6379").client().submit(SPEC)
    waits_because(experiment, "node node (10.77.0.3) does not answer")
    network.run("node", f"ip route delete prohibit {network.addresses['desk']}")
    assert_undisturbed(experiment.wait(150, progress=False))


def test_python_must_match_but_for_its_patch_level(stack, tmp_path):
    """The head is made to report other versions of this Python."""
    network, release = Network(stack, tmp_path, ["box"]), platform.python_version_tuple()
    stack.enter_context(network.calling_from("box"))

    def head_with(version):
        (folder := tmp_path / version).mkdir()
        (folder / "sitecustomize.py").write_text(
            "import sys\nif sys.orig_argv[-1] == 'head':\n"
            "    import trifact_worker.isolation as it\n"
            "    def go_by(ip, real=it.go_by):\n"
            "        real(ip)\n"
            "        from ray._private import utils\n"
            "        ray = utils.compute_version_info()[0]\n"
            f"        utils.compute_version_info = lambda: (ray, {version!r})\n"
            "    it.go_by = go_by\n"
        )
        path = {"PYTHONPATH": f"{folder}:{os.environ.get('PYTHONPATH', '')}"}
        return Running(tmp_path, "head", "--cpus", 1, env=TOKEN | path)

    server = stack.enter_context(Running(tmp_path, *SERVE, ADDRESS, env=TOKEN))
    experiment = server.client().submit(SPEC)
    with head_with("3.9.1"):
        waits_because(experiment, "on Python 3.9, but this machine has")
    with head_with("{}.{}.99".format(*release)):
        assert_undisturbed(experiment.wait(150, progress=False))


def test_a_real_cgroups_cpu_quota_is_read():
    root = Path("/sys/fs/cgroup")
    is_first_version = (root / "cpu/cpu.cfs_quota_us").exists()
    group = (root / "cpu" if is_first_version else root) / f"trifact-test-{secrets.token_hex(4)}"
    group.mkdir()
    try:
        (group / ("cpu.cfs_quota_us" if is_first_version else "cpu.max")).write_text("100000")
        code = "from trifact_worker.grant import granted_here; print(granted_here().cpus)"
        inside = ["sh", "-ec", f'echo $$ > {group}/cgroup.procs; exec "$@"', "sh"]
        assert int(subprocess.check_output([*inside, sys.executable, "-c", code])) == 1
        assert int(subprocess.check_output([sys.executable, "-c", code])) > 1
    finally:
        group.rmdir()
