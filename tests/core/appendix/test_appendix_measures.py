import math

import numpy as np
import pytest
from scipy import stats

from tests.core.appendix import appendix_statistics as literal
from tests.support.built_in import KINDS, cell_of, replay
from trifact.kinds.appendix import coefficient_trials, isometry
from trifact.kinds.appendix.inclusion import inclusion_chances
from trifact.kinds.built_in import BUILT_IN
from trifact.model import generator
from trifact.model.coherence import measure_latent
from trifact.paper.lasso import constrained_lasso
from trifact.solving.linear import unit_rows
from trifact.study.plan import plan_experiment
from trifact.study.trials import measuring


def measured(kind_name, setting):
    """The cell, one trial, every statistic of the appendix in it, and the details."""
    kind, cell, found, details = KINDS[kind_name], cell_of(kind_name, 1, setting), {}, {}
    for name, measure in kind.measures.items():
        if name.startswith("appendix"):
            with measuring(kind, measure, cell) as (draws, take):
                own = take(trial := draws.draw(2), details)
            assert own.keys() == measure.statistics.keys()
            found |= own
    return cell, trial, found, details


def assert_same(found, sides, rel=1e-9):
    wanted = {f"{name}_{side}": v for side, own in sides.items() for name, v in own.items()}
    assert found == pytest.approx(wanted, rel=rel, abs=1e-13, nan_ok=True)


UNIFORM, T5 = stats.uniform(1, 0.5), stats.t(5, scale=math.sqrt(3 / 5))


@pytest.mark.parametrize(
    ("setting", "mean", "second"),
    [
        ({}, 0, UNIFORM.moment(2)),
        ({"k": 1, "s": 1}, 0, UNIFORM.moment(2)),
        ({"n": 2, "s": 1, "rank": 3}, 0, UNIFORM.moment(2)),
        ({"condition": 1e10}, 0, UNIFORM.moment(2)),
        ({"signs": "positive", "atom_skew": 1.5}, UNIFORM.mean(), UNIFORM.moment(2)),
        ({"signs": "positive", "values": "student_t"}, T5.expect(abs), 1),
        (
            {"signs": "positive", "values": "gaussian", "support": "bernoulli"},
            stats.halfnorm.mean(),
            1,
        ),
    ],
)
def test_statistics_of_the_coefficients(setting, mean, second, monkeypatch):
    monkeypatch.setattr(generator, "_ENTRIES_PER_BLOCK", 64)
    monkeypatch.setattr(coefficient_trials, "_ENTRIES_AT_ONCE", 60)
    _, trial, found, _ = measured("bounds", {"n": 70, "m": 50, "k": 5, "s_b": 1, "s": 3} | setting)
    p, sides = trial.parameters, {}
    left, values, right = np.linalg.svd(trial.R, full_matrices=False)
    kept = values > 1e-13 * values[0]
    for side, A, F in (
        ("a", trial.A, trial.S @ trial.B.T @ right[kept].T),
        ("b", trial.B, trial.S.T @ trial.A.T @ left[:, kept]),
    ):
        scales = np.linalg.norm(F, axis=1) / math.sqrt(trial.R.size)
        moment = literal.chances(p["k"], p[f"s_{side}"], p[f"support_{side}"], p["atom_skew"])
        moment *= np.where(np.eye(p["k"]), second, mean**2)
        sides[side] = literal.of_coefficients(A, A * scales, scales, moment)
    assert_same(found, sides, rel=1e-7)


@pytest.mark.parametrize(
    ("k", "s", "support", "skew"),
    [(5, 2, "bernoulli", 2), (6, 6, "fixed", 1), (5, 3, "fixed", 10), (20, 2, "fixed", 0.7)],
)
def test_the_chances_of_skewed_atoms_are_those_of_every_order(k, s, support, skew):
    found = inclusion_chances(k, s, support == "bernoulli", skew)
    np.testing.assert_allclose(found, literal.chances(k, s, support, skew), rtol=1e-9, atol=1e-13)


@pytest.mark.parametrize(
    "setting",
    [
        {"method": "theorem19", "iterations": 1},
        {"method": "paper", "init": "perturbed", "iterations": 2, "noise": 0.01},
        {"method": "paper", "init": "perturbed", "support": "bernoulli", "values": "gaussian"},
    ],
)
def test_statistics_of_an_estimate(setting):
    sizes = {"n": 300, "m": 200, "k": 8, "s_a": 2, "s_b": 3, "perturbation": 0.02}
    _, trial, found, _ = measured("recovery", sizes | setting)
    estimate = trial.options["method"].code.load()(trial, measure_latent(trial.S), None)
    truths = (trial.Y_U, trial.X_A, trial.D_B), (trial.Y_V, trial.X_B, trial.D_A)
    sides = {
        side: literal.of_estimate(
            *truth, *literal.aligned(*own, truth[2]), sizes[f"s_{side}"], constrained_lasso
        )
        for side, truth, own in zip("ab", truths, estimate.sides, strict=True)
    }
    assert_same(found, sides, rel=1e-6)


@pytest.mark.parametrize(
    "setting", [{"s_b": 1, "perturbation": 0}, {"support": "bernoulli", "values": "gaussian"}]
)
def test_statistics_of_the_graph(setting):
    cell, trial, found, details = measured("spectral", {"n": 90, "m": 70, "k": 9, "s": 2} | setting)
    stored, sides = replay(cell, 2)[0], {}
    truths = (trial.Y_U, trial.X_A, trial.D_B), (trial.Y_V, trial.X_B, trial.D_A)
    for side, truth in zip("ab", truths, strict=True):
        samples = {name: details[f"{name}_sample_{side}"] for name in ("unique", "other")}
        sides[side] = literal.of_graph(*truth, stored[f"rho_{side}"], samples)
    assert found["unique_pairs_a"] == found["other_pairs_a"] == 50
    assert_same(found, sides)


@pytest.mark.parametrize(("k", "d", "s"), [(12, 40, 4), (12, 3, 5), (10, 10, 1), (4, 9, 6)])
def test_the_limits_enclose_an_isometry_constant(k, d, s, monkeypatch):
    D = unit_rows(np.random.default_rng(k + s).normal(size=(k, d)))
    D[0] *= s != 5  # a solver may leave an atom at 0
    exact = literal.isometry(D, s)
    assert isometry.isometry_limits(D, s) == pytest.approx((exact, exact), abs=1e-12)
    monkeypatch.setattr(isometry, "_MOST_ENTRIES", 0)
    low, high = isometry.isometry_limits(D, s)
    assert 0.9 * exact - 1e-12 <= low <= exact + 1e-12 <= high + 2e-12


def test_a_spec_pays_only_for_what_it_names():
    def measures(**spec):
        return [measure.name for measure in plan_experiment(spec, BUILT_IN).measures]

    assert [measures(kind=kind) for kind in KINDS] == [[kind] for kind in KINDS]
    assert measures(checks=["lemma32"]) == ["bounds", "appendix_columns"]
    assert measures(kind="recovery", checks=["lemma44"]) == ["recovery", "appendix_update"]
