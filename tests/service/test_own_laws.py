"""`@trifact.law`, and the other models as the service reports them."""

import math
import re
from pathlib import Path

import numpy as np
import pytest
import yaml
from scipy import stats

import trifact
from tests.support.bench import bench_on
from trifact.common.errors import InputError
from trifact.kinds.paper_specs import MODELS, SPECS
from trifact.plugins.plugin import PluginError
from trifact.study.users_code import TrialFault
from trifact_service.common.formatting import interval_text, setting_text
from trifact_service.common.problems import ServiceError
from trifact_service.report.survival import MODELS_SPEC, survival_table
from trifact_service.runtime.rehearsal import rehearse
from trifact_service.web.templating import render

SMALL = {"n": 300, "m": 200, "k": 6, "s": 2}


@trifact.law(second_moment="shape * (shape + 1)")
def gammas(rng, size, *, shape=2.0):
    return rng.gamma(shape, size=size)


@trifact.law(second_moment=2.5, amplitude=(1, 2), fourth_moment=8.5)
def one_or_two(rng, size, *, shift=0):
    return rng.integers(1, 3, size) + shift


@pytest.fixture
def bench(tmp_path):
    with bench_on(f"sqlite:///{tmp_path}/test.db") as bench:
        bench.install(gammas, one_or_two)
        yield bench


@pytest.mark.parametrize("support", ["fixed", "bernoulli"])
def test_a_law_gives_the_magnitudes_and_any_row_can_be_drawn_alone(support):
    trial = trifact.sample(values_a="gammas", shape=3, support=support, n=180_000, k=6)
    values, rows = trial.A[trial.A != 0], np.array([179_999, 5, 70_000, 5])
    assert len(np.unique(values)) == len(values)
    assert stats.kstest(values[::10], stats.dgamma(3).cdf).pvalue > 1e-3
    assert np.array_equal(trial.a.take(rows).dense, trial.A[rows])
    gram = sum(block.gram() for block in trial.a.blocks())
    np.testing.assert_allclose(gram, trial.A.T @ trial.A, atol=1e-5)
    assert np.abs(trial.B).max() <= 1.5


def test_its_constants_reach_the_bounds_and_are_read_without_its_code(bench):
    parameters = SMALL | {"values": ["gammas", "one_or_two"], "shape": [1, 3], "amp_max": 9}
    checks = ["lemma9.upper.a", "entries.both.a"]
    experiment = bench.run({"trials": 20, "parameters": parameters, "checks": checks})
    assert (experiment.cells, experiment.errors, experiment.ignored) == (3, 0, ["amp_max"])
    trial = trifact.sample(index=4, **SMALL, values="gammas", shape=3)
    stored = list(experiment.records("trials", values="gammas", shape=3))
    assert stored[4]["statistics"]["sigma_max_a"] == pytest.approx(np.linalg.norm(trial.A, 2))
    assert experiment.replay(1, 4)["statistics"] == stored[4]["statistics"]

    bench.install()
    rows = list(experiment.records("violation-rates", delta=0.2))
    assert [row["undefined"] for row in rows] == [0, 20, 0, 20, 0, 0]
    assert [row["conditions_met"] for row in rows] == [0, 0, 0, 0, 20, 20]
    bound = math.sqrt(3 * 4 * 1.2 * 300 * 2 / 6)
    violations = sum(row["statistics"]["sigma_max_a"] > bound for row in stored)
    assert 0 < violations == rows[2]["violations"] < 20
    assert {row["promise"] for row in experiment.records("tightness", values="gammas")} == {
        "unknown"
    }


def test_a_result_that_breaks_the_declaration_is_the_trials_error(bench):
    parameters = SMALL | {"values": "one_or_two", "shift": [-1, 1]}
    experiment = bench.run({"trials": 1, "parameters": parameters})
    causes = [row["error"] for row in experiment.records("trials")]
    assert "must be positive" in causes[0]
    assert "outside its amplitude (1, 2)" in causes[1]
    with pytest.raises(InputError, match=r"parameters\.shape: second_moment must be"):
        trifact.sample(values="gammas", shape=0)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"second_moment": len}, "needs its second moment"),
        ({"second_moment": -1}, "second_moment must be from"),
        ({"second_moment": math.nan}, "a number or a formula"),
        ({"second_moment": "2 * scale"}, "scale"),
        ({"second_moment": 9, "amplitude": (1, 2)}, "no magnitudes from 1 to 2"),
        ({"second_moment": 1, "amplitude": 2}, "must be a pair"),
        ({"second_moment": 2, "fourth_moment": 3}, "at least second_moment squared"),
    ],
)
def test_an_impossible_declaration_is_refused(given, message):
    def plain(rng, size):
        return np.ones(size)

    with pytest.raises(PluginError, match=message):
        trifact.law(**given)(plain)


