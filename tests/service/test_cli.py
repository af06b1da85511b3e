import json
import socket
import subprocess
import sys

import pytest
from matplotlib.image import imread
from typer.testing import CliRunner

from tests.support.processes import TRIFACT, free_port
from tests.support.rows import TINY
from trifact_service.cli.main import app

VERBS = [command.name for command in app.registered_commands]


def invoke(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


@pytest.fixture
def local(shared_bench, monkeypatch):
    monkeypatch.setenv("TRIFACT_DATABASE_URL", str(shared_bench.database.url))


@pytest.mark.parametrize("verb", VERBS)
def test_each_verb_has_help_with_an_example(verb):
    assert f"trifact {verb}" in invoke(verb, "--help").partition("Example")[2]


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import trifact_service.cli.main", "numpy pydantic sqlalchemy fastapi ray httpx2 pandas"),
        ("from trifact_service import Client; Client()", "ray fastapi numba sqlalchemy"),
    ],
)
def test_light_things_load_nothing_heavy(code, unwanted):
    loaded = subprocess.check_output(
        [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"], text=True
    )
    assert not set(unwanted.split()) & set(loaded.split())


@pytest.mark.usefixtures("local")
@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["show"], "Violated"),
        (["rates", "-c", "l_s >= 2", "-w", "m=40", "--delta", "0.3"], "300     300     1"),
        (["curve", "-c", "lemma15.b", "-w", "cell=0"], "0.001"),
        (["smallest-delta", "-c", "l_s >= 2"], "no Δ does"),
        (["tightness", "-c", "lemma9.both.a"], "largest C"),
        (["summary", "-s", "rank_s"], "rank_s       300     6"),
        (["trials", "--violated", "lemma15.b", "-s", "u_s"], "u_s"),
        (["replay", "--cell", "1", "--index", "5"], "gives the stored statistics again"),
        (["export", "trials", "--format", "jsonl"], '"index":299'),
        (["cancel"], "completed"),
    ],
    ids=lambda value: value[0],
)
def test_verbs_print_what_was_asked(sweep, arguments, expected):
    assert expected in invoke(arguments[0], sweep.id, *arguments[1:])


@pytest.mark.usefixtures("local")
def test_json_is_the_apis_rows(sweep):
    assert json.loads(invoke("rates", sweep.id, "--format", "json")) == list(
        sweep.records("violation-rates")
    )
    assert json.loads(invoke("rates", sweep.id, "--format", "json", "-w", "m=1")) == []
    assert sweep.id in invoke("list")
    assert "theorem20.error.a" in invoke("checks")


@pytest.mark.usefixtures("local")
def test_the_table_puts_violations_first_and_condenses_the_rest(shared_bench):
    shared_bench.run({"trials": 20, "checks": ["lemma16", "lemma9.both"]})
    text = " ".join(invoke("show", "last").split())
    assert (
        text.index("lemma9.both.a 20 20 1")
        < text.index("Held in every trial")
        < text.index("lemma16.*")
    )
    assert "not a refutation" in text


@pytest.mark.usefixtures("local")
def test_the_summary_names_the_cells_without_a_verdict(shared_bench):
    parameters = TINY | {"m": [40, 50, 60]}
    shared_bench.run(
        {"trials": 3, "parameters": parameters, "checks": ["l_s >= sqrt(m - 55) / 1e6"]}
    )
    assert "had a verdict (trials lack one at m=40; m=50)" in invoke("show", "last")


@pytest.mark.usefixtures("local")
@pytest.mark.parametrize("method", ["paper", "auto"])
def test_a_note_about_a_solver_is_for_those_who_use_it(shared_bench, method):
    parameters = {"n": 12, "m": 12, "k": 6, "s": 5, "method": method}  # too few rows to be exact
    spec = {"kind": "recovery", "trials": 1, "parameters": parameters, "checks": ["recovery.exact"]}
    experiment = shared_bench.run(spec)
    page = shared_bench.client.transport.request("GET", f"/experiments/{experiment.id}/parts/rate")
    assert "Rate 1<" in page.text
    for text in (invoke("show", "last"), page.text):
        assert ("Lasso shrinks" in text) == (method == "paper")


@pytest.mark.usefixtures("local")
def test_delete_and_plot(shared_bench, tmp_path):
    experiment = shared_bench.run({"seed": 7, "trials": 5, "parameters": TINY})
    invoke("plot", "last", "bound", "-o", tmp_path / "figure.png")
    assert imread(tmp_path / "figure.png").shape[1] == 7 * 300
    invoke("delete", experiment.id)
    assert experiment.id not in invoke("list")


@pytest.mark.usefixtures("local")
def test_last_is_the_experiment_last_run(shared_bench):
    earlier, _ = (shared_bench.run({"trials": count, "parameters": TINY}) for count in (3, 4))
    earlier.resume()
    assert earlier.id in invoke("show", "last")


def refusal(folder, *arguments, **environment):
    command = ["env", *(f"{name}={value}" for name, value in environment.items()), *TRIFACT]
    result = subprocess.run(
        [*command, *map(str, arguments)], cwd=folder, capture_output=True, text=True
    )
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1), (
        result.stderr
    )
    assert not (folder / "trifact.db").exists()
    return result.stderr


def test_mistakes_get_one_line_and_store_nothing(shared_bench, tmp_path):
    (tmp_path / "bad.yaml").write_text("parameters: {s: [3, 60]}")
    (tmp_path / "notes.db").write_text("not a database, but long enough to be looked at as one" * 9)
    assert "parameters.s: 60 exceeds k = 50, in the cell (s=60)" in refusal(
        tmp_path, "run", "bad.yaml"
    )
    assert "absent.yaml: No such file" in refusal(tmp_path, "run", "absent.yaml")
    assert "trifact run" in refusal(tmp_path, "list")
    assert "not a database" in refusal(tmp_path, "list", "--database-url", "sqlite:///notes.db")
    assert "trifact serve" in refusal(
        tmp_path, "list", "--server", f"http://127.0.0.1:{free_port()}"
    )
    assert "TRIFACT_TOKEN" in refusal(
        tmp_path, "list", "--server", shared_bench.client.transport.url, TRIFACT_TOKEN="wrong"
    )
    assert "needs a token" in refusal(tmp_path, "serve", "--host", "0.0.0.0")
    assert "TRIFACT_RAY_TOKEN" in refusal(tmp_path, "head")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "is in use" in refusal(tmp_path, "serve", "--port", taken.getsockname()[1])
    url = f"postgresql://user:hunter2@127.0.0.1:{free_port()}/lab"
    assert "hunter2" not in refusal(tmp_path, "list", TRIFACT_DATABASE_URL=url)
