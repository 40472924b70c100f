"""Response models of the health check and of errors."""

from typing import Literal

from pydantic import BaseModel, Field


class Health(BaseModel):
    """The response of a healthy server."""

    status: Literal["ok"] = "ok"


class CallerAccess(BaseModel):
    """What a token may do."""

    scope: Literal["read", "run", "admin"]
    studies: list[str] | None = Field(description="Null if it is valid for every study.")


class Problem(BaseModel):
    """An error, as in RFC 9457."""

    title: str
    status: int
    code: str
    detail: str
