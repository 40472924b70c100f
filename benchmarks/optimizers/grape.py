"""GRAPE, through its service and with its defaults, for each kind of run."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benchmarks.harness.experiment import Experiment
from benchmarks.harness.run import Run
from benchmarks.harness.service import ask_trials, define_unit_cube, get_local_client, open_temporary_study
from benchmarks.problems import drift, pools
from benchmarks.problems.labs import LabRun
from benchmarks.problems.learning_curves import EpochRun
from benchmarks.problems.missing import sample_is_measured
from benchmarks.problems.pools import PoolRun
from benchmarks.real.yahpo import EPOCH_COUNT
from grape_client import Client, Study


def _open_study(client: Client | None = None, /, **definition: Any) -> AbstractContextManager[Study]:
    return open_temporary_study(client or get_local_client(), **definition)


def run_on_task(experiment: Experiment, client: Client | None = None, **study_fields: Any) -> None:
    """Spend the budget of `experiment`. The study is given that budget, and `study_fields`."""
    task = experiment.task
    definition = {"parameters": task.parameters, "constraints": task.constraints} | task.study_fields | study_fields
    with _open_study(client, seed=experiment.seed, budget=experiment.budget, **definition) as study:
        while count := experiment.next_batch_size:
            for trial in ask_trials(study, count):
                study.tell(trial, values={"value": experiment.observe_value(trial["params"])})


def run_on_cube(run: Run, batch_size: int = 1, client: Client | None = None) -> None:
    """Run on the unit cube, asking for `batch_size` points at a time. A run that ends at a goal has no `budget`."""
    fields = {"seed": run.seed, "start": run.start.tolist(), "budget": run.budget if np.isinf(run.goal) else None}
    with _open_study(client, parameters=define_unit_cube(run.dim), **fields) as study:
        while True:
            for trial in ask_trials(study, batch_size):
                study.tell(trial, run(np.array(trial["x"])))


def run_on_drift(run: drift.DriftRun, *, models_drift: bool) -> None:
    """Track a moving optimum, with the study's `drift` field set to `models_drift`."""
    parameters = define_unit_cube(len(run.start))
    with _open_study(parameters=parameters, seed=run.seed, start=run.start.tolist(), drift=models_drift) as study:
        for _ in range(drift.BUDGET):
            (trial,) = ask_trials(study)
            study.tell(trial, run(np.array(trial["x"])))


def run_on_pool(run: PoolRun, client: Client | None = None) -> None:
    """Upload the pool, tell its initial rows, and then ask for one candidate at a time."""
    budget = pools.BUDGET - pools.INITIAL_ROW_COUNT
    with _open_study(client, pool={"dim": run.vectors.shape[1]}, seed=run.seed, budget=budget) as study:
        with TemporaryDirectory() as directory:
            np.save(path := Path(directory, "pool.npy"), run.vectors)
            study.add_candidates(path)
        for row in run.initial_rows:
            study.tell(candidate=str(row), value=run(row))
        while True:
            (trial,) = ask_trials(study)
            study.tell(trial, run(int(trial["candidate"])))


def run_on_lab(run: LabRun, select_values: Callable[[dict[str, float]], dict[str, float]] | None = None) -> None:
    """Run on a lab problem. `select_values` filters each trial's outcomes; a trial left with none is abandoned."""
    outcomes: list[dict[str, Any]] = [{"name": f"f{i}", "direction": "minimize"} for i in range(run.objective_count)]
    outcomes += [{"name": f"c{i}", "max": 0} for i in range(run.limit_count)]
    space = {"parameters": run.parameters, "constraints": run.constraints, "start": run.start.tolist()}
    budget = None if select_values else run.budget  # abandoned trials would not count towards it
    with _open_study(seed=run.seed, budget=budget, outcomes=outcomes, **space) as study:
        while True:
            (trial,) = ask_trials(study)
            readings = zip(outcomes, run(np.array(trial["x"])).tolist(), strict=True)
            if values := (select_values or dict)({outcome["name"]: value for outcome, value in readings}):
                study.tell(trial, values=values)
            else:
                study.tell(trial, status="abandoned")


def run_with_missing_outcomes(run: LabRun, *, drops_incomplete_rows: bool) -> None:
    """Run on a lab problem whose outcomes go missing at random."""

    def select_values(values: dict[str, float]) -> dict[str, float]:
        is_measured = dict(zip(values, sample_is_measured(run), strict=True))
        if drops_incomplete_rows and not all(is_measured.values()):
            return {}
        return {name: value for name, value in values.items() if is_measured[name]}

    run_on_lab(run, select_values)


def run_on_learning_curves(run: EpochRun, *, stops_early: bool) -> None:
    """Train networks until the epochs are spent. With `stops_early`, report every epoch and obey the reply."""
    fields = {"max_steps": EPOCH_COUNT} if stops_early else {}
    with _open_study(parameters=run.parameters, seed=run.seed, **fields) as study:
        while True:
            (trial,) = ask_trials(study)
            for epoch, value in run.train_network(trial["params"]):
                if epoch == EPOCH_COUNT:
                    study.tell(trial, value)
                elif stops_early and study.report_value(trial, epoch, value)["stop"]:
                    break
