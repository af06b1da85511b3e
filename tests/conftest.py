import os

import pytest
from hypothesis import settings

from tests.support.postgres import Postgres

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

for name in [name for name in os.environ if name.startswith("TRIFACT_")]:
    del os.environ[name]  # a developer's own server and database are not for tests


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("REQUIRE_ALL_TESTS"):
        report.outcome, report.longrepr = "failed", f"No skip is allowed here: {report.longrepr[2]}"
    return report
