"""Put the parts together: the API under uvicorn, and a supervised scheduler."""

import errno
import os
import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from trifact_service.client.entry import Client
from trifact_service.common.problems import Unavailable
from trifact_service.runtime.supervisor import Supervisor
from trifact_service.store.database import Database
from trifact_service.store.lease import Lease
from trifact_worker.isolation import split_address

if TYPE_CHECKING:
    import uvicorn


@dataclass(frozen=True)
class RaySettings:
    """Without an address, Ray is embedded."""

    address: str | None = None
    cpus: int | None = None
    token: str | None = field(
        default_factory=lambda: (
            os.environ.get("TRIFACT_RAY_TOKEN") or os.environ.get("RAY_AUTH_TOKEN")
        ),
        repr=False,
    )

    def __post_init__(self) -> None:
        if self.address:
            split_address(self.address)
            if not self.token and os.environ.get("RAY_AUTH_MODE") != "disabled":
                raise ValueError(
                    "set TRIFACT_RAY_TOKEN to the same secret on every machine of the cluster: "
                    "whoever reaches Ray without one can run code on it"
                )

    def node(self, **more: Any) -> dict[str, Any]:
        return {"address": self.address, "cpus": self.cpus, "token": self.token, **more}


def supervised_scheduler(
    database: Database, ray: RaySettings, since: int | None = None
) -> Supervisor:
    def release_lease(holder: str) -> None:
        with suppress(Unavailable):  # then it simply runs out
            Lease(database, holder).release()

    url = database.url.render_as_string(hide_password=False)
    orders = {"role": "scheduler", "database": url, "since": since, "node": ray.node()}
    return Supervisor(orders, release_lease)


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0][0]
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise ValueError(f"port {port} is in use; stop what uses it, or pass --port") from None
        raise ValueError(f"cannot listen on {host}:{port}: {error.strerror}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    return listener


def api_server(database: Database, token: str | None) -> "uvicorn.Server":
    import uvicorn

    from trifact_service.runtime.app import create_app

    app = create_app(database, token)
    options: dict[str, Any] = {
        "log_config": None,
        "access_log": False,
        "lifespan": "off",
        "ws": "none",
    }
    return uvicorn.Server(uvicorn.Config(app, timeout_graceful_shutdown=1, **options))


@contextmanager
def private_client(database: Database) -> Iterator[Client]:
    """A client of an API that only this process can use, so that each verb is written once."""
    token = secrets.token_hex(16)
    with listen("127.0.0.1", 0) as listener:
        url, server = f"http://127.0.0.1:{listener.getsockname()[1]}", api_server(database, token)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            with Client(url, token) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join()
