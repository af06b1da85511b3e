"""One scheduler to a database. The lease runs on the database's clock."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, select

from trifact_service.store.database import Database
from trifact_service.store.schema import control

LEASE_SECONDS = 8


class LeaseLost(Exception):
    pass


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
            return connection.execute(control.update().where(allowed).values(values)).rowcount == 1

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


def scheduler_report(database: Database) -> dict[str, Any] | None:
    """What the scheduler last said of itself, or None if none is running."""
    with database.reading() as connection:
        return connection.scalar(
            select(control.c.report).where(control.c.expires_at > database.now)
        )
