"""Clients of a temporary GRAPE service, which starts at first use and stops at exit."""

import atexit
import sys
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.server import Server, run_server
from grape_client import Client, Study

NO_DEADLINE = "--deadline=100"  # so that a slow machine does not turn asks into fallbacks

_RESOURCES = ExitStack()
atexit.register(_RESOURCES.close)


def _create_directory() -> Path:
    return Path(_RESOURCES.enter_context(TemporaryDirectory()))


@cache
def get_shared_server() -> Server:
    """Return a server on SQLite, with one worker."""
    return _RESOURCES.enter_context(run_server(_create_directory(), NO_DEADLINE))


@cache
def get_http_client() -> Client:
    """Return a client of the shared server."""
    return _RESOURCES.enter_context(Client(get_shared_server().url))


@cache
def get_local_client() -> Client:
    """Return a client that runs the service in this process, on SQLite."""
    return _RESOURCES.enter_context(Client(f"sqlite:///{_create_directory()}/studies.db"))


def define_unit_cube(dim: int) -> list[dict[str, Any]]:
    """Return the `parameters` of a study over [0, 1]^dim."""
    return [{"name": "x", "size": dim, "low": 0, "high": 1}]


@contextmanager
def open_temporary_study(client: Client, **definition: Any) -> Iterator[Study]:
    """Create a study under a random name, and delete it on exit. Fields that are empty lists are omitted."""
    study = client.create_study(uuid.uuid4().hex, **{key: value for key, value in definition.items() if value != []})
    try:
        yield study
    finally:
        study.delete()


def ask_trials(study: Study, count: int = 1) -> list[Any]:
    """Ask for `count` trials. Report fallbacks on stderr, and raise RuntimeError if the study returns no trials."""
    trials = study.ask(count)
    if not trials:
        raise RuntimeError(f"study {study.name} returned no trials before the end of the budget")
    if any(trial["fallback"] for trial in trials):
        print(f"Study {study.name} returned a fallback at trial {trials[0]['trial']}", file=sys.stderr)
    return trials
