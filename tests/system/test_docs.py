"""The commands and snippets of the README and the docs, run as a reader would run them.

To be quick, all pages share one server, and a plain `trifact` line is called in this process.
"""

import re
import runpy
import shlex
import shutil
import sys
from contextlib import ExitStack
from itertools import groupby

import numpy as np
import pandas as pd
import pytest
from typer.main import get_command
from typer.testing import CliRunner

from benchmarks.__main__ import NAMES
from docs import generate
from tests.support.compose import services_of
from tests.support.manual import PAGES, ROOT, blocks_of, code_with, shell
from tests.support.processes import Running, free_port
from trifact.plugins.marking import DECORATED
from trifact.plugins.registering import registry_with
from trifact.plugins.sources import from_file
from trifact.study.documents import read_document
from trifact.study.plan import plan_experiment
from trifact_service.cli.main import app

PLUGINS = [plugin for file in sorted(ROOT.glob("examples/*.py")) for plugin in from_file(file)]
REGISTRY = registry_with(tuple(PLUGINS))
MAKEFILE = (ROOT / "Makefile").read_text()
# These examples take a minute, and no page shows what they print.
SHORTENED = ("five-laws.yaml", "rare-tail.yaml")
# A site's sizes do not fit on one machine, so this test submits the same script with its own.
NOT_TO_THE_LETTER = "tests/lab/test_slurm.py"
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)


def write_readers_files(folder):
    """Stand-ins for the data that the pages on fitting suppose a reader to have."""
    rng = np.random.default_rng(0)
    counts = pd.DataFrame(rng.poisson(2, (24, 16))).rename(index="g{}".format, columns="c{}".format)
    counts.to_csv(folder / "pbmc_raw.txt", sep="\t")
    rows, columns = np.nonzero(rng.random((12, 10)) < 0.9)
    table = pd.DataFrame({"userId": rows, "movieId": columns})
    table["rating"] = (1 + rows % 2) * (1 + columns % 2)
    table.to_csv(folder / "ratings.csv", index=False)
    plain = {"sep": " ", "header": False, "index": False}
    table[rows % 2 == columns % 2].iloc[:, :2].to_csv(folder / "edges.txt", **plain)
    table[:50].to_csv(folder / "part-1.txt", **plain)
    table[50:].to_csv(folder / "part-2.txt", **plain)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Running(tmp_path_factory.mktemp("server"), "serve", "--port", 0) as server:
        yield server


