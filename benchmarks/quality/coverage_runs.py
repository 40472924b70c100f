"""Studies of real tasks whose answers are read at checkpoints and compared with the known truth."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.importance import FanovaImportanceEvaluator, PedAnovaImportanceEvaluator

from benchmarks.harness.service import ask_trials, get_local_client, open_temporary_study
from benchmarks.real import TASKS, create_task
from benchmarks.real.task import Json, Params
from grape_client import Study
from grape_core.space import Array
from service.domain.definition import Definition

CHECKPOINTS = (8, 12, 17, 24, 34, 48, 68, 100, 150)  # each is about sqrt(2) times the last
MAX_TRIAL_COUNTS = {"grid": 48, "emulated": 68, "table": 100, "lcbench": 150}
SAMPLE_COUNT = 1024  # random points that define a task's range
SOBOL_SAMPLE_COUNT = 4096
PREDICTION_COUNT = 50
IMPORTANCE_TRIAL_COUNT = 48
MAX_COMPARED_VALUE_COUNT = 8  # of an unordered choice: fANOVA's time is exponential in it
LIMIT_NOISE = 0.05  # of the limited outcome's range
LIMIT_QUANTILE = 0.85


class KnownTask:
    """The real task `name`, with a uniform sample of its space."""

    def __init__(self, name: str, data_directory: Path) -> None:
        self.name, self.family, self.task = name, TASKS[name].family, create_task(name, 0, data_directory)
        self.definition = {"parameters": self.task.parameters, "constraints": self.task.constraints}
        self._space = Definition.model_validate({"name": "task"} | self.definition).space
        self.sample = self._sample_rows(SAMPLE_COUNT)
        self.values = self.evaluate_rows(self.sample)
        self.value_range = float(np.ptp(self.values))
        value_counts = [len(each["values"]) for each in self.task.parameters if each.get("ordered") is False]
        self.can_compare_importances = not self.task.constraints and max([0, *value_counts]) <= MAX_COMPARED_VALUE_COUNT

    def _sample_rows(self, count: int) -> Array:
        encoder = self._space.encoder
        return encoder.decode_points(encoder.search_space.sample_points(count, np.random.default_rng(0)))

    def evaluate_rows(self, x: Array) -> Array:
        """Return the true values of the rows of `x`."""
        return np.array([self.task.evaluate(self._space.format_point(row)["params"]) for row in x])

    @cached_property
    def sobol_indices(self) -> Array:
        """The normalized total indices of the true function. Constraints are not supported."""
        is_finite = all("values" in parameter for parameter in self.task.parameters)
        variances = self._compute_total_variances() if is_finite else self._estimate_total_variances()
        return np.asarray(variances / variances.sum())

    def _compute_total_variances(self) -> Array:
        """Enumerate the space. A few diverged runs dominate a table's variance, and a sample misrepresents them."""
        choices = {parameter["name"]: parameter["values"] for parameter in self.task.parameters}
        values = [self.task.evaluate(dict(zip(choices, row, strict=True))) for row in product(*choices.values())]
        table = np.reshape(values, [*map(len, choices.values())])
        return np.array([table.var(axis).mean() for axis in range(table.ndim)])

    def _estimate_total_variances(self) -> Array:
        """Use Jansen's estimator."""
        sample = self._sample_rows(SOBOL_SAMPLE_COUNT)
        values, others = self.evaluate_rows(sample), np.roll(sample, 1, axis=0)
        changed = [self.evaluate_rows(np.where(mask, others, sample)) for mask in np.eye(sample.shape[1], dtype=bool)]
        return np.asarray(np.square(changed - values).mean(1) / 2)


@dataclass(frozen=True)
class Checkpoint:
    """The answers after `trial_count` trials. `true_value` is the recommendation's; "raw" is the best reading."""

    trial_count: int
    true_value: float
    mean: float
    interval: tuple[float, float] | None
    is_raw_best: bool
    raw_reading: float
    raw_true_value: float
    prediction_coverage: float | None
    stop_recommended: bool
    regret_bound: float | None


@dataclass(frozen=True)
class CoverageRun:
    """`importance_errors` has the L1 distances from the Sobol indices of GRAPE, fANOVA and PED-ANOVA, if measured."""

    task: KnownTask
    noise_sd: float
    lowest_value: float
    checkpoints: list[Checkpoint]
    importance_errors: list[float]


