"""Transactions, and the threads that run them for the event loop."""

import asyncio
import logging
import queue
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import sqlalchemy as sa

from service.errors import UnavailableError

_MAX_UNCHECKED_IDLE_SECONDS = 0.5  # a connection that was idle for longer is pinged before it is used
_DATABASE_ERRORS = (sa.exc.DBAPIError, sa.exc.TimeoutError, sqlite3.Error)

log = logging.getLogger(__name__)


@contextmanager
def _translate_errors() -> Iterator[None]:
    try:
        yield
    except sa.exc.IntegrityError:
        raise
    except _DATABASE_ERRORS as error:
        log.error("the database failed: %s", getattr(error, "orig", error))
        raise UnavailableError("the database failed, or its disk is full; send the request again") from None


@contextmanager
def begin_transaction(engine: sa.Engine) -> Iterator[sa.Connection]:
    """Commit at the end of the block. A failure of the database raises `UnavailableError`."""
    with _translate_errors(), engine.begin() as connection:
        yield connection


class Session:
    """A connection that stays open, as taking one from the pool for each transaction costs more than a query."""

    def __init__(self, engine: sa.Engine) -> None:
        self._engine = engine
        self._connection: sa.Connection | None = None
        self._last_use_time = 0.0

    def run_transaction[T](self, work: Callable[[sa.Connection], T]) -> T:
        """Return `work(connection)`, once it is committed. A failure of the database raises `UnavailableError`."""
        try:
            return self._run_once(work)
        except sa.exc.IntegrityError:  # another replica created the same study first; the second attempt finds it
            return self._run_once(work)

    def _run_once[T](self, work: Callable[[sa.Connection], T]) -> T:
        if time.monotonic() - self._last_use_time > _MAX_UNCHECKED_IDLE_SECONDS:
            self.close()  # the pool checks a connection before it hands it out again
        with _translate_errors():
            connection = self._connection = self._connection or self._engine.connect()
            self._last_use_time = time.monotonic()
            with connection.begin():
                return work(connection)

    def close(self) -> None:
        """Return the connection to the pool."""
        if self._connection is not None:
            self._connection.close()
        self._connection = None


@dataclass
class _Job:
    work: Callable[[sa.Connection], Any]
    future: asyncio.Future[Any]
    result: Any = None
    error: Exception | None = None


def _run_jobs(jobs: list[_Job], connection: sa.Connection) -> None:
    """Run `jobs` in one transaction. A job that raises loses only its own changes, unless the database has failed."""
    if len(jobs) == 1:
        jobs[0].result = jobs[0].work(connection)
        return
    cursor = connection.connection.cursor()
    for job in jobs:
        cursor.execute("SAVEPOINT job")
        try:
            job.result, job.error = job.work(connection), None
        except _DATABASE_ERRORS:
            raise
        except Exception as error:
            job.error = error
            cursor.execute("ROLLBACK TO job")
        cursor.execute("RELEASE job")


class SessionThreads:
    """Up to `thread_count` threads with a session each. Up to `batch_size` queued jobs share one transaction."""

    def __init__(self, engine: sa.Engine, thread_count: int, batch_size: int = 1) -> None:
        self._engine, self._thread_count, self._batch_size = engine, thread_count, batch_size
        self._queue = queue.Queue[_Job]()
        self._threads: list[threading.Thread] = []
        self._job_count = 0  # queued or running; only the event loop's thread changes it

    def submit[T](self, work: Callable[[sa.Connection], T]) -> asyncio.Future[T]:
        """Queue `work`. If the future is cancelled before its transaction begins, it is not run."""
        self._job_count += 1
        if len(self._threads) < min(self._job_count, self._thread_count):
            self._threads.append(threading.Thread(target=self._serve_jobs, name="grape-database", daemon=True))
            self._threads[-1].start()
        future: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._queue.put(_Job(work, future))
        return future

    def _serve_jobs(self) -> None:
        with closing(Session(self._engine)) as session, suppress(queue.ShutDown):
            while True:
                self._serve_batch(session)

    def _serve_batch(self, session: Session) -> None:
        batch = [self._queue.get()]
        with suppress(queue.Empty, queue.ShutDown):
            while len(batch) < self._batch_size:
                batch.append(self._queue.get_nowait())
        try:
            if jobs := [job for job in batch if not job.future.cancelled()]:
                session.run_transaction(partial(_run_jobs, jobs))
        except Exception as error:
            for job in batch:
                job.error = error
        batch[0].future.get_loop().call_soon_threadsafe(self._finish_batch, batch)

    def _finish_batch(self, batch: list[_Job]) -> None:
        self._job_count -= len(batch)
        for job in batch:
            if job.future.cancelled():
                continue
            if job.error is None:
                job.future.set_result(job.result)
            else:
                job.future.set_exception(job.error)

    def close(self) -> None:
        """Finish the queued jobs, and close the engine."""
        self._queue.shutdown()
        for thread in self._threads:
            thread.join()
        self._engine.dispose()