@pytest.fixture
def folder(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    for file in (tmp_path / "examples" / name for name in SHORTENED):
        file.write_text(re.sub(r"(?m)^trials: \d+", "trials: 2", file.read_text()))
    write_readers_files(tmp_path)
    monkeypatch.chdir(tmp_path)
    decorated = len(DECORATED)
    yield tmp_path
    del DECORATED[decorated:]


def is_plain(line):
    return line.startswith(("trifact ", "make ")) and not re.search(
        r"[$<>|*]", re.sub(r'"[^"$]*"', "", line)
    )


def run_plain(line):
    program, *arguments = shlex.split(line, comments=True)
    if program == "make":  # .ci/run makes `example` and `test`. Here, only trifact's own lines run
        recipe = re.search(rf"(?m)^{arguments[0]}:.*\n((\t.*\n)*)", MAKEFILE)[1]
        return "".join(map(run_plain, re.findall(r"\$\(BIN\)/(trifact .*)", recipe)))
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0, line + result.output
    return result.stdout


def run_commands(code):
    printed = ""
    for plain, lines in groupby(code.replace("\\\n", "").splitlines(), is_plain):
        together = "\n".join(lines)
        printed += "".join(map(run_plain, together.splitlines())) if plain else shell(together, ".")
    assert '"detail"' not in printed, code  # curl succeeds whatever the server answers
    return printed


def run_python(code, folder):
    if "Client.local" in code:  # it has a database of its own, and Ray needs a whole process
        (folder := folder / "local").mkdir()
        (folder / "script.py").write_text(code)
        shell(f"{sys.executable} script.py", folder)
    else:
        (folder / "script.py").write_text(code)
        runpy.run_path("script.py", run_name="__main__")


def assert_shows(shown, printed):
    """`...` stands for anything, and an experiment's id is random."""
    shown, printed = (re.sub(r" \[[0-9a-f]{12}\]| +$", "", x, flags=re.M) for x in (shown, printed))
    assert re.search(re.escape(shown.strip()).replace(re.escape("..."), "(?s:.*)"), printed), (
        printed
    )


@each_page
def test_the_blocks_run_and_print_what_is_shown(server, folder, monkeypatch, page):
    monkeypatch.setenv("TRIFACT_SERVER", server.url)
    (folder / "trifact.db").symlink_to(f"{server.process.cwd()}/trifact.db")
    commands = printed = ""
    for tested_by, language, code in blocks_of(page):
        code = code.replace("127.0.0.1:8000", server.url.removeprefix("http://"))
        if tested_by and not code.startswith("make "):
            source = (ROOT / tested_by).read_text(encoding="utf-8")
            assert tested_by == NOT_TO_THE_LETTER or page.name in source, "it must read the page"
        elif language == "yaml":
            assert plan_experiment(read_document(code.encode(), is_json=False), REGISTRY).cells
        elif language == "python":
            run_python(code, folder)
        elif language == "sh":
            commands, printed = code, run_commands(code)
        elif language == "console":
            for commands, shown in re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", code):
                printed = run_commands(commands)
                assert_shows("" if "trifact fit" in commands else shown, printed)
        elif language == "text":  # a fit's digits differ between processors
            assert_shows("" if "trifact fit" in commands else code, printed)
        else:
            assert language == "math", f"no test runs this block:\n{code}"


@each_page
def test_every_command_names_what_exists(page):
    """In running text too, and in the blocks that are tested elsewhere."""
    text, verbs = page.read_text(encoding="utf-8"), get_command(app).commands
    for verb, rest in re.findall(r"(?m)(?:`|^\$ )trifact ([a-z][\w-]*)([^`\n]*)", text):
        options = {name for parameter in verbs[verb].params for name in parameter.opts}
        assert set(re.findall(r" (--?[a-z][\w-]*)", rest)) <= options, verb + rest
    for target, only in re.findall(
        r"(?m)(?:`|^(?=make \S+ .*#))make ([\w-]+)(?: ONLY=(\w+))?", text
    ):
        assert f"\n{target}:" in MAKEFILE
        assert not only or only in NAMES
    for module in re.findall(r"python -m benchmarks\.(\w+)", text):
        assert (ROOT / f"benchmarks/{module}.py").exists()
    for path in re.findall(r"\b(?:examples|deploy)/[\w.-]+\w", text):
        assert (ROOT / path).exists()


@each_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / (path or page.name)
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8").lower())
            assert anchor in {re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings}


def test_the_compose_block_gives_every_secret_and_names_a_service(tmp_path):
    """Its last line needs a Docker engine. tests/lab/test_image.py comes as near as it can."""
    *setup, start = code_with("docs/deployment.md", "docker compose").splitlines()
    shell("\n".join(setup), tmp_path)
    shutil.copy(ROOT / "docker-compose.yml", tmp_path)
    assert re.search(r"--scale (\w+)=", start)[1] in services_of({}, tmp_path)


@pytest.mark.slow
def test_the_cluster_block_runs_a_plugin_on_two_nodes(folder):
    code = code_with("docs/deployment.md", "trifact head")
    export, head, join, run = code.replace("head.lab:6379", f"127.0.0.1:{free_port()}").splitlines()
    variables = dict([shlex.split(export, comments=True)[1].split("=")]) | {"TRIFACT_CPUS": "1"}
    with ExitStack() as stack:
        for line in (head, join):
            node = Running(folder, *shlex.split(line, comments=True)[1:], env=variables)
            stack.enter_context(node)
        node.says("Joined")
        assert "completed" in shell(run, folder, **variables)


@pytest.mark.slow
def test_the_whole_paper_is_reproduced(folder):
    whole, one_figure = code_with("docs/results.md", "trifact reproduce").splitlines()
    for line, figures in ((whole, range(1, 12)), (one_figure, [3])):
        shell(line, folder)
        report = (folder / "trifact-report.html").read_text(encoding="utf-8")
        assert re.findall(r"<h2>Figure (\d+)", report) == list(map(str, figures))


@pytest.mark.parametrize(
    "example", sorted((ROOT / "examples").glob("*.yaml")), ids=lambda path: path.name
)
def test_example_specs_are_valid(example):
    assert not plan_experiment(read_document(example.read_bytes(), is_json=False), REGISTRY).ignored


@pytest.mark.parametrize("name", generate.PAGES)
def test_generated_pages_are_current(name):
    written = (ROOT / "docs" / name).read_text(encoding="utf-8")
    assert written == generate.PAGES[name](), "run `make docs`"
