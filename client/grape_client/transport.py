"""Idempotent requests with retries, to a server or to a database opened in this process."""

import json
import os
import random
import uuid
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx
import tenacity

from grape_client.errors import GrapeError

DEFAULT_URL = "http://127.0.0.1:8000"
# A server that has never replied is more likely a wrong address than a restart.
FIRST_CONTACT_TIMEOUT_SECONDS = 10

CSV_TYPE, JSON_TYPE, NPY_TYPE, ZIP_TYPE = "text/csv", "application/json", "application/x-npy", "application/zip"
_CONTENT_TYPES = {
    ".json": JSON_TYPE,
    ".npy": NPY_TYPE,
    ".xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    ".zip": ZIP_TYPE,
}
_RETRYABLE_STATUSES = {429, 502, 503, 504}
_LOOPBACK_HOSTS = {"127.0.0.1", "localhost", "::1"}
_compute_backoff = tenacity.wait_exponential(multiplier=0.05, max=1)


@dataclass(frozen=True)
class Upload:
    """A request body that is sent as it is. A `content` that is a path is streamed from disk."""

    content: bytes | Path
    content_type: str

    @classmethod
    def from_file(cls, path: str | os.PathLike[str]) -> Upload:
        """Take the content type from the suffix of `path`. An unknown suffix means delimited text."""
        return cls(Path(path), _CONTENT_TYPES.get(Path(path).suffix.lower(), CSV_TYPE))


class _RetryableError(GrapeError):
    retry_after_seconds = 0


def encode_json(value: object) -> str:
    """Serialize `value`, which may hold ranges and numpy's, pandas' or torch's numbers and arrays."""
    return json.dumps(value, default=_convert_to_builtin)


def _convert_to_builtin(value: Any) -> Any:
    if isinstance(value, range):
        return list(value)
    if not hasattr(value, "tolist"):
        raise TypeError(f"a value of type {type(value).__name__} cannot be sent as JSON: {value!r:.100}")
    return value.tolist()


def _is_problem(response: httpx.Response) -> bool:
    return bool(response.headers.get("content-type", "").startswith("application/problem+json"))


def _compute_delay(state: tenacity.RetryCallState) -> float:
    error = state.outcome and state.outcome.exception()
    return max(getattr(error, "retry_after_seconds", 0), _compute_backoff(state)) * random.SystemRandom().uniform(
        1, 1.5
    )


def _create_embedded_client(database_url: str) -> httpx.Client:
    try:
        from service.embedded import create_transport  # only the server's distribution has these
        from service.errors import StartupError
    except ModuleNotFoundError as error:
        raise GrapeError(
            f"a database URL needs the distribution grape-bo, but module '{error.name}' is missing; uninstall "
            "grape-bo-client and run `pip install .` in a checkout of GRAPE, or pass the URL of a server",
            "not_installed",
        ) from None
    try:
        transport = create_transport(database_url)
    except StartupError as error:
        raise GrapeError(str(error), "unavailable") from None
    return httpx.Client(base_url="http://localhost", transport=transport, trust_env=False)


def _create_http_client(url: str, token: str) -> httpx.Client:
    if not (token.isascii() and token.isprintable()):
        raise GrapeError("token: expected printable ASCII characters only; copy it again", "unauthorized")
    try:
        address = httpx.URL(url if "://" in url else f"http://{url}")
    except httpx.InvalidURL as error:
        raise GrapeError(f"url: not a valid address: {error}") from None
    if address.scheme not in {"http", "https"}:
        raise GrapeError(f"url: expected the scheme http, https, sqlite or postgresql, got '{address.scheme}'")
    return httpx.Client(
        base_url=address,
        headers={"Authorization": f"Bearer {token}"} if token else {},
        timeout=httpx.Timeout(130, connect=5),
        trust_env=address.host not in _LOOPBACK_HOSTS,  # a proxy cannot reach this machine's loopback interface
    )


