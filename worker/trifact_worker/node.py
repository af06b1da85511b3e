"""Start the Ray processes of one machine. They end when the calling process does."""

import logging
import platform
import secrets
import socket
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any

from trifact_worker.grant import for_trials
from trifact_worker.isolation import go_by, isolated, split_address
from trifact_worker.routes import head_ip, is_loopback_ip, route_to

_OBJECT_STORE_BYTES = 100 * 2**20


@dataclass(frozen=True)
class NodeOptions:
    """Without an address, the node is a head of its own on loopback, with a random token."""

    folder: Path
    address: str | None = None
    is_head: bool = False
    cpus: int | None = None
    name: str | None = None
    token: str | None = field(default=None, repr=False)


class LocalNode:
    def __init__(self, options: NodeOptions, *, with_driver: bool) -> None:
        """Call on the main thread. Raises ConnectionError while the head cannot be reached."""
        token, ray_parameters = options.token, dict[str, Any](include_log_monitor=False)
        if options.address is None:
            own_ip, token = "127.0.0.1", secrets.token_hex(32)
        elif options.is_head:
            host, ray_parameters["gcs_server_port"] = split_address(options.address)
            own_ip = head_ip(host)
        else:
            try:
                ray_parameters["gcs_address"], own_ip = route_to(options.address)
            except OSError as error:
                raise ConnectionError(
                    f"the Ray head at {options.address} does not answer"
                ) from error

        with isolated(options.folder, own_ip, token):
            import ray
            from ray._private.node import Node
            from ray._private.parameter import RayParams

            class QuietNode(Node):
                def start_api_server(self, **_: Any) -> None:
                    """This process would serve only the dashboard and usage reports."""

            logging.getLogger("ray").setLevel(logging.ERROR)
            is_head, head_at = "gcs_address" not in ray_parameters, own_ip
            if not is_head:
                head_at = _ask_head(ray_parameters["gcs_address"])
                if is_loopback_ip(own_ip) and not is_loopback_ip(head_at):
                    # This is the head's machine, and the others must reach this node too.
                    go_by(own_ip := head_at)
            grant = for_trials(options.cpus, beside_head=own_ip == head_at)
            parameters = RayParams(
                node_ip_address=own_ip,
                node_name=options.name or socket.gethostname(),
                num_cpus=grant.cpus,
                memory=grant.memory,
                num_gpus=0,
                object_store_memory=_OBJECT_STORE_BYTES,
                temp_dir=str(options.folder),
                include_dashboard=False,
                no_monitor=True,
                **ray_parameters,
            )
            self._node = QuietNode(parameters, head=is_head, shutdown_at_exit=False)
            self.ip, self.grant = own_ip, grant
            if with_driver:
                ray.init(
                    address=self._node.gcs_address,
                    _temp_dir=str(options.folder),  # picks this node among those on the machine
                    log_to_driver=False,
                    logging_level=logging.ERROR,
                )

    def raise_if_dead(self) -> None:
        if dead := self._node.dead_processes():
            hint = "; the head must stay up, and reach this machine on every port"
            raise RuntimeError(f"Ray's {dead[0][0]} has exited{'' if self._node.head else hint}")


def _ask_head(address: str) -> str:
    """The address that the head goes by. Raises if this machine cannot be part of its cluster."""
    import ray
    from ray._common.usage.usage_lib import get_cluster_metadata

    try:
        head = import_module("ray._raylet").GcsClient(address)
        versions, nodes = get_cluster_metadata(head), head.get_all_node_info(timeout=10).values()
    except ray.exceptions.AuthenticationError:
        raise PermissionError("the Ray head has another TRIFACT_RAY_TOKEN") from None
    heads = [node for node in nodes if node.is_head_node and node.state == node.ALIVE]
    if not versions or not heads:
        raise ConnectionError(f"the Ray head at {address} is still starting")
    theirs = _described(versions["ray_version"], versions["python_version"])
    if theirs != (ours := _described(ray.__version__, platform.python_version())):
        raise RuntimeError(f"the Ray head has {theirs}, but this machine has {ours}")
    ip: str = heads[0].node_manager_address
    if is_loopback_ip(ip) and not is_loopback_ip(split_address(address)[0]):
        raise RuntimeError(f"the Ray head calls itself {ip}; start it with its network address")
    return ip


def _described(ray_version: str, python_version: str) -> str:
    return f"Ray {ray_version} on Python {python_version.rpartition('.')[0]}"
