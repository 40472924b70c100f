"""What the service adds to the search: the server's CPU time, the start of a script, and the time of each route."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import httpx
import numpy as np
import psutil

from benchmarks.harness.options import Options
from benchmarks.harness.service import define_unit_cube, get_shared_server
from benchmarks.harness.timing import get_cpu_seconds, measure_median_milliseconds
from benchmarks.performance import imports
from benchmarks.performance.load import DIM, SQLITE_URL, generate_load, start_temporary_server
from benchmarks.postgres import run_postgres
from benchmarks.reporting.pages import format_table, write_page
from benchmarks.server import GRAPE

WARM_UP_TURN_COUNT = 3
IMPORT_ROW_COUNT = 10_000
_STUDY_RESOURCES = (
    *("recommendation", "effects", "gradient", "progress", "curves"),
    *("trials", "trials?sort=value", "trials/{trial}", "trials.csv"),
)
_FIRST_POINT_SCRIPT = """
from grape_client import Client
Client("sqlite:///studies.db").create_study("s", parameters=[{"name": "x", "size": 6, "low": 0, "high": 1}]).ask()
"""


def _measure_server_cpu(program: Path, database_url: str, study_count: int, turn_count: int) -> float:
    """Return the milliseconds of CPU that the server process, without its workers, uses for a keyed ask and tell."""
    with start_temporary_server(database_url, program=program) as server:
        generate_load(server, study_count, study_count, range(WARM_UP_TURN_COUNT))
        processes = [psutil.Process(server.process.pid)]
        initial_cpu = get_cpu_seconds(processes)
        generate_load(server, study_count, study_count, range(WARM_UP_TURN_COUNT, WARM_UP_TURN_COUNT + turn_count))
        return 1000 * (get_cpu_seconds(processes) - initial_cpu) / (study_count * turn_count)


def _list_programs(options: Options) -> list[Path]:
    return [GRAPE, *([options.baseline_program.resolve()] if options.baseline_program else [])]


def _format_versions(title: str, rows: dict[str, list[float]], digits: int) -> str:
    """Return a table of each row's figure for this version and, if it has a second one, for the baseline."""
    cells = [
        [name, f"{ours:.{digits}f}", *(f"{each:.{digits}f} ({each / ours:.1f} times)" for each in baseline)]
        for name, (ours, *baseline) in rows.items()
    ]
    return format_table([title, "this version", "the baseline version"][: len(cells[0])], cells)


def _format_server_cpu(options: Options) -> str:
    programs, sizes, rows = _list_programs(options), options.select_size((8, 60), (2, 10)), {}
    with run_postgres() as postgres:
        for name in ("SQLite", "PostgreSQL"):
            urls = [SQLITE_URL if name == "SQLite" else postgres.create_database() for _ in programs]
            rows[name] = [_measure_server_cpu(*each, *sizes) for each in zip(programs, urls, strict=True)]
    return _format_versions("database", rows, 1)


def _format_imports(options: Options) -> str:
    bodies = imports.create_bodies(options.select_size(IMPORT_ROW_COUNT, 100))
    columns = [imports.time_imports(program, bodies, options.select_size(3, 1)) for program in _list_programs(options)]
    return _format_versions("body", {name: [column[name] for column in columns] for name in bodies}, 0)


def _run_script(source: str) -> None:
    with TemporaryDirectory() as directory:
        subprocess.run([sys.executable, "-c", source], cwd=directory, check=True)


def _format_startup(repeat_count: int) -> str:
    first_point, torch_import = (
        measure_median_milliseconds(partial(_run_script, source), repeat_count)
        for source in (_FIRST_POINT_SCRIPT, "import torch")
    )
    header = ["to the first point in process, and exit", "`import torch`, and exit", "ratio"]
    return format_table(header, [[f"{first_point:.0f}", f"{torch_import:.0f}", f"{first_point / torch_import:.1f}"]])


class _RouteTimer:
    """Sends requests about the study `name`, and keeps their durations by route."""

    def __init__(self, client: httpx.Client, name: str) -> None:
        self._client, self.name, self.durations = client, name, dict[str, list[float]]()

    def send(self, route: str, path_fields: dict[str, Any] | None = None, **arguments: Any) -> httpx.Response:
        method, template = route.split()
        path = template.format_map({"name": self.name} | (path_fields or {}))
        response = self._client.request(method, path, **arguments).raise_for_status()
        self.durations.setdefault(route, []).append(1000 * response.elapsed.total_seconds())
        return response


