"""Databases as a lab's administrators have set them up, and files on a shared machine."""

import os
import shutil
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import sqlalchemy as sa

from tests.support.bench import bench_on
from tests.support.processes import Running, free_port
from tests.support.rows import TINY, assert_undisturbed
from trifact_service import Unavailable
from trifact_service.store.database import Database

NAME = "Δ für 行列"


def serves_many_at_once(url):
    with bench_on(url) as bench, ThreadPoolExecutor(6) as pool:
        specs = [{"name": NAME, "seed": i % 3, "trials": 5, "parameters": TINY} for i in range(18)]
        experiments = list(pool.map(bench.client.submit, specs))
        bench.finish()
        assert {(e.status, e.spec["name"]) for e in bench.client.experiments()} == {
            ("completed", NAME)
        }
        assert bench.trials_run == 15
        assert_undisturbed(experiments[-1].refresh())


def test_a_database_in_sql_ascii(postgres):
    serves_many_at_once(postgres.new_database("TEMPLATE template0 ENCODING SQL_ASCII LOCALE 'C'"))


def test_text_that_the_encoding_lacks_is_refused_with_the_cause(postgres):
    url = postgres.new_database("TEMPLATE template0 ENCODING LATIN1 LOCALE 'C'")
    with (
        closing(Database(url).migrate()) as database,
        pytest.raises(Unavailable, match='no equivalent in encoding "LATIN1"'),
        database.writing() as connection,
    ):
        connection.execute(sa.text("UPDATE control SET holder = :name"), {"name": NAME})


def test_a_database_that_defaults_to_repeatable_read(postgres):
    with closing(Database(url := postgres.new_database())) as database, database.writing() as sql:
        setting = "default_transaction_isolation = 'repeatable read'"
        sql.exec_driver_sql(f"ALTER DATABASE {database.url.database} SET {setting}")
    serves_many_at_once(url)


def test_a_database_behind_pgbouncer_in_transaction_mode(postgres):
    if not (program := shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")):
        pytest.skip("PgBouncer is not installed")
    port, folder = free_port(), postgres.folder
    (folder / "users").write_text(f'"{postgres.user}" "{postgres.password}"\n')
    (folder / "pool.ini").write_text(
        f"[databases]\n* = host={postgres.host} port={postgres.port}\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        f"auth_type = scram-sha-256\nauth_file = {folder}/users\n"
        "pool_mode = transaction\ndefault_pool_size = 3\nserver_round_robin = 1\n"
    )
    with Running(folder, "pool.ini", command=[*postgres.prefix, program]) as pool:
        pool.says("process up")
        serves_many_at_once(postgres.new_database().replace(f":{postgres.port}/", f":{port}/"))


def test_lists_longer_than_old_sqlite_can_bind(shared_bench):
    """conftest.py gives every connection the old limit."""
    parameters = TINY | {"m": list(range(50, 1100))}
    many_cells = shared_bench.client.submit({"trials": 1, "parameters": parameters})
    assert len(many_cells.violation_rates("lemma15.b")) == 1050
    many_cells.delete()
    many_trials = shared_bench.run({"trials": 2100, "parameters": TINY, "checks": ["lemma15.b"]})
    median = many_trials.trials()["u_s"].median()
    assert len(many_trials.trials(violated=f"u_s < {median}")) == 1050


def modes(folder):
    return {path.name: stat.S_IMODE(path.stat().st_mode) for path in folder.iterdir()}


@pytest.mark.parametrize(
    ("before", "after"),
    [(None, 0o600), (0o644, 0o600), (0o664, 0o600), (0o660, 0o660)],
    ids=["new", "of the first release", "under umask 002", "shared with a group"],
)
def test_the_three_files_of_sqlite_are_closed_to_other_accounts(tmp_path, before, after):
    if before:
        (tmp_path / "a.db").touch()
        (tmp_path / "a.db").chmod(before)
    with closing(Database(f"sqlite:///{tmp_path}/a.db")) as database, database.writing() as sql:
        sql.exec_driver_sql("CREATE TABLE secrets (text)")
        assert modes(tmp_path) == dict.fromkeys(("a.db", "a.db-wal", "a.db-shm"), after)
