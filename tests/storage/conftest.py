"""Every test in this directory runs on both databases."""

import pytest


@pytest.fixture(params=["sqlite", "postgresql"])
def dialect(request):
    return request.param


@pytest.fixture
def client(request, dialect):
    return request.getfixturevalue("sqlite_client" if dialect == "sqlite" else "postgres_client")


@pytest.fixture
def empty_database(request, dialect, tmp_path):
    if dialect == "sqlite":
        return f"sqlite:///{tmp_path}/grape.db"
    return request.getfixturevalue("postgres").create_database()
