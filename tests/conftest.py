import os
import signal
import sqlite3

import pytest
from hypothesis import settings
from sqlalchemy import Engine, event

from tests.support.postgres import Postgres

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

for name in [name for name in os.environ if name.startswith("TRIFACT_")]:
    del os.environ[name]  # a developer's own server and database are not for tests

# A shell starts background jobs deaf to Ctrl-C, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
os.environ.update(RAY_worker_niceness="0")  # at Ray's 15, a busy machine starves the workers
collect_ignore = ["lab"]  # each file there has a target in the Makefile


@event.listens_for(Engine, "connect")
def bind_no_more_than_old_sqlite(connection, _):
    if isinstance(connection, sqlite3.Connection):
        connection.setlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER, 999)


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