def sample_rows(row_count: int, seed: int) -> Iterator[dict[str, Any]]:
    """Yield random results of a quadratic with `DIM` parameters, as rows to import."""
    for x in np.random.default_rng(seed).random((row_count, DIM)):
        yield {"x": x.tolist(), "value": float(((x - 0.3) ** 2).sum())}


def _send_study_routes(timer: _RouteTimer, seed: int) -> None:
    """The writes come first, so that no answer is served from a cache."""
    (trial,) = timer.send("POST /ask", json={"study": timer.name}).json()["trials"]
    result = {"study": timer.name, "trial": trial["trial"], "value": float(((np.array(trial["x"]) - 0.3) ** 2).sum())}
    timer.send("POST /report", json=result | {"step": 1})
    told = timer.send("POST /tell", json=result).json()
    timer.send("POST /studies/{name}/trials/{trial}/undo", trial, json={"revision": told["revision"]})
    timer.send("POST /tell", json=result)
    timer.send("POST /studies/{name}/trials", json={"trials": [*sample_rows(1, seed)]})
    timer.send("POST /studies/{name}/trials/{trial}", trial, json={"note": "corrected"})
    timer.send("POST /studies/{name}", json={"budget": 1000 + seed})
    timer.send("POST /studies/{name}/predict", json={"points": [{"x": trial["x"]}]})
    timer.send("GET /studies/{name}")
    for resource in _STUDY_RESOURCES:
        timer.send("GET /studies/{name}/" + resource, trial)
    archive, copy = timer.send("GET /studies/{name}/export"), {"name": f"{timer.name}-copy"}
    headers = {"Content-Type": archive.headers["Content-Type"]}
    timer.send("POST /restore", params=copy, content=archive.content, headers=headers)
    timer.send("DELETE /studies/{name}", copy)
    for route in ("GET /studies", "GET /summaries", "GET /caller", "GET /metrics", "GET /health"):
        timer.send(route)


def _send_pool_routes(timer: _RouteTimer, candidate_count: int, seed: int) -> None:
    pool = {"name": f"{timer.name}-pool-{seed}"}
    candidates = [{"id": str(i), "vector": row["x"]} for i, row in enumerate(sample_rows(candidate_count, seed))]
    timer.send("POST /studies", json=pool | {"pool": {"dim": DIM}})
    timer.send("POST /studies/{name}/candidates", pool, json={"candidates": candidates})
    timer.send("GET /studies/{name}/candidates", pool)
    timer.send("POST /studies/{name}/candidates/withdraw", pool, json={"ids": ["0"]})


def _time_routes(trial_count: int, repeat_count: int) -> dict[str, list[float]]:
    client = get_shared_server().client
    timer = _RouteTimer(client, f"routes-{trial_count}")
    definition = {"name": timer.name, "parameters": define_unit_cube(DIM), "max_steps": 10}
    client.post("/studies", json=definition).raise_for_status()
    client.post(f"/studies/{timer.name}/trials", json={"trials": [*sample_rows(trial_count, 0)]}).raise_for_status()
    for seed in range(1, repeat_count + 1):
        _send_study_routes(timer, seed)
        _send_pool_routes(timer, trial_count, seed)
    return timer.durations


def _format_routes(trial_counts: tuple[int, int], repeat_count: int) -> str:
    columns = [_time_routes(trial_count, repeat_count) for trial_count in trial_counts]
    rows = [[f"`{route}`", *(f"{median(column[route]):.1f}" for column in columns)] for route in columns[0]]
    return format_table(["route", *(f"{trial_count:,} trials" for trial_count in trial_counts)], rows)


def write_report(options: Options) -> None:
    repeat_count = options.select_size(5, 1)
    write_page(
        "overhead",
        "The service's overhead",
        options,
        "All times are in milliseconds.",
        f"## The server's own CPU time for a turn with {DIM} parameters",
        _format_server_cpu(options),
        f"## An import of {IMPORT_ROW_COUNT:,} rows of {DIM} parameters, on SQLite",
        _format_imports(options),
        "## From the start of a script",
        _format_startup(repeat_count),
        f"## Each route, with {DIM} parameters",
        f"The median of {repeat_count} calls, each after a new result. For candidates, the count is the pool's size.",
        _format_routes((50, options.select_size(10_000, 200)), repeat_count),
    )
