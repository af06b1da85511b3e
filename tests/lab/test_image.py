"""Build the Dockerfile without a Docker engine, and run Compose's services from the image.

`make test-image` gives STAND_IN, a Debian with Python that takes the place of the base image.
"""

import json
import os
import subprocess
from contextlib import ExitStack

import pytest
from ruamel.yaml import YAML

from tests.support.compose import HOSTS, ROOT, Deployment


class Buildah:
    def __init__(self, folder):
        self.command = ["buildah", f"--root={folder}/root", f"--runroot={folder}/run"]

    def __call__(self, *arguments):
        return subprocess.check_output([*self.command, *arguments], text=True).strip()


@pytest.fixture(scope="module")
def buildah(tmp_path_factory):
    buildah = Buildah(tmp_path_factory.mktemp("images"))
    try:
        base = buildah("from", "scratch")
        buildah("add", "--quiet", base, os.environ["STAND_IN"], "/")
        buildah("config", "--env", "PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", base)
        buildah("commit", "--quiet", "--rm", base, "stand-in")
        options = ["--isolation=chroot", "--pull-never", "--from=stand-in", "--tag=trifact"]
        buildah("bud", *options, ROOT)
        yield buildah
    finally:
        buildah("rm", "--all")
        buildah("rmi", "--all", "--force")


def test_composes_services_run_the_example_and_a_plugin_from_the_image(buildah, tmp_path):
    entry_point = json.loads(buildah("inspect", "trifact"))["OCIv1"]["config"]["Entrypoint"]
    containers = {host: buildah("from", "--pull-never", "trifact") for host in HOSTS}

    def inside(host, service, command):
        options = [f"--env={key}={value}" for key, value in service["environment"].items()]
        options.append("--env=RAY_worker_niceness=0")  # as in conftest.py
        for volume in service["volumes"]:
            text = volume if isinstance(volume, str) else "{source}:{target}:ro".format(**volume)
            options.append(f"--volume={text}")
        command = command or entry_point + service["command"]
        run = [*buildah.command, "run", "--isolation=chroot", *options]
        return [*run, containers[host], "--", *command]

    for container in containers.values():
        buildah("mount", container)  # before the hosts take their copies of the mounts
    with ExitStack() as stack:
        deployment = Deployment(stack, tmp_path, inside)
        account = inside("api", {"environment": {}, "volumes": []}, ["id", "-un"])
        assert deployment.on("api", *account).stdout == "trifact\n"
        for example in ("birthdays.yaml", "lemma15.yaml"):
            spec = YAML(typ="safe").load(ROOT / "examples" / example)
            deployment.assert_agrees_with_a_laptop(spec)
