"""Connections, transactions and migrations, alike on SQLite and PostgreSQL."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.sqlite.base import SQLiteCompiler

from trifact_service.common.problems import Unavailable

_MIGRATIONS = Path(__file__).parent / "migrations"
_WRITE_LOCK = 0x7472_6966_6163_74  # "trifact"
_SQLITE_SETTINGS = (
    "journal_mode=WAL",
    "foreign_keys=ON",
    "journal_size_limit=67108864",
)
_POSTGRESQL_SETTINGS = {
    # A writer that freezes or drops off the network must not hold the lock for ever.
    "connect_timeout": 5,
    "tcp_user_timeout": 30_000,
    "keepalives_idle": 10,
    "client_encoding": "utf8",  # or a SQL_ASCII database answers in bytes
    "prepare_threshold": None,  # behind PgBouncer, the next transaction has another session
}
_NOT_IN_ENCODING = "22P05"
_URL_FORMS = "the database URL must be sqlite:///FILE or postgresql://USER:PASSWORD@HOST/NAME"


def parse_url(text: str) -> sa.URL:
    """No message here repeats the URL, which may hold a password."""
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        raise ValueError(_URL_FORMS) from None
    if url.get_backend_name() == "sqlite" and url.database and url.database != ":memory:":
        return url.set(database=str(Path(url.database).expanduser().absolute()))
    if url.get_backend_name() not in ("postgresql", "postgres"):
        raise ValueError(_URL_FORMS)
    if "@" in f"{url.host}{url.database}":
        raise ValueError("write an @ in the database password as %40")
    return url.set(drivername="postgresql+psycopg")


class Database:
    def __init__(self, url: str) -> None:
        self.url = parse_url(url)
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        options: dict[str, Any] = {"pool_size": 8, "max_overflow": 24, "hide_parameters": True}
        if self.is_sqlite:
            self._engine = sa.create_engine(self.url, connect_args={"timeout": 30}, **options)
            self._engine.dialect.statement_compiler = _ListsWrittenOut
            sa.event.listen(self._engine, "do_connect", lambda *_: _keep_private(self.url))
            sa.event.listen(self._engine, "connect", _configure_sqlite)
            self.now = sa.literal_column("(julianday('now') - 2440587.5) * 86400.0", sa.Double)
        else:
            # At a stricter level, a writer would read what was there before it won the lock.
            options |= {"isolation_level": "READ COMMITTED", "pool_pre_ping": True}
            self._engine = sa.create_engine(self.url, connect_args=_POSTGRESQL_SETTINGS, **options)
            self.now = sa.literal_column("date_part('epoch', clock_timestamp())", sa.Double)

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        """Each statement sees the latest commit."""
        driver = self._engine.dialect.loaded_dbapi
        try:
            with self._engine.connect() as connection:
                yield connection
        except (sa.exc.DBAPIError, sa.exc.TimeoutError, driver.Error) as error:
            cause = getattr(error, "orig", error)
            is_our_fault = isinstance(cause, driver.IntegrityError | driver.DataError)
            if is_our_fault and getattr(cause, "sqlstate", None) != _NOT_IN_ENCODING:
                raise
            name, reason = self.url.database, str(cause).strip().partition("\n")[0]
            raise Unavailable(f"the database {name} cannot be used: {reason}") from error

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """One transaction, with no other writer running."""
        with self.reading() as connection, self._alone(connection):
            yield connection

    @contextmanager
    def _alone(self, connection: sa.Connection) -> Iterator[None]:
        with connection.begin():
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                connection.exec_driver_sql(
                    "SELECT set_config('idle_in_transaction_session_timeout', '30s', true),"
                    f" pg_advisory_xact_lock({_WRITE_LOCK})"
                )
            yield

    def migrate(self) -> "Database":
        """Bring the tables up to date. Alembic is loaded only when there is something to do."""
        known = sorted(path.name[:4] for path in _MIGRATIONS.glob("versions/[0-9]*.py"))
        with self.reading() as connection:
            current = None
            if sa.inspect(connection).has_table("alembic_version"):
                current = connection.scalar(sa.text("SELECT version_num FROM alembic_version"))
        if current is not None and current not in known:
            raise ValueError(
                f"the database {self.url.database} was made by a newer trifact or another program"
            )
        if current != known[-1]:
            from alembic import command, config

            with self.reading() as connection:
                if self.is_sqlite:  # which changes a table by copying it, and dropping the old one
                    connection.exec_driver_sql("PRAGMA foreign_keys=OFF")
                    connection.commit()
                settings = config.Config(attributes={"connection": connection})
                settings.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
                with self._alone(connection):
                    command.upgrade(settings, "head")
                connection.invalidate()
        return self

    def close(self) -> None:
        self._engine.dispose()


class _ListsWrittenOut(SQLiteCompiler):
    """Before 3.32, SQLite binds at most 999 values. So those of an IN are part of the text."""

    def visit_bindparam(self, bindparam: Any, *arguments: Any, **options: Any) -> Any:
        options |= {"literal_execute": True} if bindparam.expanding else {}
        return super().visit_bindparam(bindparam, *arguments, **options)


def _keep_private(url: sa.URL) -> None:
    """SQLite gives its other two files the mode of the first. One shared with a group stays so."""
    path = os.path.realpath(str(url.database))
    with suppress(OSError):  # it exists, or SQLite will say why it cannot
        os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))
    for file in (path, f"{path}-wal", f"{path}-shm"):
        with suppress(OSError):  # a colleague's file is theirs to protect
            mode = os.stat(file).st_mode
            if stat.S_ISREG(mode) and mode & stat.S_IRWXO:
                os.chmod(file, mode & stat.S_IRWXU)


def _configure_sqlite(connection: Any, _: Any) -> None:
    connection.isolation_level = None  # `writing` opens transactions itself
    if not connection.execute("PRAGMA page_count").fetchone()[0]:
        connection.execute("PRAGMA page_size=16384")
        connection.execute("PRAGMA auto_vacuum=INCREMENTAL")  # on a file in use, this would write
    for setting in _SQLITE_SETTINGS:
        connection.execute(f"PRAGMA {setting}")
