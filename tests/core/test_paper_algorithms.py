from itertools import permutations

import numpy as np
import pytest
from numpy.linalg import norm

from tests.core import reference
from tests.support.built_in import KINDS, cell_of, matrices, replay, run_trials
from trifact.kinds.recovery import auto
from trifact.paper.alignment import Alignment
from trifact.paper.alternating import alternate
from trifact.paper.correlation_graph import among, correlation_graph, members, pack
from trifact.paper.fista import fista_code
from trifact.paper.lasso import constrained_lasso
from trifact.paper.spectral import spectral_atoms, threshold_from_data
from trifact.paper.starts import random_atoms
from trifact.solving.linear import unit_rows

SMALL = {"n": 260, "m": 240, "k": 10, "s": 2}


def columns(kind, count, **setting):
    block = run_trials(cell_of(kind, 0, setting), 0, count)
    assert not block.errors
    return block.columns(KINDS[kind].measures[kind])


@pytest.mark.parametrize("rank", [None, 7])
def test_algorithm_2_equals_its_literal_loop(rank):
    Y = matrices(cell_of("recovery", 0, SMALL | {"rank": rank}), 0)["Y_U"]
    start = random_atoms(1, 10, Y.shape[1])
    ours = alternate(Y, start, lambda D: fista_code(Y, D, 2), 3)
    for found, literal in zip(ours, reference.algorithm_2(Y, start, 2, 3), strict=True):
        np.testing.assert_allclose(found, literal, atol=1e-4 * np.abs(literal).max())


@pytest.mark.parametrize(("k", "d"), [(12, 12), (30, 10), (5, 2), (1, 1)])
@pytest.mark.parametrize("tolerance", [1e-4, 0.3, 2.0])
def test_the_constrained_lasso_meets_its_optimality_conditions(k, d, tolerance):
    rng = np.random.default_rng(k)
    D, Y = unit_rows(rng.standard_normal((k, d))), rng.standard_normal((200, d))
    for x, y in zip(constrained_lasso(Y, D, tolerance), Y, strict=True):
        if norm(y) <= tolerance:
            assert not x.any()
            continue
        correlations = D @ (y - x @ D)
        assert norm(y - x @ D) == pytest.approx(tolerance, rel=1e-7)
        np.testing.assert_allclose(
            correlations[x != 0], np.abs(correlations).max() * np.sign(x[x != 0]), rtol=1e-6
        )


def test_the_constrained_lasso_copes_with_repeated_atoms_and_no_feasible_point():
    D, Y = np.array([[1.0, 0, 0], [1, 0, 0], [0, 1, 0]]), np.array([[2.0, -1, 5]])
    np.testing.assert_allclose(constrained_lasso(Y, D, 0.1) @ D, [[2, -1, 0]], atol=1e-12)


@pytest.mark.parametrize(
    ("setting", "xi", "rho_p"),
    [
        ({"s": 1, "k": 12}, 0.6, 62 / 64),
        ({"s": 2, "k": 30}, 0.6, 62 / 64),
        ({"s": 2, "k": 30}, 0.1, 0.9),
        ({"s": 2, "k": 30}, 0.8, 0.9),
        ({"s": 3, "k": 40, "perturbation": 0.2}, 0.5, 0.7),
        ({"s": 2, "k": 20, "rank": 12}, 0.3, 0.5),
    ],
)
def test_algorithm_3_gives_the_atoms_of_its_literal_loop(setting, xi, rho_p):
    Y = matrices(cell_of("spectral", 0, {"n": 250, "m": 2000, "perturbation": 0.001} | setting), 0)[
        "Y_U"
    ]
    rho = threshold_from_data(Y, setting["k"], setting["s"])
    literal = reference.algorithm_3(Y, rho, xi, rho_p, *reference.graph_and_edges(Y, rho))
    ours = spectral_atoms(Y, correlation_graph(Y, rho), xi, rho_p)
    assert len(ours) == len(literal) > 0
    np.testing.assert_allclose(np.abs(np.sum(ours * literal, axis=1)), 1, atol=1e-9)


@pytest.mark.parametrize("n", [1, 64, 65, 200])
def test_the_graph_in_bits_is_the_literal_one(n):
    Y = np.random.default_rng(n).standard_normal((n, 3))
    connected, graph = reference.graph_and_edges(Y, 0.5)[0], correlation_graph(Y, 0.5)
    np.testing.assert_array_equal(graph, pack(connected))
    rows = np.flatnonzero(connected[0])
    np.testing.assert_array_equal(among(graph, members(graph[0])), pack(connected[rows][:, rows]))


def test_rho_comes_from_its_window_where_there_is_one():
    section_7_2 = {"n": 3000, "m": 4000, "s": 2, "amp_max": 1.1, "perturbation": 0.001}
    inside, outside = columns("spectral", 1, **section_7_2), columns("spectral", 1)
    assert (inside["rho_from_window_b"], outside["rho_from_window_b"]) == (1, 0)
    assert (inside["atoms_found_a"], inside["d_error_max_a"] < 0.2) == (50, True)
    assert (outside["atoms_found_a"], outside["d_error_max_a"]) == (0, np.sqrt(2))


