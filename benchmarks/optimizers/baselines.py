"""Local Bayesian baselines, on the core's local GP with a plain Matérn kernel.

Each evaluates its center, probes around it, and takes a step. docs/benchmarks.md lists where they differ from their
papers.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from scipy.optimize import Bounds, minimize
from torch import Tensor

from benchmarks.harness.run import Run
from benchmarks.problems.functions import Array
from grape_core.config import DEFAULT_CONFIG
from grape_core.config.local_model import LogNormalPrior
from grape_core.geometry import compute_rms, normalize_rows, sample_signs
from grape_core.models.fit import fit_hyperparameters
from grape_core.models.kernel import LocalKernel
from grape_core.models.local_gp import LocalGP, TrainingData
from grape_core.models.priors import create_prior
from grape_core.models.warp import OutputWarp

MAX_PROBE_OFFSET = 0.2
MAX_PROBE_COUNT = 102
MAX_WINDOW_SIZE = 300
STEP_LENGTH = 0.25  # in length scales

_PROBE_RADII = torch.tensor([0.25, 0.5, 1, 2], dtype=torch.float64).repeat_interleave(4) * MAX_PROBE_OFFSET


class Descent:
    """The state of a baseline: its center, its observations and its hyperparameters."""

    def __init__(self, center: Tensor, seed: int) -> None:
        self.center, self.dim, self.rng = center, len(center), np.random.default_rng(seed)
        self.points: list[Tensor] = []
        self.values: list[float] = []
        self._prior = create_prior(
            self.dim,
            DEFAULT_CONFIG.local_model,
            length_scale=LogNormalPrior(math.log(0.3 * math.sqrt(self.dim)), 1, -5, 8, max_step=2),
            short_length_scale=LogNormalPrior(0, 1, 0, 0),
            noise_variance=LogNormalPrior(-6, 2, -13, 4),
        )
        self._theta = self._prior.mode

    def add_observation(self, point: Tensor, value: float) -> None:
        self.points.append(point)
        self.values.append(value)

    def _select_training_data(self) -> TrainingData:
        recent = slice(-min(5 * self.dim, MAX_WINDOW_SIZE), None)
        y = OutputWarp(torch.tensor(self.values[recent], dtype=torch.float64), 0).y
        return TrainingData(torch.stack(self.points[recent]) - self.center, y, torch.zeros_like(y))

    def fit_hyperparameters(self) -> None:
        if len(set(self.values)) > 3:
            self._theta = fit_hyperparameters(self._theta, self._select_training_data(), self._prior, 2).theta

    def build_model(self) -> LocalGP:
        return LocalGP(LocalKernel.from_theta(self._theta), self._select_training_data())

    def move_center(self, offset: Tensor) -> None:
        self.center = (self.center + offset).clamp(0, 1)


def _score_gradient_information(model: LocalGP, offsets: Tensor) -> Tensor:
    return model.predict_observations(offsets).information_gain


def _multiply_by_precision(model: LocalGP, rows: Tensor) -> Tensor:
    """Apply the inverse of the gradient's covariance Sigma by conjugate gradients, without forming Sigma."""
    solution, residual, direction = torch.zeros_like(rows), rows, rows
    for _ in range(min(rows.shape[1], 8)):
        product = model.gradient.multiply_by_covariance(direction)
        squared_norm = residual.square().sum(1, keepdim=True) + 1e-300
        step_size = squared_norm / ((direction * product).sum(1, keepdim=True) + 1e-300)
        solution, residual = solution + step_size * direction, residual - step_size * product
        direction = residual + direction * residual.square().sum(1, keepdim=True) / squared_norm
    return solution


def _score_descent_probability(model: LocalGP, offsets: Tensor) -> Tensor:
    """Return the expected increase of mu' Sigma^-1 mu."""
    posterior = model.predict_observations(offsets)
    solved = _multiply_by_precision(model, posterior.gradient_covariance)
    explained = (solved * posterior.gradient_covariance).sum(1)
    return ((solved @ model.gradient.mean).square() + explained) / (posterior.variance - explained).clamp(min=1e-12)


def _score_newton_information(model: LocalGP, offsets: Tensor) -> Tensor:
    """Return the reduction of the summed variances of the gradient's and the Hessian's entries."""
    posterior, z = model.predict_observations(offsets), torch.cat([model.z, offsets / model.kernel.scales])
    squared_norms = z.square().sum(1)
    # The covariance of the Hessian at the center with f(z) is outer * z z' - diagonal * I.
    diagonal = model.kernel.compute_center_covariance(squared_norms).decay
    outer = 25 / 3 * (-(5 * squared_norms).sqrt()).exp()
    weights = torch.cat([-posterior.data_weights, torch.eye(len(offsets), dtype=torch.float64)])
    identity_part, outer_part = diagonal @ weights, outer[:, None] * weights
    norms = (outer_part * ((z @ z.T).square() @ outer_part)).sum(0) - 2 * identity_part * (squared_norms @ outer_part)
    return posterior.information_gain + (norms + z.shape[1] * identity_part.square()) / posterior.variance


