"""A slow computation or write for one study does not block another study."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import psycopg

from service.domain import editing
from service.storage.database import CONNECTION_COUNT, Database, parse_url
from service.workers import fallback, planning
from tests.support.api import StudyClient, open_embedded_client, parse_response, wait_until

TIMEOUT = 15  # less than the time after which a database gives up waiting for a lock


@contextmanager
def block_function(monkeypatch, module, name):
    """Make calls of the function wait for the end of the block. Yield an event that is set by the first call."""
    entered, released, function = threading.Event(), threading.Event(), getattr(module, name)

    def wait_and_call(*args):
        entered.set()
        released.wait()
        return function(*args)

    monkeypatch.setattr(module, name, wait_and_call)
    try:
        yield entered
    finally:
        released.set()


def test_the_fallback_holds_no_lock(create_study, monkeypatch):
    study, other = create_study(), create_study()
    monkeypatch.setattr(planning, "plan_ask", lambda *_: 1 / 0)
    with ThreadPoolExecutor() as pool:
        with block_function(monkeypatch, fallback, "plan_fallback") as entered:
            asks = [pool.submit(study.ask) for _ in range(2)]
            assert entered.wait(TIMEOUT)
            for each in (study, other):
                pool.submit(each.tell, x=[0, 0, 0], value=1).result(TIMEOUT)
        assert sorted((trial["trial"], trial["fallback"]) for ask in asks for trial in ask.result()) == [
            (1, True),
            (2, True),
        ]


def test_an_edit_is_validated_with_no_lock(create_study, monkeypatch):
    study = create_study()
    with ThreadPoolExecutor() as pool:
        with block_function(monkeypatch, editing, "apply_edit") as entered:
            edit = pool.submit(study.send, "", budget=5)
            assert entered.wait(TIMEOUT)
            pool.submit(study.tell, x=[0, 0, 0], value=1).result(TIMEOUT)
        assert parse_response(edit.result())["budget"] == 5


def test_tells_that_wait_for_a_locked_study_occupy_one_connection(postgres):
    url, tell_count = postgres.create_database(), 2 * CONNECTION_COUNT
    with open_embedded_client(url) as client, ThreadPoolExecutor(tell_count + 1) as pool:
        locked, other = StudyClient.create(client, "locked"), StudyClient.create(client)
        with psycopg.connect(url) as connection:
            connection.execute("SELECT FROM studies WHERE name = 'locked' FOR UPDATE")  # as a large import does
            tells = [pool.submit(locked.tell, x=[0, 0, 0], value=index) for index in range(tell_count)]
            wait_until(lambda: connection.execute("SELECT FROM pg_locks WHERE NOT granted").fetchall())
            for value in range(10):
                pool.submit(other.tell, x=[0, 0, 0], value=value).result(TIMEOUT)
        assert sorted(tell.result()["trial"] for tell in tells) == list(range(tell_count))


def test_a_failed_write_loses_only_its_own_changes_in_a_shared_commit(tmp_path):
    def insert_number(connection, number):
        connection.exec_driver_sql("INSERT INTO numbers VALUES (?)", (number,))
        return 1 / number

    async def write_concurrently():
        with closing(Database(parse_url(f"sqlite:///{tmp_path}/grape.db"))) as database:
            await database.write(lambda connection: connection.exec_driver_sql("CREATE TABLE numbers (number)"))
            queued = threading.Event()
            blocker = asyncio.create_task(database.write(lambda _: queued.wait()))
            writes = [asyncio.create_task(database.write(insert_number, number)) for number in (1, 0, 2)]
            await asyncio.sleep(0)
            queued.set()
            _, *results = await asyncio.gather(blocker, *writes, return_exceptions=True)
            return results, await database.read(lambda c: c.exec_driver_sql("SELECT * FROM numbers").scalars().all())

    (first, error, second), stored = asyncio.run(write_concurrently())
    assert (first, type(error), second, stored) == (1, ZeroDivisionError, 0.5, [1, 2])
