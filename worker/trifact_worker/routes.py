"""The addresses by which the machines of a cluster reach each other. No packet is sent outside."""

import ipaddress
import socket
from contextlib import suppress
from pathlib import Path

import psutil

from trifact_worker.isolation import split_address


def is_loopback_ip(ip: str) -> bool:
    return ipaddress.ip_address(ip).is_loopback


def head_ip(host: str) -> str:
    """What a head of this name must tell the others.

    Debian and Ubuntu map a machine's own name to 127.0.1.1, which means nothing elsewhere.
    """
    ip = socket.gethostbyname(host)
    if ip == "0.0.0.0" or (is_loopback_ip(ip) and host.lower() not in (ip, "localhost")):
        found = _network_addresses()
        if len(found) > 1:
            raise ValueError(
                f"{host} is {ip} on this machine, which others cannot reach; "
                f"give the head one of its addresses instead: {', '.join(found)}"
            )
        return found[0] if found else "127.0.0.1"
    return ip


def _network_addresses() -> list[str]:
    """Those of the interfaces with a default route, or else of all that are up."""
    usable = {name for name, state in psutil.net_if_stats().items() if state.isup}
    with suppress(OSError):
        routes = [line.split() for line in Path("/proc/net/route").read_text().splitlines()[1:]]
        defaults = [(int(route[6]), route[0]) for route in routes if not int(route[7], 16)]
        usable = {min(defaults)[1]} if defaults else usable
    return [
        each.address
        for name, addresses in psutil.net_if_addrs().items()
        for each in addresses
        if name in usable and each.family == socket.AF_INET and not is_loopback_ip(each.address)
    ]


def route_to(address: str) -> tuple[str, str]:
    """The head's numeric address, and this machine's on the way there. OSError if it is down."""
    host, port = split_address(address)
    try:
        return _connect(host, port)
    except ConnectionRefusedError:
        # A head that has only loopback listens at 127.0.0.1, whatever its name maps to.
        if not is_loopback_ip(socket.gethostbyname(host)):
            raise
        return _connect("127.0.0.1", port)


def _connect(host: str, port: int) -> tuple[str, str]:
    with socket.socket() as connection:
        connection.settimeout(2)
        connection.connect((host, port))
        return "{}:{}".format(*connection.getpeername()), connection.getsockname()[0]