def _step_along_gradient(descent: Descent, model: LocalGP) -> None:
    descent.move_center(STEP_LENGTH * normalize_rows(-model.gradient.mean) * model.kernel.scales)


def _step_by_expected_progress(descent: Descent, model: LocalGP) -> None:
    guess = torch.from_numpy(descent.rng.normal(size=descent.dim))
    descent.move_center(STEP_LENGTH * model.gradient.find_progress_direction(guess) * model.kernel.scales)


def _step_to_min_upper_bound(descent: Descent, model: LocalGP) -> None:
    """Minimize the mean plus 3 sd by L-BFGS-B, with the variables and the bound scaled to about 1."""
    scales = 0.1 * model.kernel.scales
    low, high = -descent.center / scales, (1 - descent.center) / scales
    initial = normalize_rows(-model.gradient.mean).clamp(low, high).numpy()

    def evaluate_bound(u: Array, unit: float = 1) -> tuple[float, Array]:
        difference = model.predict_difference(torch.from_numpy(u)[None] * scales)
        gradient = difference.compute_gradient(1, 3)[0] * scales
        return float(difference.mean + 3 * difference.sd) / unit, gradient.numpy() / unit

    unit, bounds = abs(evaluate_bound(initial)[0]) + 1e-12, Bounds(low.numpy(), high.numpy())
    options = {"maxfun": 20, "maxiter": 15, "ftol": 1e-4}
    solution = minimize(evaluate_bound, initial, (unit,), "L-BFGS-B", jac=True, bounds=bounds, options=options)
    descent.move_center(torch.from_numpy(solution.x) * scales)


def _step_while_descent_is_likely(descent: Descent, model: LocalGP) -> None:
    for step_size in np.geomspace(0.01, 0.01 * descent.dim**0.5, 10):
        direction = normalize_rows(-_multiply_by_precision(model, model.gradient.mean[None]))
        if model.gradient.predict_slopes(direction).descent_probability < 0.65:
            return
        descent.move_center(step_size * normalize_rows(direction[0] * model.kernel.scales))
        model = descent.build_model()


def _step_by_newton(descent: Descent, model: LocalGP) -> None:
    """Take a Newton step with a finite-difference Hessian of the mean, and Armijo backtracking."""
    scales, epsilon = model.kernel.scales, 1e-4
    stencil = torch.cat([epsilon * scales.diag(), 0 * scales[None]])
    gradients = model.predict_difference(stencil).compute_gradient(1, 0) * scales
    curvatures, axes = torch.linalg.eigh((gradients[:-1] - gradients[-1]) / epsilon)
    z = -axes @ (gradients[-1] @ axes / curvatures) if curvatures[0] > 0 else normalize_rows(-gradients[-1])
    fractions = torch.logspace(0, -math.log10(256), 9, dtype=torch.float64)
    offsets = (descent.center + fractions[:, None] * z * scales).clamp(0, 1) - descent.center
    is_sufficient = model.predict_difference(offsets).mean < 1e-4 * (offsets / scales) @ gradients[-1]
    descent.move_center(offsets[is_sufficient][0] if is_sufficient.any() else offsets[-1])


@dataclass(frozen=True)
class Baseline:
    """A search on the unit cube. `count_probes` gives the number of probes for each step, from the dimension."""

    count_probes: Callable[[int], int]
    score_probes: Callable[[LocalGP, Tensor], Tensor]
    take_step: Callable[[Descent, LocalGP], None]

    def _select_probe(self, descent: Descent, model: LocalGP) -> Tensor:
        directions = model.gradient.multiply_by_covariance(sample_signs(len(_PROBE_RADII), descent.dim, descent.rng))
        offsets = directions * (_PROBE_RADII / compute_rms(directions))[:, None]
        points = (descent.center + offsets.clamp(-MAX_PROBE_OFFSET, MAX_PROBE_OFFSET)).clamp(0, 1)
        return points[self.score_probes(model, points - descent.center).argmax()]

    @torch.inference_mode()
    def __call__(self, run: Run) -> None:
        descent = Descent(torch.tensor(run.start), run.seed)
        while True:
            descent.add_observation(descent.center, run(descent.center.numpy()))
            model = descent.build_model()
            for _ in range(self.count_probes(run.dim)):
                point = self._select_probe(descent, model)
                descent.add_observation(point, run(point.numpy()))
                model = model.condition_on_pending((point - descent.center)[None])
            descent.fit_hyperparameters()
            self.take_step(descent, descent.build_model())


def _count_probes_per_dimension(dim: int) -> int:
    return min(dim, MAX_PROBE_COUNT)


GIBO = Baseline(_count_probes_per_dimension, _score_gradient_information, _step_along_gradient)
MIN_UCB = Baseline(_count_probes_per_dimension, _score_gradient_information, _step_to_min_upper_bound)
NEST_BO = Baseline(_count_probes_per_dimension, _score_newton_information, _step_by_newton)
MPD = Baseline(lambda dim: max(1, dim // 25), _score_descent_probability, _step_while_descent_is_likely)
TEXTBOOK = Baseline(lambda dim: max(min(dim, 8), dim // 50), _score_gradient_information, _step_by_expected_progress)
