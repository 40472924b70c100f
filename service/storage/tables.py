"""The schema. A change here needs a migration, and a new `SCHEMA_VERSION`."""

import json
from datetime import UTC, datetime

import numpy as np
import sqlalchemy as sa

from grape_core.space import Array


class Float64Vector(sa.TypeDecorator[Array]):
    """Little-endian doubles: exact, and the same in every database."""

    impl = sa.LargeBinary
    cache_ok = True

    def process_bind_param(self, value: Array | None, _dialect: sa.Dialect) -> bytes | None:
        return None if value is None else value.astype("<f8").tobytes()

    def process_result_value(self, value: bytes | None, _dialect: sa.Dialect) -> Array | None:
        return None if value is None else np.frombuffer(value, "<f8")


class JsonText(sa.TypeDecorator[object]):
    """As text, since PostgreSQL's own JSON types reorder keys, rewrite numbers and refuse NUL."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: object, _dialect: sa.Dialect) -> str | None:
        return None if value is None else json.dumps(value)

    def process_result_value(self, value: str | None, _dialect: sa.Dialect) -> object:
        return None if value is None else json.loads(value)


class UtcTime(sa.TypeDecorator[datetime]):
    """Stored without a zone, which SQLite would forget and PostgreSQL would convert."""

    impl = sa.DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, _dialect: sa.Dialect) -> datetime | None:
        return None if value is None else value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, _dialect: sa.Dialect) -> datetime | None:
        return None if value is None else value.replace(tzinfo=UTC)


def _get_current_time() -> datetime:
    return datetime.now(UTC)


def _create_study_id_column() -> sa.Column[int]:
    return sa.Column("study_id", sa.Integer, sa.ForeignKey("studies.id", ondelete="CASCADE"), primary_key=True)


SCHEMA_VERSION = "0002"  # the latest migration

metadata = sa.MetaData()

studies = sa.Table(
    "studies",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("name", sa.Text, nullable=False, unique=True),
    sa.Column("version", sa.BigInteger, nullable=False),  # increased by each ask and edit, never by a tell
    sa.Column("paused", sa.Boolean, nullable=False),
    sa.Column("pool_size", sa.BigInteger, nullable=False),
    sa.Column("withdrawals", sa.BigInteger, nullable=False),  # counts requests, so that workers notice one
    sa.Column("created_at", UtcTime, nullable=False),
    sa.Column("first_definition_hash", sa.Text, nullable=False),  # before any edit
    sa.Column("state", sa.Text),  # the search state's JSON; its arrays are in state_vectors
    sa.Column("state_vectors", Float64Vector),
    sa.Column("spares", Float64Vector),  # the prefetched points; see workers/prefetch.py
    sa.Column("uid", sa.Text, nullable=False, server_default=""),  # the API's `study_id`; a restore keeps it
    sa.Column("definition_hash", sa.Text, nullable=False, server_default=""),  # the key of the parsed definition
    sa.Column("position", Float64Vector),  # the x that the latest `current_params` gave
    sa.Column("position_trial", sa.BigInteger),  # the number of the next trial at that time
    sqlite_autoincrement=True,  # workers cache by id, so a deleted study's id must not come back
)

# Apart from `studies`, whose row every ask reads and rewrites: a definition with vectors may take megabytes.
definitions = sa.Table("definitions", metadata, _create_study_id_column(), sa.Column("body", sa.Text, nullable=False))

trials = sa.Table(
    "trials",
    metadata,
    _create_study_id_column(),
    sa.Column("number", sa.BigInteger, primary_key=True),
    sa.Column("revision", sa.BigInteger, nullable=False),  # orders a study's writes, so readers can catch up
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("stage", sa.Text),
    sa.Column("fallback", sa.Boolean, nullable=False),
    sa.Column("imported", sa.Boolean, nullable=False),
    sa.Column("excluded", sa.Boolean, nullable=False),
    sa.Column("score", sa.Double),  # the first objective, to be minimized; null unless the trial could be the best
    sa.Column("outcomes", Float64Vector),
    sa.Column("sems", Float64Vector),
    sa.Column("asked_at", UtcTime),
    sa.Column("told_at", UtcTime),
    sa.Column("expires_at", UtcTime),
    sa.Column("candidate", sa.Text),
    sa.Column("suggested_candidate", sa.Text),
    sa.Column("note", sa.Text),
    sa.Column("data", JsonText),
    sa.Column("history", JsonText),
    sa.Column("x", Float64Vector, nullable=False),  # in the user's units; in a pool, the candidate's number
    sa.Column("suggested", Float64Vector),
    sa.Column("version", sa.Integer, nullable=False, server_default="0"),  # counts the changes of this trial
    sa.Column("expired", sa.Boolean, nullable=False, server_default=sa.false()),  # abandoned by its lease
    sa.Column("reports", Float64Vector),  # the values that were reported at intermediate steps
    sa.Column("position", Float64Vector),  # where the trial's tell left the rig, if x has since been changed
    sa.Column(
        "updated_at", UtcTime, default=_get_current_time, onupdate=_get_current_time
    ),  # null in rows of schema 0001
    sa.Index("trials_by_revision", "study_id", "revision"),
    sa.Index("trials_by_status", "study_id", "status", "number"),
    sa.Index("trials_by_score", "study_id", "score", "number"),
    sa.Index("trials_by_candidate", "candidate", "study_id"),
    sa.Index("trials_by_lease", "expires_at"),
)

candidates = sa.Table(
    "candidates",
    metadata,
    _create_study_id_column(),
    sa.Column("number", sa.BigInteger, primary_key=True),
    sa.Column("id", sa.Text, nullable=False),
    sa.Column("withdrawn", sa.Boolean, nullable=False),
    sa.Column("data", JsonText),
    sa.Index("candidates_by_id", "study_id", "id", unique=True),
)

vectors = sa.Table(
    "vectors",
    metadata,
    _create_study_id_column(),
    sa.Column("first", sa.BigInteger, primary_key=True),  # the number of the block's first candidate
    sa.Column("columns", JsonText),  # their names, if they came in a CSV file
    sa.Column("block", sa.LargeBinary, nullable=False),  # a .npy file
    sa.Column("row_hashes", sa.LargeBinary),  # by which duplicate rows are recognized; null in rows of schema 0001
)

sources = sa.Table(
    "sources",
    metadata,
    _create_study_id_column(),
    sa.Column("number", sa.Integer, primary_key=True),  # the index in the definition's `sources`
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("results", sa.Text, nullable=False),  # JSON, copied when the study was created
)

# The responses of requests that had an idempotency key.
answers = sa.Table(
    "answers",
    metadata,
    _create_study_id_column(),
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("action", sa.Text, primary_key=True),  # a tell that also asks commits twice under one key
    sa.Column("fingerprint", sa.Text, nullable=False),
    sa.Column("reply", sa.Text, nullable=False),
)

tokens = sa.Table(
    "tokens",
    metadata,
    sa.Column("hash", sa.Text, primary_key=True),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("scope", sa.Text, nullable=False),
    sa.Column("studies", JsonText),
    sa.Column("created_at", UtcTime, nullable=False),
    sa.Column("revoked_at", UtcTime),  # the row stays, so that revoking the last token does not open the server
)
