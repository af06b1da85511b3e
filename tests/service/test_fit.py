import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread
from scipy import sparse
from typer import Typer
from typer.testing import CliRunner

from tests.core.solving.planted import plant
from trifact import SparseTriFactorization
from trifact.fitting.factorise import factorise
from trifact.fitting.reading import LabelledMatrix
from trifact.kinds.built_in import BUILT_IN
from trifact.study.documents import read_document
from trifact.study.plan import plan_experiment
from trifact_service.cli.fit.picture import draw
from trifact_service.cli.fit.verb import fit

app = Typer()
app.command()(fit)


def run(arguments):
    return CliRunner().invoke(app, arguments.split(), catch_exceptions=False)


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    planted = plant(0, 80, 60, 5, 2)
    rows, columns = [f"gene {i}" for i in range(80)], [f"cell {j}" for j in range(60)]
    pd.DataFrame(planted.matrix(0.1), rows, columns).to_csv("noisy.csv")
    exact = pd.DataFrame(planted.matrix(), rows, columns)
    exact.to_csv("exact.csv")
    return exact


def test_the_written_factors_rebuild_the_matrix_under_its_labels(table):
    printed = run("exact.csv").stdout
    A, S, B = (pd.read_csv(f"exact-factors/{name}.csv", index_col=0) for name in "ASB")
    pd.testing.assert_frame_equal(A @ S @ B.T, table, check_names=False)
    for expected in ("80 × 60", "k = 5, s = 2", "The fit is exact", A["a1"].abs().idxmax()):
        assert expected in printed


def test_json_and_the_archive_hold_the_estimator_s_fit(table):
    summary = json.loads(run("noisy.csv -k 5 -s 2,3 --seed 4 -o out/fit.npz --format json").stdout)
    R = pd.read_csv("noisy.csv", index_col=0)
    model, archive = (
        SparseTriFactorization(5, (2, 3), random_state=4).fit(R),
        np.load("out/fit.npz"),
    )
    assert (summary["shape"], summary["exact"]) == ([80, 60], False)
    assert summary["relative_error"] == pytest.approx(model.relative_error_)
    np.testing.assert_allclose(archive["B"], model.B_, atol=1e-9)
    assert archive["row_labels"].tolist() == table.index.tolist()


def test_a_size_that_is_left_out_comes_with_the_curve_that_chose_it():
    printed = run("noisy.csv -k 5").stdout
    [chosen] = [line.split() for line in printed.splitlines() if line.endswith("chosen")]
    assert chosen[:2] == ["5", "2"]
    assert f"{chosen[2]} held out" in printed
    assert "The curve has a clear minimum" in printed


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-k 3 -s 0", "-s: must be a whole number of at least 1"),
        ("-k 3 -s 4", "-s: 4 nonzeros do not fit in a row of -k = 3"),
        ("-k 3 -s two", "-s: must be a whole number"),
        ("-k 0", "-k: must be"),
        ("--plot figure.bmp", "--plot takes"),
        ("-o factors.csv", "--output takes a folder"),
        ("-o exact.csv/inside", "exact.csv is a file"),
    ],
)
def test_bad_options_are_refused_before_the_file_is_opened(options, message):
    with pytest.raises(ValueError, match=message):
        run(f"missing.csv {options}")


def test_only_an_earlier_fit_is_ever_overwritten(table):
    np.savez("R.npz", R=table.to_numpy())
    with pytest.raises(ValueError, match="is the input"):
        run("R.npz -o ./R.npz")
    with pytest.raises(ValueError, match="is not from a fit"):
        run("exact.csv -o R.npz")
    Path("B.csv").write_text("mine")
    with pytest.raises(ValueError, match="is not from a fit"):
        run("exact.csv -o .")
    assert (Path("B.csv").read_text(), list(np.load("R.npz"))) == ("mine", ["R"])
    for output in ("again", "again.npz"):
        assert [run(f"exact.csv -k {k} -s 2 -o {output}").exit_code for k in (5, 4)] == [0, 0]
    assert np.load("again.npz")["S"].shape == (4, 4)


def test_a_label_is_neither_a_formula_nor_mathematics(table):
    table.iloc[:30].rename({"gene 0": "=1+1", "gene 1": r"$\oops$"}).to_csv("odd.csv")
    run("odd.csv -k 5 -s 2 --plot odd.png")
    assert pd.read_csv("odd-factors/A.csv")["row"][:2].tolist() == ["'=1+1", r"$\oops$"]
    assert imread("odd.png").std() > 0.05


@pytest.mark.parametrize("name", ["spec.yaml", "spec.json"])
def test_stability_is_reported_and_the_spec_is_ready_to_submit(name):
    result = run(f"noisy.csv -k 5 -s 2 --stability 2 --spec {name}")
    assert "5 of 5 components reach" in result.stdout
    spec = plan_experiment(
        read_document(Path(name).read_bytes(), is_json=name.endswith("json")), BUILT_IN
    ).spec
    assert spec.kind == "recovery"
    assert spec.parameters["noise"] == pytest.approx(0.1, rel=0.05)
    assert len(plan_experiment(spec.model_dump(), BUILT_IN).cells) == 1


@pytest.mark.parametrize("size", [10, 600])
def test_the_figure_gathers_shuffled_blocks(size):
    groups = np.random.default_rng(0).permutation(np.arange(2 * size) % 2)
    R = sparse.csr_array(np.diag([3.0, 1.0])[np.ix_(groups, groups[::-1])])
    figure = draw(LabelledMatrix(R), factorise(R, 2, (1, 1), np.random.default_rng(0)))
    half = min(size, 300)
    expected = np.kron(np.diag([3, 1]), np.ones((half, half)))
    np.testing.assert_allclose(figure.axes[0].images[0].get_array(), expected)
