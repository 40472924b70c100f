"""Bayesian optimizers built on BoTorch, on the unit cube. They maximize, so they see the values negated."""

import contextlib
from collections.abc import Callable

import numpy as np
import torch
from botorch.acquisition import LogExpectedImprovement
from botorch.exceptions import ModelFittingError
from botorch.fit import fit_fully_bayesian_model_nuts, fit_gpytorch_mll
from botorch.models import SingleTaskGP
from botorch.models.fully_bayesian import SaasFullyBayesianSingleTaskGP
from botorch.models.model import Model
from botorch.models.transforms import Standardize
from botorch.optim import optimize_acqf
from botorch.sampling.pathwise import draw_matheron_paths
from gpytorch.constraints import Interval
from gpytorch.kernels import MaternKernel, ScaleKernel
from gpytorch.likelihoods import GaussianLikelihood
from gpytorch.mlls import ExactMarginalLogLikelihood
from torch import Tensor
from torch.quasirandom import SobolEngine

from benchmarks.harness.run import Run
from benchmarks.problems.functions import Array, Objective

INITIAL_POINT_COUNT = 10
REFIT_INTERVAL = 5
MAX_FIT_ITERATIONS = 100  # each fit is warm-started from the previous one


class ModelBuilder:
    """Builds a model of (x, y), and refits its hyperparameters every `REFIT_INTERVAL` evaluations."""

    def __init__(self, create_model: Callable[[Tensor, Tensor], Model] = SingleTaskGP) -> None:
        self._create_model = create_model
        self._hyperparameters: dict[str, Tensor] = {}

    def __call__(self, x: Tensor, y: Tensor) -> Model:
        model = self._create_model(x, y)
        with torch.no_grad():
            for name, value in self._hyperparameters.items():
                model.get_parameter(name).copy_(value)
        if len(y) % REFIT_INTERVAL == 0:
            likelihood = ExactMarginalLogLikelihood(model.likelihood, model)
            with contextlib.suppress(ModelFittingError):  # the previous fit then stays in use
                fit_gpytorch_mll(likelihood, optimizer_kwargs={"options": {"maxiter": MAX_FIT_ITERATIONS}})
            self._hyperparameters = {name: value.detach() for name, value in model.named_parameters()}
        return model.eval()


class _History:
    """The evaluations so far, beginning with `start` and a Sobol design."""

    def __init__(self, objective: Objective, start: Array) -> None:
        self._objective = objective
        self.x = torch.empty(0, len(start), dtype=torch.float64)
        self.y = torch.empty(0, 1, dtype=torch.float64)
        for point in [torch.tensor(start), *sample_sobol(INITIAL_POINT_COUNT - 1, len(start))]:
            self.evaluate_point(point)

    def evaluate_point(self, point: Tensor) -> float:
        value = -self._objective(point.numpy())
        self.x = torch.cat([self.x, point[None]])
        self.y = torch.cat([self.y, self.y.new_tensor([[value]])])
        return value


def sample_sobol(count: int, dim: int) -> Tensor:
    """Return scrambled Sobol points (count, dim)."""
    return SobolEngine(dim, scramble=True).draw(count, dtype=torch.float64)


def _maximize_log_ei(model: Model, history: _History) -> Tensor:
    bounds = torch.stack([torch.zeros_like(history.x[0]), torch.ones_like(history.x[0])])
    acquisition = LogExpectedImprovement(model, best_f=history.y.max())
    options = {"sample_around_best": True, "maxiter": 100}
    point, _ = optimize_acqf(acquisition, bounds, q=1, num_restarts=4, raw_samples=512, options=options)
    return torch.detach(point[0])


def _run_log_ei_loop(objective: Objective, start: Array) -> None:
    history, build_model = _History(objective, start), ModelBuilder()
    while True:
        history.evaluate_point(_maximize_log_ei(build_model(history.x, history.y), history))


def run_log_ei(run: Run) -> None:
    """Run BoTorch's default GP with LogEI."""
    torch.manual_seed(run.seed)
    _run_log_ei_loop(run, run.start)


def run_rembo(run: Run, subspace_dim: int = 10) -> None:
    """Run LogEI in a random subspace through the start, clipped to the cube (Wang et al. 2016)."""
    torch.manual_seed(run.seed)
    basis = np.random.default_rng(run.seed).normal(size=(run.dim, subspace_dim))
    _run_log_ei_loop(lambda u: run(run.start + basis @ (2 * u - 1) / subspace_dim**0.5), np.full(subspace_dim, 0.5))


def run_saasbo(run: Run) -> None:
    """Run LogEI with sparse axis-aligned priors, sampled by NUTS (Eriksson and Jankowiak 2021)."""
    torch.manual_seed(run.seed)
    history = _History(run, run.start)
    while True:
        model = SaasFullyBayesianSingleTaskGP(history.x, history.y, outcome_transform=Standardize(1))
        fit_fully_bayesian_model_nuts(model, warmup_steps=256, num_samples=128, thinning=16, disable_progbar=True)
        for _ in range(REFIT_INTERVAL):
            point = _maximize_log_ei(model, history)
            history.evaluate_point(point)
            model = model.condition_on_observations(point[None], history.y[-1:])


def create_turbo_model(x: Tensor, y: Tensor) -> Model:
    """Return a Matérn-5/2 GP with TuRBO's bounds on its hyperparameters."""
    matern = MaternKernel(nu=2.5, ard_num_dims=x.shape[1], lengthscale_constraint=Interval(0.005, 4.0))
    likelihood = GaussianLikelihood(noise_constraint=Interval(1e-6, 0.2, initial_value=0.005))
    return SingleTaskGP(x, y, covar_module=ScaleKernel(matern), likelihood=likelihood)


def _sample_thompson_point(model: Model, center: Tensor, side_length: float) -> Tensor:
    scales = model.covar_module.base_kernel.lengthscale.detach()[0]
    half_widths = side_length / 2 * scales / scales.log().mean().exp()
    low, high = (center - half_widths).clamp(0, 1), (center + half_widths).clamp(0, 1)
    candidates = low + (high - low) * sample_sobol(min(100 * len(center), 5000), len(center))
    is_perturbed = torch.rand_like(candidates) <= 20 / len(center)
    candidates = torch.where(is_perturbed, candidates, center)
    with torch.no_grad():
        return candidates[draw_matheron_paths(model, torch.Size([1]))(candidates).argmax()]


def _run_trust_region(run: Run, start: Array) -> None:
    history, build_model = _History(run, start), ModelBuilder(create_turbo_model)
    side_length, success_count, failure_count = 0.8, 0, 0
    while side_length >= 2**-7:
        best = float(history.y.max())
        point = _sample_thompson_point(build_model(history.x, history.y), history.x[history.y.argmax()], side_length)
        is_improved = history.evaluate_point(point) > best + 1e-3 * abs(best)
        success_count, failure_count = (success_count + 1, 0) if is_improved else (0, failure_count + 1)
        if success_count == 3:
            side_length, success_count = min(2 * side_length, 1.6), 0
        if failure_count == max(4, run.dim):
            side_length, failure_count = side_length / 2, 0


def run_turbo(run: Run) -> None:
    """Run TuRBO-1 with Thompson sampling, written from Eriksson et al. 2019."""
    torch.manual_seed(run.seed)
    _run_trust_region(run, run.start)
    while True:
        _run_trust_region(run, torch.rand(run.dim, dtype=torch.float64).numpy())
