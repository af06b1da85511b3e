import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.core import reference
from tests.support.built_in import cell_of, matrices, parts, replay, run_trials
from trifact.kinds.bounds import BOUNDS
from trifact.model.spectra import gram_spectra
from trifact.model.trial import Draws

SETTINGS = {
    "section 6.2": {"n": 1500, "m": 1200, "k": 50},
    "d < k": {"rank": 5},
    "rank 1": {"rank": 1},
    "unequal sides": {"s_a": 2, "s_b": 10, "amp_min_b": 0.01, "amp_max_b": 30.0},
    "s = 1": {"s": 1},
    "s = k": {"s": 12},
    "n < k": {"n": 7},
    "n, m and d < k": {"n": 7, "m": 5, "rank": 6},
    "an unused column": {"n": 14, "s": 1},
    "one row": {"n": 1},
    "k = 1": {"k": 1, "s": 1},
    "ill-conditioned S": {"perturbation": 1e4, "k": 60},
    "more sampled rows than k": {"rows": 70, "pairs": 300},
    "tiny amplitudes": {"amp_min": 1e-12, "amp_max": 2e-12},
    "streamed rows": {"n": 200_000, "m": 12, "k": 4},
    "k past the lanes": {"n": 450, "m": 430, "k": 410, "s": 9},
}


def assert_matches_the_dense_route(cell, index):
    found, details = replay(cell, index)
    arrays = matrices(cell, index)
    literal = reference.statistics(arrays["A"], arrays["S"], arrays["B"], details)
    assert literal.keys() == found.keys()
    for name, value in literal.items():
        is_angle = "coherence" in name or "angle" in name
        scale = 1 if is_angle else literal[name.replace("_min", "_max")]
        assert abs(found[name] - value) <= 1e-9 * scale, name


@pytest.mark.parametrize("setting", SETTINGS.values(), ids=SETTINGS)
def test_every_statistic_matches_the_dense_route(setting):
    cell = cell_of("bounds", 0, {"n": 90, "m": 80, "k": 12} | setting)
    for index in range(1 if cell.parameters["n"] > 400 else 4):
        assert_matches_the_dense_route(cell, index)


@settings(max_examples=150)
@given(st.data())
def test_any_small_setting_matches_the_dense_route(data):
    k = data.draw(st.integers(1, 14))
    setting = {name: data.draw(st.integers(1, k)) for name in ("s_a", "s_b")}
    setting |= {name: data.draw(st.integers(1, 40)) for name in ("n", "m", "rows")}
    setting |= {"k": k, "rank": data.draw(st.none() | st.integers(1, k))}
    assert_matches_the_dense_route(cell_of("bounds", 1, setting), 0)


@pytest.mark.parametrize("setting", [{}, {"rank": 4}, {"n": 6}])
def test_the_auxiliary_matrices_are_those_of_definition_5(setting):
    found = matrices(cell_of("bounds", 0, {"n": 90, "m": 80, "k": 12} | setting), 0)
    literal = reference.auxiliary(found["A"], found["S"], found["B"])
    signs = np.sign(np.sum(found["Y_U"] * literal.Y_U, axis=0))  # singular vectors have either
    for name in ("X_A", "X_B", "S_tilde", "Y_U", "Y_V", "D_A", "D_B"):
        expected = getattr(literal, name) * (signs if name[0] in "YD" else 1)
        np.testing.assert_allclose(found[name], expected, atol=1e-10 * np.abs(expected).max())
    np.testing.assert_allclose(
        found["X_A"] @ found["S_tilde"] @ found["X_B"].T, literal.R, atol=1e-10
    )


@pytest.mark.parametrize("k", [1, 2, 3, 9, 50])
def test_spectra_of_awkward_matrices(k):
    rng = np.random.default_rng(k)
    thin, wide = rng.standard_normal((k, max(1, k // 3))), rng.standard_normal((k, 3 * k))
    blocks = np.diag(np.arange(k) % 3 + 1.0)
    grams = [np.eye(k), blocks, np.ones((k, k)), thin @ thin.T, wide @ wide.T]
    grams += [1e-200 * grams[-1], 1e200 * grams[-1], np.zeros((k, k))]
    for gram, (rank, smallest, largest) in zip(grams, gram_spectra(np.array(grams)).T, strict=True):
        values = np.linalg.eigvalsh(gram)
        assert rank == np.sum(values > 1e-12 * values[-1])
        assert largest == pytest.approx(values[-1], rel=1e-13, abs=0)
        assert smallest == pytest.approx(values[-int(rank)], rel=1e-11, abs=0)


OTHER_MODELS = [
    {"support": "bernoulli", "s": 2, "n": 25},
    {"support": "bernoulli", "s": 10},  # some trials suit BLAS, and others do not
    {"support": "bernoulli", "s": 1, "m": 1},  # some have no nonzero, and are errors
    {"rank": 3, "values": "gaussian", "atom_skew": 1.0},
    {"latent_seed": 1, "condition": 1e7},
]


@pytest.mark.parametrize("setting", [*list(SETTINGS.values())[:-2], *OTHER_MODELS], ids=str)
def test_a_trial_has_the_same_bits_alone_and_among_others(setting):
    cell = cell_of("bounds", 0, {"n": 90, "m": 80, "k": 12} | setting)
    alone, together = run_trials(cell, 0, 21, details={}), run_trials(cell, 2, 21)
    np.testing.assert_array_equal(together.values, alone.values[2:])
    assert together.errors == alone.between(2, 21).errors
    measure = parts(cell)[1]
    for names, _ in measure.shortcuts[:-1]:
        for needed in (names, names[:1]):
            found = (block := run_trials(cell, 0, 21, needed=set(needed))).columns(measure)
            assert block.errors == alone.errors
            assert np.isnan(found["d_norm_a"]).all() or setting != {"rank": 5}
            for name in needed:
                np.testing.assert_array_equal(found[name], alone.columns(measure)[name])


def test_a_trial_that_raises_in_a_bundle_spoils_no_other(monkeypatch):
    cell, bundle = cell_of("bounds", 0, {"n": 90, "m": 80, "k": 12}), Draws.bundle
    sound = run_trials(cell, 0, 9).values
    monkeypatch.setattr(Draws, "bundle", lambda self, at: 1 / 0 if 4 in at else bundle(self, at))
    block = run_trials(cell, 0, 9)
    assert list(block.errors) == [4]
    np.testing.assert_array_equal(np.delete(block.values, 4, 0), np.delete(sound, 4, 0))


def test_trials_that_sample_many_pairs_are_not_held_together():
    cell = cell_of("bounds", 0, {"n": 20, "m": 20, "k": 4, "pairs": 200_000})
    run_trials(cell, 0, 1)
    tracemalloc.start()
    run_trials(cell, 0, 20)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < BOUNDS.estimate(BOUNDS.setting(cell)).bytes
