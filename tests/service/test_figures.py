import re

import pytest

from tests.support.rows import TINY
from trifact_service import InvalidRequest


def texts(figure):
    """Matplotlib keeps each label as a comment beside its outlines."""
    return " ".join(re.findall(r"<!-- (.*?) -->", figure.content().decode()))


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("rates", {"check": "lemma15.b"}, "s=2, delta=0.1"),
        ("rates", {"check": ["lemma15.a", "lemma15.b"], "s": 1}, "=1+1 &amp; &lt;b&gt;$x$"),
        ("heatmap", {"check": "lemma15.b", "x": "s", "y": "delta"}, "300 trials a cell"),
        ("curve", {"check": "lemma13.both.a", "cell": 1}, "Singular values of X_A"),
        ("bound", {"check": "lemma9.both.a", "delta": 0.5}, "sigma_max_a"),
        ("bound", {"check": "lemma13.both.a", "delta": 0.9}, "no value here"),
        ("statistics", {"statistic": "l_s"}, "Least length"),
        ("pairs", {"replays": 3, "s": 2}, "of 150 pairs"),
    ],
)
def test_each_figure_says_what_it_shows(sweep, name, options, expected):
    assert expected in texts(sweep.figure(name, **options))


def test_the_scatter_is_a_labelled_sample(sweep, monkeypatch):
    monkeypatch.setattr("trifact_service.figures.statistic_plots.SAMPLE", 100)
    assert "the first 100 of 300 trials" in texts(sweep.figure("bound"))


def test_figures_of_solvers(shared_bench):
    parameters = TINY | {"method": ["auto", "paper"], "rank": [None, 4]}
    recovery = shared_bench.run({"kind": "recovery", "trials": 2, "parameters": parameters})
    assert "Median and range of 2 trials" in texts(recovery.figure("convergence", replays=2))
    assert "1e-08" in texts(recovery.figure("bound", check="recovery.exact", method="paper"))
    assert "unset" in texts(recovery.figure("heatmap"))
    assert "recovery.exact" in texts(recovery.figure("rates"))
    spectral = shared_bench.run({"kind": "spectral", "trials": 1, "parameters": TINY})
    assert "share one" in texts(spectral.figure("pairs"))


def test_an_experiment_without_trials_can_be_drawn(shared_bench):
    empty = shared_bench.client.submit({"parameters": {"n": [7, 8], "m": [7, 8]}}).cancel()
    for name in ("rates", "heatmap", "curve", "bound", "statistics"):
        assert empty.figure(name).content("png").startswith(b"\x89PNG")


def test_files_and_refusals(sweep, tmp_path):
    sweep.figure().save(tmp_path / "rates.pdf")
    assert (tmp_path / "rates.pdf").read_bytes().startswith(b"%PDF")
    with pytest.raises(InvalidRequest, match="they sweep m, s, delta"):
        sweep.figure(x="rank").content()
    with pytest.raises(InvalidRequest, match="kind recovery"):
        sweep.figure("convergence").content()
