import tracemalloc

import numpy as np
import pytest

from trifact.inference import moments
from trifact.inference.moments import QUANTILES, Spool


@pytest.mark.parametrize("method", ["linear", "inverted_cdf"])
@pytest.mark.parametrize("in_memory", [64, 2**20])
def test_quantiles_and_moments_are_numpys(monkeypatch, in_memory, method):
    monkeypatch.setattr(moments, "VALUES_IN_MEMORY", in_memory)
    random = np.random.default_rng(5)
    values = np.r_[random.standard_cauchy(900), random.integers(-2, 3, 300), -0.0, 1e-310]
    random.shuffle(values)
    spool = Spool(*np.array_split(np.r_[values, np.nan], 7))
    expected = np.quantile(values, list(QUANTILES.values()), method=method)
    assert list(spool.quantiles(method).values()) == pytest.approx(expected, rel=1e-14)
    summary = spool.summary()
    assert summary["count"] == len(values)
    assert (summary["mean"], summary["std"]) == pytest.approx((values.mean(), values.std(ddof=1)))


def test_memory_does_not_grow_with_the_count(monkeypatch):
    monkeypatch.setattr(moments, "VALUES_IN_MEMORY", 2**14)
    random, spool = np.random.default_rng(0), Spool()
    tracemalloc.start()
    for _ in range(250):
        spool.add(random.random(2**14))
    median = spool.summary()["median"]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert median == pytest.approx(0.5, abs=0.002)
    assert peak < 8 * spool.count * 0.7
