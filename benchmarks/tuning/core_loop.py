"""The ask/tell loop directly on the core, whose configuration the service does not expose."""

from collections.abc import Callable, Sequence

import numpy as np
import torch

import grape_core
from benchmarks.harness.experiment import Experiment
from benchmarks.problems.functions import Array
from benchmarks.problems.pools import BUDGET, PoolRun
from grape_core import Origin, SearchConfig, SearchSpace
from grape_core.space.embedding import SAMPLE_ROWS, Embedding
from service.domain.definition import Definition

_ORIGINS = {"start": Origin.EXTERNAL, "refine": Origin.LOCAL, "step": Origin.LOCAL, "explore": Origin.GLOBAL}


def run_core_loop(
    space: SearchSpace,
    evaluate: Callable[[Array], float],
    state: grape_core.SearchState,
    config: SearchConfig,
    budget: int,
    batch_size: int = 1,
    initial_points: Sequence[Array] = (),
) -> None:
    """Call `evaluate` on `initial_points` and then on proposed points, prefetched ones included, `budget` times."""
    x, values = torch.empty(budget, space.dim, dtype=torch.float64), torch.empty(budget, 1, dtype=torch.float64)
    origins, count = torch.empty(budget, dtype=torch.int8), 0
    batch = [(point, Origin.EXTERNAL) for point in initial_points]
    while True:
        for point, origin in batch:
            x[count], values[count], origins[count] = torch.tensor(point), evaluate(point), origin
            space, count = space.advance_to(point), count + 1
        if not (remaining := budget - count):
            return
        observations = grape_core.Observations.from_values(x[:count], values[:count], None, origins[:count])
        proposal = grape_core.propose_points(
            space,
            observations,
            x[:0],
            state,
            min(batch_size, remaining),
            max_prefetch_count=remaining - 1,
            config=config,
        )
        state, stages = proposal.state, proposal.stages + ["refine"] * len(proposal.prefetched_points)
        points = torch.cat([proposal.points, proposal.prefetched_points]).numpy()
        batch = [(point, _ORIGINS[stage]) for point, stage in zip(points, stages, strict=True)]


def _create_state(start: Array, seed: int, config: SearchConfig) -> grape_core.SearchState:
    return grape_core.create_initial_state(torch.tensor(start), grape_core.SearchOptions(seed), config)


def run_on_task(experiment: Experiment, config: SearchConfig) -> None:
    """Spend the budget of `experiment`, in the coordinates that the service would use."""
    task = experiment.task
    fields = {"name": "task", "parameters": task.parameters, "constraints": task.constraints}
    definition = Definition.model_validate(fields | task.study_fields)
    encoder = definition.space.encoder

    def evaluate(point: Array) -> float:
        return experiment.observe_value(definition.space.format_point(encoder.decode_points(point[None])[0])["params"])

    state = _create_state(encoder.encode_points(definition.start_x), experiment.seed, config)
    run_core_loop(encoder.search_space, evaluate, state, config, experiment.budget, experiment.batch_size)


def run_on_pool(run: PoolRun, config: SearchConfig) -> None:
    """Evaluate the initial rows of `run`, and then search its pool."""
    sample = run.vectors[np.random.default_rng(0).permutation(len(run.vectors)) < SAMPLE_ROWS]
    points = Embedding.fit_sample(sample, run.vectors.min(0), run.vectors.max(0)).transform_vectors(run.vectors)

    def evaluate(point: Array) -> float:
        rows = np.flatnonzero((points == point).all(1)).tolist()
        return run(next(row for row in rows if row not in run.evaluated_rows))

    pool, initial_points = grape_core.Pool.from_points(points), [*points[run.initial_rows]]
    run_core_loop(pool, evaluate, _create_state(pool.midpoint, run.seed, config), config, BUDGET, 1, initial_points)
