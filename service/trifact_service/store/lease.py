"""One scheduler to a database. The lease runs on the database's clock."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import Connection, select

from trifact_service.store.database import Database
from trifact_service.store.schema import control, standbys

LEASE_SECONDS = 8


class LeaseLost(Exception):
    pass


class Standby(NamedTuple):
    since: int
    plugins: list[str]


@dataclass(frozen=True)
class Lease:
    database: Database
    holder: str

    def renew(self, report: dict[str, Any], *, acquire: bool = False) -> bool:
        """Extend the lease and publish a report. With `acquire`, take it if it has run out."""
        now = self.database.now
        allowed = control.c.expires_at < now if acquire else control.c.holder == self.holder
        values = {"holder": self.holder, "expires_at": now + LEASE_SECONDS, "report": report}
        with self.database.writing() as connection:
            is_held = connection.execute(control.update().where(allowed).values(values)).rowcount
            if is_held:
                gone = (standbys.c.expires_at < now) | (standbys.c.holder == self.holder)
                connection.execute(standbys.delete().where(gone))
        return bool(is_held)

    def stand_by(self, standby: Standby) -> None:
        """Tell the holder what this scheduler would serve."""
        values = {"holder": self.holder, "expires_at": self.database.now + LEASE_SECONDS}
        with self.database.writing() as connection:
            connection.execute(standbys.delete().where(standbys.c.holder == self.holder))
            connection.execute(standbys.insert().values(values | standby._asdict()))

    def release(self, failure: str | None = None) -> None:
        """`failure` is why the holder could not go on."""
        values = {"holder": None, "expires_at": 0, "report": {"failure": failure}}
        with self.database.writing() as connection:
            own = control.update().where(control.c.holder == self.holder)
            connection.execute(own.values(values))

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """A transaction that only the present holder can make."""
        with self.database.writing() as connection:
            if connection.scalar(select(control.c.holder)) != self.holder:
                raise LeaseLost("another scheduler has taken over this database")
            yield connection


def why_no_scheduler(database: Database) -> str:
    with database.reading() as connection:
        failure = (connection.scalar(select(control.c.report)) or {}).get("failure")
    return "no scheduler is running" + (f"; the last one failed: {failure}" if failure else "")


def standing_by(connection: Connection) -> list[Standby]:
    """The holder's heartbeat removes those that have fallen silent."""
    return [Standby(*row) for row in connection.execute(select(*standbys.c["since", "plugins"]))]


def scheduler_report(database: Database) -> dict[str, Any] | None:
    """What the scheduler last said of itself, or None if none is running."""
    with database.reading() as connection:
        return connection.scalar(
            select(control.c.report).where(control.c.expires_at > database.now)
        )
