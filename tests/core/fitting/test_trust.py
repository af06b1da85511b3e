import numpy as np
import pytest

from tests.core.solving.planted import plant
from trifact.fitting.factorise import factorise
from trifact.fitting.matching_spec import recovery_spec
from trifact.fitting.stability import measure_stability


def factors_of(R, k, sparsity):
    return factorise(R, k, sparsity, np.random.default_rng(0))


def stability_of(R, k):
    return measure_stability(R, factors_of(R, k, (2, 2)), 3, np.random.default_rng(1))


def test_planted_factors_are_stable_and_those_of_noise_are_not():
    planted = stability_of(plant(0, 120, 90, 6, 2).matrix(noise=0.1), 6)
    noise = stability_of(np.random.default_rng(0).normal(size=(120, 90)), 6)
    assert min(planted.restarts.min(), planted.resampled.min()) > 0.99
    assert max(noise.restarts.mean(), noise.resampled.mean()) < 0.8


def test_an_unused_component_has_no_agreement():
    restarts = stability_of(plant(0, 120, 90, 6, 2).matrix(), 7).restarts
    np.testing.assert_allclose(restarts, np.tile([1] * 6 + [np.nan], (3, 1)))


@pytest.mark.parametrize("noise", [0, 0.05, 0.5])
def test_the_spec_has_the_noise_that_was_added(noise):
    R = plant(0, 120, 90, 6, (2, 3)).matrix(noise)
    factors = factors_of(R, 6, (2, 3))
    expected = {"n": 120, "m": 90, "k": 6, "s_a": 2, "s_b": 3, "noise": noise}
    assert recovery_spec(R, factors, "")["parameters"] == pytest.approx(expected, rel=0.02)


def test_the_spec_has_the_rank_of_a_deficient_core():
    R = plant(0, 300, 300, 10, 2, rank=8).matrix()
    factors = factors_of(R, 10, (2, 2))
    assert recovery_spec(R, factors, "")["parameters"]["rank"] == 8
