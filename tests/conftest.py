"""`client` calls the API in this process. `server` is a real server on the same database, started on demand."""

from functools import partial

import pytest
import torch
from hypothesis import settings

pytest.register_assert_rewrite("tests.support")

from benchmarks.postgres import run_postgres  # noqa: E402
from benchmarks.server import run_server  # noqa: E402
from tests.support.api import LONG_DEADLINE, StudyClient, open_embedded_client  # noqa: E402

torch.set_num_threads(1)
settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def sqlite_url(tmp_path_factory):
    return f"sqlite:///{tmp_path_factory.mktemp('database')}/grape.db"


@pytest.fixture(scope="session")
def server(tmp_path_factory, sqlite_url):
    directory = tmp_path_factory.mktemp("server")
    with run_server(directory, LONG_DEADLINE, "--workers=2", f"--database={sqlite_url}") as running:
        yield running
    assert "Traceback" not in (directory / "server.log").read_text()


@pytest.fixture(scope="session")
def postgres():
    with run_postgres() as running:
        yield running


@pytest.fixture(scope="session")
def sqlite_client(sqlite_url):
    with open_embedded_client(sqlite_url) as client:
        yield client


@pytest.fixture(scope="session")
def postgres_client(postgres):
    with open_embedded_client(postgres.create_database()) as client:
        yield client


@pytest.fixture
def client(sqlite_client):
    return sqlite_client


@pytest.fixture
def create_study(client):
    return partial(StudyClient.create, client)
