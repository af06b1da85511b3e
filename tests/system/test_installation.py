"""Installed outside the checkout, from a wheel and from a git URL, the whole product works."""

import json
import os
import shutil
import subprocess
import sys
from importlib.metadata import distributions
from pathlib import Path

import numpy as np
import pytest
from packaging.requirements import Requirement

import trifact
from tests.support.exact_rates import least_count_rate
from tests.support.manual import ROOT, blocks_of, shell
from tests.support.processes import Running

PIP = [sys.executable, "-m", "pip", "--quiet"]
OFFLINE = ["--no-deps", "--no-index", "--no-build-isolation"]


def install(source, target):
    """Without bytecode, so that what appears later shows which modules were loaded from here."""
    command = [*PIP, "install", *OFFLINE, "--no-compile", "--target", target, source]
    subprocess.run(command, check=True)
    return target


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    clone = tmp_path_factory.mktemp("clone")
    for part in ("core", "worker", "service"):
        shutil.copytree(ROOT / part, clone / part, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, clone)
    author = "-c user.name=test -c user.email=test@localhost"
    shell(f"git init -q && git add . && git {author} commit -qm test", clone)
    return clone


@pytest.fixture(scope="module")
def wheel(clone, tmp_path_factory):
    """It borrows the kernels that the checkout has compiled. The git install compiles its own."""
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([*PIP, "wheel", *OFFLINE, "--wheel-dir", folder, clone], check=True)
    site = install(next(folder.glob("*.whl")), folder / "site")
    for kernel in (ROOT / "core").rglob("__pycache__/*.nb[ic]"):
        place = site / kernel.parent.relative_to(ROOT / "core")
        place.mkdir(parents=True, exist_ok=True)
        shutil.copy(kernel, place)
    return site


@pytest.fixture(scope="module")
def git(clone, tmp_path_factory):
    return install(f"git+{clone.as_uri()}", tmp_path_factory.mktemp("git"))


@pytest.fixture(params=["wheel", pytest.param("git", marks=pytest.mark.slow)])
def site(request):
    return request.getfixturevalue(request.param)


def using(site):
    path = f"{site / 'bin'}{os.pathsep}{os.environ['PATH']}"
    return {"PATH": path, "PYTHONPATH": str(site), "PYTHONDONTWRITEBYTECODE": ""}


def has_loaded(site, module):
    return any((site / module).parent.glob(f"__pycache__/{Path(module).name}.*.pyc"))


def test_the_tutorial_sweeps_a_plugin_and_draws_its_figure(site, tmp_path):
    _, conjecture, sharper, _ = (
        shell(block.code, tmp_path, **using(site)) for block in blocks_of("docs/tutorial.md")
    )
    assert "completed, 5,000 trials in 10 cells" in conjecture
    first, rates = (
        [float(line.split()[-4]) for line in table.splitlines() if line.startswith("busiest_atom")]
        for table in (conjecture, sharper)
    )
    assert min(first[:2]) > 0.5 > 0.01 > max(first[-2:])
    assert (len(rates), max(rates) < 0.1) == (10, True)
    assert b"/MediaBox [ 0 0 244.8 187.2 ]" in (tmp_path / "busiest.pdf").read_bytes()
    assert has_loaded(site, "trifact/model/trial")


def test_a_server_finds_a_rare_rate_by_splitting_and_shows_its_pages(site, tmp_path):
    parameters = {"n": 60, "m": 12, "k": 3, "s": 1, "amp_max": 1, "delta": 0.8}
    spec = {"sampler": "splitting", "checks": ["lemma9.lower.a"], "parameters": parameters}
    command = [site / "bin/trifact"]
    with Running(tmp_path, "serve", "--port", 0, command=command, env=using(site)) as server:
        client = server.client()
        experiment = client.submit(spec | {"trials": 8}).wait(300, progress=False)
        (row,) = experiment.records("violation-rates")
        assert 0.5 < row["rate"] / least_count_rate(60, 3, 0.8) < 2
        for path in (f"/experiments/{experiment.id}", "/static/live.js", "/catalogue", "/docs"):
            assert client.transport.request("GET", path).text
    assert has_loaded(site, "trifact/kinds/splitting/climb"), "the workers ran another copy"


def test_a_fit_fills_the_gaps_of_a_matrix(site, tmp_path):
    R = trifact.sample(n=60, m=50, k=3, s=1).R
    gaps = np.random.default_rng(0).random(R.shape) < 0.3
    np.save(tmp_path / "R.npy", np.where(gaps, np.nan, R))
    command = "trifact fit R.npy -k 3 -s 1 -o factors.npz --format json"
    assert json.loads(shell(command, tmp_path, **using(site)))["exact"]
    factors = np.load(tmp_path / "factors.npz")
    np.testing.assert_allclose(factors["A"] @ factors["S"] @ factors["B"].T, R, atol=1e-6)
    assert has_loaded(site, "trifact/fitting/gaps")


@pytest.mark.slow
def test_a_wheel_and_a_git_url_install_the_same_files(wheel, git):
    def contents(site):
        files = (path for path in site.glob("trifact*/**/*") if path.is_file())
        kept = (path for path in files if path.suffix in (".py", ".html", ".js", ".css"))
        return {path.relative_to(site): path.read_bytes() for path in kept}

    assert contents(wheel) == contents(git) != {}


def test_windows_is_asked_for_nothing_that_it_lacks_and_needs_none_of_it(wheel):
    windows = {"sys_platform": "win32", "platform_system": "Windows", "os_name": "nt", "extra": ""}
    (ours,) = distributions(path=[str(wheel)])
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
