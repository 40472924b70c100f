"""The client's exceptions."""


class GrapeError(Exception):
    """A request was refused or got no reply.

    Attributes:
        code: The server's stable error code, or "unreachable" if no GRAPE server replied.
        status: The HTTP status, or None without a reply.
    """

    def __init__(self, detail: str, code: str = "unreachable", status: int | None = None) -> None:
        super().__init__(detail)
        self.code, self.status = code, status


class ObjectiveError(GrapeError):
    """The objective keeps failing in the same way and has never succeeded. `__cause__` is its last exception."""

    def __init__(self, detail: str) -> None:
        super().__init__(detail, "objective_failed")
