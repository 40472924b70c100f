"""A benchmark that counts evaluations, and the recording of its missing runs."""

import warnings
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

from threadpoolctl import threadpool_limits
from tqdm import tqdm
lazy import torch

from benchmarks.harness.records import RECORDS_DIRECTORY, Curve, RecordStore, compute_core_digest

GRAPE = "grape"  # its variants are named "grape-..."


@dataclass(frozen=True)
class OptimizerSpec[R]:
    """An optimizer's entry in a suite: `search` spends the budget of a run. `tasks` is None if it enters all tasks."""

    search: Callable[[R], None]
    seed_count: int
    tasks: Collection[str] | None = None


class Job(NamedTuple):
    seed: int
    task: str
    optimizer: str


@dataclass(frozen=True)
class Suite[R]:
    """The `SUITE` of the module `benchmarks.quality.<name>`.

    `run_task` takes an optimizer's `search`, a task's name, a seed and the data directory.
    """

    name: str
    tasks: Collection[str]
    optimizers: Mapping[str, OptimizerSpec[R]]
    run_task: Callable[[Callable[[R], None], str, int, Path], Curve]
    records_directory: Path = RECORDS_DIRECTORY

    @property
    def store(self) -> RecordStore:
        return RecordStore(self.records_directory / self.name)

    def list_stale_optimizers(self) -> list[str]:
        """Return GRAPE and those of its variants whose records come from another version of `grape_core`."""
        return [name for name in self.optimizers if name.startswith(GRAPE) and self.store.is_stale(name)]

    def list_missing_jobs(self, optimizers: Collection[str], tasks: Collection[str], seeds: int | None) -> list[Job]:
        """Return the runs without a record, ordered by seed so that an interruption leaves a whole comparison.

        `seeds` replaces each optimizer's own `seed_count`.
        """
        jobs = []
        for name in optimizers:
            spec, recorded = self.optimizers[name], self.store.load_runs(name)
            jobs += [
                Job(seed, task, name)
                for task in tasks
                for seed in range(seeds or spec.seed_count)
                if (spec.tasks is None or task in spec.tasks) and (task, seed) not in recorded
            ]
        return sorted(jobs)

    def run_job(self, job: Job, data_directory: Path) -> Curve:
        """Run one optimizer on one task and seed."""
        return self.run_task(self.optimizers[job.optimizer].search, job.task, job.seed, data_directory)


def configure_process() -> None:
    """Give every optimizer one thread, and silence the warnings that peers emit at each difficult fit."""
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    threadpool_limits(1)


def _run_job_by_name(suite_name: str, data_directory: Path, job: Job) -> Curve:
    curve: Curve = import_module(f"benchmarks.quality.{suite_name}").SUITE.run_job(job, data_directory)
    return curve


def _run_jobs[R](suite: Suite[R], jobs: Sequence[Job], data_directory: Path, process_count: int) -> Iterator[Curve]:
    if process_count == 1:
        yield from (suite.run_job(job, data_directory) for job in jobs)
        return
    with ProcessPoolExecutor(process_count, get_context("spawn"), configure_process) as executor:
        yield from executor.map(partial(_run_job_by_name, suite.name, data_directory), jobs)


def record_runs[R](
    suite: Suite[R],
    optimizers: Collection[str],
    tasks: Collection[str],
    data_directory: Path,
    seeds: int | None = None,
    process_count: int = 1,
) -> None:
    """Run and record the missing runs of `optimizers` on `tasks`. Their stale records are deleted first."""
    digest = compute_core_digest()
    for name in set(optimizers) & set(suite.list_stale_optimizers()):
        suite.store.delete_runs(name)
    jobs = suite.list_missing_jobs(optimizers, tasks, seeds)
    curves = _run_jobs(suite, jobs, data_directory, process_count)
    for job, curve in zip(jobs, tqdm(curves, suite.name, len(jobs), unit="run"), strict=True):
        suite.store.save_run(
            job.optimizer, job.task, job.seed, curve, digest if job.optimizer.startswith(GRAPE) else None
        )
