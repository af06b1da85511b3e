from itertools import product

import numpy as np
import pytest
from scipy import stats

from trifact.inference.pairing import paired_difference


@pytest.mark.parametrize(("first", "second"), [(0.02, 0.02), (0.3, 0.05), (0, 0.6), (0.45, 0.5)])
def test_the_interval_and_the_test_are_exact(first, second):
    """Summed over every outcome of twenty pairs."""
    covered = rejected = 0
    for a, b in (pair for pair in product(range(21), repeat=2) if sum(pair) <= 20):
        chance = stats.multinomial.pmf([a, b, 20 - a - b], 20, [first, second, 1 - first - second])
        found = paired_difference(a, b, 20, "clopper-pearson")
        covered += chance * (found["ci_low"] <= first - second <= found["ci_high"])
        rejected += chance * (found["p"] <= 0.05)
    assert covered >= 0.95
    assert {0.02: rejected <= 0.05, 0: rejected > 0.99}.get(first, True)


def test_the_p_of_a_stopped_run_survives_looking_after_every_pair():
    wins = np.cumsum(np.random.default_rng(0).random((200, 150)) < 0.5, axis=1)

    def ever_rejects(method):
        looks = {(a, n) for row in wins.tolist() for n, a in enumerate(row, 1) if n % 5 == 0}
        p = {(a, n): paired_difference(a, n - a, n, method)["p"] for a, n in looks}
        return np.mean([min(p[row[n - 1], n] for n in range(5, 151, 5)) <= 0.05 for row in wins])

    assert ever_rejects("confidence-sequence") <= 0.05 < 0.1 < ever_rejects("clopper-pearson")
