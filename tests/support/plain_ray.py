"""A cluster started by Ray's own command, whose autoscaler adds nodes on the same machine."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.network import Network
from tests.support.processes import Running

ADDRESS, HEAD_ID = "127.0.0.1:6379", "f" * 51 + "00000"
_UNUSED = ("initialization", "setup", "head_setup", "worker_setup", "head_start_ray")
_CLUSTER = {
    "cluster_name": "test",
    "max_workers": 1,
    "upscaling_speed": 1,
    "idle_timeout_minutes": 60,
    "provider": {
        "type": "external",
        "module": "ray.autoscaler._private.fake_multi_node.node_provider.FakeMultiNodeProvider",
        "use_node_id_as_ip": True,
        "disable_node_updaters": True,
        "disable_launch_config_check": True,
        "launch_multiple": True,
        "head_node_id": HEAD_ID,
    },
    "head_node_type": "ray.head.default",
    "available_node_types": {
        "ray.head.default": {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0},
        "worker": {
            "resources": {"CPU": 1, "object_store_memory": 10**8},
            "node_config": {},
            "min_workers": 0,
            "max_workers": 1,
        },
    },
    "auth": {},
    "file_mounts": {},
    "cluster_synced_files": [],
    **{f"{name}_commands": [] for name in (*_UNUSED, "worker_start_ray")},
}


class PlainRay:
    """Until the stack is closed, the calling thread is on a machine with no route out."""

    def __init__(self, stack, folder, cpus=0, **variables):
        stack.enter_context(Network(stack, folder, ["box"]).calling_from("box"))
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ray-", dir="/tmp")))
        (home / "ray_bootstrap_config.yaml").write_text("{}")  # as in isolation.py
        (home / "cluster.json").write_text(json.dumps(_CLUSTER))
        self.variables = {
            "HOME": str(home),
            "RAY_AUTH_MODE": "disabled",
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
        }
        options = f"--head --block --port=6379 --num-cpus={cpus} --num-gpus=0 --temp-dir={home}"
        options += " --node-ip-address=127.0.0.1 --include-dashboard=false --disable-usage-stats"
        options += " --object-store-memory=100000000"
        if not cpus:
            options += f" --autoscaling-config={home}/cluster.json"
            variables |= {"RAY_FAKE_CLUSTER": "1", "AUTOSCALER_UPDATE_INTERVAL_S": "1"}
            variables |= {"RAY_enable_autoscaler_v2": "1", "RAY_CLOUD_INSTANCE_ID": HEAD_ID}
            variables |= {"RAY_OVERRIDE_NODE_ID_FOR_TESTING": HEAD_ID}
        command = [sys.executable, "-m", "ray.scripts.scripts", "start"]
        self.head = stack.enter_context(
            Running(folder, *options.split(), command=command, env=self.variables | variables)
        )

    def cpus_requested(self):
        code = f"""
from ray._raylet import GcsClient
from ray.autoscaler.v2.sdk import get_cluster_resource_state
constraints = get_cluster_resource_state(GcsClient({ADDRESS!r})).cluster_resource_constraints
print(sum(each.count for constraint in constraints for each in constraint.resource_requests))
"""
        return int(
            subprocess.check_output([sys.executable, "-c", code], env=os.environ | self.variables)
        )
