"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _create_study_id_column() -> sa.Column[int]:
    return sa.Column("study_id", sa.Integer, sa.ForeignKey("studies.id", ondelete="CASCADE"), primary_key=True)


def upgrade() -> None:
    op.create_table(
        "studies",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("name", sa.Text, nullable=False, unique=True),
        sa.Column("version", sa.BigInteger, nullable=False),
        sa.Column("paused", sa.Boolean, nullable=False),
        sa.Column("pool_size", sa.BigInteger, nullable=False),
        sa.Column("withdrawals", sa.BigInteger, nullable=False),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.Column("first_definition_hash", sa.Text, nullable=False),
        sa.Column("definition", sa.Text, nullable=False),
        sa.Column("state", sa.Text),
        sa.Column("state_vectors", sa.LargeBinary),
        sa.Column("spares", sa.LargeBinary),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "trials",
        _create_study_id_column(),
        sa.Column("number", sa.BigInteger, primary_key=True),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("stage", sa.Text),
        sa.Column("fallback", sa.Boolean, nullable=False),
        sa.Column("imported", sa.Boolean, nullable=False),
        sa.Column("excluded", sa.Boolean, nullable=False),
        sa.Column("score", sa.Double),
        sa.Column("outcomes", sa.LargeBinary),
        sa.Column("sems", sa.LargeBinary),
        sa.Column("asked_at", sa.DateTime),
        sa.Column("told_at", sa.DateTime),
        sa.Column("expires_at", sa.DateTime),
        sa.Column("candidate", sa.Text),
        sa.Column("suggested_candidate", sa.Text),
        sa.Column("note", sa.Text),
        sa.Column("data", sa.Text),
        sa.Column("history", sa.Text),
        sa.Column("x", sa.LargeBinary, nullable=False),
        sa.Column("suggested", sa.LargeBinary),
        sa.Index("trials_by_revision", "study_id", "revision"),
        sa.Index("trials_by_status", "study_id", "status", "number"),
        sa.Index("trials_by_score", "study_id", "score", "number"),
        sa.Index("trials_by_candidate", "candidate", "study_id"),
        sa.Index("trials_by_lease", "expires_at"),
    )
    op.create_table(
        "candidates",
        _create_study_id_column(),
        sa.Column("number", sa.BigInteger, primary_key=True),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("withdrawn", sa.Boolean, nullable=False),
        sa.Column("data", sa.Text),
        sa.Index("candidates_by_id", "study_id", "id", unique=True),
    )
    op.create_table(
        "vectors",
        _create_study_id_column(),
        sa.Column("first", sa.BigInteger, primary_key=True),
        sa.Column("columns", sa.Text),
        sa.Column("block", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "answers",
        _create_study_id_column(),
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("action", sa.Text, primary_key=True),
        sa.Column("fingerprint", sa.Text, nullable=False),
        sa.Column("reply", sa.Text, nullable=False),
    )
    op.create_table(
        "tokens",
        sa.Column("hash", sa.Text, primary_key=True),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("scope", sa.Text, nullable=False),
        sa.Column("studies", sa.Text),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.Column("revoked_at", sa.DateTime),
    )
