"""Add study ids, the current position, trial versions, reported steps, row hashes and source studies."""

import hashlib
import uuid

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def _create_study_id_column() -> sa.Column[int]:
    return sa.Column("study_id", sa.Integer, sa.ForeignKey("studies.id", ondelete="CASCADE"), primary_key=True)


def upgrade() -> None:
    # No batch operations: on SQLite they rebuild the table, which deletes the rows that refer to it.
    op.add_column("studies", sa.Column("uid", sa.Text, nullable=False, server_default=""))
    op.add_column("studies", sa.Column("definition_hash", sa.Text, nullable=False, server_default=""))
    op.add_column("studies", sa.Column("position", sa.LargeBinary))
    op.add_column("studies", sa.Column("position_trial", sa.BigInteger))
    op.add_column("trials", sa.Column("version", sa.Integer, nullable=False, server_default="0"))
    op.add_column("trials", sa.Column("expired", sa.Boolean, nullable=False, server_default=sa.false()))
    op.add_column("trials", sa.Column("reports", sa.LargeBinary))
    op.add_column("trials", sa.Column("position", sa.LargeBinary))
    op.add_column("trials", sa.Column("updated_at", sa.DateTime))
    op.add_column("vectors", sa.Column("row_hashes", sa.LargeBinary))
    op.create_table(
        "sources",
        _create_study_id_column(),
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("results", sa.Text, nullable=False),
    )
    op.create_table("definitions", _create_study_id_column(), sa.Column("body", sa.Text, nullable=False))
    _fill_study_columns(op.get_bind())
    op.execute("INSERT INTO definitions (study_id, body) SELECT id, definition FROM studies")
    op.drop_column("studies", "definition")


def _fill_study_columns(connection: sa.Connection) -> None:
    update = sa.text("UPDATE studies SET uid = :uid, definition_hash = :hash WHERE id = :id")
    for study_id, definition in connection.execute(sa.text("SELECT id, definition FROM studies")).all():
        definition_hash = hashlib.sha256(definition.encode()).hexdigest()
        connection.execute(update, {"id": study_id, "uid": str(uuid.uuid4()), "hash": definition_hash})
