"""docker-compose.yml without Docker: its services, each on a host made of namespaces."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from tests.support.network import Network
from tests.support.postgres import Postgres
from tests.support.processes import TRIFACT, Running, eventually

ROOT = Path(__file__).parents[2]
SECRETS = {
    "POSTGRES_PASSWORD": "p@ss/word",
    "TRIFACT_RAY_TOKEN": "for-ray",
    "TRIFACT_TOKEN": "for-the-api",
}
HOSTS = {"head": "head", "worker1": "worker", "worker2": "worker"}
HOSTS |= {"scheduler": "scheduler", "api": "api"}


def compose_config(variables, folder=ROOT):
    client = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
    if (
        not shutil.which(client[0])
        or subprocess.run([*client, "version"], capture_output=True).returncode
    ):
        pytest.skip("the compose client is not installed")
    command = [*client, "--file", folder / "docker-compose.yml", "config"]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)


def services_of(variables, folder=ROOT):
    result = compose_config(variables, folder)
    assert result.returncode == 0, result.stderr
    return YAML(typ="safe").load(result.stdout)["services"]


class Deployment:
    """`inside(host, service, command)` is the whole command that runs one in that container.

    The command None is the service's own. The installed PostgreSQL stands in for its image.
    """

    def __init__(self, stack, folder, inside):
        shutil.copy(ROOT / "docker-compose.yml", folder)
        (folder / "plugins").mkdir()
        shutil.copy(ROOT / "examples/birthdays.py", folder / "plugins")
        services = services_of(SECRETS | {"TRIFACT_PLUGINS": "plugins/birthdays.py"}, folder)
        self.folder, self.network = folder, Network(stack, folder, ["postgres", *HOSTS, "laptop"])

        # The image's entry point makes this user, and a database of the same name.
        settings, enter = services["postgres"]["environment"], self.network.enter
        user, password = settings["POSTGRES_USER"], settings["POSTGRES_PASSWORD"]
        postgres = stack.enter_context(
            Postgres(user, password, 5432, "postgres", enter["postgres"])
        )
        postgres.run("createdb", "--host", "postgres", "--username", user, user)
        postgres.run(*services["postgres"]["healthcheck"]["test"][1:])

        for host, name in HOSTS.items():
            command = enter[host] + inside(host, services[name], None)
            stack.enter_context(Running(folder, command=command))
        for host, name in HOSTS.items():
            check = inside(host, services[name], services[name]["healthcheck"]["test"][1:])
            eventually(lambda host=host, check=check: not self.on(host, *check).returncode, 180)
        ready = ["curl", "--noproxy", "*", "http://api:8000/readyz"]
        eventually(lambda: '"cpus":2' in self.on("laptop", *ready).stdout, 180)

    def on(self, host, *command, **variables):
        tools = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "no_proxy": "*"}
        return subprocess.run(
            [*self.network.enter[host], *command],
            env=os.environ | tools | variables,
            cwd=self.folder,
            capture_output=True,
            text=True,
        )

    def assert_agrees_with_a_laptop(self, spec):
        (self.folder / "spec.json").write_text(json.dumps(spec))
        run = [*TRIFACT, "run", "spec.json", "--format", "json"]
        submit = [*run, "--server", "http://api:8000"]
        assert "token" in self.on("laptop", *submit).stderr
        on_the_cluster = self.on("laptop", *submit, TRIFACT_TOKEN=SECRETS["TRIFACT_TOKEN"])
        assert on_the_cluster.returncode == 0, on_the_cluster.stderr
        embedded = self.on("laptop", *run, "--plugin", "plugins/birthdays.py")
        assert json.loads(on_the_cluster.stdout) == json.loads(embedded.stdout) != []
