"""Tell whether a connection comes from the account that runs this server.

The kernel is asked once, when the connection is made, so no header has a say in it.
"""

import asyncio
import os
import socket
import struct
from contextlib import suppress
from typing import Any

import psutil
from starlette.types import Scope
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

Address = tuple[str, int]

_MARK = "from_another_account"
# From linux/netlink.h and linux/inet_diag.h.
_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY, _REQUEST = 4, 20, 1
_HEADER = struct.Struct("=IHH8x")  # length, type, flags
_QUESTION = struct.Struct("!BB2x4sHH16s16s4x8s")  # family, protocol, states, ports, hosts, cookie
_ANSWER = struct.Struct("=6x2s56xII")  # the far port, the account, the inode


class AccountMarkingProtocol(HttpToolsProtocol):
    """For a server without a token."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        client, server = map(transport.get_extra_info, ("peername", "sockname"))
        is_own = client and server and is_own_connection(client[:2], server[:2])
        self.app_state: dict[str, Any] = self.app_state | {_MARK: not is_own}


def comes_from_another_account(scope: Scope) -> bool:
    return bool(scope.get("state", {}).get(_MARK))


def is_own_connection(client: Address, server: Address) -> bool:
    try:
        return _owner(client, server) == os.geteuid()
    except (AttributeError, OSError):  # not Linux, or not a socket that its kernel lists
        return held_by_own_process(client, server)


def _owner(client: Address, server: Address) -> int | None:
    family = socket.AF_INET6 if ":" in client[0] else socket.AF_INET
    hosts = (socket.inet_pton(family, host) for host, _ in (client, server))
    anything = b"\xff" * 8
    question = _QUESTION.pack(
        family, socket.IPPROTO_TCP, anything, client[1], server[1], *hosts, anything
    )
    header = _HEADER.pack(_HEADER.size + len(question), _SOCK_DIAG_BY_FAMILY, _REQUEST)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel:
        kernel.send(header + question)
        answer = kernel.recv(8192, socket.MSG_DONTWAIT)
    if _HEADER.unpack_from(answer)[1] != _SOCK_DIAG_BY_FAMILY:
        raise OSError("the kernel does not list this socket")
    port, account, inode = _ANSWER.unpack_from(answer, _HEADER.size)
    # A socket that has been closed has no inode, and is listed as root's.
    return account if inode and int.from_bytes(port) == server[1] else None


def held_by_own_process(client: Address, server: Address) -> bool:
    """Slower than asking the kernel, but works on any system."""
    account = psutil.Process().username()
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            held = process.net_connections("tcp") if process.username() == account else ()
            if any((each.laddr, each.raddr) == (client, server) for each in held):
                return True
    return False
