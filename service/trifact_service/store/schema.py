"""The tables. A change here needs a migration beside it; a test compares the two."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    text,
)

from trifact.checks.statistics import STATISTICS

metadata = MetaData()

# One row: the count of requests, and the scheduler's lease and last report.
control = Table(
    "control",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("requests", BigInteger, nullable=False),
    Column("holder", Text),
    Column("expires_at", Double, nullable=False),
    Column("report", JSON, nullable=False),
)

experiments = Table(
    "experiments",
    metadata,
    Column("id", Text, primary_key=True),
    Column("number", BigInteger, nullable=False, unique=True),  # `requests` when submitted
    Column("revision", BigInteger, nullable=False),  # `requests` when last started or extended
    Column("idempotency_key", Text, unique=True),
    Column("request_digest", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("spec", JSON, nullable=False),
    Column("outline", JSON, nullable=False),  # cells, checks, swept and ignored parameters
    Column("engine", Integer, nullable=False),
    Column("version", Text, nullable=False),
    Column("fingerprint", Text, nullable=False),  # of the formulas behind the counts
    Column("status", Text, nullable=False, index=True),
    Column("message", Text),
    Column("first_trials", BigInteger, nullable=False),
    Column("trials", BigInteger, nullable=False),
    Column("trials_done", BigInteger, nullable=False),
    Column("trials_total", BigInteger, nullable=False),
    Column("errors", BigInteger, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("finished_at", Double),
)

cells = Table(
    "cells",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("key", Text, unique=True),  # null while the cell is being deleted
    Column("kind", Text, nullable=False),
    Column("seed", BigInteger, nullable=False),
    Column("engine", Integer, nullable=False),
    Column("parameters", JSON, nullable=False),
    Column("stored", BigInteger, nullable=False),  # trials 0..stored-1 exist, and no others
    Column("errors", BigInteger, nullable=False),
    Column("retrying", Boolean, nullable=False, index=True),
    sqlite_autoincrement=True,
)

experiment_cells = Table(
    "experiment_cells",
    metadata,
    Column("experiment_id", ForeignKey("experiments.id"), primary_key=True),
    Column("position", Integer, primary_key=True, autoincrement=False),
    Column("cell_id", ForeignKey("cells.id"), nullable=False, index=True),
    Column("points", JSON, nullable=False),
    Column("seen", BigInteger, nullable=False),  # the experiment's prefix of the cell
    Column("errors", BigInteger, nullable=False),
    Column("stopped", Boolean, nullable=False),
    Column("stop_violations", BigInteger, nullable=False),
    Column("stop_judged", BigInteger, nullable=False),
    Column("counts", LargeBinary),  # a cache: little-endian int64, points × checks × counts
)


def _trial_table(kind: str) -> Table:
    has_error = text("error IS NOT NULL")
    return Table(
        f"{kind}_trials",
        metadata,
        Column("cell_id", Integer, primary_key=True, autoincrement=False),
        Column("trial", BigInteger, primary_key=True, autoincrement=False),
        Column("error", Text),
        *(Column(name, Double) for name in STATISTICS[kind]),
        Index(
            f"{kind}_errors",
            "cell_id",
            "trial",
            "error",
            sqlite_where=has_error,
            postgresql_where=has_error,
        ),
        sqlite_with_rowid=False,
    )


trial_tables = {kind: _trial_table(kind) for kind in STATISTICS}

ACTIVE = ("queued", "running")