def _read_checkpoint(study: Study, task: KnownTask, true_values: list[float], readings: list[float]) -> Checkpoint:
    reply: Any = study.recommendation()
    start, raw = len(readings), int(np.argmin(readings))
    predictions: Any = study.predict_outcomes(task.sample[start : start + PREDICTION_COUNT])
    has_intervals, pairs = reply["low"] is not None, zip(predictions, task.values[start:], strict=False)
    return Checkpoint(
        trial_count=len(readings),
        true_value=true_values[reply["trial"]],
        mean=reply["mean"],
        interval=(reply["low"], reply["high"]) if has_intervals else None,
        is_raw_best=readings[reply["trial"]] == reply["mean"] == readings[raw],
        raw_reading=readings[raw],
        raw_true_value=true_values[raw],
        prediction_coverage=float(np.mean([p["low"] <= v <= p["high"] for p, v in pairs])) if has_intervals else None,
        stop_recommended=reply["stop"]["recommended"],
        regret_bound=reply["stop"]["regret_bound"],
    )


def _create_distribution(parameter: Json) -> BaseDistribution:
    """Return the distribution of the parameter's entry in `x`, where a choice is its index."""
    if "values" in parameter:
        count = len(parameter["values"])
        return IntDistribution(0, count - 1) if parameter["ordered"] else CategoricalDistribution(range(count))
    kind = IntDistribution if parameter.get("type") == "int" else FloatDistribution
    return kind(parameter["low"], parameter["high"], log=parameter.get("log", False))


def _compute_importance_errors(study: Study, task: KnownTask) -> list[float]:
    distributions = {parameter["name"]: _create_distribution(parameter) for parameter in task.task.parameters}
    peer = optuna.create_study()
    for trial in study.trials():
        params = dict(zip(distributions, trial["x"] or [], strict=True))
        peer.add_trial(optuna.trial.create_trial(params=params, distributions=distributions, value=trial["value"]))
    importances = [{each["name"]: each["importance"] for each in study.get_effects()["parameters"]}] + [
        optuna.importance.get_param_importances(peer, evaluator=evaluator)
        for evaluator in (FanovaImportanceEvaluator(seed=0), PedAnovaImportanceEvaluator())
    ]
    estimates = np.array([[each.get(name, 0) for name in distributions] for each in importances])
    return [*map(float, np.abs(estimates - task.sobol_indices).sum(1))]


def run_study(task: KnownTask, noise_fraction: float, seed: int, max_trial_count: int) -> CoverageRun:
    """Search `task`, with Gaussian noise of `noise_fraction` of its range, and read the answers at each checkpoint."""
    rng, noise_sd = np.random.default_rng(seed), noise_fraction * task.value_range
    true_values, readings, checkpoints, errors = list[float](), list[float](), list[Checkpoint](), list[float]()
    with open_temporary_study(get_local_client(), seed=seed, **task.definition) as study:
        while len(readings) < min(MAX_TRIAL_COUNTS[task.family], max_trial_count):
            (trial,) = ask_trials(study)
            true_values.append(task.task.evaluate(trial["params"]))
            readings.append(true_values[-1] + noise_sd * rng.normal())
            study.tell(trial, readings[-1])
            if len(readings) in CHECKPOINTS:
                checkpoints.append(_read_checkpoint(study, task, true_values, readings))
            if len(readings) == IMPORTANCE_TRIAL_COUNT and task.can_compare_importances:
                errors = _compute_importance_errors(study, task)
    return CoverageRun(task, noise_sd, min(*true_values, task.values.min()), checkpoints, errors)


def run_limited_study(task: KnownTask, seed: int, trial_counts: tuple[int, ...]) -> Iterator[tuple[bool, Array]]:
    """Search `task` under a noisy limit that cuts off its best values.

    Yields:
        After each of `trial_counts` trials: whether the recommendation truly meets the limit, and rows of the
        `feasible_probability` of each trial's point and whether it truly does.
    """
    rng, threshold = np.random.default_rng(seed), float(np.quantile(task.values, 1 - LIMIT_QUANTILE))
    outcomes = [{"name": "value", "direction": "minimize"}, {"name": "excess", "max": 0}]
    points, is_feasible = list[Params](), list[bool]()
    with open_temporary_study(get_local_client(), seed=seed, outcomes=outcomes, **task.definition) as study:
        while len(points) < max(trial_counts):
            (trial,) = ask_trials(study)
            value, noise = task.task.evaluate(trial["params"]), LIMIT_NOISE * task.value_range * rng.normal(size=2)
            study.tell(trial, values={"value": value + noise[0], "excess": threshold - value + noise[1]})
            points.append(trial["params"])
            is_feasible.append(value >= threshold)
            if len(points) in trial_counts:
                number = study.recommendation()["trial"]
                probabilities = [each["feasible_probability"] for each in study.predict_outcomes(points)]
                yield number is not None and is_feasible[number], np.array([probabilities, is_feasible], float).T