class Connection:
    """A thread-safe connection. Each POST carries an idempotency key, so every request is safe to retry.

    Args:
        url: A server's address or a database URL. None means $GRAPE_URL, or else `DEFAULT_URL`.
        token: A bearer token. None means $GRAPE_TOKEN.
        retry_timeout: Seconds for which a request is retried after a network error, an overload or a gateway error.
    """

    def __init__(self, url: str | None, token: str | None, retry_timeout: float) -> None:
        self.url = (url or os.environ.get("GRAPE_URL") or DEFAULT_URL).strip()
        self.token = (token or os.environ.get("GRAPE_TOKEN", "")).strip()
        self.retry_timeout = retry_timeout
        self._has_server_replied = False
        scheme, separator, _ = self.url.partition("://")
        is_database = separator and scheme.startswith(("sqlite", "postgres"))
        self.http = _create_embedded_client(self.url) if is_database else _create_http_client(self.url, self.token)

    @property
    def display_url(self) -> str:
        """The URL without the user name, password and query, which may be secret."""
        scheme, separator, address = self.url.rpartition("://")
        return scheme + separator + address.rpartition("@")[2].partition("?")[0]

    def get(self, path: str, /, **query: Any) -> Any:
        """Return the JSON reply of `path`. Entries of `query` that are None are omitted."""
        return self._parse_json(self.send("GET", path, query=query))

    def post(
        self, path: str, body: Mapping[str, Any] | Upload, /, *, retry_timeout: float | None = None, **query: Any
    ) -> Any:
        """Send `body` under its own `key` or a new one, and return the JSON reply."""
        headers = {}
        if isinstance(body, Upload) or body.get("key") is None:
            headers["Idempotency-Key"] = uuid.uuid4().hex
        upload = body if isinstance(body, Upload) else Upload(encode_json(body).encode(), JSON_TYPE)
        headers["Content-Type"] = upload.content_type
        return self._parse_json(self.send("POST", path, upload.content, headers, query, retry_timeout))

    def send(
        self,
        method: str,
        path: str,
        content: bytes | Path | None = None,
        headers: Mapping[str, str] | None = None,
        query: Mapping[str, Any] | None = None,
        retry_timeout: float | None = None,
    ) -> httpx.Response:
        """Return a successful response, retrying for `retry_timeout` seconds (by default the connection's).

        Raises:
            GrapeError: The server refused the request, or the retries ran out.
        """
        timeout = self.retry_timeout if retry_timeout is None else retry_timeout

        def should_stop(state: tenacity.RetryCallState) -> bool:
            limit = timeout if self._has_server_replied else min(timeout, FIRST_CONTACT_TIMEOUT_SECONDS)
            return (state.seconds_since_start or 0) >= limit

        retry = tenacity.retry_if_exception_type(_RetryableError)
        retrying = tenacity.Retrying(retry=retry, stop=should_stop, wait=_compute_delay, reraise=True)
        params = {name: value for name, value in (query or {}).items() if value is not None}
        try:
            return retrying(self._send_once, method, path, content, headers=headers, params=params or None)
        except GrapeError as error:  # raised anew, so that the traceback omits the frames of the retry loop
            raise GrapeError(str(error), error.code, error.status) from None

    def _send_once(self, method: str, path: str, content: bytes | Path | None, **options: Any) -> httpx.Response:
        try:
            with content.open("rb") if isinstance(content, Path) else nullcontext(content) as stream:
                response = self.http.request(method, path, content=stream, **options)
        except httpx.TransportError as error:
            raise _RetryableError(f"cannot reach {self.display_url}: {error}") from None
        # A proxy's own error page says nothing about the server behind it.
        self._has_server_replied |= response.is_success or _is_problem(response)
        if response.is_success:
            return response
        raise self._create_error(response)

    def _create_error(self, response: httpx.Response) -> GrapeError:
        problem = self._parse_json(response) if _is_problem(response) else {}
        detail = problem.get("detail", self._describe_foreign_reply(response))
        arguments = detail, problem.get("code", "unreachable"), response.status_code
        if response.status_code not in _RETRYABLE_STATUSES:
            return GrapeError(*arguments)
        error, retry_after = _RetryableError(*arguments), response.headers.get("retry-after", "")
        if problem and retry_after.isdecimal():
            error.retry_after_seconds = int(retry_after)
        return error

    def _parse_json(self, response: httpx.Response) -> Any:
        try:
            return response.json()
        except ValueError:
            raise GrapeError(self._describe_foreign_reply(response), status=response.status_code) from None

    def _describe_foreign_reply(self, response: httpx.Response) -> str:
        redirect = f"; it redirects to {response.headers['location']}" if response.has_redirect_location else ""
        return (
            f"{self.display_url} replied with HTTP {response.status_code}, which is not from a GRAPE server{redirect}"
        )
