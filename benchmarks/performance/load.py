"""Many clients on many studies, beside Optuna's GP sampler on the same kind of database."""

import asyncio
import json
import multiprocessing
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import psutil
lazy import optuna

from benchmarks.harness.options import Options
from benchmarks.harness.service import define_unit_cube
from benchmarks.harness.suite import configure_process
from benchmarks.harness.timing import get_cpu_seconds
from benchmarks.optimizers.optuna_samplers import create_optuna_study
from benchmarks.postgres import run_postgres
from benchmarks.problems import functions
from benchmarks.reporting.pages import format_table, write_page
from benchmarks.server import GRAPE, Server, run_server

DIM = 30
OPTUNA_PROCESS_COUNT = 2  # one for each core: more would not raise its throughput
SQLITE_URL = "sqlite:///grape.db"


@dataclass
class LoadResult:
    tell_milliseconds: list[float] = field(default_factory=list)
    fallback_count: int = 0


@dataclass(frozen=True)
class _RawConnection:
    """Minimal HTTP on one socket. The clients share the cores with the server, so they must use little CPU."""

    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    async def post(self, path: str, **body: object) -> Any:
        content = json.dumps(body)
        head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json"
        self.writer.write(f"{head}\r\nContent-Length: {len(content)}\r\n\r\n{content}".encode())
        headers = (await self.reader.readuntil(b"\r\n\r\n")).lower()
        reply = await self.reader.readexactly(int(headers.partition(b"content-length:")[2].split()[0]))
        if not headers.startswith(b"http/1.1 20"):
            raise RuntimeError(f"POST {path} failed: {reply!r}")
        return json.loads(reply)


async def _run_client(server: Server, study_indices: Sequence[int], turns: range, result: LoadResult) -> None:
    connection = _RawConnection(*await asyncio.open_connection("127.0.0.1", server.client.base_url.port))
    objectives = {f"s{index}": functions.create_levy(DIM, index) for index in study_indices}
    for name in objectives:
        await connection.post("/studies", name=name, parameters=define_unit_cube(DIM))
    for turn in turns:
        for name, objective in objectives.items():
            (trial,) = (await connection.post("/ask", study=name, key=f"a{turn}"))["trials"]
            value, start_time = objective(np.array(trial["x"])), time.perf_counter()
            await connection.post("/tell", study=name, trial=trial["trial"], value=value, key=f"t{turn}")
            result.tell_milliseconds.append(1000 * (time.perf_counter() - start_time))
            result.fallback_count += trial["fallback"]
    connection.writer.close()


def generate_load(server: Server, study_count: int, client_count: int, turns: range) -> LoadResult:
    """Run keyed `turns` on each of `study_count` studies, which are divided among `client_count` concurrent clients."""
    result = LoadResult()

    async def run_clients() -> None:
        assignments = (range(index, study_count, client_count) for index in range(client_count))
        await asyncio.gather(*(_run_client(server, indices, turns, result) for indices in assignments))

    asyncio.run(run_clients())
    return result


@contextmanager
def start_temporary_server(database_url: str, worker_count: int = 2, program: Path = GRAPE) -> Iterator[Server]:
    """Run the executable `program` as a server in a temporary directory."""
    flags = f"--workers={worker_count}", f"--database={database_url}"
    with TemporaryDirectory() as directory, run_server(Path(directory), *flags, program=program) as server:
        yield server


def _time_optuna_study(storage: str, turn_count: int, seed: int) -> float:
    study = create_optuna_study("GPSampler", seed, storage=storage)
    objective, start_time = functions.create_levy(DIM, seed), time.perf_counter()
    study.optimize(lambda t: objective(np.array([t.suggest_float(f"x{i}", 0, 1) for i in range(DIM)])), turn_count)
    return time.perf_counter() - start_time


def _measure_optuna_rate(database_url: str, turn_count: int) -> float:
    storage = database_url.replace("postgresql:", "postgresql+psycopg:")
    optuna.storages.RDBStorage(storage)  # creates the tables, which concurrent processes cannot do safely
    with ProcessPoolExecutor(OPTUNA_PROCESS_COUNT, multiprocessing.get_context("spawn"), configure_process) as executor:
        durations = executor.map(partial(_time_optuna_study, storage, turn_count), range(OPTUNA_PROCESS_COUNT))
        return sum(turn_count / seconds for seconds in durations)


def _measure_throughput(
    database_url: str, optuna_url: str, postmaster: psutil.Process | None, study_count: int, turn_count: int
) -> list[object]:
    with start_temporary_server(database_url) as server:
        groups = [[psutil.Process(server.process.pid)], server.workers]
        initial_cpu, start_time = [*map(get_cpu_seconds, groups)], time.perf_counter()
        result = generate_load(server, study_count, study_count, range(turn_count))
        rate = study_count * turn_count / (time.perf_counter() - start_time)
        cpu = [get_cpu_seconds(group) - initial for group, initial in zip(groups, initial_cpu, strict=True)]
        cpu.append(get_cpu_seconds(postmaster.children()) if postmaster else 0)
    optuna_rate = _measure_optuna_rate(optuna_url, turn_count)
    return [
        f"{rate:.0f}",
        f"{optuna_rate:.1f}",
        f"{rate / optuna_rate:.0f}",
        f"{np.percentile(result.tell_milliseconds, 99):.0f}",
        result.fallback_count,
        " / ".join(f"{1000 * seconds / (study_count * turn_count):.1f}" for seconds in cpu),
    ]


def _measure_memory(study_count: int) -> list[list[object]]:
    rows: list[list[object]] = []
    with start_temporary_server(SQLITE_URL) as server:
        for turn in range(0, 20, 4):
            generate_load(server, study_count, min(study_count, 16), range(turn, turn + 4))
            workers = " / ".join(str(worker.memory_info().rss >> 20) for worker in server.workers)
            rows.append([study_count * (turn + 4), psutil.Process(server.process.pid).memory_info().rss >> 20, workers])
    return rows


def write_report(options: Options) -> None:
    study_count, turn_count, memory_study_count = options.select_size((64, 100, 500), (4, 12, 2))
    measure = partial(_measure_throughput, study_count=study_count, turn_count=turn_count)
    with TemporaryDirectory() as directory, run_postgres() as postgres:
        postmaster = psutil.Process(int((postgres.directory / "data/postmaster.pid").read_text().split()[0]))
        rows = [
            ["SQLite", *measure(SQLITE_URL, f"sqlite:///{directory}/optuna.db", None)],
            ["PostgreSQL", *measure(postgres.create_database(), postgres.create_database(), postmaster)],
        ]
    header = ["database", "turns a second", "Optuna GP's", "ratio", "tell p99, ms", "fallbacks"]
    write_page(
        "load",
        "Load",
        options,
        f"## {study_count} clients on {study_count} studies of {DIM} dimensions, {turn_count} turns each",
        format_table([*header, "CPU ms a turn: server / workers / PostgreSQL"], rows),
        f"## Memory over {memory_study_count} studies, in MB",
        format_table(["asks", "server", "workers"], _measure_memory(memory_study_count)),
    )
