import json
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer import Typer
from typer.testing import CliRunner

from tests.core.solving.planted import plant
from trifact import SparseTriFactorization
from trifact.fitting.fit import fit_matrix
from trifact.fitting.reading import LabelledMatrix
from trifact_service.cli.fit.picture import draw
from trifact_service.cli.fit.predicting import predict
from trifact_service.cli.fit.verb import fit

app = Typer()
app.command()(fit)
app.command()(predict)


def run(arguments):
    return CliRunner().invoke(app, arguments.split(), catch_exceptions=False)


def predicted(arguments):
    printed = StringIO(run(f"predict {arguments}").stdout)
    return pd.read_csv(printed, index_col=[0, 1])["prediction"]


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    R = plant(0, 80, 60, 4, 1).matrix(0.2) + 3 + rng.normal(size=(80, 1))
    table = pd.DataFrame(R, ["=u0", *(f"u{i}" for i in range(1, 80))], [f"f{j}" for j in range(60)])
    table.to_csv("whole.csv")
    table = table.mask(rng.random(R.shape) < 0.5)
    table.loc["u9"] = np.nan
    table.to_csv("gaps.csv")
    Path("pairs.csv").write_text("user,item\nu5,f7\n=u0,f2\nstranger,f7\n")
    return table


@pytest.mark.parametrize("output", ["out", "out.npz"])
def test_the_files_of_a_fit_predict_what_the_estimator_does(table, output):
    run(f"fit gaps.csv -k 4 -s 1 -o {output}")
    model = SparseTriFactorization(4, 1, random_state=0).fit(table)
    expected = {
        ("u5", "f7"): model.predict_entries(5, 7),
        ("'=u0", "f2"): model.predict_entries(0, 2),
        ("stranger", "f7"): model.mean_ + model.column_offsets_[7],
    }
    assert predicted(f"{output} pairs.csv").to_dict() == pytest.approx(expected)
    assert "lacks 1 of the rows, such as 'stranger'" in run(f"predict {output} pairs.csv").stderr
    best_first = np.sort(model.predict_entries(5, range(60)))[::-1]
    np.testing.assert_allclose(predicted(f"{output} --row u5"), best_first)


def test_the_summary_counts_the_gaps_and_says_what_was_chosen(table):
    summary = json.loads(run("fit gaps.csv -k 4 --format json").stdout)
    assert (summary["known"], summary["empty_rows"]) == (table.count().sum(), 1)
    assert summary["offsets"]
    assert summary["fitted_rmse"] < summary["held_out_rmse"] < summary["offsets_rmse"] / 2
    printed = run("fit gaps.csv -k 4 -s 1 --stability 1").stdout
    for expected in ("1 row and 0 columns have no known entry", "with row and column offsets"):
        assert expected in printed


def test_the_spec_of_a_fit_with_gaps_has_their_share(table):
    run("fit gaps.csv -k 4 -s 1 --spec spec.json")
    observed = json.loads(Path("spec.json").read_text())["parameters"]["observed"]
    assert observed == pytest.approx(table.notna().mean(axis=None), abs=1e-3)


def test_offsets_never_outlive_their_fit_nor_replace_a_user_s_file():
    run("fit gaps.csv -k 4 -s 1 -o out")
    run("fit whole.csv -k 4 -s 1 -o out")
    assert not Path("out/offsets.csv").exists()
    Path("out/offsets.csv").write_text("mine")
    with pytest.raises(ValueError, match=r"offsets\.csv exists and is not from a fit"):
        run("fit gaps.csv -k 4 -s 1 -o out")
    run("fit whole.csv -k 4 -s 1 -o out")
    assert Path("out/offsets.csv").read_text() == "mine"
    assert len(predicted("out --row u5")) == 60


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("out", "either a file of pairs or --row"),
        ("gaps.csv pairs.csv", "not a folder or an .npz file that `trifact fit` wrote"),
        ("out --row stranger", "has no row 'stranger'"),
        ("out pairs.csv --long item,user", "has no row 'f7'"),
    ],
)
def test_a_question_that_the_fit_cannot_answer_is_refused(arguments, message):
    run("fit whole.csv -k 4 -s 1 -o out")
    with pytest.raises(ValueError, match=message):
        run(f"predict {arguments}")


@pytest.mark.parametrize("size", [10, 350])
def test_the_figure_averages_only_what_is_known(size):
    rng = np.random.default_rng(0)
    groups = rng.permutation(np.arange(2 * size) % 2)
    R = np.array([[3.0, -1], [-1, 1]])[np.ix_(groups, groups[::-1])]
    R[rng.random(R.shape) > max(8 / size, 0.05)] = np.nan
    drawn = draw(LabelledMatrix(R), fit_matrix(R, 2, (1, 1), rng)).axes[0].images[0].get_array()
    half = len(drawn) // 2
    assert drawn.mask.any()
    np.testing.assert_allclose(drawn[:half, :half].compressed(), 3)
    np.testing.assert_allclose(drawn[half:, half:].compressed(), 1)
