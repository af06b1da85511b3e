import pytest

from tests.support.bench import bench_on
from tests.support.rows import TINY


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/test.db"
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
def bench(database_url):
    with bench_on(database_url) as bench:
        yield bench


@pytest.fixture(scope="module")
def shared_bench(tmp_path_factory):
    with bench_on(f"sqlite:///{tmp_path_factory.mktemp('shared')}/test.db") as bench:
        yield bench


@pytest.fixture(scope="module")
def sweep(shared_bench):
    """A finished experiment whose rates are neither 0 nor 1."""
    parameters = TINY | {"m": [40, 200], "s": [1, 2], "delta": [0.05, 0.1]}
    return shared_bench.run({"name": "=1+1 & <b>$x$</b>", "trials": 300, "parameters": parameters})
