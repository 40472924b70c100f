"""Use cases of whoever can open the database itself. They need no server, and take the database's URL."""

from pathlib import Path

from service.application.access import Scope
from service.errors import StartupError
from service.storage import maintenance, tokens
from service.storage.database import parse_url


def describe_database(database: str) -> str:
    """Return a name of `database` for messages, with no password in it."""
    return maintenance.describe_url(parse_url(database))


def are_tokens_required(database: str) -> bool:
    """Create or migrate `database`, and return whether it has ever had a token."""
    with maintenance.open_migrated(parse_url(database)) as connection:
        return tokens.has_tokens(connection)


def back_up_database(database: str, destination: Path) -> None:
    """Write a consistent copy of an SQLite database to the new file `destination`."""
    maintenance.back_up_sqlite(parse_url(database), destination)


def create_token(database: str, name: str, scope: Scope, studies: list[str] | None) -> str:
    """Return a new token that has `scope` on `studies`, or on every study if that is None."""
    with maintenance.open_migrated(parse_url(database)) as connection:
        if any(token.name == name for token in tokens.list_tokens(connection)):
            raise StartupError(f"a token is named '{name}' already; revoke it or choose another name")
        return tokens.insert_token(connection, name, scope, studies)


def list_tokens(database: str) -> list[tokens.TokenRow]:
    """Return the tokens that are not revoked, oldest first."""
    with maintenance.open_migrated(parse_url(database)) as connection:
        return tokens.list_tokens(connection)


def revoke_token(database: str, name: str) -> None:
    """Revoke the token `name`."""
    with maintenance.open_migrated(parse_url(database)) as connection:
        if not tokens.revoke_token(connection, name):
            raise StartupError(f"no token is named '{name}'; `grape token list` shows them")
