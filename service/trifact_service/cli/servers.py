"""Verbs that run until they are stopped."""

import logging
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import Annotated

from typer import Argument, Option

from trifact_service.cli.options import Cpus, DatabaseUrl, Plugins, RayAddress, Token
from trifact_service.client.entry import DEFAULT_DATABASE
from trifact_service.common.addresses import is_loopback
from trifact_service.common.process import configure_process

log = logging.getLogger(__name__)

Name = Annotated[
    str | None, Option(help="What messages call this node. By default, its host name.")
]


@contextmanager
def _until_stopped() -> Iterator[None]:
    """Ctrl-C and SIGTERM are the ordinary ways to end a server."""
    configure_process(logging.INFO)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with suppress(KeyboardInterrupt):
        yield


def serve(
    host: Annotated[str, Option(help="Anything but loopback needs a token.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535)] = 8000,
    scheduler: Annotated[bool, Option(help="Run a scheduler beside the API.")] = True,
    token: Token = None,
    database_url: DatabaseUrl = DEFAULT_DATABASE,
    ray_address: RayAddress = None,
    cpus: Cpus = None,
    plugin: Plugins = None,
) -> None:
    """Serve the REST API and the web pages, and run what is submitted.

    Example: trifact serve --port 8000
    """
    if not token and not is_loopback(host):
        raise ValueError(
            f"listening on {host or 'every address'} needs a token; "
            "set TRIFACT_TOKEN to a long random text"
        )

    from trifact_service.results.view import Archive
    from trifact_service.runtime import hosting
    from trifact_service.runtime.installing import installing
    from trifact_service.store.database import Database

    ray = hosting.RaySettings(ray_address, cpus) if scheduler else None
    with _until_stopped(), ExitStack() as stack:
        installed = stack.enter_context(installing(plugin or []))
        listener = stack.enter_context(hosting.listen(host, port))
        database = stack.enter_context(closing(Database(database_url))).migrate()
        if ray:
            stack.enter_context(hosting.supervised_scheduler(database, installed, ray))
        archive = Archive(database, installed)
        stack.callback(archive.worker.close)
        server = hosting.api_server(archive, token or None)
        log.info(
            "Serving on http://%s:%d",
            f"[{host}]" if ":" in host else host,
            listener.getsockname()[1],
        )
        server.run([listener])


def scheduler(
    database_url: DatabaseUrl = DEFAULT_DATABASE,
    ray_address: RayAddress = None,
    cpus: Cpus = None,
    plugin: Plugins = None,
) -> None:
    """Run only a scheduler. A second one on the same database stands by.

    Example: trifact scheduler --ray-address head.lab:6379
    """
    from trifact_service.runtime import hosting
    from trifact_service.runtime.installing import installing
    from trifact_service.store.database import Database

    ray = hosting.RaySettings(ray_address, cpus)
    with (
        _until_stopped(),
        installing(plugin or []) as installed,
        closing(Database(database_url)) as database,
        hosting.supervised_scheduler(database.migrate(), installed, ray),
    ):
        signal.pause()


def _host_node(role: str, address: str, cpus: int | None, name: str | None) -> None:
    from trifact_service.runtime.hosting import RaySettings
    from trifact_service.runtime.supervisor import Supervisor

    node = RaySettings(address, cpus).node(is_head=role == "head", name=name)
    with _until_stopped(), Supervisor({"role": role, "node": node}):
        signal.pause()


def head(
    address: Annotated[
        str, Argument(help="HOST:PORT by which the other machines reach this one.")
    ] = "127.0.0.1:6379",
    cpus: Cpus = None,
    name: Name = None,
) -> None:
    """Start the head of a Ray cluster. Every machine needs the same TRIFACT_RAY_TOKEN.

    Example: trifact head head.lab:6379
    """
    _host_node("head", address, cpus, name)


def join(
    address: Annotated[str, Argument(help="HOST:PORT of the head.", envvar="TRIFACT_RAY_ADDRESS")],
    cpus: Cpus = None,
    name: Name = None,
) -> None:
    """Lend this machine to a cluster. It joins again whenever the head comes back.

    Example: trifact join head.lab:6379 --cpus 8
    """
    _host_node("node", address, cpus, name)
