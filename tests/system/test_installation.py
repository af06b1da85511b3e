"""Installed elsewhere, the package brings its migrations, templates and scripts along."""

import shutil
import subprocess
import sys
from importlib.metadata import distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from tests.support.processes import Running

ROOT = Path(__file__).parents[2]
PIP = [sys.executable, "-m", "pip", "--quiet"]
OFFLINE = ["--no-deps", "--no-index", "--no-build-isolation"]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    clone = folder / "clone"
    for part in ("core", "worker", "service"):
        shutil.copytree(ROOT / part, clone / part, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, clone)
    commit = (
        "git init -q && git add . && "
        + "git -c user.name=test -c user.email=test@localhost commit -qm test"
    )
    subprocess.run(commit, shell=True, cwd=clone, check=True)
    subprocess.run([*PIP, "wheel", *OFFLINE, "--wheel-dir", folder, clone], check=True)
    for name, source in {
        "wheel": next(folder.glob("*.whl")),
        "git": f"git+{clone.as_uri()}",
    }.items():
        subprocess.run([*PIP, "install", *OFFLINE, "--target", folder / name, source], check=True)
    return folder


def test_a_wheel_and_a_git_url_install_the_same_files(installed):
    def contents(name):
        files = (path for path in (installed / name).glob("trifact*/**/*") if path.is_file())
        return {
            path.relative_to(installed / name): path.read_bytes()
            for path in files
            if path.suffix in (".py", ".html", ".js", ".css")
        }

    assert contents("wheel") == contents("git")
    assert Path("trifact_service/store/migrations/versions/0001_first_tables.py") in contents("git")


def test_run_and_serve_work_from_the_installed_copy(installed, tmp_path):
    command, variables = [installed / "wheel/bin/trifact"], {"PYTHONPATH": str(installed / "wheel")}
    (tmp_path / "spec.yaml").write_text("trials: 20")
    with Running(tmp_path, "run", "spec.yaml", command=command, env=variables) as run:
        assert run.popen.wait(120) == 0
    assert list((installed / "wheel/trifact").rglob("*.nbi")), "the workers ran another copy"
    with Running(tmp_path, "serve", "--port", 0, command=command, env=variables) as server:
        client = server.client()
        experiment = client.experiments()[0].extend(40).wait(120, progress=False)
        assert experiment.trials_done == 40
        for path in (
            f"/experiments/{experiment.id}",
            "/static/live.js",
            "/catalogue",
            "/docs",
        ):
            assert client.transport.request("GET", path).text


def test_windows_is_asked_for_nothing_that_it_lacks_and_needs_none_of_it(installed):
    windows = {"sys_platform": "win32", "platform_system": "Windows", "os_name": "nt", "extra": ""}
    (ours,) = distributions(path=[str(installed / "wheel")])
    wanted = [Requirement(line) for line in ours.requires]
    names = {each.name for each in wanted if not each.marker or each.marker.evaluate(windows)}
    assert {"numba", "httpx2"} <= names
    assert not names & {"uvloop", "ray"}
    code = """
import sys
sys.modules |= dict.fromkeys(["uvloop", "ray", "fcntl", "termios", "grp"])
from trifact import SparseTriFactorization
from trifact_service import Client
import trifact_service.cli.main
"""
    subprocess.run([sys.executable, "-c", code], check=True)
