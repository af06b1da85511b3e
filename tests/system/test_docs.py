"""The examples in the README and the docs, run as a reader would run them."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from docs.generate import PAGES
from tests.support.processes import Running
from trifact.plugins.registering import registry_with
from trifact.plugins.sources import from_file
from trifact.study.documents import read_document
from trifact.study.plan import plan_experiment

ROOT = Path(__file__).parents[2]
DOCUMENTS = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PLUGINS = [plugin for file in sorted(ROOT.glob("examples/*.py")) for plugin in from_file(file)]
REGISTRY = registry_with(tuple(PLUGINS))
# A comment before a block says where it is tested instead.
BLOCK = re.compile(r"^(<!-- tested by (\S+) -->\n)?```(\w+)\n(.*?)^```", re.M | re.S)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reader")
    shutil.copytree(ROOT / "examples", folder / "examples")
    with Running(folder, "serve", "--port", 0) as server:
        yield server


@pytest.mark.parametrize("document", DOCUMENTS, ids=lambda path: path.name)
def test_examples_run_and_links_lead_somewhere(server, document):
    text = document.read_text(encoding="utf-8").replace(
        "127.0.0.1:8000", server.url.removeprefix("http://")
    )
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    }
    interpreters = {"sh": ["bash", "-euo", "pipefail", "-c"], "python": [sys.executable, "-c"]}
    for _, elsewhere, language, code in BLOCK.findall(text):
        if elsewhere:
            assert (ROOT / elsewhere).exists()
        elif language == "yaml":
            assert plan_experiment(read_document(code.encode(), is_json=False), REGISTRY).cells
        elif language in interpreters:
            command = [*interpreters[language], code]
            result = subprocess.run(
                command,
                cwd=server.process.cwd(),
                env=environment,
                capture_output=True,
                text=True,
                timeout=300,
            )
            assert result.returncode == 0, code + result.stderr
            assert '"detail"' not in result.stdout, code
    for target in re.findall(r"\]\((?!#|http)([^)#]+)", text):
        assert (document.parent / target).exists(), target


@pytest.mark.parametrize(
    "example", sorted((ROOT / "examples").glob("*.yaml")), ids=lambda path: path.name
)
def test_example_specs_are_valid(example):
    assert not plan_experiment(read_document(example.read_bytes(), is_json=False), REGISTRY).ignored


@pytest.mark.parametrize("name", PAGES)
def test_generated_pages_are_current(name):
    assert (ROOT / "docs" / name).read_text(encoding="utf-8") == PAGES[name](), "run `make docs`"
