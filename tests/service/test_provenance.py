"""Files say where they came from, and figures can be set for a paper."""

import io
import json
import re
import warnings
from importlib.metadata import version
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image
from pyarrow import parquet
from scipy.io import loadmat
from typer.testing import CliRunner

from tests.support.rows import TINY
from trifact_service import InvalidRequest
from trifact_service.cli.main import app

KEY = "trifact_provenance"
NAME = "σ 行 </svg> & (a) % \\end $x$"
SPEC = {"name": NAME, "seed": 7, "trials": 20, "keep": 10, "checks": ["lemma15.b"]}


def from_pdf(content):
    subject = re.search(rb"/Subject\s+\(((?:\\.|[^\\)])*)\)", content)[1]
    return re.sub(rb"\\(.)", rb"\1", subject)


def from_latex(content):
    comment = content.decode("ascii").partition(f"% {KEY}\n")[2].splitlines()
    assert all(line.startswith("% ") for line in comment)
    return "".join(line[2:] for line in comment)


READERS = {
    "png": lambda content: Image.open(io.BytesIO(content)).text[KEY],
    "svg": lambda content: ElementTree.fromstring(content).find(".//{*}description").text,
    "pdf": from_pdf,
    "parquet": lambda content: parquet.read_metadata(io.BytesIO(content)).metadata[KEY.encode()],
    "latex": from_latex,
    "npz": lambda content: np.load(io.BytesIO(content))[KEY].item(),
    "mat": lambda content: loadmat(io.BytesIO(content))[KEY].item(),
}


@pytest.fixture(scope="module")
def kept(shared_bench):
    return shared_bench.run(SPEC | {"parameters": TINY | {"m": [40, 60, 90], "s": [1, 2]}})


@pytest.fixture
def drawn(monkeypatch):
    """The figures that the server draws, in the place of their files."""
    figures = []
    monkeypatch.setattr(Figure, "savefig", lambda figure, *_, **__: figures.append(figure))
    return figures


@pytest.mark.parametrize(
    ("format", "path"),
    [
        *((format, "figures/rates") for format in ("png", "svg", "pdf")),
        *((format, "export/rates") for format in ("parquet", "latex")),
        ("parquet", "export/trials"),
        *((format, "replay") for format in ("npz", "mat")),
    ],
)
def test_a_file_holds_its_origin_and_no_date(kept, format, path):
    query = {"replay": {"cell": 0, "index": 1}, "export/trials": {}}.get(path, {"delta": 0.123})
    with warnings.catch_warnings(action="ignore"):
        content = b"".join(kept.stream(path, format=format, **query))
        assert content == b"".join(kept.stream(path, format=format, **query))
    record = json.loads(READERS[format](content))
    assert (record["spec"], record["seed"], record["versions"]) == (kept.spec, 7, kept.versions)
    assert ("first 10 trials" in (record["note"] or "")) == (path != "replay")
    assert ("0.123" in str(record["request"])) == ("delta" in query)
    assert not re.search(rb"CreationDate|Created on|dc:date", content)


@pytest.mark.parametrize(("format", "lines"), [("csv", 7), ("jsonl", 6)])
def test_plain_tables_hold_only_rows_and_send_their_note_apart(kept, format, lines):
    with pytest.warns(UserWarning, match="first 10 trials"):
        content = b"".join(kept.stream("export/rates", format=format, delta=0.123))
    assert len(content.splitlines()) == lines


def test_the_recorded_spec_is_that_of_an_extended_run(shared_bench):
    experiment = shared_bench.run({"trials": 2, "parameters": TINY}).extend(5)
    shared_bench.finish()
    content = b"".join(experiment.stream("export/trials", format="parquet"))
    assert shared_bench.run(json.loads(READERS["parquet"](content))["spec"]).trials_done == 5


def test_a_figure_for_a_paper_from_the_command_line(shared_bench, kept, tmp_path):
    file = tmp_path / "f.svg"
    arguments = ["plot", kept.id, "-o", str(file), "--database-url", str(shared_bench.database.url)]
    arguments += ["--width", "3.5", "--height", "2.5", "--no-title", "--xscale", "log"]
    arguments += ["--yscale", "linear", "--xlabel", "<b>$m$", "--ylabel", "share"]
    CliRunner().invoke(app, arguments, catch_exceptions=False)
    root, texts = ElementTree.parse(file).getroot(), re.findall("<!-- (.*?) -->", file.read_text())
    assert (root.get("width"), root.get("height")) == ("252pt", "180pt")
    assert {"&lt;b&gt;$m$", "share"} <= set(texts)
    assert "ailure rate" not in " ".join(texts)
    record = json.loads(READERS["svg"](file.read_bytes()))
    assert record["caption"].startswith("Failure rate of lemma15.b")
    assert record["request"]["query"].items() >= {("xscale", "log"), ("yscale", "linear")}


def test_another_scale_keeps_every_point_and_the_sweeps_ticks(kept, drawn):
    kept.figure("rates", x="m", xscale="log", yscale="linear").content()
    (axes,) = drawn[0].axes
    assert (axes.get_xscale(), axes.get_yscale()) == ("log", "linear")
    assert [label.get_text() for label in axes.get_xticklabels()] == ["40", "60", "90"]
    points = np.concatenate([line.get_xydata() for line in axes.lines])
    assert all(axes.viewLim.contains(*point) for point in points if np.isfinite(point).all())


def test_ticks_that_another_scale_would_crowd_are_left_out(shared_bench, drawn):
    parameters = {"n": [100, 200, 400, 800, 1600], "m": 20, "k": 4}
    sweep = shared_bench.run({"trials": 2, "parameters": parameters, "checks": ["lemma15.b"]})
    sweep.figure("rates", xscale="linear").content()
    labels = [label.get_text() for label in drawn[0].axes[0].get_xticklabels()]
    assert labels == ["100", "400", "800", "1600"]


@pytest.mark.filterwarnings("ignore:.*first 10 trials")
def test_untitled_panels_keep_their_headings_and_the_colour_bar_its_label(kept, drawn):
    kept.figure("heatmap", check=["lemma15.b", "l_s >= 1"], title=False, ylabel="").content()
    assert [part.get_suptitle() for part in drawn[0].subfigs] == ["lemma15.b", "l_s >= 1"]
    assert [axes.get_ylabel() for axes in drawn[0].axes] == ["", "failure rate"] * 2


@pytest.mark.filterwarnings("ignore:.*first 10 trials")
@pytest.mark.parametrize(
    ("name", "options", "reason"),
    [
        ("rates", {"height": 1.5}, "height: this figure needs at least"),
        ("rates", {"height": "nan"}, "height"),
        ("rates", {"yscale": "logit"}, "yscale.*'linear' or 'log'"),
        ("rates", {"xlabel": "a\x00b"}, "xlabel.*printable"),
        ("heatmap", {"xscale": "log"}, "xscale: a heat map"),
        ("bound", {"check": "l_s >= 0 - l_s", "cell": 0, "yscale": "log"}, "yscale.*0 or less"),
    ],
)
def test_a_bad_option_is_refused_by_name(kept, name, options, reason):
    with pytest.raises(InvalidRequest, match=reason):
        kept.figure(name, **options).content()


def test_version():
    result = CliRunner().invoke(app, ["--version"])
    assert (result.exit_code, result.stdout) == (0, f"trifact {version('trifact')}\n")
