"""Whether the intervals, importances and stop advice are true, and how long the answers take."""

import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import optuna
from tqdm import tqdm

from benchmarks.harness.options import Options
from benchmarks.harness.service import ask_trials, define_unit_cube, get_local_client, open_temporary_study
from benchmarks.problems.functions import create_quadratic
from benchmarks.quality.coverage_runs import Checkpoint, CoverageRun, KnownTask, run_limited_study, run_study
from benchmarks.reporting.pages import format_table, write_page

# Four of each family. The tasks that are held out of the search's tuning were held out of the answers' too.
TASK_NAMES = (
    *("buchwald_e", "lnp3", "buchwald_b", "arylation"),
    *("colors_n9", "oer_plate_3496", "suzuki_iii", "snar"),
    *("lcbench-34539", "lcbench-167149", "lcbench-167185", "lcbench-189354"),
    *("hpolib-slice", "nasbench-imagenet", "hpolib-parkinsons", "nasbench-cifar10"),
)
NOISE_FRACTIONS = (0.0, 0.02, 0.1)  # of a task's range
LIMITED_TASK_NAMES = ("colors_n9", "suzuki_iii", "snar", "lcbench-34539")
PROBABILITY_BINS = (0, 0.1, 0.3, 0.7, 0.9, 1.01)
SLOPE_CASES = ((3, 40, 0.2), (10, 80, 0.05), (30, 150, 0.1), (30, 300, 0.0))  # dimensions, trials, noise
TIMED_SIZES = ((200, 10), (10_000, 30))


def _format_rate(outcomes: Iterable[float]) -> str:
    values = list(outcomes)
    return f"{np.mean(values):.0%}" if values else "-"


def _format_count(outcomes: Sequence[bool]) -> str:
    return f"{sum(outcomes)} of {len(outcomes)}"


def _summarize_runs(label: str, runs: list[CoverageRun]) -> list[str]:
    pairs = [(run, point) for run in runs for point in run.checkpoints]
    noisy = [(run.noise_sd, point, point.interval) for run, point in pairs if run.noise_sd and point.interval]
    coverages = {
        is_noisy: [
            point.prediction_coverage
            for run, point in pairs
            if bool(run.noise_sd) == is_noisy and point.prediction_coverage is not None
        ]
        for is_noisy in (False, True)
    }
    return [
        label,
        _format_rate(point.is_raw_best for run, point in pairs if not run.noise_sd),
        _format_rate(coverages[False]),
        _format_rate(coverages[True]),
        _format_rate(low <= point.true_value <= high for _, point, (low, high) in noisy),
        f"{np.median([(high - low) / sd for sd, _, (low, high) in noisy]):.1f}",
        f"{np.mean([abs(point.mean - point.true_value) / sd for sd, point, _ in noisy]):.2f}",
        f"{np.mean([abs(point.raw_reading - point.raw_true_value) / sd for sd, point, _ in noisy]):.2f}",
        f"{np.mean([(point.raw_true_value - point.true_value) / sd for sd, point, _ in noisy]):+.2f}",
    ]


def _format_intervals(families: dict[str, list[CoverageRun]]) -> str:
    header = [
        *("family", "no noise: best trial and its reading", "no noise: predictions covered", "predictions covered"),
        *("recommendation covered", "median width", "error of the mean", "error of the best reading"),
        "true gain over the best reading's point",
    ]
    return format_table(header, [_summarize_runs(label, runs) for label, runs in families.items()])


def _format_importances(families: dict[str, list[CoverageRun]]) -> str:
    errors = {
        label: [run.importance_errors for run in runs if run.importance_errors] for label, runs in families.items()
    }
    rows = [[label, len(each), *(f"{mean:.2f}" for mean in np.mean(each, 0))] for label, each in errors.items() if each]
    return format_table(["family", "runs", "GRAPE", "fANOVA", "PED-ANOVA"], rows)


def _summarize_stops(label: str, runs: list[CoverageRun]) -> list[str]:
    wrong, timely, bounded = list[bool](), list[bool](), list[bool]()
    for run in runs:
        optimum = min(other.lowest_value for other in runs if other.task is run.task)
        tolerance = max(run.noise_sd, 0.01 * (run.task.values.max() - optimum))
        reached = [point.trial_count for point in run.checkpoints if point.true_value - optimum <= tolerance]
        stops: list[Checkpoint] = [point for point in run.checkpoints if point.stop_recommended]
        wrong.append(bool(stops) and stops[0].true_value - optimum > tolerance)
        if reached and 2 * reached[0] <= run.checkpoints[-1].trial_count:
            # The checkpoints are rounded, so twice a count can fall just short of the second next one.
            timely.append(bool(stops) and stops[0].trial_count <= 2.25 * reached[0])
        bounded += [p.true_value - optimum <= p.regret_bound for p in run.checkpoints if p.regret_bound is not None]
    stopped = [any(point.stop_recommended for point in run.checkpoints) for run in runs]
    return [label, _format_count(stopped), _format_count(wrong), _format_count(timely), _format_rate(bounded)]


