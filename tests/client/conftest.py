import pytest

from grape_client import Client
from tests.client.helpers import PARAMETERS, create_name


@pytest.fixture(scope="session")
def grape(sqlite_url):
    """A client in this process, on the database of `server`."""
    with Client(sqlite_url) as client:
        yield client


@pytest.fixture
def create_study(grape):
    def create(**definition):
        return grape.create_study(
            create_name(), **({} if "pool" in definition else {"parameters": PARAMETERS}) | definition
        )

    return create


@pytest.fixture
def connect_over_http(server):
    with Client(server.url) as client:
        yield lambda study: client.study(study.name)


@pytest.fixture
def study(create_study):
    return create_study()
