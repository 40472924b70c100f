"""SafeOpt along random lines through the best safe point (LineBO, Kirschner et al. 2019).

One GP with a squared-exponential kernel and fixed hyperparameters models the output, which is both the objective and
the safety constraint. It is given the true noise level.
"""

from dataclasses import dataclass, field

import numpy as np
from scipy.spatial.distance import cdist

from benchmarks.harness.experiment import Experiment
from benchmarks.problems.functions import Array
from benchmarks.problems.safety import MIN_OUTPUT

GRID_SIZE = 301  # odd, so that the grid contains the line's origin
SIGNAL_SD = 0.3  # the prior mean is MIN_OUTPUT, so an unexplored point is never safe


@dataclass(frozen=True)
class LineBoConfig:
    length_scale: float
    confidence_factor: float  # the half-width of a confidence interval, in standard deviations
    evaluations_per_line: int


@dataclass
class _Model:
    length_scale: float
    noise_sd: float
    points: list[Array] = field(default_factory=list)
    outputs: list[float] = field(default_factory=list)

    def _compute_kernel(self, a: Array, b: Array) -> Array:
        return np.asarray(SIGNAL_SD**2 * np.exp(-0.5 * cdist(a, b, "sqeuclidean") / self.length_scale**2))

    def predict_posterior(self, points: Array) -> tuple[Array, Array]:
        """Return the mean and the standard deviation of the output at `points` (point, dim)."""
        observed = np.array(self.points)
        cross = self._compute_kernel(observed, points)
        gram = self._compute_kernel(observed, observed) + self.noise_sd**2 * np.eye(len(observed))
        weights = np.linalg.solve(gram, cross)
        variance = SIGNAL_SD**2 - (cross * weights).sum(0)
        return MIN_OUTPUT + (np.array(self.outputs) - MIN_OUTPUT) @ weights, np.sqrt(variance.clip(0))


def _find_safe_indices(lower_bounds: Array) -> np.typing.NDArray[np.intp]:
    """Return the interval of grid indices around the origin, which is known to be safe, with safe lower bounds."""
    origin, unsafe = GRID_SIZE // 2, np.flatnonzero(lower_bounds < MIN_OUTPUT)
    return np.arange(unsafe[unsafe < origin].max(initial=-1) + 1, unsafe[unsafe > origin].min(initial=GRID_SIZE))


def _select_point(model: _Model, line: Array, confidence_factor: float) -> Array:
    """Return the most uncertain of the potential maximizers and the expanders, which are the interval's ends."""
    mean, sd = model.predict_posterior(line)
    lower_bounds, upper_bounds = mean - confidence_factor * sd, mean + confidence_factor * sd
    safe = _find_safe_indices(lower_bounds)
    maximizers = safe[upper_bounds[safe] >= lower_bounds[safe].max()]
    expanders = [index for index in safe[[0, -1]] if 0 < index < GRID_SIZE - 1]
    candidates = np.array([*maximizers, *expanders])
    return np.asarray(line[candidates[sd[candidates].argmax()]])


def run_line_bo(experiment: Experiment, config: LineBoConfig) -> None:
    """Spend the budget of a safety task. After each line, its best safe point is evaluated and becomes the origin."""
    task, rng = experiment.task, np.random.default_rng(experiment.seed)
    model, origin = _Model(config.length_scale, task.noise_sd), np.array(task.study_fields["start"])

    def evaluate_point(point: Array) -> None:
        if experiment.next_batch_size:
            params = {parameter["name"]: value for parameter, value in zip(task.parameters, point, strict=True)}
            model.points.append(point)
            model.outputs.append(-experiment.observe_value(params))

    while experiment.next_batch_size:
        evaluate_point(origin)
        direction = rng.normal(size=len(origin))
        line = (origin + np.linspace(-1, 1, GRID_SIZE)[:, None] * direction / np.linalg.norm(direction)).clip(0, 1)
        for _ in range(config.evaluations_per_line):
            evaluate_point(_select_point(model, line, config.confidence_factor))
        mean, sd = model.predict_posterior(line)
        safe = _find_safe_indices(mean - config.confidence_factor * sd)
        origin = line[safe[mean[safe].argmax()]]
