"""Migrations, durability settings, and replicas that share a database."""

import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.script import ScriptDirectory

from benchmarks.server import GRAPE
from service.errors import StartupError
from service.storage import maintenance, studies
from service.storage.database import open_engine, parse_url
from service.storage.tables import SCHEMA_VERSION
from tests.support.api import (
    UNIT_CUBE,
    StudyClient,
    assert_problem,
    compute_quadratic,
    open_embedded_client,
    parse_response,
)


def test_the_migrations_build_the_declared_schema_and_keep_a_study(empty_database):
    url = parse_url(empty_database)
    definition = '{"name":"old","parameters":[{"name":"a","low":0,"high":1}]}'
    with (engine := open_engine(url, writes=True)).begin() as connection:
        command.upgrade(maintenance.create_alembic_config(connection), "0001")
        values = "1, 'old', 0, false, 0, 0, '2026-01-01 00:00:00', 'hash', :definition, NULL, NULL, NULL"
        connection.execute(sa.text(f"INSERT INTO studies VALUES ({values})"), {"definition": definition})
    engine.dispose()
    with maintenance.open_migrated(url) as connection:
        config = maintenance.create_alembic_config(connection)
        command.check(config)
        assert ScriptDirectory.from_config(config).get_current_head() == SCHEMA_VERSION
        study = studies.get_study(connection, "old")
    assert (study.definition.parameters[0].name, len(study.uid)) == ("a", 36)


def test_commits_are_synced(empty_database, dialect):
    url = parse_url(empty_database)
    with maintenance.open_migrated(url) as connection:
        command.check(maintenance.create_alembic_config(connection))
    expected = {
        "sqlite": {"PRAGMA journal_mode": "wal", "PRAGMA synchronous": 2, "PRAGMA fullfsync": 1},
        "postgresql": {"SHOW synchronous_commit": "on"},
    }[dialect]
    with (engine := open_engine(url, writes=True)).begin() as connection:
        assert {query: connection.scalar(sa.text(query)) for query in expected} == expected
    engine.dispose()


def test_a_database_from_a_newer_release_is_refused_unchanged(empty_database, dialect):
    url = parse_url(empty_database)
    with maintenance.open_migrated(url) as connection:
        connection.execute(sa.text("UPDATE alembic_version SET version_num = 'future'"))
    before = Path(url.database).read_bytes() if dialect == "sqlite" else None
    for _ in range(2):
        with pytest.raises(StartupError, match=r"newer release.*future"), maintenance.open_migrated(url):
            pass
    assert before is None or Path(url.database).read_bytes() == before


def test_processes_can_migrate_concurrently(empty_database):
    commands = [[GRAPE, "token", "create", f"t{index}", f"--database={empty_database}"] for index in range(3)]
    processes = [subprocess.Popen(arguments, stdout=subprocess.PIPE) for arguments in commands]
    assert len({process.communicate()[0] for process in processes}) == 3
    assert [process.returncode for process in processes] == [0] * 3


def test_two_replicas_act_as_one(empty_database, create_study):
    with (
        open_embedded_client(empty_database) as first,
        open_embedded_client(empty_database) as second,
        ThreadPoolExecutor(16) as pool,
    ):
        body = {"name": "s", "parameters": UNIT_CUBE}
        responses = pool.map(lambda client: client.post("/studies", json=body), [first, second] * 8)
        assert sorted(response.status_code for response in responses) == [200] * 15 + [201]
        replicas = [StudyClient(first, "s"), StudyClient(second, "s")]
        points = [point for study in replicas * 6 for point in study.run_turns(compute_quadratic, 1)]
        assert points == create_study().run_turns(compute_quadratic, 12)
        trials = list(pool.map(lambda study: study.ask()[0], replicas * 4))
        assert len({trial["trial"] for trial in trials}) == len({tuple(trial["x"]) for trial in trials}) == 8
        keyed = list(pool.map(lambda study: study.tell(key="k", x=[0, 0, 0], value=1, ask=1), replicas * 4))
        assert keyed == keyed[:1] * 8
        assert len(replicas[1].list_trials()) == 12 + 8 + 2


def test_requests_get_503_while_postgresql_is_down_and_succeed_after_its_restart(postgres, postgres_client):
    study = StudyClient.create(postgres_client)
    study.ask()
    postgres.crash()
    try:
        assert_problem(study.post("/tell", trial=0, value=1), 503, "unavailable")
        assert_problem(postgres_client.get("/health"), 503, "unavailable")
    finally:
        postgres.start()
    time.sleep(0.6)  # a connection that was used more recently is not checked
    study.tell(trial=0, value=1)
    assert study.run_turns(compute_quadratic, 1)
    parse_response(postgres_client.get("/health"))
