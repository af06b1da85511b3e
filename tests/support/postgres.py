"""A throwaway PostgreSQL server, from the installed binaries."""

import os
import secrets
import shutil
import subprocess
import tempfile
from pathlib import Path

import psycopg
import pytest

from tests.support.processes import free_port


def _binaries():
    on_path = shutil.which("initdb")
    for initdb in [
        *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True),
        on_path,
    ]:
        if initdb:
            return Path(initdb).parent
    return pytest.skip("PostgreSQL's server (initdb) is not installed")


class Postgres:
    def __init__(self, user="tester", password=None, port=None, host="127.0.0.1", prefix=()):
        """`prefix` is a command that enters the machine on which the server is to run."""
        self.binaries, self.prefix, self.user, self.host = _binaries(), list(prefix), user, host
        self.password, self.port = password or secrets.token_hex(12), port or free_port()

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="postgres-", dir="/tmp"))
        (self.folder / "password").write_text(self.password)
        if os.geteuid() == 0:  # the server refuses to run as root
            shutil.chown(self.folder, "nobody")
            self.prefix += ["setpriv", "--reuid=nobody", "--clear-groups", "--regid=65534"]
        self.run(
            "initdb",
            "-N",
            "-U",
            self.user,
            "-E",
            "UTF8",
            "-A",
            "scram-sha-256",
            f"--pwfile={self.folder}/password",
        )
        with (self.folder / "data/pg_hba.conf").open("a") as rules:
            rules.write("host all all samenet scram-sha-256\n")
        self.start()
        return self

    def __exit__(self, *_):
        self.crash()
        shutil.rmtree(self.folder)

    def run(self, program, *arguments):
        environment = os.environ | {"PGDATA": f"{self.folder}/data", "PGPASSWORD": self.password}
        command = [*self.prefix, self.binaries / program, *arguments]
        subprocess.run(command, env=environment, cwd="/", check=True, stdout=subprocess.DEVNULL)

    def start(self):
        options = f"-p {self.port} -h {self.host} -k {self.folder}"
        self.run("pg_ctl", "start", "-w", "-l", f"{self.folder}/log", "-o", options)

    def crash(self):
        self.run("pg_ctl", "stop", "-m", "immediate")

    def new_database(self, options=""):
        server, name = (
            f"postgresql://{self.user}:{self.password}@{self.host}:{self.port}",
            f"db{secrets.token_hex(4)}",
        )
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} {options}")
        return f"{server}/{name}"
