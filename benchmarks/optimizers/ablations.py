"""GRAPE's core with one part disabled. The service has no such switches, so these runs call the core directly."""

from dataclasses import replace

import torch

import grape_core
from benchmarks.harness.run import Run
from benchmarks.tuning.core_loop import run_core_loop
from grape_core.config import DEFAULT_CONFIG


def run_with_config(run: Run, config: grape_core.SearchConfig) -> None:
    """Run the search with `config`, using its prefetched probes as the service does."""
    space = grape_core.Box.create_unit_cube(run.dim)
    state = grape_core.create_initial_state(torch.tensor(run.start), grape_core.SearchOptions(run.seed), config)
    run_core_loop(space, run, state, config, run.budget)


def run_with_random_probes(run: Run) -> None:
    """Probe at random, instead of by the information about the gradient."""
    run_with_config(run, replace(DEFAULT_CONFIG, probe=replace(DEFAULT_CONFIG.probe, use_gradient_information=False)))


def run_with_steepest_descent(run: Run) -> None:
    """Step along the mean gradient, instead of the progress-aware direction."""
    run_with_config(run, replace(DEFAULT_CONFIG, step=replace(DEFAULT_CONFIG.step, use_progress_direction=False)))
