import numpy as np

from tests.core.solving.planted import haar, recovered, sparse_rows
from trifact.solving.few_rows import from_few_rows


def test_a_rough_rotation_becomes_exact_unless_there_is_noise():
    rng = np.random.default_rng(0)
    X, turn = sparse_rows(rng, 900, 24, 2) * 3, haar(rng, 24, 24)
    Z, rough = X @ turn, turn.T + 0.02 * rng.standard_normal((24, 24))
    found = Z @ from_few_rows(Z, rough, 2)
    assert recovered(found * (np.abs(found) > 1e-12), X)
    assert from_few_rows(Z + 1e-6 * rng.standard_normal(Z.shape), rough, 2) is None
