import re
import shutil
import subprocess

import numpy as np
import pytest
from typer import Typer
from typer.testing import CliRunner

from tests.support.rows import TINY
from trifact_service import InvalidRequest
from trifact_service.cli.fit.verb import fit
from trifact_service.figures import FigureOptions, panels, rate_plots, statistic_plots
from trifact_service.results.view import Archive


def texts(figure):
    """Matplotlib keeps each label as a comment beside its outlines."""
    return " ".join(re.findall(r"<!-- (.*?) -->", figure.content().decode()))


def plots(bench, experiment, plot, filters=None, **options):
    """The axes of each panel, with what is drawn on them."""
    view = Archive(bench.database, bench.installed).view(experiment.id).where(**filters or {})
    figure = panels.compose(plot(view, FigureOptions(**options)), 7)
    return [part.axes[0] for part in figure.subfigs[1:]]


def lines(axes):
    return {line.get_label(): line for line in axes.lines if line.get_label()[0] != "_"}


@pytest.fixture(scope="module")
def solvers(shared_bench):
    parameters = TINY | {"method": ["auto", "paper"], "iterations": [1, 2, 3], "s": [1, 2]}
    return shared_bench.run({"kind": "recovery", "trials": 2, "parameters": parameters})


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("rates", {"check": "lemma15.b"}, "s=2, delta=0.1"),
        ("rates", {"check": ["lemma15.a", "lemma15.b"], "s": 1}, "=1+1 &amp; &lt;b&gt;$x$"),
        ("heatmap", {"check": "lemma15.b", "x": "s", "y": "delta"}, "300 trials a cell"),
        ("curve", {"check": "lemma13.both.a", "cell": 1}, "Singular values of X_A"),
        ("bound", {"check": "lemma9.both.a", "delta": 0.5, "cell": 0}, "sigma_max_a"),
        ("bound", {"check": "lemma13.both.a", "delta": 0.9, "cell": 0}, "no value here"),
        ("statistics", {"statistic": "l_s"}, "Least length"),
        ("pairs", {"replays": 3, "cell": 1, "delta": 0.1}, "of 150 pairs"),
    ],
)
def test_each_figure_says_what_it_shows(sweep, name, options, expected):
    assert expected in texts(sweep.figure(name, **options))


def test_the_scatter_is_a_labelled_sample(sweep, monkeypatch):
    monkeypatch.setattr("trifact_service.figures.statistic_plots.SAMPLE", 100)
    assert "the first 100 of 300 trials" in texts(sweep.figure("bound", cell=0, delta=0.1))


def test_figures_of_solvers(shared_bench):
    parameters = TINY | {"method": ["auto", "paper"], "rank": [None, 4]}
    recovery = shared_bench.run({"kind": "recovery", "trials": 2, "parameters": parameters})
    assert "Median and range of 2 trials" in texts(
        recovery.figure("convergence", replays=2, cell=0)
    )
    assert "10⁻" in texts(recovery.figure("bound", check="recovery.exact", cell=2))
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


def test_every_rate_is_drawn_however_many_checks_there_are(shared_bench, sweep):
    checks = [f"l_s >= {0.6 + step / 50:.2f}" for step in range(11)]
    drawn = plots(
        shared_bench, sweep, rate_plots.against_parameter, {"s": [1], "delta": [0.1]}, check=checks
    )
    found = {label: line for axes in drawn for label, line in lines(axes).items()}
    assert list(found) == checks
    for check, line in found.items():
        rates = sweep.violation_rates(check, s=1, delta=0.1)["rate"]
        np.testing.assert_array_equal(np.nan_to_num(line.get_ydata()), rates)


@pytest.mark.parametrize(
    ("plot", "options", "count"),
    [
        (rate_plots.against_parameter, {"check": ["lemma9.both", "lemma15.b"]}, 3 * 4),
        (rate_plots.against_delta, {"check": ["lemma9.both", "lemma15.b"]}, 3 * 4),
        (
            statistic_plots.against_parameter,
            {"statistic": ["l_s", "u_s", "sigma_min_a", "sigma_min_b", "sigma_max_a"]},
            5 * 2,
        ),
    ],
)
def test_no_line_is_left_out(shared_bench, sweep, plot, options, count):
    assert sum(len(lines(axes)) for axes in plots(shared_bench, sweep, plot, **options)) == count


def test_a_heat_map_has_a_panel_for_each_check_and_further_value(shared_bench, sweep):
    checks = ["lemma15.a", "lemma15.b"]
    drawn = plots(shared_bench, sweep, rate_plots.heatmap, check=checks, x="m", y="s")
    expected = [
        sweep.violation_rates(check, delta=delta).pivot(index="s", columns="m", values="rate")
        for check in checks
        for delta in (0.05, 0.1)
    ]
    np.testing.assert_allclose([axes.images[0].get_array() for axes in drawn], expected, atol=2e-3)


