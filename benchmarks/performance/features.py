"""The time that each feature takes over HTTP."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import psutil

from benchmarks.harness.options import Options
from benchmarks.harness.run import StopRun, complete_run
from benchmarks.harness.service import NO_DEADLINE, ask_trials, define_unit_cube, get_http_client, open_temporary_study
from benchmarks.harness.timing import TurnTimer, format_durations, format_ratios, measure_milliseconds
from benchmarks.optimizers import grape, pool_peers
from benchmarks.problems import functions
from benchmarks.problems.pools import INITIAL_ROW_COUNT, PoolRun, load_pool
from benchmarks.real.task import Json
from benchmarks.reporting.pages import format_table, write_page
from benchmarks.server import get_peak_megabytes, run_server
from grape_client import Client, Study

DIM = 30
STEP_COUNT = 10
SOURCE_COUNT, SOURCE_TRIAL_COUNT = 2, 40

_OBJECTIVES = [functions.create_quadratic(DIM, seed) for seed in range(3)]


@dataclass(frozen=True)
class _Scenario:
    """A study with `DIM` entries in `x`. `x / scales` lies in the unit cube."""

    fields: Json = field(default_factory=dict)
    scales: Any = 1
    omits_outcomes: bool = False
    has_sources: bool = False


def _define_scenarios() -> dict[str, _Scenario]:
    (floats,) = define_unit_cube(DIM)
    choices = [{"name": f"c{i}", "type": "choice", "values": [*"abcd"]} for i in range(10)]
    mixed = [floats | {"size": 10}, {"name": "n", "type": "int", "size": 10, "low": 0, "high": 9}, *choices]
    mixed_scales = np.repeat([1, 9, 3], 10)
    branches = [floats | {"name": name, "size": 10, "when": {"c0": [*name]}} for name in ("ab", "cd")]
    vectors = np.random.default_rng(0).normal(size=(1000, 384)).round(4).tolist()
    prompt = {"name": "prompt", "type": "choice", "values": [f"p{i}" for i in range(1000)], "vectors": vectors}
    unit_sum = [{"weights": {"x": 1}, "min": 1, "max": 1}]
    objective = {"name": "a", "direction": "minimize"}
    limited = {"outcomes": [objective, {"name": "b", "max": 0.3}]}
    safe = objective | {"max": 1.5 * _OBJECTIVES[0](np.full(DIM, 0.5)), "safe": True}
    return {
        "plain box": _Scenario(),
        "floats, ints and choices": _Scenario({"parameters": mixed}, mixed_scales),
        "a mixture": _Scenario({"constraints": unit_sum}),
        "a mixture in steps": _Scenario({"parameters": [floats | {"step": 0.01}], "constraints": unit_sum}),
        "`max_move`": _Scenario({"parameters": [floats | {"max_move": 0.1}]}),
        "`drift`": _Scenario({"drift": True}),
        "one limit": _Scenario(limited),
        "three objectives": _Scenario({"outcomes": [objective | {"name": name} for name in "abc"]}),
        "`when`": _Scenario({"parameters": [choices[0], floats | {"size": 9}, *branches]}, np.repeat([3, 1], [1, 29])),
        "`vectors`: 1,000 of 384": _Scenario(
            {"parameters": [prompt, floats | {"size": 29}]}, np.repeat([999, 1], [1, 29])
        ),
        "`forbidden`": _Scenario({"parameters": mixed, "forbidden": [{"c0": ["a"], "c1": [*"bc"]}]}, mixed_scales),
        "`max_steps`": _Scenario({"max_steps": STEP_COUNT}),
        "two `sources`": _Scenario(has_sources=True),
        "`safe`": _Scenario({"outcomes": [safe], "start": [0.5] * DIM}),
        "`target`": _Scenario({"outcomes": [{"name": "a", "target": 0.1}]}),
        "one limit, with missing outcomes": _Scenario(limited, omits_outcomes=True),
    }


def _create_source(stack: ExitStack, seed: int) -> str:
    source = stack.enter_context(open_temporary_study(get_http_client(), parameters=define_unit_cube(DIM)))
    points = np.random.default_rng(seed).random((SOURCE_TRIAL_COUNT, DIM))
    source.add_trials([{"x": x.tolist(), "value": _OBJECTIVES[0](x)} for x in points])
    return source.name


@dataclass
class _Durations:
    asks: list[float] = field(default_factory=list)
    tells: list[float] = field(default_factory=list)
    reports: list[float] = field(default_factory=list)


def _report_steps(study: Study, trial: Any, final_value: float, durations: _Durations) -> bool:
    """Report a learning curve up to its last step but one, and return whether the trial was pruned."""
    replies = list[Any]()

    def report_step(step: int) -> None:
        replies.append(study.report_value(trial, step, final_value + 1 / step - 1 / STEP_COUNT))

    for step in range(1, STEP_COUNT):
        durations.reports.append(measure_milliseconds(partial(report_step, step)))
        if replies[-1]["stop"]:
            return True
    return False


def _time_scenario(scenario: _Scenario, turn_count: int) -> _Durations:
    durations, trials = _Durations(), []
    names = [outcome["name"] for outcome in scenario.fields.get("outcomes", [{"name": "value"}])]
    with ExitStack() as stack:
        sources = [_create_source(stack, seed) for seed in range(SOURCE_COUNT) if scenario.has_sources]
        definition = {"parameters": define_unit_cube(DIM), "sources": sources} | scenario.fields
        study = stack.enter_context(open_temporary_study(get_http_client(), **definition))
        for turn in range(turn_count):
            durations.asks.append(measure_milliseconds(lambda: trials.extend(ask_trials(study))))
            x = np.nan_to_num(np.array(trials[-1]["x"], float), nan=0.5) / scenario.scales
            values = {name: objective(x) for name, objective in zip(names, _OBJECTIVES, strict=False)}
            if scenario.omits_outcomes and turn % 3:
                del values[names[turn % 3 - 1]]
            if "max_steps" not in definition or not _report_steps(study, trials[-1], values["value"], durations):
                durations.tells.append(measure_milliseconds(partial(study.tell, trials[-1], values=values)))
    return durations


def _measure_scenarios(turn_count: int) -> list[str]:
    scenarios = _define_scenarios()
    durations = {name: _time_scenario(scenario, turn_count) for name, scenario in scenarios.items()}
    plain, rows = durations["plain box"], []
    for name, scenario in scenarios.items():
        outcome_count = len(scenario.fields.get("outcomes", [])) or 1
        ratios = format_ratios(durations[name].asks, [outcome_count * ask for ask in plain.asks])
        rows.append([name, *format_durations(durations[name].asks), *ratios])
    report, tell = median(durations["`max_steps`"].reports), median(plain.tells)
    return [
        format_table(["study", "median", "mean", "slowest", "over the plain box, per outcome: median", "mean"], rows),
        f"The median report takes {report:.1f}, which is {report / tell:.1f} times the plain box's median tell.",
    ]


def _measure_table(row_count: int, dim: int) -> list[object]:
    points = np.random.default_rng(0).random((row_count, dim))
    table, header = np.column_stack([points, ((points - 0.3) ** 2).sum(1)]), [*(f"x[{i}]" for i in range(dim)), "value"]
    with (
        TemporaryDirectory() as directory,
        open_temporary_study(get_http_client(), parameters=define_unit_cube(dim)) as study,
    ):
        np.savetxt(path := Path(directory, "table.csv"), table, "%.6f", ",", header=",".join(header), comments="")
        actions: list[Callable[[], object]] = [
            partial(study.add_trials, path),
            study.csv,
            study.archive,
            study.ask,
            study.recommendation,
        ]
        return [row_count, dim, *(f"{measure_milliseconds(action):.0f}" for action in actions)]


def _measure_large_pool(candidate_count: int, dim: int, turn_count: int) -> list[object]:
    rng = np.random.default_rng(0)
    latent = rng.normal(size=(candidate_count, 20)).astype("f4")
    timer = TurnTimer[Any, float](lambda candidate: float(((latent[int(candidate)] - 0.5) ** 2).sum()))
    with (
        TemporaryDirectory() as directory,
        run_server(Path(directory), NO_DEADLINE) as server,
        Client(server.url) as client,
    ):
        np.save(path := Path(directory, "pool.npy"), latent @ rng.normal(size=(20, dim)).astype("f4"))
        study = client.create_study("pool", pool={"dim": dim})
        setup = [f"{measure_milliseconds(action):.0f}" for action in (partial(study.add_candidates, path), study.ask)]
        study.optimize(timer, turn_count)
        memory = [get_peak_megabytes(psutil.Process(server.process.pid)), max(map(get_peak_megabytes, server.workers))]
    return [candidate_count, dim, *setup, *format_durations(timer.milliseconds), *memory]


class _TimedPoolRun(PoolRun):
    """Continues after the pool's minimum is found, so that every optimizer has the same number of turns."""

    def __init__(self, vectors: functions.Array, values: functions.Array, budget: int) -> None:
        super().__init__(vectors, values, seed=0)
        self.budget, self.timer = budget, TurnTimer[int, float](lambda row: float(values[row]))

    def __call__(self, row: int) -> float:
        self.evaluated_rows.append(row)
        if len(self.evaluated_rows) >= self.budget:
            raise StopRun
        return self.timer(row)


