"""Work on the database as a whole, outside any request: creation, migration and backup."""

import sqlite3
import stat
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import sqlalchemy as sa
lazy import alembic.command
lazy import alembic.config
lazy import alembic.util

from service.errors import StartupError
from service.storage.database import BUSY_TIMEOUT_SECONDS, SQLITE_DURABILITY_PRAGMAS, open_engine
from service.storage.tables import SCHEMA_VERSION, metadata

_PACKAGE = Path(__file__).parents[1]
# The wheel carries the migrations inside this package; a checkout has them beside it.
MIGRATIONS = _PACKAGE / "migrations" if (_PACKAGE / "migrations").is_dir() else _PACKAGE.parent / "migrations"
_MIGRATION_LOCK = int.from_bytes(b"grape")
_OWNER_ONLY_MODE, _WORLD_READABLE_MODE = 0o600, 0o644
_VERSION_TABLE = sa.Table("alembic_version", sa.MetaData(), sa.Column("version_num", sa.String(32), primary_key=True))


def create_alembic_config(connection: sa.Connection) -> alembic.config.Config:
    """Return the configuration that makes Alembic's commands use `connection`."""
    config = alembic.config.Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    return config


def describe_url(url: sa.URL) -> str:
    """Return a file's path, or a server's address without its password."""
    return str(url.database if url.drivername == "sqlite" else url.set(query={}))


@contextmanager
def open_migrated(url: sa.URL) -> Iterator[sa.Connection]:
    """Yield a write transaction in which the database has been created or migrated, all or nothing."""
    engine, is_sqlite = open_engine(url, writes=True), url.drivername == "sqlite"
    try:
        if is_sqlite:  # SQLite gives its -wal and -shm files the mode of this one
            with suppress(FileExistsError):
                Path(url.database or "").touch(_OWNER_ONLY_MODE, exist_ok=False)
        with engine.begin() as connection:
            if not is_sqlite:  # serializes replicas that start together
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            _migrate_schema(connection, url)
            yield connection
        if is_sqlite:  # last, so that a file which is refused is not changed at all
            # This fails only while another process is at the same step, and then that one succeeds.
            with closing(engine.raw_connection()) as raw_connection, suppress(sqlite3.OperationalError):
                raw_connection.cursor().execute("PRAGMA journal_mode=WAL")
    except (sa.exc.DBAPIError, sqlite3.Error, OSError) as error:
        raise StartupError(f"cannot use {describe_url(url)}: {getattr(error, 'orig', error)}") from None
    finally:
        engine.dispose()


def _migrate_schema(connection: sa.Connection, url: sa.URL) -> None:
    """Alembic is imported only for a migration, as that takes a tenth of an in-process client's start."""
    if not sa.inspect(connection).has_table(_VERSION_TABLE.name):
        for each in (metadata, _VERSION_TABLE.metadata):
            each.create_all(connection, checkfirst=False)
        connection.execute(_VERSION_TABLE.insert(), {"version_num": SCHEMA_VERSION})
    elif (version := connection.scalar(_VERSION_TABLE.select())) != SCHEMA_VERSION:
        try:
            alembic.command.upgrade(create_alembic_config(connection), "head")
        except alembic.util.CommandError as error:
            cause = f"{describe_url(url)} comes from a newer release or from another program ({error})"
            raise StartupError(cause) from None
        if url.drivername == "sqlite" and version == "0001":
            _restrict_default_modes(url)


def _restrict_default_modes(url: sa.URL) -> None:
    """Files of schema 0001 were created world-readable. Any other mode was chosen by their owner, and is kept."""
    for path in (Path(f"{url.database}{suffix}") for suffix in ("", "-wal", "-shm")):
        with suppress(FileNotFoundError, PermissionError):
            if stat.S_IMODE(path.stat().st_mode) == _WORLD_READABLE_MODE:
                path.chmod(_OWNER_ONLY_MODE)


def back_up_sqlite(url: sa.URL, destination: Path) -> None:
    """Write a consistent copy to the new file `destination`, however busy the server is."""
    if url.drivername != "sqlite":
        raise StartupError("this copies SQLite files; back PostgreSQL up with pg_dump")
    try:
        destination.touch(_OWNER_ONLY_MODE, exist_ok=False)
    except OSError as error:
        raise StartupError(f"cannot create {destination}: {error.strerror}; name a new file") from None
    try:
        uri = f"{Path(url.database or '').as_uri()}?mode=rw"
        with closing(sqlite3.connect(uri, timeout=BUSY_TIMEOUT_SECONDS, uri=True)) as source:
            source.executescript(SQLITE_DURABILITY_PRAGMAS)
            source.execute("VACUUM INTO ?", [str(destination.absolute())])
    except sqlite3.Error as error:
        destination.unlink()
        raise StartupError(f"cannot copy {url.database} to {destination}: {error}") from None
