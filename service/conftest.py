"""What the examples in the client's docstrings start from."""

import pytest

from tests.support.bench import bench_on
from tests.support.rows import TINY


@pytest.fixture(scope="session", autouse=True)
def _examples(doctest_namespace, tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    with bench_on(f"sqlite:///{folder}/trifact.db") as bench:
        spec = {"trials": 40, "parameters": TINY | {"m": [40, 50]}, "checks": ["lemma15.b"]}
        doctest_namespace.update(client=bench.client, experiment=bench.run(spec), folder=folder)
        yield