def test_a_sample_tells_a_false_moment_from_a_heavy_tail():
    def fault(second_moment, degrees):
        @trifact.law(second_moment)
        def folded(rng, size):
            return abs(rng.standard_t(degrees, size))

        try:
            trifact.sample(values="folded", **SMALL).A.sum()
        except TrialFault as error:
            return str(error)

    assert [fault(degrees / (degrees - 2), degrees) for degrees in (2.1, 2.5, 3, 5, 30)] == [
        None
    ] * 5
    assert "second_moment is 1," in fault(1, 30)
    assert "second_moment is 1.2," in fault(1.2, 30)


def test_a_true_moment_may_rest_on_values_too_rare_for_the_sample():
    @trifact.law(second_moment=2, amplitude=(1, 1e4))
    def spiked(rng, size):
        return np.where(rng.random(size) < 1e-8, 1e4, 1.0)

    assert abs(trifact.sample(values="spiked", **SMALL).A).max() == 1


def test_check_plugin_finds_a_false_moment(tmp_path):
    code = "import trifact\n@trifact.law(1)\ndef mine(rng, size): return rng.exponential(size=size)"
    (tmp_path / "mine.py").write_text(code)
    (row,) = rehearse(tmp_path / "mine.py", None, 2)
    assert re.search(r"second_moment is 1, but 262,144 draws give (1\.9|2\.0)\d+", row["fault"])


def test_a_false_moment_gives_errors_and_no_rate(bench):
    @trifact.law(second_moment=1)
    def misjudged(rng, size):
        return rng.exponential(size=size)

    bench.install(misjudged)
    spec = {"trials": 5, "parameters": SMALL | {"values": "misjudged"}, "checks": ["lemma9.both.a"]}
    experiment = bench.run(spec)
    assert [row["rate"] for row in experiment.records("violation-rates")] == [None]
    assert "second_moment is 1, but" in experiment.trouble()


def test_splitting_is_refused_where_one_huge_value_could_go_unseen(bench):
    def cells(check, **law):
        spec = {"sampler": "splitting", "checks": [check], "parameters": SMALL | law}
        return bench.client.validate(spec)["cells"]

    with pytest.raises(ServiceError, match="gammas has no greatest magnitude"):
        cells("lemma9.upper.a", values="gammas")
    assert cells("lemma9.upper.a", values="one_or_two") == 1
    assert cells("lemma9.upper.a", values_b="gammas") == 1
    assert cells("coherence_s <= 0.5", values="gammas") == 1


def test_the_report_says_which_bounds_survive(bench):
    table = survival_table(bench.run(SPECS[MODELS_SPEC] | {"trials": 20}))
    outcomes = {
        check: dict(zip(MODELS, (entry.outcome for entry in entries), strict=True))
        for check, entries in table["lines"].items()
    }
    assert outcomes["lemma9.both.a"]["Positive values"] == "fails"
    assert outcomes["lemma9.both.a"]["S of condition 1,000"] == "survives"
    assert outcomes["lemma17.a"]["Gaussian values"] == "undefined"
    assert outcomes["lemma15.a.corrected"]["S of condition 1,000"] == "vacuous"
    page = render(
        "report_models.html", survival=table, interval_text=interval_text, setting_text=setting_text
    )
    assert "fails*" in page
    assert page.count("<td>") == len(MODELS) * len(outcomes)


def test_the_example_sweeps_five_laws_and_draws_a_line_for_each(bench):
    spec = yaml.safe_load((Path(__file__).parents[2] / "examples/five-laws.yaml").read_text())
    experiment = bench.run(spec | {"trials": 2})
    assert (experiment.cells, experiment.errors) == (30, 0)
    figure = experiment.figure("rates").content()
    assert figure.count(b"signs") >= 5
