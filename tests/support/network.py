"""Machines made of namespaces, on a network of their own with no route to anywhere else."""

import ctypes
import os
import subprocess
from contextlib import contextmanager

import pytest

from tests.support.processes import Running


class Network:
    """As on Debian and Ubuntu, each of the `named` machines maps its own name to 127.0.1.1."""

    def __init__(self, stack, folder, names, named=()):
        if subprocess.run(["sh", "-c", "unshare -nmu true"], capture_output=True).returncode:
            pytest.skip("making hosts needs the right to create namespaces")
        self.stack, self.folder, self.named = stack, folder, named
        self.addresses = {name: f"10.77.0.{number}" for number, name in enumerate(names, 2)}
        self.pids, self.enter = {}, {}
        self._add("switch")
        self.run("switch", "ip link add bridge0 type bridge && ip link set bridge0 up")
        for name, address in self.addresses.items():
            pid = self._add(name)
            self.run("switch", f"ip link add to{pid} type veth peer name eth0 netns {pid}")
            self.run("switch", f"ip link set to{pid} master bridge0 up")
            self.run(name, f"ip address add {address}/24 dev eth0 && ip link set eth0 up")

    def _add(self, name):
        known = {"localhost": "127.0.0.1", **self.addresses}
        known |= {name: "127.0.1.1"} if name in self.named else {}
        hosts = self.folder / f"hosts-of-{name}"
        hosts.write_text("".join(f"{address} {host}\n" for host, address in known.items()))
        setup = f"mount --bind {hosts} /etc/hosts && hostname {name} && ip link set lo up"
        setup += " && echo up && exec sleep 3600"
        holder = self.stack.enter_context(
            Running(self.folder, setup, command=["unshare", "-nmu", "sh", "-c"])
        )
        holder.says("^up")
        self.pids[name] = holder.popen.pid
        self.enter[name] = ["nsenter", "-n", "-m", "-u", "--wd=.", "-t", str(holder.popen.pid)]
        return holder.popen.pid

    def run(self, name, script):
        subprocess.run([*self.enter[name], "sh", "-c", script], check=True)

    @contextmanager
    def calling_from(self, name):
        """This thread's sockets, and the processes that it starts, are on that machine."""
        with open("/proc/thread-self/ns/net") as ours:
            with open(f"/proc/{self.pids[name]}/ns/net") as theirs:
                _enter(theirs)
            try:
                yield
            finally:
                _enter(ours)


def _enter(namespace):
    if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), 0):
        raise OSError(os.strerror(ctypes.get_errno()))
