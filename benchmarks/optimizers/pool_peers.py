"""Peers on pools. Each sees the non-constant columns, scaled to the unit cube."""

import numpy as np
import torch
from botorch.acquisition import LogExpectedImprovement
from botorch.sampling.pathwise import draw_matheron_paths
from torch import Tensor

from benchmarks.optimizers import baselines
from benchmarks.optimizers.botorch_peers import ModelBuilder, create_turbo_model
from benchmarks.problems.pools import PoolRun

INITIAL_REGION_SIZE = 100  # TuRBO's, in candidates


class _History:
    """The evaluations so far, beginning with the run's initial rows."""

    def __init__(self, run: PoolRun) -> None:
        torch.manual_seed(run.seed)
        spans = np.ptp(run.vectors, axis=0)
        self.run, self.points = run, torch.tensor((run.vectors - run.vectors.min(0))[:, spans > 0] / spans[spans > 0])
        self.values = [run(row) for row in run.initial_rows]

    def evaluate_row(self, row: Tensor) -> float:
        self.values.append(self.run(int(row)))
        return self.values[-1]

    @property
    def training_data(self) -> tuple[Tensor, Tensor]:
        """The values are negated for BoTorch, which maximizes."""
        return self.points[self.run.evaluated_rows], -self.points.new_tensor(self.values)[:, None]

    @property
    def best_point(self) -> Tensor:
        return self.points[self.run.evaluated_rows[int(np.argmin(self.values))]]

    def find_nearest_rows(self, point: Tensor, count: int, scales: Tensor | float = 1) -> Tensor:
        """Return the `count` unevaluated rows that are nearest to `point`."""
        distances = ((self.points - point) / scales).square().sum(1)
        distances[self.run.evaluated_rows] = torch.inf
        return distances.topk(min(count, len(self.points) - len(self.values)), largest=False).indices


def run_random_search(run: PoolRun) -> None:
    """Evaluate the rows in random order."""
    permutation = np.random.default_rng([run.seed, 1]).permutation(len(run.values)).tolist()
    for row in dict.fromkeys(run.initial_rows + permutation):
        run(row)


class _MomentLogEI(LogExpectedImprovement):  # type: ignore[misc]  # BoTorch has no type hints
    def evaluate_moments(self, mean: Tensor, variance: Tensor) -> Tensor:
        self._mean_and_sigma = lambda _: (mean, variance.clamp(min=1e-12).sqrt())
        scores: Tensor = self(mean[:, None])
        return scores


def run_log_ei(run: PoolRun) -> None:
    """Run BoTorch's default GP with LogEI over all candidates."""
    history, build_model = _History(run), ModelBuilder()
    while True:
        x, y = history.training_data
        model = build_model(x, y)
        with torch.no_grad():
            # Marginals of one joint posterior: a batch of single points would copy the data for each of them.
            moments = [(chunk.mean, chunk.variance) for chunk in map(model.posterior, history.points.split(512))]
            mean, variance = (torch.cat(chunks) for chunks in zip(*moments, strict=True))
            scores = _MomentLogEI(model, best_f=y.max()).evaluate_moments(mean, variance)
        scores[run.evaluated_rows] = -torch.inf
        history.evaluate_row(scores.argmax())


def run_turbo(run: PoolRun) -> None:
    """Run TuRBO on the nearest candidates. Their number doubles after 3 successes, and halves after 5 failures."""
    history, build_model = _History(run), ModelBuilder(create_turbo_model)
    size, streak = INITIAL_REGION_SIZE, 0
    while True:
        model, best = build_model(*history.training_data), min(history.values)
        with torch.no_grad():
            rows = history.find_nearest_rows(history.best_point, size, model.covar_module.base_kernel.lengthscale[0])
            row = rows[draw_matheron_paths(model, torch.Size([1]))(history.points[rows]).argmax()]
        streak = max(streak, 0) + 1 if history.evaluate_row(row) < best else min(streak, 0) - 1
        if streak in {3, -5}:
            size, streak = min(2 * size, 8 * INITIAL_REGION_SIZE) if streak > 0 else size // 2, 0
        if size < 5:
            size = INITIAL_REGION_SIZE


@torch.inference_mode()
def run_baseline(run: PoolRun, baseline: baselines.Baseline, probe_count: int) -> None:
    """Run a local baseline: it probes among the nearest candidates, and each step ends at the nearest candidate."""
    history = _History(run)
    descent = baselines.Descent(history.best_point, run.seed)
    descent.points, descent.values = [*history.points[run.evaluated_rows]], [*history.values]

    def evaluate_row(row: Tensor) -> None:
        descent.add_observation(history.points[row], history.evaluate_row(row))

    while True:
        descent.fit_hyperparameters()
        for _ in range(probe_count):
            rows = history.find_nearest_rows(descent.center, 32)
            scores = baseline.score_probes(descent.build_model(), history.points[rows] - descent.center)
            evaluate_row(rows[scores.argmax()])
        baseline.take_step(descent, descent.build_model())
        evaluate_row(history.find_nearest_rows(descent.center, 1)[0])
        descent.center = descent.points[-1]
