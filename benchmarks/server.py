"""A real server in a process of its own, for the benchmarks and the tests."""

import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil

GRAPE = Path(sys.executable).with_name("grape")
_STARTUP_TIMEOUT_SECONDS = 120


@dataclass(frozen=True)
class Server:
    process: subprocess.Popen[bytes]
    client: httpx.Client

    @property
    def url(self) -> str:
        return str(self.client.base_url)

    @property
    def workers(self) -> list[psutil.Process]:
        workers = []
        for child in psutil.Process(self.process.pid).children():
            with suppress(psutil.Error):
                workers += [child] if "spawn_main" in str(child.cmdline()) else []
        return workers


def find_free_port() -> int:
    """Return a TCP port on the loopback interface that is not in use."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def _wait_until_healthy(server: Server, log_path: Path) -> None:
    deadline = time.monotonic() + _STARTUP_TIMEOUT_SECONDS
    while server.process.poll() is None and time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if server.client.get("/health").is_success:
                return
        time.sleep(0.05)
    raise RuntimeError(f"the server did not start:\n{log_path.read_text()}")


@contextmanager
def run_server(directory: Path, *flags: str, port: int | None = None, program: Path = GRAPE) -> Iterator[Server]:
    """Run `program serve` with `flags` until exit. Its output and its default database are in `directory`."""
    port, log_path = port or find_free_port(), directory / "server.log"
    command = [str(program), "serve", f"--port={port}", "--workers=1", "--database=sqlite:///grape.db", *flags]
    with (
        log_path.open("a") as output,
        subprocess.Popen(command, cwd=directory, stdout=output, stderr=output) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False) as client,
    ):
        try:
            server = Server(process, client)
            _wait_until_healthy(server, log_path)
            yield server
        finally:
            process.terminate()


def get_peak_megabytes(process: psutil.Process) -> int:
    """Return the peak resident memory of `process`. Linux only."""
    return int(Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2].split()[0]) // 1024
