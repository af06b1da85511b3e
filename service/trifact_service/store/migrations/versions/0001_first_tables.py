"""Create the first tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _sided(names: str) -> list[str]:
    return [f"{name}_{side}" for name in names.split() for side in "ab"]


_LATENT = ["l_s", "u_s", "coherence_s", "rank_s"]
_DICTIONARY = _sided("d_error_max d_error_mean atoms_found rho rho_from_window")
_STATISTICS = {
    "bounds": [
        *(*_LATENT, "rank_r", "condition_shift", "support_changes"),
        *_sided(
            "rank sigma_min sigma_max f_norm_min f_norm_max x_entry_min x_entry_max x_sigma_min "
            "x_sigma_max x_column_min x_column_max d_coherence d_norm y_row_norm y_submatrix_norm "
            "norm_shift angle_shift_acute angle_shift_obtuse"
        ),
    ],
    "recovery": [
        *(*_LATENT, *_DICTIONARY, "sigma_min_r", "s_error_max", "s_error_relative", "residual"),
        *_sided(
            "x_error_max x_error_relative x_error_mean support_accuracy wrong_supports iterations "
            "oracle_error start_error_max start_error_mean start_residual lasso_tolerance "
            "lasso_threshold"
        ),
    ],
    "spectral": [*_LATENT, *_DICTIONARY, *_sided("edges random_error")],
}


def _required(kind: type, names: str) -> list[sa.Column]:
    return [sa.Column(name, kind, nullable=False) for name in names.split()]


def upgrade() -> None:
    control = op.create_table(
        "control",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("requests", sa.BigInteger, nullable=False),
        sa.Column("holder", sa.Text),
        sa.Column("expires_at", sa.Double, nullable=False),
        sa.Column("report", sa.JSON, nullable=False),
    )
    op.bulk_insert(control, [{"id": 1, "requests": 0, "expires_at": 0, "report": {}}])
    op.create_table(
        "experiments",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("number", sa.BigInteger, nullable=False, unique=True),
        sa.Column("idempotency_key", sa.Text, unique=True),
        sa.Column("status", sa.Text, nullable=False, index=True),
        sa.Column("message", sa.Text),
        sa.Column("engine", sa.Integer, nullable=False),
        *_required(sa.Text, "request_digest kind version fingerprint"),
        *_required(sa.BigInteger, "revision first_trials trials trials_done trials_total errors"),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("finished_at", sa.Double),
        *_required(sa.JSON, "outline spec"),
    )
    op.create_table(
        "cells",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("key", sa.Text, unique=True),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("engine", sa.Integer, nullable=False),
        *_required(sa.BigInteger, "seed stored errors"),
        sa.Column("retrying", sa.Boolean, nullable=False, index=True),
        sa.Column("parameters", sa.JSON, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "experiment_cells",
        sa.Column("experiment_id", sa.Text, sa.ForeignKey("experiments.id"), primary_key=True),
        sa.Column("position", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("cell_id", sa.Integer, sa.ForeignKey("cells.id"), nullable=False, index=True),
        *_required(sa.BigInteger, "seen errors stop_violations stop_judged"),
        sa.Column("stopped", sa.Boolean, nullable=False),
        sa.Column("points", sa.JSON, nullable=False),
        sa.Column("counts", sa.LargeBinary),
    )
    has_error = sa.text("error IS NOT NULL")
    for kind, names in _STATISTICS.items():
        op.create_table(
            f"{kind}_trials",
            sa.Column("cell_id", sa.Integer, primary_key=True, autoincrement=False),
            sa.Column("trial", sa.BigInteger, primary_key=True, autoincrement=False),
            sa.Column("error", sa.Text),
            *(sa.Column(name, sa.Double) for name in names),
            sqlite_with_rowid=False,
        )
        op.create_index(
            f"{kind}_errors",
            f"{kind}_trials",
            ["cell_id", "trial", "error"],
            sqlite_where=has_error,
            postgresql_where=has_error,
        )