def test_each_cell_and_check_gets_its_panel(sweep, solvers):
    scatters = texts(sweep.figure("bound", check="lemma15.b", m=40, s=1))
    assert all(f"delta={delta}. 300 trials" in scatters for delta in (0.05, 0.1))
    scatters = texts(sweep.figure("bound", check="lemma9.both", cell=0, delta=0.1))
    assert all(f"lemma9.both.{side}. 300 trials" in scatters for side in "ab")
    assert texts(sweep.figure("pairs", m=40, delta=0.1)).count("pairs violate") == 2
    assert texts(solvers.figure("convergence", s=1, iterations=2)).count("Trial 0") == 2


def test_what_is_not_drawn_is_counted(sweep):
    assert "Shows 1 of the spec's" in texts(sweep.figure("curve", cell=0))
    empty = {"check": "lemma13.both.a", "delta": 0.9, "s": 1}
    assert "300 with no bound" in texts(sweep.figure("bound", m=40, **empty))
    assert "no trial has a verdict: 2" in texts(sweep.figure("rates", **empty))


@pytest.mark.parametrize("name", ["rates", "curve", "heatmap", "bound", "pairs"])
def test_too_many_panels_are_refused_with_a_way_out(sweep, name, monkeypatch):
    monkeypatch.setattr(panels, "MAX_PANELS", 1)
    with pytest.raises(InvalidRequest, match=r"panels, and the limit is 1.*--where cell=0"):
        sweep.figure(name, check="lemma9").content()


def test_a_cell_belongs_at_every_value_of_a_parameter_without_effect(shared_bench, solvers):
    assert set(solvers.violation_rates(iterations=2)["method"]) == {"auto", "paper"}
    (axes,) = plots(
        shared_bench, solvers, statistic_plots.against_parameter, {"s": [1]}, x="iterations"
    )
    assert [list(line.get_xdata()) for line in lines(axes).values()] == [[1, 2, 3]] * 4
    for axes in plots(shared_bench, solvers, rate_plots.heatmap, x="iterations", y="method"):
        assert axes.images[0].get_array().count() == 2 * 3
    (axes,) = plots(
        shared_bench, solvers, rate_plots.against_parameter, {"method": ["auto"]}, x="iterations"
    )
    assert axes.get_xticks().tolist() == [1, 2, 3]


def test_unset_is_a_value_of_its_own(shared_bench):
    parameters = TINY | {"rank": [None, 4], "delta_x": [None, 0.2]}
    ranks = shared_bench.run({"trials": 2, "parameters": parameters, "checks": ["lemma15.a"]})
    assert set(ranks.violation_rates(rank=4)["cell"]) == {1}
    assert ranks.violation_rates(rank=7).empty
    (axes,) = plots(shared_bench, ranks, rate_plots.heatmap)
    for ticks, value in ((axes.get_xticklabels(), "4"), (axes.get_yticklabels(), "0.2")):
        assert [tick.get_text() for tick in ticks] == [value, "unset"]


def test_paired_parameters_share_an_axis(shared_bench):
    parameters = TINY | {"n": [30, 60, 90], "m": [20, 40, 60], "s": [1, 2]}
    paired = shared_bench.run(
        {"trials": 2, "parameters": parameters, "paired": [["n", "m"]], "checks": ["lemma15.a"]}
    )
    (axes,) = plots(shared_bench, paired, rate_plots.against_parameter)
    assert {label: list(line.get_xdata()) for label, line in lines(axes).items()} == {
        "s=1": [30, 60, 90],
        "s=2": [30, 60, 90],
    }
    (axes,) = plots(shared_bench, paired, rate_plots.heatmap)
    assert axes.images[0].get_array().count() == 3 * 2
    assert axes.get_xticklabels()[0].get_text() == "30\n20"


def test_the_title_names_what_is_plotted(solvers):
    drawn = texts(solvers.figure("heatmap", check="recovery.exact", iterations=1))
    assert drawn.startswith("Failure rate of recovery.exact The check: Every support is right")


def test_pdf_fonts_are_embedded_and_not_type_3(sweep, tmp_path, monkeypatch):
    program = shutil.which("pdffonts") or pytest.skip("pdffonts is not installed")
    monkeypatch.chdir(tmp_path)
    sweep.figure("curve", cell=0).save("curve.pdf")
    np.save("R.npy", np.random.default_rng(0).random((12, 10)))
    app = Typer()
    app.command()(fit)
    assert CliRunner().invoke(app, "R.npy -k 2 -s 1 --plot fit.pdf").exit_code == 0
    for name in ("curve.pdf", "fit.pdf"):
        fonts = subprocess.check_output([program, name], text=True).splitlines()[2:]
        assert fonts
        assert all(re.search(r"TrueType +\S+ +yes", font) for font in fonts), fonts
