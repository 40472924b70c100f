"""Durability under killed servers, killed workers, database crashes and dropped replies."""

import random
import threading
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import psutil

from benchmarks.harness.options import Options
from benchmarks.postgres import Postgres, run_postgres
from benchmarks.reporting.pages import format_table, write_page
from benchmarks.server import Server, find_free_port, run_server
from grape_client import Client

STUDY_COUNT = 8
DROP_PROBABILITY = 0.1


@dataclass
class CrashReport:
    """The acknowledged asks and results, the injected faults, and the discrepancies with the stored trials."""

    asked: list[tuple[str, int]] = field(default_factory=list)
    results: dict[str, tuple[str, int, float]] = field(default_factory=dict)  # by unique note
    events: Counter[str] = field(default_factory=Counter)
    lost_count: int = 0
    duplicate_count: int = 0


class _LossyTransport(httpx.HTTPTransport):
    """Sends every attempt to a random replica, and drops some replies after the server has handled the request."""

    def __init__(self, ports: Sequence[int], report: CrashReport, seed: int) -> None:
        super().__init__(verify=False)  # there is no TLS here, and loading the certificates is slow
        self._ports, self._tally, self._rng = ports, report, random.Random(seed)

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        request.url = request.url.copy_with(port=self._rng.choice(self._ports))
        response = super().handle_request(request)
        if self._rng.random() < DROP_PROBABILITY:
            response.close()
            self._tally.events["replies dropped"] += 1
            raise httpx.ReadError("the reply was dropped")
        return response


def _run_client(client_index: int, ports: Sequence[int], report: CrashReport, stop: threading.Event) -> None:
    with Client(patience=120) as client:
        transport = _LossyTransport(ports, report, client_index)
        client.connection.http = httpx.Client(base_url="http://127.0.0.1", transport=transport, timeout=30)
        study = client.create_study(
            f"s{client_index % STUDY_COUNT}", parameters=[{"name": "x", "size": 4, "low": 0, "high": 1}]
        )
        turn = 0
        while not stop.wait(0.2):
            turn += 1
            (trial,), label = study.ask(), f"{client_index}.{turn}"
            report.asked.append((study.name, trial["trial"]))
            value = sum((item - 0.3) ** 2 for item in trial["x"])
            report.results[label] = study.name, study.tell(trial, value, note=label)["trial"], value
            if turn % 3 == 0:  # only the idempotency key prevents duplicates of a tell without a trial
                told = study.tell(None, value, x=trial["x"], note=label + "+")
                report.results[label + "+"] = study.name, told["trial"], value


class _Replica:
    def __init__(self, directory: Path, database: str) -> None:
        self.port, self._directory, self._database, self._stack = find_free_port(), directory, database, ExitStack()
        self.server = self._start_server()

    def _start_server(self) -> Server:
        return self._stack.enter_context(run_server(self._directory, f"--database={self._database}", port=self.port))

    def kill_server(self) -> None:
        self.server.process.kill()
        self.close()
        self.server = self._start_server()

    def kill_worker(self) -> None:
        while not (workers := self.server.workers):
            time.sleep(0.05)
        with suppress(psutil.NoSuchProcess):
            workers[0].kill()

    def close(self) -> None:
        self._stack.close()


def _inject_faults(
    replicas: Sequence[_Replica], postgres: Postgres | None, kill_count: int, report: CrashReport
) -> None:
    rng = random.Random(0)
    for kill in range(kill_count):
        # Inject the next fault only after progress has resumed.
        min_result_count, deadline = len(report.results) + 20, time.monotonic() + 60
        while len(report.results) < min_result_count and time.monotonic() < deadline:
            time.sleep(rng.uniform(0, 0.05))
        replica = rng.choice(replicas)
        if kill % 2:
            replica.kill_worker()
            report.events["workers killed"] += 1
        else:
            replica.kill_server()
            report.events["servers killed"] += 1
        if postgres and kill % 10 == 1:
            postgres.crash()
            postgres.start()
            report.events["database crashes"] += 1


def _audit_trials(url: str, report: CrashReport) -> None:
    with Client(url) as client:
        stored = [(item["name"], trial) for item in client.studies() for trial in client.study(item["name"]).trials()]
    stored_results = {trial["note"]: (name, trial["trial"], trial["value"]) for name, trial in stored}
    report.lost_count = sum(stored_results.get(label) != result for label, result in report.results.items())
    # Every stored trial must be one that a client was given, exactly once.
    report.duplicate_count = len(stored) - len(report.results) + len(report.asked) - len(set(report.asked))


def run_crash_test(directory: Path, postgres: Postgres | None, kill_count: int, client_count: int) -> CrashReport:
    """Kill a server or a worker `kill_count` times while `client_count` threads ask and tell, then audit."""
    database, report, stop = (
        postgres.create_database() if postgres else "sqlite:///grape.db",
        CrashReport(),
        threading.Event(),
    )
    with ExitStack() as stack, ThreadPoolExecutor(client_count) as executor:
        replicas = []
        for _ in range(2 if postgres else 1):
            replicas.append(_Replica(directory, database))
            stack.callback(replicas[-1].close)
        ports = [replica.port for replica in replicas]
        futures = [
            executor.submit(_run_client, client_index, ports, report, stop) for client_index in range(client_count)
        ]
        try:
            _inject_faults(replicas, postgres, kill_count, report)
        finally:
            stop.set()
        for future in futures:
            future.result()
        _audit_trials(replicas[0].server.url, report)
    return report


def write_report(options: Options) -> None:
    events, rows = ["servers killed", "workers killed", "database crashes", "replies dropped"], []
    with TemporaryDirectory() as directory, run_postgres() as postgres:
        for name, database in [("SQLite", None), ("PostgreSQL, two replicas", postgres)]:
            report = run_crash_test(Path(directory), database, *options.select_size((100, 32), (2, 4)))
            rows.append(
                [
                    name,
                    *(report.events[item] for item in events),
                    len(report.results),
                    report.lost_count,
                    report.duplicate_count,
                ]
            )
    header = ["database", *events, "results acknowledged", "lost", "duplicated"]
    write_page("crashes", "Crashes", options, format_table(header, rows))