def _format_stops(families: dict[str, list[CoverageRun]]) -> str:
    header = ["family", "advised to stop", "wrongly", "within twice the trials needed", "`regret_bound` held"]
    return format_table(header, [_summarize_stops(label, runs) for label, runs in families.items()])


def _measure_limits(tasks: list[KnownTask], seed_count: int) -> str:
    results = [each for task in tasks for seed in range(seed_count) for each in run_limited_study(task, seed, (20, 40))]
    predictions, rows = np.vstack([table for _, table in results]), []
    for low, high in pairwise(PROBABILITY_BINS):
        probabilities, outcomes = predictions[(low <= predictions[:, 0]) & (predictions[:, 0] < high)].T
        rows.append(
            [f"{low:g} to {min(high, 1):g}", len(outcomes), _format_rate(probabilities), _format_rate(outcomes)]
        )
    table = format_table(["`feasible_probability`", "points", "its mean", "truly feasible"], rows)
    return f"{_format_count([is_met for is_met, _ in results])} recommendations truly met the limit.\n\n{table}"


def _run_quadratic(dim: int, trial_count: int, noise_fraction: float, seed: int) -> tuple[bool, float]:
    """Return whether the recommendation's interval holds the truth, and the share of slopes whose intervals do."""
    objective, rng = create_quadratic(dim, seed), np.random.default_rng(seed)
    start = rng.uniform(0.25, 0.75, dim)
    definition = {"parameters": define_unit_cube(dim), "seed": seed, "start": start.tolist()}
    with open_temporary_study(get_local_client(), **definition) as study:
        for _ in range(trial_count):
            (trial,) = ask_trials(study)
            study.tell(trial, objective(np.array(trial["x"])) + rng.normal(0, noise_fraction * objective(start)))
        replies: Any = study.recommendation(), study.gradient()["parameters"]
    best, x = replies[0], np.array(replies[0]["x"])
    slopes = [(objective(x + step) - objective(x - step)) / 2e-4 for step in 1e-4 * np.eye(dim)]
    is_covered = [each["low"] <= slope <= each["high"] for each, slope in zip(replies[1], slopes, strict=True)]
    return best["low"] <= objective(x) <= best["high"], float(np.mean(is_covered))


def _measure_slopes(cases: Sequence[tuple[int, int, float]], seed_count: int) -> str:
    rows = []
    for case in cases:
        values, slopes = zip(*(_run_quadratic(*case, seed) for seed in range(seed_count)), strict=True)
        rows.append([*case, _format_count(values), _format_rate(slopes)])
    header = ["dimensions", "trials", "noise over the first value", "recommendation covered", "slopes covered"]
    return format_table(header, rows)


def _measure_cpu_seconds(action: Callable[[], object]) -> float:
    start = time.process_time()
    action()
    return time.process_time() - start


def _measure_times(sizes: Sequence[tuple[int, int]]) -> str:
    rows, rng = [], np.random.default_rng(0)
    for trial_count, dim in sizes:
        objective, x = create_quadratic(dim, 0), rng.random((trial_count + 2, dim))
        values = np.array([*map(objective, x)])
        values += 0.1 * values.std() * rng.normal(size=len(x))
        with open_temporary_study(get_local_client(), parameters=define_unit_cube(dim)) as study:
            study.add_trials(x[2:], values[2:])
            seconds = []
            readers: list[Callable[[], object]] = [study.recommendation, study.get_effects]
            for index, read_answer in enumerate(readers):
                study.tell(x=x[index].tolist(), value=values[index])
                seconds += [_measure_cpu_seconds(read_answer) for _ in range(2)]
        rows.append([f"{trial_count:,}", dim, *(f"{each:.3f}" for each in seconds)])
    return format_table(["trials", "parameters", "recommendation", "again", "effects", "again"], rows)


def write_report(options: Options) -> None:
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    select = options.select_size
    tasks = [KnownTask(name, options.data_directory) for name in select(TASK_NAMES, ("snar",))]
    run_task = partial(run_study, max_trial_count=select(150, 48))
    cases = [(task, fraction) for task in tasks for fraction in NOISE_FRACTIONS]
    runs = [run_task(task, fraction, seed) for seed, (task, fraction) in enumerate(tqdm(cases, unit="run"))]
    families = {task.family: [run for run in runs if run.task.family == task.family] for task in tasks} | {"all": runs}
    write_page(
        "coverage",
        "The truth of the answers",
        options,
        "## Intervals and the recommendation",
        "Columns are for noisy runs unless they say otherwise. Widths, errors and gains are in noise sd.",
        _format_intervals(families),
        "## Importances",
        "The mean L1 distance from the total Sobol indices, from 0 to 2. Mixtures are left out, and so are tasks with "
        "an unordered choice of more than 8 values, on which fANOVA takes minutes.",
        _format_importances(families),
        "## Stop advice",
        _format_stops(families),
        "## A noisy limit",
        _measure_limits([task for task in tasks if task.name in LIMITED_TASK_NAMES], select(10, 1)),
        "## Slopes",
        _measure_slopes(select(SLOPE_CASES, SLOPE_CASES[:1]), select(2, 1)),
        "## Time",
        "CPU seconds in process, after a new result and again without one.",
        _measure_times(select(TIMED_SIZES, TIMED_SIZES[:1])),
    )
