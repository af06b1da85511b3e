import subprocess
import sys

import numpy as np
import pytest

from tests.core.solving.planted import aligned, atom_error, haar, plant, recovered, unit_rows
from trifact.solving import learn_dictionary, truncated_svd
from trifact.solving.langevin import Langevin
from trifact.solving.scores import Score
from trifact.solving.search import Budget


def learn(Y, k, s, **options):
    return learn_dictionary(Y, k, s, np.random.default_rng(1), **options)


def assert_well_formed(coding, Y, k, s):
    assert coding.coefficients.shape == (len(Y), k)
    assert np.isfinite(coding.coefficients).all()
    assert np.count_nonzero(coding.coefficients, axis=1).max() <= s
    np.testing.assert_allclose(np.linalg.norm(coding.dictionary, axis=1), np.ones(k))


SETTINGS = [
    *({"s": s} for s in (1, 3, 9, 15, 29, 45)),
    *({"s": 3, "rank": rank} for rank in (40, 20, 12)),
    *({"s": s, "amplitude": None} for s in (3, 25)),
    {"s": 12, "amplitude": (0.5, 2)},
    {"s": 3, "condition": 1e6},
    {"s": 35, "condition": 1e6},
    {"s": 2, "k": 5, "n": 200},
    {"s": 8, "k": 20, "n": 600},
    {"s": 10, "k": 100, "n": 1200},
    {"s": 8, "k": 20, "n": 20_000},
    {"s": 3, "k": 200, "n": 3000},
]


@pytest.mark.parametrize("setting", SETTINGS, ids=str)
def test_planted_factors_are_recovered_exactly(setting):
    planted = plant(7, **setting)
    Y = planted.embeddings()[0]
    coding = learn(Y, len(planted.S), setting["s"])
    assert_well_formed(coding, Y, len(planted.S), setting["s"])
    assert recovered(coding.coefficients, planted.A)
    assert atom_error(coding.dictionary, np.linalg.lstsq(planted.A, Y)[0]) < 1e-8


@pytest.mark.parametrize("weak", [1, 5])
def test_weak_directions_of_a_noiseless_side_are_not_taken_for_noise(weak):
    A = plant(0, 900, 900, 30, 10).A
    Y = np.linalg.qr(A)[0] * np.where(np.arange(30) < 30 - weak, 1, 0.01)
    assert recovered(learn(Y, 30, 10).coefficients, A)


@pytest.mark.parametrize(("k", "s"), [(5, 2), (10, 3), (10, 8), (30, 7)])
def test_coefficients_of_one_sign_are_recovered(k, s):
    A = np.abs(plant(0, 800, 800, k, s).A)
    assert recovered(learn(np.linalg.qr(A)[0], k, s).coefficients, A)


@pytest.mark.parametrize(("noise", "rank"), [(0.01, None), (0.3, None), (0.1, 14)])
def test_under_noise_the_atoms_are_nearly_those_of_the_true_coefficients(noise, rank):
    planted = plant(3, 600, 500, 20, 2, rank=rank)
    svd = truncated_svd(planted.matrix(noise), 20, np.random.default_rng(0))
    Y, truth = svd.left * svd.values, unit_rows(planted.S @ planted.B.T @ svd.right)
    found = aligned(learn(Y, 20, 2).dictionary, truth)[0]
    oracle = unit_rows(np.linalg.lstsq(planted.A, Y)[0])
    assert np.linalg.norm(found - truth) < 1.2 * np.linalg.norm(oracle - truth)


def test_a_walk_that_is_far_too_hot_stays_a_rotation():
    rng = np.random.default_rng(0)
    Z = (haar(rng, 500, 40) * 500**0.5).astype(np.float32)
    walk = Langevin(Z, np.eye(40, dtype=np.float32), Score.peaked(), rng)
    walk.wander(200, warmth=1000)
    W = walk.summit(10)
    np.testing.assert_allclose(W.T @ W, np.eye(40), atol=1e-3)


def test_an_easy_side_takes_few_iterations():
    assert learn(plant(0).embeddings()[0], 50, 3).iterations < 30


@pytest.mark.parametrize("d", [30, 12])
def test_a_side_without_structure_is_given_up_with_the_budget(d):
    Y = haar(np.random.default_rng(0), 600, d)
    coding = learn(Y, 30, 4, budget=Budget(langevin=300, overcomplete=300))
    assert_well_formed(coding, Y, 30, 4)
    assert 300 <= coding.iterations < 500


@pytest.mark.parametrize("scale", [1e-200, 1e-12, 1e200])
def test_scale_changes_only_the_size_of_the_coefficients(scale):
    Y = plant(0, 300, 300, 10, 3).embeddings()[0]
    plain, scaled = learn(Y, 10, 3), learn(Y * scale, 10, 3)
    np.testing.assert_allclose(scaled.coefficients / scale, plain.coefficients, atol=1e-9)


@pytest.mark.parametrize("rank", [None, 8])
def test_an_observer_sees_valid_fits_and_changes_nothing(rank):
    Y, seen = plant(0, 300, 300, 10, 2, rank=rank).embeddings()[0], []

    def spoil(coefficients, dictionary):
        seen.append(np.linalg.norm(Y - coefficients @ dictionary) / np.linalg.norm(Y))
        coefficients[:], dictionary[:] = 0, 0

    watched, alone = learn(Y, 10, 2, observe=spoil), learn(Y, 10, 2)
    np.testing.assert_array_equal(watched.coefficients, alone.coefficients)
    assert watched.iterations == alone.iterations
    assert seen[-1] < 1e-10


@pytest.mark.parametrize(
    ("n", "d", "k", "s"),
    [
        (1, 1, 1, 1),
        (9, 1, 1, 1),
        (9, 1, 4, 2),
        (9, 4, 4, 4),
        (3, 3, 8, 1),
        (5, 4, 4, 3),
        (6, 2, 5, 1),
    ],
)
def test_degenerate_shapes_give_a_fit(n, d, k, s):
    Y = haar(np.random.default_rng(0), n, d)
    coding = learn(Y, k, s)
    assert_well_formed(coding, Y, k, s)
    error = np.linalg.norm(Y - coding.coefficients @ coding.dictionary) / np.linalg.norm(Y)
    assert error < (1e-12 if d <= s or n <= k else 0.5)


def test_the_solver_loads_no_library_that_workers_do_without():
    code = (
        "import sys, trifact.solving; print({'sklearn', 'pandas', 'matplotlib'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
