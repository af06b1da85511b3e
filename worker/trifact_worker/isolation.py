"""Settings that keep Ray private. They must be in place before Ray is imported.

Left alone, Ray listens on every interface without a token, reports usage, and asks cloud
metadata addresses where it is running.
"""

import ipaddress
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # or `uv run` would upload the working folder
    "RAY_gcs_rpc_server_reconnect_timeout_s": "10",  # a process without a head exits and restarts
    "RAY_DEFAULT_PYTHON_VERSION_MATCH_LEVEL": "minor",  # patch releases share their bytecode
    "RAY_ROTATION_MAX_BYTES": str(2**24),
}
FOR_TRIALS = {
    **dict.fromkeys(("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"), "1"),
    # glibc would hand each trial's arrays back to the kernel, and fault them in again.
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**26),
}


def without_secrets() -> dict[str, str]:
    """The environment for a process that runs trials."""
    return {key: value for key, value in os.environ.items() if not key.startswith("TRIFACT_")}


def split_address(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    if not host or "/" in host or not port.isdecimal() or not 1024 <= int(port) <= 65535:
        raise ValueError(f"a Ray address is HOST:PORT, with a port from 1024, not {address!r}")
    return host, int(port)


@contextmanager
def isolated(folder: Path, own_ip: str, token: str | None) -> Iterator[None]:
    """Start Ray inside this block. `folder` is private to this process and its children."""
    if "ray" in sys.modules and os.environ.get("TMPDIR") != str(folder):
        raise RuntimeError("Ray was imported before its settings were made")
    os.environ.update(_QUIET | FOR_TRIALS)
    os.environ.pop("RAY_ADDRESS", None)
    if token:
        os.environ.update(RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=token)
    # With this file in HOME, Ray takes the cluster for a managed one and skips the metadata.
    (folder / "ray_bootstrap_config.yaml").write_text("{}")
    home = os.path.expanduser("~")
    os.environ.setdefault("XDG_CACHE_HOME", f"{home}/.cache")  # Numba's cache must outlive it
    os.environ["HOME"] = os.environ["TMPDIR"] = str(folder)  # what workers leave is swept with it
    try:
        go_by(own_ip)
        yield
    finally:
        os.environ["HOME"] = home


def go_by(own_ip: str) -> None:
    """Inside `isolated`, give Ray this machine's address. With loopback, it listens only there."""
    is_reachable = not ipaddress.ip_address(own_ip).is_loopback
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = str(int(is_reachable))
    from ray._private import ray_constants, services

    ray_constants.ENABLE_RAY_CLUSTER = is_reachable
    # Ray would find its own address by routing to a public one.
    services.node_ip_address_from_perspective = lambda address=None: own_ip