def _measure_against_botorch(name: str, data_directory: Path, budget: int) -> list[str]:
    durations = []
    for search in (partial(grape.run_on_pool, client=get_http_client()), pool_peers.run_log_ei):
        complete_run(search, run := _TimedPoolRun(*load_pool(name, data_directory), budget))
        durations.append(run.timer.milliseconds[INITIAL_ROW_COUNT - 1 :])
    ours, theirs = durations
    return [name, *format_durations(ours)[:2], *format_durations(theirs)[:2], *format_ratios(theirs, ours)]


def write_report(options: Options) -> None:
    turn_count = options.select_size(100, 14)
    table_sizes = options.select_size([(10_000, 30), (100_000, 30), (2000, 1000)], [(300, 30)])
    pool_sizes = options.select_size([(5000, 768), (50_000, 768)], [(300, 64)])
    pool_names = options.select_size(["prompts-768", "arylation"], ["curved-150"])
    turn_header = ["turn median", "mean", "slowest"]
    write_page(
        "features",
        "Speed of each feature",
        options,
        "All times are in milliseconds.",
        f"## An ask with {DIM} parameters, over {turn_count} turns",
        *_measure_scenarios(turn_count),
        "## Large tables",
        format_table(
            ["rows", "parameters", "import", "CSV", "archive", "first ask", "recommendation"],
            [_measure_table(*size) for size in table_sizes],
        ),
        "## Large pools",
        format_table(
            ["candidates", "dim", "upload", "first ask", *turn_header, "server's peak, MB", "worker's"],
            [_measure_large_pool(*size, turn_count) for size in pool_sizes],
        ),
        "## A turn in a pool, beside BoTorch's LogEI in process",
        format_table(
            ["pool", *turn_header[:2], "BoTorch's median", "mean", "ratio of medians", "of means"],
            [_measure_against_botorch(name, options.data_directory, turn_count) for name in pool_names],
        ),
    )
