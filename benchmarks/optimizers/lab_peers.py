"""Peers that take linear constraints and limited outcomes."""

from functools import cache
from typing import Any

import numpy as np
import torch
from botorch.acquisition.analytic import (
    LogConstrainedExpectedImprovement,
    LogExpectedImprovement,
    LogProbabilityOfFeasibility,
)
from botorch.optim import optimize_acqf
from botorch.utils.sampling import get_polytope_samples
from scipy.optimize import LinearConstraint, NonlinearConstraint
from torch import Tensor

from benchmarks.optimizers.botorch_peers import INITIAL_POINT_COUNT, ModelBuilder, sample_sobol
from benchmarks.optimizers.classical import COBYQA_OPTIONS, minimize_with_restarts
from benchmarks.problems.labs import LabRun


def run_cobyqa(run: LabRun) -> None:
    """Run COBYQA. Its points that violate a linear constraint cost an evaluation, and cannot be its best."""
    evaluate_once = cache(lambda x_bytes: run(np.frombuffer(x_bytes)))
    constraints: list[Any] = [LinearConstraint(*run.linear_constraints)] if run.constraints else []
    if run.limit_count:
        constraints.append(NonlinearConstraint(lambda x: evaluate_once(x.tobytes())[1:], -np.inf, 0))
    evaluate_once(run.start.tobytes())
    arguments = {"method": "COBYQA", "constraints": constraints, "options": COBYQA_OPTIONS}
    minimize_with_restarts(lambda x: evaluate_once(x.tobytes())[0], run.start, run.seed, **arguments)


def _convert_constraints(run: LabRun) -> dict[str, Any]:
    equalities, inequalities = [], []
    for row, low, high in zip(*run.linear_constraints, strict=True):
        axes, weights = torch.tensor(np.flatnonzero(row)), torch.tensor(row[row != 0])
        if low == high:
            equalities.append((axes, weights, float(low)))
        else:
            bounds = [(sign, bound) for sign, bound in [(1, low), (-1, high)] if np.isfinite(bound)]
            inequalities += [(axes, sign * weights, float(sign * bound)) for sign, bound in bounds]
    return {"equality_constraints": equalities or None, "inequality_constraints": inequalities or None}


def _create_acquisition(model: Any, y: Tensor) -> Any:
    if y.shape[1] == 1:
        return LogExpectedImprovement(model, best_f=y.min(), maximize=False)
    limits, is_feasible = dict.fromkeys(range(1, y.shape[1]), (None, 0.0)), (y[:, 1:] <= 0).all(1)
    if not is_feasible.any():
        return LogProbabilityOfFeasibility(model, limits)
    return LogConstrainedExpectedImprovement(model, y[is_feasible, 0].min(), 0, limits, maximize=False)


def run_constrained_log_ei(run: LabRun) -> None:
    """Run BoTorch's default GP with LogEI, weighted by the probability of feasibility."""
    torch.manual_seed(run.seed)
    start, constraints = torch.tensor(run.start), _convert_constraints(run)
    bounds = torch.stack([torch.zeros_like(start), torch.ones_like(start)])
    # Sampling a polytope is slow, so the raw samples are drawn once.
    if run.constraints:
        samples = get_polytope_samples(2048, bounds, seed=run.seed, **constraints)
    else:
        samples = sample_sobol(2048, len(start))
    x = torch.cat([start[None], samples[torch.randperm(len(samples))[: INITIAL_POINT_COUNT - 1]]])
    y, build_model = torch.tensor(np.array([run(point.numpy()) for point in x])), ModelBuilder()
    while True:
        acquisition = _create_acquisition(build_model(x, y), y)
        raw = torch.cat([samples[torch.randperm(len(samples))[:512]], 0.98 * x + 0.02 * samples[: len(x)]])[:, None]
        with torch.no_grad():
            restarts = raw[acquisition(raw).topk(4).indices]
        point, _ = optimize_acqf(
            acquisition, bounds, 1, 4, batch_initial_conditions=restarts, options={"maxiter": 100}, **constraints
        )
        x, y = torch.cat([x, point.detach()]), torch.cat([y, torch.tensor(run(point[0].detach().numpy()))[None]])
