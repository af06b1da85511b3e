import numpy as np
import pytest

from trifact.fitting.choice import SizeSearch


def search(error):
    return SizeSearch(lambda k, sparsity: np.full(4, error(k, sparsity[0]) ** 2), 100, 100)


@pytest.mark.parametrize(("k", "s"), [(1, 1), (7, 7), (11, 3), (50, 13), (64, 1)])
def test_the_bottom_of_a_steep_valley_is_found(k, s):
    def error(tried_k, tried_s):
        too_few = max(k - tried_k, 0) + max(min(s, tried_k) - tried_s, 0)
        return 1 + too_few + 0.003 * (tried_k + tried_s)

    assert search(error).choose(None, None, 64) == (k, (s, s))
    assert search(error).choose(k, None, 64) == (k, (s, s))
    assert search(error).choose(None, (s, s), 64) == (k, (s, s))


def test_a_plateau_does_not_end_the_search_and_a_tie_goes_to_the_simplest():
    plateau = search(lambda k, s: 1 - 0.005 * (k >= 16) - 1e-6 * (k + s))
    assert plateau.choose(None, None, 64) == (16, (1, 1))
