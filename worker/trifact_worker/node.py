"""Start the Ray processes of one machine. They end when the calling process does."""

import logging
import secrets
import socket
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from trifact_worker.isolation import isolated, route_to, split_address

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
            own_ip = socket.gethostbyname(host)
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
            parameters = RayParams(
                node_ip_address=own_ip,
                node_name=options.name or socket.gethostname(),
                num_cpus=options.cpus,
                num_gpus=0,
                object_store_memory=_OBJECT_STORE_BYTES,
                temp_dir=str(options.folder),
                include_dashboard=False,
                no_monitor=True,
                **ray_parameters,
            )
            is_head = "gcs_address" not in ray_parameters
            try:
                self._node = QuietNode(parameters, head=is_head, shutdown_at_exit=False)
            except ray.exceptions.AuthenticationError:
                raise PermissionError("the Ray head has another TRIFACT_RAY_TOKEN") from None
            if with_driver:
                ray.init(
                    address=self._node.gcs_address,
                    _temp_dir=str(options.folder),  # picks this node among those on the machine
                    log_to_driver=False,
                    logging_level=logging.ERROR,
                )

    def raise_if_dead(self) -> None:
        if dead := self._node.dead_processes():
            raise RuntimeError(f"Ray's {dead[0][0]} has exited")
