"""The server's settings: a flag overrides a `GRAPE_` environment variable, which overrides the default."""

import ipaddress
from typing import Self

from pydantic import Field, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict
lazy import joblib

from service.errors import StartupError

DEFAULT_PORT = 8000
_MIN_DEFAULT_WORKERS, _MAX_DEFAULT_WORKERS = 2, 4  # with 2, a slow study leaves a worker to the others


def _count_default_workers() -> int:
    """joblib's count observes both the CPU affinity and a container's quota."""
    return min(max(int(joblib.cpu_count()), _MIN_DEFAULT_WORKERS), _MAX_DEFAULT_WORKERS)


class DatabaseSettings(BaseSettings):
    """What every command that opens the database needs."""

    model_config = SettingsConfigDict(env_prefix="GRAPE_", env_ignore_empty=True, frozen=True, allow_inf_nan=False)

    database: str = "sqlite:///grape.db"

    @classmethod
    def from_flags(cls, **flags: object) -> Self:
        """Return the settings, given the command line's `flags`. Those that are None or not fields are ignored."""
        given = {name: value for name, value in flags.items() if name in cls.model_fields and value is not None}
        try:
            return cls(**given)  # type: ignore[arg-type]  # pydantic converts the strings
        except ValidationError as invalid:
            error = invalid.errors()[0]
            name = str(error["loc"][0])
            source = f"--{name}" if name in given else f"GRAPE_{name.upper()}"
            raise StartupError(f"{source}: {error['msg']}, got {error['input']!r}") from None


class Settings(DatabaseSettings):
    """The settings of `grape serve`. docs/operations.md describes them."""

    host: str = "127.0.0.1"
    port: int = Field(DEFAULT_PORT, ge=0, le=65535)
    workers: int = Field(default_factory=_count_default_workers, ge=1, le=256)
    deadline: float = Field(3, ge=0.001, le=3600)

    @field_validator("port", mode="before")
    @classmethod
    def _ignore_service_link(cls, port: object) -> object:
        """Kubernetes sets GRAPE_PORT to tcp://address:port in every pod, if a service is named grape."""
        return DEFAULT_PORT if isinstance(port, str) and port.startswith("tcp://") else port

    @property
    def analysis_workers(self) -> int:
        """The number of further processes, which compute recommendations, predictions and effects."""
        return max(self.workers // 2, 1)

    @property
    def url(self) -> str:
        """The address at which this machine reaches the server."""
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return f"http://{f'[{host}]' if ':' in host else host}:{self.port}/"


def is_loopback(host: str) -> bool:
    """Return whether `host`, a name or an IP address, can be reached only from this machine."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