def test_alignment_is_the_best_of_all_orders_and_signs():
    truth, estimate = random_atoms(1, 5, 4), random_atoms(2, 5, 4)
    orders = (estimate[list(order)] for order in permutations(range(5)))
    best = min(
        np.sum(np.minimum(norm(e - truth, axis=1), norm(e + truth, axis=1)) ** 2) for e in orders
    )
    assert np.sum((Alignment.of(estimate, truth).rows(estimate) - truth) ** 2) == pytest.approx(
        best
    )


@pytest.mark.parametrize("setting", [{"method": "paper", "iterations": 2}, {"noise": 0.2}])
def test_recovery_errors_follow_their_definitions(setting):
    cell = cell_of("recovery", 0, SMALL | setting)
    found, details = replay(cell, 0)
    a = matrices(cell, 0) | details
    clean = a["A"] @ a["S"] @ a["B"].T
    R, X_A, X_B = a.get("R", clean), a["X_A_estimate"], a["X_B_estimate"]
    latent = np.linalg.pinv(X_A) @ R @ np.linalg.pinv(X_B.T)
    atoms = norm(a["D_A_estimate"] - a["D_A"], axis=1)
    expected = {
        "d_error_max_a": atoms.max(),
        "d_error_mean_a": atoms.mean(),
        "x_error_max_b": np.abs(X_B - a["X_B"]).max(),
        "x_error_mean_a": np.mean(norm(X_A - a["X_A"], axis=1) / norm(a["X_A"], axis=1)),
        "support_accuracy_a": np.mean(((X_A != 0) & (a["A"] != 0)).sum(axis=1) / 2),
        "s_error_max": np.abs(latent - a["S_tilde"]).max() / R.size,
        "s_error_relative": norm(latent - a["S_tilde"], 2) / norm(a["S_tilde"], 2),
        "residual": norm(R - X_A @ latent @ X_B.T) / norm(R),
    }
    tolerance = 2e-2 if "noise" in setting else 1e-9  # with noise, Ŝ uses R's leading k triplets
    assert {name: found[name] for name in expected} == pytest.approx(expected, rel=tolerance)
    assert norm(R - clean) / norm(clean) == pytest.approx(setting.get("noise", 0), rel=0.02)
    assert details["curve_d_error_mean_a"][-1] == found["d_error_mean_a"]


def test_the_papers_method_converges_in_about_eight_iterations_and_collapses_when_dense():
    cell = cell_of("recovery", 0, {"method": "paper", "iterations": 12})
    curves = [replay(cell, index)[1]["curve_d_error_mean_a"] for index in range(7)]
    assert 6 <= np.argmax(np.median(curves, axis=0) < 0.01) + 1 <= 11
    assert columns("recovery", 1, method="paper", s=15, iterations=60)["d_error_mean_a"] > 0.7


def test_theorem_19s_method_reaches_the_truth_and_stores_its_thresholds():
    found = columns("recovery", 2, **SMALL, method="theorem19", init_error=0.002, solver_delta=0.3)
    peak = 1.5 * found["u_s"] * np.sqrt(4.75 / 3 * 1.3 * 2 / (260 * 10))
    np.testing.assert_allclose(found["start_error_max_a"], 0.002)
    np.testing.assert_allclose(found["lasso_threshold_a"], 8.6 * 2 * peak * 0.002)
    assert found["s_error_relative"].max() < 1e-10
    assert not found["wrong_supports_b"].any()


@pytest.mark.parametrize("method", KINDS["recovery"].parameters["method"].choices)
@pytest.mark.parametrize(
    "setting",
    [
        {"init": "spectral"},
        {"init": "random", "duplicate_ratio": 1.0},
        {"n": 4},
        {"rank": 1},
        {"k": 1, "s": 1},
        {"s": 10},
    ],
    ids=str,
)
def test_awkward_settings_are_outcomes_and_not_errors(method, setting):
    found = columns("recovery", 1, **SMALL | {"method": method, "iterations": 3} | setting)
    assert np.isfinite(
        [found[name] for name in ("d_error_max_a", "x_error_max_b", "s_error_relative")]
    ).all()


@pytest.mark.parametrize("bug", [np.linalg.LinAlgError, ZeroDivisionError, FloatingPointError])
def test_a_solver_that_breaks_down_is_an_error_and_not_a_failed_recovery(monkeypatch, bug):
    def broken(*_, **__):
        raise bug("a bug")

    monkeypatch.setattr(auto, "fit_matrix", broken)
    block = run_trials(cell_of("recovery", 0, SMALL), 0, 1)
    assert (block.errors, np.isnan(block.values).all()) == ({0: f"{bug.__name__}: a bug"}, True)


def test_an_estimate_that_is_not_finite_is_an_error(monkeypatch):
    monkeypatch.setattr("trifact.kinds.recovery.algorithm2.fista_code", lambda Y, *_: Y * np.inf)
    monkeypatch.setattr("trifact.paper.alternating.least_squares", lambda X, Y: np.eye(10))
    block = run_trials(cell_of("recovery", 0, SMALL | {"method": "paper"}), 0, 1)
    assert "holds NaN or infinity" in block.errors[0]
