"""docker-compose.yml without Docker: its commands and variables, on hosts made of namespaces."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from tests.support.postgres import Postgres
from tests.support.processes import TRIFACT, Running, eventually
from tests.support.rows import TINY

ROOT = Path(__file__).parents[2]
SECRETS = {
    "POSTGRES_PASSWORD": "p@ss/word",
    "TRIFACT_RAY_TOKEN": "for-ray",
    "TRIFACT_TOKEN": "for-the-api",
}


def compose_config(variables):
    client = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
    if (
        not shutil.which(client[0])
        or subprocess.run([*client, "version"], capture_output=True).returncode
    ):
        pytest.skip("the compose client is not installed")
    command = [*client, "--file", ROOT / "docker-compose.yml", "config"]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)


@pytest.fixture(scope="module")
def services():
    result = compose_config(SECRETS)
    assert result.returncode == 0, result.stderr
    return YAML(typ="safe").load(result.stdout)["services"]


@pytest.mark.parametrize("missing", SECRETS)
def test_no_secret_has_a_default(missing):
    result = compose_config(SECRETS | {missing: ""})
    assert result.returncode != 0
    assert f"set {missing}" in result.stderr


def test_only_the_api_is_published_and_everything_has_a_health_check(services):
    assert [name for name, service in services.items() if "ports" in service] == ["api"]
    assert all("healthcheck" in service for service in services.values())
    assert services["postgres"]["volumes"]
    assert "\nUSER trifact\n" in (ROOT / "Dockerfile").read_text()


class Network:
    """Hosts on a bridge of their own, with no route to anywhere else."""

    def __init__(self, stack, folder, names):
        self.stack, self.folder = stack, folder
        self.addresses = {name: f"10.77.0.{number}" for number, name in enumerate(names, 2)}
        lines = [
            f"{address} {name}"
            for name, address in {"localhost": "127.0.0.1", **self.addresses}.items()
        ]
        (folder / "hosts").write_text("\n".join(lines) + "\n")
        switch = self._new_host()[1]
        self._run(switch, "ip link add bridge0 type bridge && ip link set bridge0 up")
        self.enter = {}
        for name, address in self.addresses.items():
            pid, self.enter[name] = self._new_host()
            self._run(switch, f"ip link add to{pid} type veth peer name eth0 netns {pid}")
            self._run(switch, f"ip link set to{pid} master bridge0 up")
            self._run(
                self.enter[name], f"ip address add {address}/24 dev eth0 && ip link set eth0 up"
            )

    def _new_host(self):
        setup = f"mount --bind {self.folder}/hosts /etc/hosts && ip link set lo up"
        setup += " && echo up && exec sleep 600"
        holder = self.stack.enter_context(
            Running(self.folder, setup, command=["unshare", "-nm", "sh", "-c"])
        )
        holder.says("^up")
        return holder.popen.pid, ["nsenter", "-n", "-m", "--wd=.", "-t", str(holder.popen.pid)]

    def _run(self, enter, script):
        subprocess.run([*enter, "sh", "-c", script], check=True)


def test_the_services_run_a_sweep_together(services, tmp_path):
    if subprocess.run(["sh", "-c", "unshare -nm true"], capture_output=True).returncode:
        pytest.skip("making hosts needs the right to create namespaces")
    hosts = {
        "postgres": "postgres",
        "head": "head",
        "worker1": "worker",
        "worker2": "worker",
        "scheduler": "scheduler",
        "api": "api",
    }
    with ExitStack() as stack:
        network = Network(stack, tmp_path, [*hosts, "laptop"])
        # The image's entry point makes this user, and a database of the same name.
        user, password = (
            services["postgres"]["environment"][f"POSTGRES_{name}"] for name in ("USER", "PASSWORD")
        )
        postgres = stack.enter_context(
            Postgres(user, password, 5432, "postgres", network.enter["postgres"])
        )
        postgres.run("createdb", "--host", "postgres", "--username", user, user)
        for host, name in list(hosts.items())[1:]:
            variables = {key: str(value) for key, value in services[name]["environment"].items()}
            stack.enter_context(
                Running(
                    tmp_path,
                    *services[name]["command"],
                    env=variables,
                    command=network.enter[host] + TRIFACT,
                )
            )

        tools = {
            "PATH": os.pathsep.join(
                [str(Path(sys.executable).parent), str(postgres.binaries), os.environ["PATH"]]
            )
        }

        def run_on(host, *command, **variables):
            return subprocess.run(
                [*network.enter[host], *command],
                env=os.environ | tools | variables,
                cwd=tmp_path,
                capture_output=True,
                text=True,
            )

        for host, name in hosts.items():
            check = services[name]["healthcheck"]["test"][1:]
            eventually(lambda host=host, check=check: run_on(host, *check).returncode == 0)
        eventually(
            lambda: (
                '"cpus":2'
                in run_on("laptop", "curl", "--noproxy", "*", "http://api:8000/readyz").stdout
            )
        )

        (tmp_path / "spec.json").write_text(json.dumps({"trials": 500, "parameters": TINY}))
        submit = [*TRIFACT, "run", "spec.json", "--server", "http://api:8000", "--format", "json"]
        assert "token" in run_on("laptop", *submit, no_proxy="*").stderr
        on_the_cluster = run_on(
            "laptop", *submit, no_proxy="*", TRIFACT_TOKEN=SECRETS["TRIFACT_TOKEN"]
        )
        embedded = run_on("laptop", *TRIFACT, "run", "spec.json", "--format", "json")
        assert json.loads(on_the_cluster.stdout) == json.loads(embedded.stdout) != []
