"""Queries on tokens. Only a hash is stored; a token is 256 random bits, so the hash need not be slow."""

import hashlib
import secrets
from datetime import UTC, datetime
from typing import NamedTuple

import sqlalchemy as sa

from service.storage.database import Database
from service.storage.prepared import PreparedStatement
from service.storage.tables import tokens


class TokenRow(NamedTuple):
    """A token that is not revoked. `studies` is None if it is valid for every study."""

    name: str
    scope: str
    studies: list[str] | None
    created_at: datetime


class TokenLookup(NamedTuple):
    """Whether the database has ever had a token, and the scope and studies of one token if it is valid."""

    has_tokens: bool
    scope: str | None
    studies: list[str] | None


_IS_ACTIVE = tokens.c.revoked_at.is_(None)
_HAS_TOKENS = sa.select(sa.exists(tokens.select()).label("has_tokens")).subquery()
_LOOK_UP = PreparedStatement(
    sa.select(_HAS_TOKENS.c.has_tokens, tokens.c.scope, tokens.c.studies).outerjoin(
        tokens, sa.and_(tokens.c.hash == sa.bindparam("hash"), _IS_ACTIVE)
    )
)


def _hash_token(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


async def look_up_token(database: Database, token: str) -> TokenLookup:
    """Return what a request that carries `token` may do."""
    return TokenLookup(*await database.look_up_row(_LOOK_UP, {"hash": _hash_token(token)}))


def has_tokens(connection: sa.Connection) -> bool:
    """Return whether a token was ever created. Revoked ones count."""
    return bool(connection.scalar(sa.select(_HAS_TOKENS)))


def list_tokens(connection: sa.Connection) -> list[TokenRow]:
    """Return the tokens that are not revoked, oldest first."""
    query = sa.select(*(tokens.c[name] for name in TokenRow._fields)).where(_IS_ACTIVE).order_by(tokens.c.created_at)
    return [TokenRow(*row) for row in connection.execute(query)]


def insert_token(connection: sa.Connection, name: str, scope: str, studies: list[str] | None) -> str:
    """Store the hash of a new token, and return the token."""
    token = "grape_" + secrets.token_urlsafe(32)
    row = TokenRow(name, scope, studies, datetime.now(UTC))
    connection.execute(tokens.insert(), row._asdict() | {"hash": _hash_token(token)})
    return token


def revoke_token(connection: sa.Connection, name: str) -> bool:
    """Return False if no token that is not yet revoked has this name."""
    statement = tokens.update().where(tokens.c.name == name, _IS_ACTIVE).values(revoked_at=datetime.now(UTC))
    return connection.execute(statement).rowcount > 0
