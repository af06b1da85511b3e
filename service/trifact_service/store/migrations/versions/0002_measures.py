"""Give each measure its own prefix in a cell, and each experiment its declarations.

The three tables of trials are not touched: they are the first versions of three measures.
"""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "series",
        sa.Column("cell_id", sa.Integer, sa.ForeignKey("cells.id"), primary_key=True),
        sa.Column("table_name", sa.Text, primary_key=True),
        sa.Column("stored", sa.BigInteger, nullable=False),
        sa.Column("errors", sa.BigInteger, nullable=False),
        sa.Column("retrying", sa.Boolean, nullable=False, index=True),
    )
    op.execute(
        "INSERT INTO series SELECT id, kind || '_trials', stored, errors, retrying FROM cells"
    )
    op.create_table(
        "timings",
        sa.Column("cell_id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("trial", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("cpu_seconds", sa.Double, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "generations",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("digest", sa.Text, primary_key=True),
        sa.Column("generation", sa.Integer, nullable=False),
    )
    op.create_table(
        "standbys",
        sa.Column("holder", sa.Text, primary_key=True),
        sa.Column("expires_at", sa.Double, nullable=False),
        sa.Column("since", sa.BigInteger, nullable=False),
        sa.Column("plugins", sa.JSON, nullable=False),
    )
    op.add_column("experiment_cells", sa.Column("samples", sa.JSON))
    op.drop_index("ix_cells_retrying", "cells")
    _change("cells", "stored errors retrying", "versions", sa.JSON, "{}", sqlite_autoincrement=True)
    # No fingerprint matches the empty one, so each experiment's counts are built once more.
    _change("experiment_cells", "stop_violations stop_judged", "fingerprint", sa.Text, "")
    op.add_column("experiment_cells", sa.Column("wanted", sa.BigInteger))
    op.add_column("experiment_cells", sa.Column("probes", sa.JSON))
    _change("experiments", "fingerprint", "design", sa.JSON, "{}")
    _declare_experiments()


def _change(table: str, dropped: str, added: str, kind: type, filler: str, **options: bool) -> None:
    with op.batch_alter_table(table, table_kwargs=options) as batch:
        batch.add_column(sa.Column(added, kind, nullable=False, server_default=filler))
        for name in dropped.split():
            batch.drop_column(name)


def _declare_experiments() -> None:
    connection = op.get_bind()
    experiments = sa.table(
        "experiments", sa.column("id"), sa.column("spec", sa.JSON), sa.column("design", sa.JSON)
    )
    statistics = {
        kind: [column["name"] for column in sa.inspect(connection).get_columns(f"{kind}_trials")][
            3:
        ]
        for kind in ("bounds", "recovery", "spectral")
    }
    for id, spec, _ in connection.execute(sa.select(experiments)).all():
        kind = spec["kind"]
        methods = spec["parameters"].get("method", "auto") if kind == "recovery" else []
        names = [kind, *([methods] if isinstance(methods, str) else methods)]
        design = {
            "versions": dict.fromkeys(names, "1"),
            "measures": {kind: statistics[kind]},
            "plugins": [],
        }
        connection.execute(experiments.update().where(experiments.c.id == id).values(design=design))
