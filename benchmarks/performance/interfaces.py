"""The time that each interface adds to a turn."""

import asyncio
import json
import subprocess
import uuid
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
lazy import mcp
lazy import optuna

from benchmarks.harness.options import Options
from benchmarks.harness.service import (
    define_unit_cube,
    get_http_client,
    get_local_client,
    get_shared_server,
    open_temporary_study,
)
from benchmarks.harness.timing import TurnTimer, format_durations, measure_milliseconds
from benchmarks.performance.load import DIM
from benchmarks.performance.overhead import sample_rows
from benchmarks.reporting.pages import format_table, write_page
from benchmarks.server import GRAPE
from grape_client import AsyncClient, Client, Study
lazy from grape_client.optuna import GrapeSampler

type Objective = Callable[[Any], float]
type Driver = Callable[[Study, Objective, int], None]  # runs a number of turns


def _compute_sphere(x: Any) -> float:
    return float(((np.asarray(x) - 0.3) ** 2).sum())


def _post_json(path: str, **body: object) -> Any:
    return get_shared_server().client.post(path, json=body).raise_for_status().json()


def _run_httpx(study: Study, objective: Objective, turn_count: int) -> None:
    for _ in range(turn_count):
        (trial,) = _post_json("/ask", study=study.name)["trials"]
        _post_json("/tell", study=study.name, trial=trial["trial"], value=objective(trial["x"]))


def _run_client(study: Study, objective: Objective, turn_count: int) -> None:
    study.optimize(lambda params: objective(params["x"]), turn_count)


def _run_async_client(study: Study, objective: Objective, turn_count: int) -> None:
    async def evaluate(params: dict[str, Any]) -> float:
        return objective(params["x"])

    asyncio.run(AsyncClient(get_shared_server().url).study(study.name).optimize(evaluate, turn_count))


def _run_mcp(study: Study, objective: Objective, turn_count: int) -> None:
    async def run_session() -> None:
        async with mcp.Client(f"{get_shared_server().url}/mcp") as client:
            for _ in range(turn_count):
                reply = await client.call_tool("ask", {"study": study.name})
                (trial,) = json.loads(reply.model_dump()["content"][0]["text"])["trials"]
                result = {"trial": trial["trial"], "value": objective(trial["params"]["x"])}
                await client.call_tool("tell", {"study": study.name} | result)

    asyncio.run(run_session())


def _run_optuna_sampler(study: Study, objective: Objective, turn_count: int) -> None:
    names = [f"x{i}" for i in range(study.info()["parameters"][0]["size"])]
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    optuna_study = optuna.create_study(sampler=GrapeSampler(get_shared_server().url))
    optuna_study.optimize(lambda trial: objective([trial.suggest_float(name, 0, 1) for name in names]), turn_count)


INTERFACES: dict[str, tuple[Callable[[], Client], Driver]] = {
    "httpx, without keys": (get_http_client, _run_httpx),
    "Python client": (get_http_client, _run_client),
    "Python client, in process": (get_local_client, _run_client),
    "async client": (get_http_client, _run_async_client),
    "MCP": (get_http_client, _run_mcp),
    "Optuna sampler": (get_http_client, _run_optuna_sampler),
}


def _measure_turns(interface: str, dim: int, turn_count: int) -> str:
    get_client, run_turns = INTERFACES[interface]
    with open_temporary_study(get_client(), parameters=define_unit_cube(dim)) as study:
        run_turns(study, timer := TurnTimer(_compute_sphere), turn_count)
    return "{} ({})".format(*format_durations(timer.milliseconds))


def _measure_client_overhead(dim: int, call_count: int) -> str:
    """Alternate the same keyed tell with and without the client, so that the server's work cancels out."""
    with open_temporary_study(get_http_client(), parameters=define_unit_cube(dim)) as study:
        result = {"x": [0.3] * dim, "value": 1}
        differences = [
            measure_milliseconds(partial(study.tell, x=result["x"], value=1))
            - measure_milliseconds(partial(_post_json, "/tell", study=study.name, key=str(index), **result))
            for index in range(call_count)
        ]
    return f"{median(differences):.2f}"


def _run_command(*arguments: str) -> None:
    subprocess.run([GRAPE, *arguments], check=True, capture_output=True)


def _list_calls(study: Study, directory: Path) -> dict[str, Callable[[], object]]:
    """Return the client's methods and the commands, by their labels."""
    methods = ("ask", "info", "recommendation", "get_effects", "gradient", "get_progress", "trials", "to_dataframe")
    target = (f"--url={get_shared_server().url}", study.name)
    commands = ("ask", "show", "list", "best", "effects", "gradient", "progress")
    return {
        **{f"`{name}`": getattr(study, name) for name in (*methods, "plot_history", "plot_effects", "csv", "archive")},
        "`predict_outcomes`": partial(study.predict_outcomes, [{"x": [0.5] * DIM}]),
        "`grape --help`": partial(_run_command, "--help"),
        **{f"`grape {name}`": partial(_run_command, name, *target) for name in commands},
        "`grape export`": lambda: _run_command("export", *target, str(directory / f"{uuid.uuid4().hex}.csv")),
        "`grape run`, 10 trials": partial(_run_command, "run", *target, "--trials=10", "--", "echo", "{x[0]}"),
    }


def _measure_calls(trial_count: int, repeat_count: int) -> dict[str, float]:
    """A new result precedes each call, so that no answer is served from a cache."""
    durations, new_rows = dict[str, list[float]](), sample_rows(10_000, seed=1)
    with (
        TemporaryDirectory() as directory,
        open_temporary_study(get_http_client(), parameters=define_unit_cube(DIM)) as study,
    ):
        study.add_trials([*sample_rows(trial_count, seed=0)])
        for label, call in [*_list_calls(study, Path(directory)).items()] * repeat_count:
            durations.setdefault("`tell`", []).append(measure_milliseconds(partial(study.tell, **next(new_rows))))
            durations.setdefault(label, []).append(measure_milliseconds(call))
    return {label: median(values) for label, values in durations.items()}


def _format_calls(trial_counts: tuple[int, int], repeat_count: int) -> str:
    columns = [_measure_calls(trial_count, repeat_count) for trial_count in trial_counts]
    rows = [[label, *(f"{column[label]:.0f}" for column in columns)] for label in columns[0]]
    return format_table(["call", *(f"from {trial_count:,} trials" for trial_count in trial_counts)], rows)


def write_report(options: Options) -> None:
    dims, turn_count, repeat_count = options.select_size(((8, 1000), 100, 3), ((8,), 8, 1))
    write_page(
        "interfaces",
        "Speed of each interface",
        options,
        "All times are in milliseconds.",
        f"## The median (and mean) ask plus tell, over {turn_count} turns",
        format_table(
            ["interface", *(f"{dim} parameters" for dim in dims)],
            [[interface, *(_measure_turns(interface, dim, turn_count) for dim in dims)] for interface in INTERFACES],
        ),
        format_table(
            ["parameters", "added to a call by the Python client, over httpx with a key"],
            [[dim, _measure_client_overhead(dim, 5 * turn_count)] for dim in dims],
        ),
        f"## Client methods and commands, with {DIM} parameters",
        f"The median of {repeat_count} calls, each after a new result. A command is timed from start to exit.",
        _format_calls((20, options.select_size(10_000, 30)), repeat_count),
    )
