"""Connections and transactions, on SQLite and on PostgreSQL."""

import asyncio
import shutil
import sqlite3
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Concatenate

import sqlalchemy as sa

from service.errors import StartupError, UnavailableError
from service.storage.prepared import PreparedStatement
from service.storage.sessions import Session, SessionThreads

BUSY_TIMEOUT_SECONDS = 20
CONNECTION_COUNT = 8  # for reading, and on PostgreSQL as many for writing
_MAX_WRITES_PER_COMMIT = 32  # on SQLite, where writes that queue up share one sync
_MIN_FREE_BYTES = 2**20

_POSTGRESQL_ARGUMENTS: dict[str, object] = {"connect_timeout": 2, "keepalives_idle": 10, "tcp_user_timeout": 10_000}
_POSTGRESQL_OPTIONS = "-c client_encoding=UTF8 -c synchronous_commit=on -c lock_timeout=20s -c statement_timeout=120s"
# This releases a study whose lock is held by a replica that has frozen.
_POSTGRESQL_WRITER_OPTIONS = " -c idle_in_transaction_session_timeout=60s"
# FULL syncs the log at each commit, so that an acknowledged result survives a power cut. On macOS that also takes
# fullfsync, which other systems ignore.
SQLITE_DURABILITY_PRAGMAS = "PRAGMA synchronous=FULL; PRAGMA fullfsync=ON"
_SQLITE_WRITER_PRAGMAS = f"{SQLITE_DURABILITY_PRAGMAS}; PRAGMA foreign_keys=ON; PRAGMA journal_size_limit=67108864"


def parse_url(text: str) -> sa.URL:
    """Return the URL of an SQLite file or a PostgreSQL database. Raise `StartupError` for any other."""
    try:
        url = sa.make_url(text)
    except sa.exc.ArgumentError, ValueError:
        url = sa.URL.create("unknown")
    if url.drivername in {"postgres", "postgresql", "postgresql+psycopg"}:
        return url.set(drivername="postgresql+psycopg")
    if url.drivername != "sqlite" or not url.database or url.database == ":memory:":
        raise StartupError("the database must be like sqlite:///grape.db or postgresql://user@host/name")
    # Connections are opened on demand, and an in-process caller may have changed its directory by then.
    return url.set(database=str(Path(url.database).absolute()))


def open_engine(url: sa.URL, *, writes: bool, autocommit: bool = False) -> sa.Engine:
    """Return an engine whose transactions either write, or read one snapshot. With `autocommit` it opens none."""
    options = {"execution_options": {"writes": writes}, "hide_parameters": True, "pool_size": CONNECTION_COUNT}
    if url.drivername != "sqlite":
        defaults = _POSTGRESQL_ARGUMENTS | {"options": _POSTGRESQL_OPTIONS + _POSTGRESQL_WRITER_OPTIONS * writes}
        arguments = {name: value for name, value in defaults.items() if name not in url.query}
        arguments["prepare_threshold"] = None  # libpq.py prepares the frequent statements
        isolation = "AUTOCOMMIT" if autocommit else "READ COMMITTED" if writes else "REPEATABLE READ"
        return sa.create_engine(url, connect_args=arguments, isolation_level=isolation, pool_pre_ping=True, **options)
    engine = sa.create_engine(url, connect_args={"timeout": BUSY_TIMEOUT_SECONDS, "isolation_level": None}, **options)

    @sa.event.listens_for(engine, "connect")
    def set_pragmas(connection: sqlite3.Connection, _record: object) -> None:
        connection.executescript(_SQLITE_WRITER_PRAGMAS if writes else "PRAGMA query_only=ON")

    def begin_explicitly(connection: sa.Connection) -> None:
        # A writer takes the lock before it reads, or two of them could act on the same stale rows.
        connection.connection.cursor().execute("BEGIN IMMEDIATE" if writes else "BEGIN")

    if not autocommit:
        sa.event.listen(engine, "begin", begin_explicitly)
    return engine


class Database:
    """Runs transactions in threads, off the event loop."""

    def __init__(self, url: sa.URL) -> None:
        self._sqlite_path = url.database if url.drivername == "sqlite" else None
        self._readers = SessionThreads(open_engine(url, writes=False), CONNECTION_COUNT)
        # SQLite has one writer at a time, and queueing for a thread is far quicker than polling its lock.
        thread_count, batch_size = (1, _MAX_WRITES_PER_COMMIT) if self._sqlite_path else (CONNECTION_COUNT, 1)
        self._writers = SessionThreads(open_engine(url, writes=True), thread_count, batch_size)
        # Lookups have a connection of their own, so that they never wait for an export.
        self._lookup_engine = open_engine(url, writes=False, autocommit=True)
        self._lookup_threads, self._lookup_session = (
            SessionThreads(self._lookup_engine, 1),
            Session(self._lookup_engine),
        )
        self._write_probe: asyncio.Future[None] | None = None

    async def read[**P, T](
        self, work: Callable[Concatenate[sa.Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Return `work(connection, *args, **kwargs)` from a read transaction."""
        return await self._readers.submit(lambda connection: work(connection, *args, **kwargs))

    async def write[**P, T](
        self, work: Callable[Concatenate[sa.Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Return `work(connection, *args, **kwargs)` from a write transaction, once that is on disk."""
        return await self._writers.submit(lambda connection: work(connection, *args, **kwargs))

    async def look_up_row(self, query: PreparedStatement, parameters: Mapping[str, object]) -> Sequence[Any]:
        """Return the only row of `query`, which must be a lookup in an index."""
        work = partial(query.execute, parameters=parameters)
        if self._sqlite_path:  # a reader waits for no lock, and the lookup costs less than a switch of threads
            return self._lookup_session.run_transaction(work)[0]
        return (await self._lookup_threads.submit(work))[0]

    def probe_write(self) -> asyncio.Future[None]:
        """Commit a write that changes nothing. Concurrent callers share one."""
        if self._write_probe is None or self._write_probe.done():
            self._write_probe = self._writers.submit(self._rewrite_schema_version)
        return self._write_probe

    def _rewrite_schema_version(self, connection: sa.Connection) -> None:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = version_num")
        # On a full disk, small writes still succeed in the space that SQLite's log has allocated.
        if self._sqlite_path and shutil.disk_usage(Path(self._sqlite_path).parent).free < _MIN_FREE_BYTES:
            raise UnavailableError("the database's disk is full")

    def close(self) -> None:
        """Finish the queued transactions, and close every connection."""
        for resource in (self._lookup_session, self._lookup_threads, self._readers, self._writers):
            resource.close()
