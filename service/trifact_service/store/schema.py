"""The tables. A change here needs a migration beside it; a test compares the two.

A measure needs none: its table is made from its declaration, when it is first asked for.
"""

from functools import lru_cache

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

from trifact.study.parts import Measure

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

# The schedulers that wait for the lease: which requests they would serve, and their plug-ins.
standbys = Table(
    "standbys",
    metadata,
    Column("holder", Text, primary_key=True),
    Column("expires_at", Double, nullable=False),
    Column("since", BigInteger, nullable=False),
    Column("plugins", JSON, nullable=False),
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
    Column("design", JSON, nullable=False),  # versions, measures and plug-ins' declarations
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
    Column("versions", JSON, nullable=False),
    sqlite_autoincrement=True,
)

# One measure of one cell.
series = Table(
    "series",
    metadata,
    Column("cell_id", ForeignKey("cells.id"), primary_key=True),
    Column("table_name", Text, primary_key=True),
    Column("stored", BigInteger, nullable=False),  # trials 0..stored-1 exist, and no others
    Column("errors", BigInteger, nullable=False),
    Column("retrying", Boolean, nullable=False, index=True),
)

# What a timed measure's trials took. Unlike their statistics, this differs from run to run.
timings = Table(
    "timings",
    metadata,
    Column("cell_id", Integer, primary_key=True, autoincrement=False),
    Column("trial", BigInteger, primary_key=True, autoincrement=False),
    Column("cpu_seconds", Double, nullable=False),
    sqlite_with_rowid=False,
)

# A plug-in is here once the same code has been seen to give other results than it stored.
generations = Table(
    "generations",
    metadata,
    Column("name", Text, primary_key=True),
    Column("digest", Text, primary_key=True),
    Column("generation", Integer, nullable=False),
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
    Column("fingerprint", Text, nullable=False),  # of the formulas behind the counts
    Column("counts", LargeBinary),  # a cache: little-endian int64, points × checks × counts
    # Under `solve`: the trials that it asks for, and [search, value, point] for each use of it.
    Column("wanted", BigInteger),
    Column("probes", JSON),
    # Of the trials past `keep`: the first violating indices, and the first errors' causes.
    Column("samples", JSON(none_as_null=True)),
)


ACTIVE = ("queued", "running")
DELETED = "deleted"  # hidden from everyone, while its cells are being removed
# With the columns that PostgreSQL gives every table.
_ROW_KEYS = ("cell_id", "trial", "error", "cmax", "cmin", "ctid", "tableoid", "xmax", "xmin")


def trial_table(measure: Measure) -> Table:
    """Each statistic is a column, whose key is its name."""
    return _trial_table(measure.table, tuple(measure.statistics))


@lru_cache(maxsize=1024)
def _trial_table(name: str, statistics: tuple[str, ...]) -> Table:
    has_error = text("error IS NOT NULL")
    return Table(
        name,
        MetaData(),
        Column("cell_id", Integer, primary_key=True, autoincrement=False, key="cell id"),
        Column("trial", BigInteger, primary_key=True, autoincrement=False, key="trial index"),
        Column("error", Text, key="error cause"),
        *(Column(key + "_" * (key.lower() in _ROW_KEYS), Double, key=key) for key in statistics),
        Index(
            f"{name.removesuffix('_trials')}_errors",
            "cell id",
            "trial index",
            "error cause",
            sqlite_where=has_error,
            postgresql_where=has_error,
        ),
        sqlite_with_rowid=False,
    )
