"""Authentication, and the scopes of a caller."""

from dataclasses import dataclass
from typing import Literal, cast, get_args

from service.errors import ForbiddenError, UnauthorizedError
from service.storage import tokens
from service.storage.database import Database

Scope = Literal["read", "run", "admin"]  # each includes those before it
_SCOPE_RANKS = {scope: rank for rank, scope in enumerate(get_args(Scope))}


@dataclass(frozen=True)
class Caller:
    """The holder of a token. The default is the caller of a server that has no tokens, or of an in-process client."""

    scope: Scope = "admin"
    studies: list[str] | None = None  # None for every study
    has_token: bool = False

    def can_access(self, study: str) -> bool:
        """Return whether the token is valid for the study of this name."""
        return self.studies is None or study in self.studies

    def require_scope(self, scope: Scope, study: str | None = None) -> None:
        """Raise `ForbiddenError` unless the token has `scope`, and is valid for `study` if one is given."""
        if _SCOPE_RANKS[self.scope] < _SCOPE_RANKS[scope]:
            raise ForbiddenError(f"Authorization: this needs a token of scope {scope}, and yours has {self.scope}")
        if study is not None and not self.can_access(study):
            raise ForbiddenError(f"Authorization: this token is not for study '{study}'")


async def authenticate_caller(database: Database, authorization: str) -> Caller:
    """Return the caller of an Authorization header. Tokens are read each time, so that a revocation holds at once."""
    scheme, _, token = authorization.partition(" ")
    lookup = await tokens.look_up_token(database, token.strip() if scheme.lower() == "bearer" else "")
    if lookup.scope is not None:
        return Caller(cast(Scope, lookup.scope), lookup.studies, has_token=True)
    if lookup.has_tokens:
        cause = "this token is unknown or revoked" if authorization else "missing"
        raise UnauthorizedError(f"Authorization: {cause}; send 'Bearer' and a token from `grape token create`")
    return Caller()
