import numpy as np
import pytest

from tests.core.solving.planted import haar, plant, recovered, sparse_rows, unit_rows
from trifact.solving import learn_dictionary
from trifact.solving.hunt import Hunt, _move
from trifact.solving.scores import REACH, Score, apply_score
from trifact.solving.search import Budget


def white(X):
    return np.linalg.qr(X)[0] * len(X) ** 0.5


def test_a_hunt_recovers_what_the_walk_alone_does_not():
    A = plant(0, s=19).A
    walked, hunted = (
        learn_dictionary(
            white(A), 50, 19, np.random.default_rng(0), budget=Budget(400, 1, patience)
        )
        for patience in (0, 20_000)
    )
    assert not recovered(walked.coefficients, A)
    assert recovered(hunted.coefficients, A)


def test_a_hunt_keeps_only_true_atoms():
    rng = np.random.default_rng(0)
    X = np.hstack([sparse_rows(rng, 1000, 10, 4), rng.standard_normal((1000, 10))])
    Z = white(X) @ haar(rng, 20, 20)
    hunt = Hunt(Z.astype(np.float32), 0.4, rng)
    for _ in range(30):
        hunt.round()
    W = hunt.rotation()
    np.testing.assert_allclose(W.T @ W, np.eye(20), atol=1e-5)
    assert hunt.found == 10
    assert np.abs(unit_rows(X.T[:10] @ Z) @ W[:, :10]).max(axis=1).min() > 0.97


def test_a_hunt_without_atoms_ends_with_its_patience():
    rng = np.random.default_rng(0)
    Y = white(unit_rows(rng.standard_normal((600, 30))))
    coding = learn_dictionary(Y, 30, 12, rng, budget=Budget(100, 1, hunting=1000))
    assert 1100 <= coding.iterations < 1300


def test_walkers_move_along_great_circles():
    rng = np.random.default_rng(0)
    W, V, gradient, kick = 0.2 * rng.standard_normal((4, 6, 9)).astype(np.float32)
    W = unit_rows(W)
    pushed = 0.965 * V + 0.5 * gradient + kick
    pushed -= np.sum(pushed * W, axis=1, keepdims=True) * W
    angles = np.linalg.norm(pushed, axis=1, keepdims=True)
    turned = np.cos(angles) * W + np.sin(angles) * pushed / angles
    carried = np.cos(angles) * pushed - np.sin(angles) * angles * W
    _move(W, V, gradient, np.float32(0.5), kick)
    np.testing.assert_allclose(W, turned, atol=1e-5)
    np.testing.assert_allclose(V, carried, atol=1e-5)


@pytest.mark.parametrize(("density", "signal"), [(0.27, 0.3), (0.43, 0.59), (0.7, 0.62)])
def test_the_score_is_the_posterior_mean_up_to_scale(density, signal):
    u = np.linspace(-2.5, 2.5, 101)
    levels = np.array([-1, 0, 1]) / density**0.5
    prior = np.array([density / 2, 1 - density, density / 2])
    posterior = prior * np.exp(-((u[:, None] - signal**0.5 * levels) ** 2) / (2 * (1 - signal)))
    literal = posterior @ levels / posterior.sum(axis=1)
    values = np.r_[u, REACH, 50].astype(np.float32)
    apply_score(values, Score.three_levels(density, signal).terms)
    assert values[-1] == values[-2]
    np.testing.assert_allclose(values[:-2] * literal[-1] / values[-3], literal, atol=0.03)
