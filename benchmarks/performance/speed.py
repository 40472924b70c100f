"""The time and memory of a turn over HTTP, beside Optuna's GP sampler and Ax in process."""

import platform
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import batched
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import psutil

from benchmarks.harness.experiment import Experiment
from benchmarks.harness.options import Options
from benchmarks.harness.run import Run, complete_run
from benchmarks.harness.service import NO_DEADLINE, ask_trials, define_unit_cube, get_http_client
from benchmarks.harness.timing import TurnTimer, format_durations, format_ratios, measure_milliseconds
from benchmarks.optimizers import grape
from benchmarks.optimizers.ax_client import run_ax
from benchmarks.optimizers.optuna_samplers import run_sampler_on_cube
from benchmarks.problems import functions
from benchmarks.problems.labs import define_floats
from benchmarks.problems.synthetic import PROBLEMS
from benchmarks.real.task import Params, Task
from benchmarks.reporting.pages import format_table, write_page
from benchmarks.server import get_peak_megabytes, run_server
from grape_client import Client

COMPARED_PROBLEMS = ("hartmann-6", "powers-30")
OTHER_PROBLEMS = ("rosenbrock-20", "ackley-50", "cheetah-102")
LONG_STUDY_SIZES = ((30, 1000), (30, 10_000), (1000, 2000), (4096, 500))  # dimensions, trials


def _time_cube_turns(search: Callable[[Run], None], problem: str, max_budget: int) -> list[float]:
    run = PROBLEMS[problem].create_run(0)
    timer = TurnTimer(run.objective)
    complete_run(search, replace(run, objective=timer, budget=min(run.budget, max_budget)))
    return timer.milliseconds


def _measure_against_optuna(problem: str, max_budget: int) -> list[str]:
    ours = _time_cube_turns(partial(grape.run_on_cube, client=get_http_client()), problem, max_budget)
    if problem not in COMPARED_PROBLEMS:
        return [problem, *format_durations(ours), "", "", "", ""]
    theirs = _time_cube_turns(partial(run_sampler_on_cube, sampler_name="GPSampler"), problem, max_budget)
    return [problem, *format_durations(ours), *format_durations(theirs)[:2], *format_ratios(theirs, ours)]


def _time_task_turns(search: Callable[[Experiment], None], problem: str, budget: int) -> list[float]:
    run = PROBLEMS[problem].create_run(0)
    parameters = define_floats(run.dim)

    def evaluate(params: Params) -> float:
        return run.objective(np.array([params[parameter["name"]] for parameter in parameters]))

    timer = TurnTimer(evaluate)
    search(Experiment(Task(parameters, timer), 0, budget))
    return timer.milliseconds


def _measure_against_ax(problem: str, budget: int) -> list[str]:
    ours = _time_task_turns(partial(grape.run_on_task, client=get_http_client()), problem, budget)
    theirs = _time_task_turns(run_ax, problem, budget)
    return [problem, *format_durations(ours), *format_durations(theirs)[:2], *format_ratios(theirs, ours)]


def _measure_long_study(dim: int, trial_count: int, turn_count: int) -> list[object]:
    """Earlier results are imported. The timed asks include the first, which reads and fits them."""
    objective, points = functions.create_levy(dim, 0), np.random.default_rng(0).uniform(0.3, 0.7, (trial_count, dim))
    with (
        TemporaryDirectory() as directory,
        run_server(Path(directory), NO_DEADLINE) as server,
        Client(server.url) as client,
    ):
        study = client.create_study("long", parameters=define_unit_cube(dim), start=[0.5] * dim)
        for batch in batched(points, 200, strict=False):
            study.add_trials([{"x": x.tolist(), "value": objective(x)} for x in batch])
        trials, asks, tells = [], [], []
        for _ in range(turn_count):
            asks.append(measure_milliseconds(lambda: trials.extend(ask_trials(study))))
            tells.append(measure_milliseconds(partial(study.tell, trials[-1], objective(np.array(trials[-1]["x"])))))
        memory = max(map(get_peak_megabytes, server.workers))
    return [dim, trial_count, *format_durations(asks), f"{median(tells):.1f}", memory]


def write_report(options: Options) -> None:
    max_budget, ax_budget = options.select_size((300, 20), (15, 7))
    problems = options.select_size(COMPARED_PROBLEMS + OTHER_PROBLEMS, COMPARED_PROBLEMS[:1])
    long_sizes, turn_count = options.select_size((LONG_STUDY_SIZES, 100), (((30, 200),), 5))
    ours, ratios = ["problem", "median", "mean", "slowest"], ["ratio of medians", "of means"]
    write_page(
        "speed",
        "Speed",
        options,
        f"Milliseconds, on {psutil.cpu_count()} cores ({platform.machine()}), Python {platform.python_version()}.",
        "## An ask plus a tell, over a whole run",
        format_table(
            [*ours, "Optuna GP's median", "mean", *ratios],
            [_measure_against_optuna(problem, max_budget) for problem in problems],
        ),
        f"## The same beside Ax, over {ax_budget} evaluations",
        format_table(
            [*ours, "Ax's median", "mean", *ratios],
            [_measure_against_ax(problem, ax_budget) for problem in problems if problem in COMPARED_PROBLEMS],
        ),
        "## Long studies",
        format_table(
            ["dimensions", "trials", "ask median", "mean", "slowest", "tell median", "worker's peak, MB"],
            [_measure_long_study(*size, turn_count) for size in long_sizes],
        ),
    )
