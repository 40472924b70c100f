"""A real PostgreSQL on a free port, for the benchmarks and the tests."""

import os
import shutil
import subprocess
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import psycopg

from benchmarks.server import find_free_port

_OWNER = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root


def _find_program(name: str) -> str:
    debian_path = os.pathsep.join(map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)))
    if (path := shutil.which(name) or shutil.which(name, path=debian_path)) is None:
        raise FileNotFoundError(f"{name} is missing; install PostgreSQL's server, as `make test` does")
    return path


@dataclass(frozen=True)
class Postgres:
    directory: Path
    port: int

    def run_program(self, program: str, *arguments: str) -> None:
        command = [_find_program(program), "-D", str(self.directory / "data"), *arguments]
        subprocess.run(command, cwd=self.directory, user=_OWNER, check=True, stdout=subprocess.DEVNULL)

    def start(self) -> None:
        settings = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c max_connections=200"
        self.run_program("pg_ctl", "start", "-l", str(self.directory / "log"), "-o", settings)

    def crash(self) -> None:
        """Stop without a checkpoint, so that the next start recovers from the write-ahead log."""
        self.run_program("pg_ctl", "stop", "-m", "immediate")

    def create_database(self) -> str:
        """Create an empty database, and return its URL."""
        server, name = f"postgresql://grape@127.0.0.1:{self.port}", f"d{uuid.uuid4().hex}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}".encode())
        return f"{server}/{name}"


@contextmanager
def run_postgres() -> Iterator[Postgres]:
    """Run a new cluster in a temporary directory until exit."""
    with TemporaryDirectory() as directory:
        if _OWNER:
            shutil.chown(directory, _OWNER)
        postgres = Postgres(Path(directory), find_free_port())
        postgres.run_program("initdb", "-U", "grape", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync")
        postgres.start()
        try:
            yield postgres
        finally:
            postgres.crash()
