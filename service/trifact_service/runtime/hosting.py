"""Put the parts together: the API under uvicorn, and a supervised scheduler."""

import errno
import os
import secrets
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from trifact.plugins.installed import Installed
from trifact_service.common.problems import NotFound, Unavailable
from trifact_service.results.view import Archive
from trifact_service.runtime.supervisor import Supervisor
from trifact_service.store.database import Database
from trifact_service.store.lease import Lease
from trifact_service.store.requests import requests_so_far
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
    database: Database, installed: Installed, ray: RaySettings, since: int | None = None
) -> Supervisor:
    def release_lease(holder: str) -> None:
        with suppress(Unavailable):  # then it simply runs out
            Lease(database, holder).release()

    url = database.url.render_as_string(hide_password=False)
    orders = {"role": "scheduler", "database": url, "since": since, "node": ray.node()}
    return Supervisor(orders | {"plugins": str(installed.folder)}, release_lease)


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


def api_server(archive: Archive, token: str | None) -> "uvicorn.Server":
    import uvicorn

    from trifact_service.api.accounts import AccountMarkingProtocol
    from trifact_service.runtime.app import create_app

    # A status call gives up the interpreter a hundred times, and must soon win it back.
    sys.setswitchinterval(0.0005)
    app = create_app(archive, token)
    options: dict[str, Any] = {
        "log_config": None,
        "access_log": False,
        "lifespan": "off",
        "ws": "none",
        "http": "auto" if token else AccountMarkingProtocol,
    }
    return uvicorn.Server(uvicorn.Config(app, timeout_graceful_shutdown=1, **options))


@contextmanager
def private_api(database: Database, installed: Installed) -> Iterator[tuple[str, str]]:
    """The address and token of an API for this process alone, so that each verb is written once."""
    token, archive = secrets.token_hex(16), Archive(database, installed)
    with listen("127.0.0.1", 0) as listener, closing(archive.worker):
        server = api_server(archive, token)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}", token
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def local_service(
    database_url: str, installed: Installed, ray: RaySettings | None
) -> Iterator[tuple[str, str, Supervisor | None]]:
    """A private API. With `ray`, a scheduler too, for whatever is requested from now on."""
    with ExitStack() as stack:
        database, scheduler = stack.enter_context(closing(Database(database_url))), None
        if not ray and database.is_sqlite and not Path(str(database.url.database)).exists():
            raise NotFound(
                f"there is no database at {database.url.database}; "
                "use `trifact run` first, or pass --server"
            )
        database.migrate()
        if ray:
            with database.reading() as connection:
                since = requests_so_far(connection)
            scheduler = stack.enter_context(supervised_scheduler(database, installed, ray, since))
        yield *stack.enter_context(private_api(database, installed)), scheduler
