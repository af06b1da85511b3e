"""Ray on machines as labs have them. The slower obstacles are in tests/lab/test_obstacles.py."""

import os
from contextlib import ExitStack

import pytest

from tests.support.network import Network
from tests.support.plain_ray import ADDRESS, PlainRay
from tests.support.processes import TRIFACT, Running, eventually
from tests.support.rows import TINY, assert_undisturbed


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.mark.slow
def test_a_head_whose_own_name_is_loopback_and_a_node_under_taskset(stack, tmp_path):
    network = Network(stack, tmp_path, ["head", "far"], named=["head", "far"])
    stack.enter_context(network.calling_from("head"))

    def start(host, *arguments, prefix=(), token="secret"):
        command, variables = [*network.enter[host], *prefix, *TRIFACT], {"TRIFACT_RAY_TOKEN": token}
        return stack.enter_context(Running(tmp_path, *arguments, command=command, env=variables))

    serve = ("serve", "--port", 0, "--ray-address", "head:6379")
    head = start("head", "head", "head:6379", "--cpus", 0)
    with start("head", *serve, token="mistyped") as server:
        experiment = server.client().submit({"trials": 3000, "parameters": TINY})
        eventually(lambda: "another TRIFACT_RAY_TOKEN" in (experiment.refresh().waiting or ""), 120)
    one_cpu = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))]
    node, client = start("far", "join", "head:6379", prefix=one_cpu), start("head", *serve).client()
    assert_undisturbed(client.experiment(experiment.id).wait(300, progress=False))
    assert client.transport.json("GET", "/readyz")["cpus"] == 1
    assert f"this machine is {network.addresses['head']}," in head.log
    assert f"this machine is {network.addresses['far']}, and gives trials 1 CPUs" in node.log


@pytest.mark.slow
def test_a_plain_cluster_with_no_worker_grows_for_the_backlog(stack, tmp_path):
    cluster = PlainRay(stack, tmp_path)
    arguments = ("serve", "--port", 0, "--ray-address", ADDRESS)
    with Running(tmp_path, *arguments, env={"RAY_AUTH_MODE": "disabled"}) as server:
        client = server.client()
        small = client.submit({"trials": 200, "parameters": TINY})
        assert_undisturbed(small.wait(300, progress=False))
        client.submit({"trials": 10**9, "keep": 1000})
        eventually(lambda: cluster.cpus_requested() > 100)
    eventually(lambda: cluster.cpus_requested() == 0)


def test_a_node_past_rays_memory_threshold_says_so_and_no_trial_is_blamed(tmp_path):
    variables = {"RAY_memory_usage_threshold": "0.001", "TRIFACT_CPUS": "1"}
    with Running(tmp_path, "serve", "--port", 0, env=variables) as server:
        experiment = server.client().submit({"trials": 10**6, "parameters": TINY})
        eventually(lambda: "memory" in (experiment.refresh().waiting or ""), 120)
        assert experiment.errors == 0
        server.says("The node .* memory")
