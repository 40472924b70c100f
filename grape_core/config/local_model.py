"""Constants of the local Gaussian process: its data, priors and fit schedule."""

# ruff: noqa: RUF009 - the defaults are immutable
import math
from dataclasses import dataclass
from typing import NamedTuple


class LogNormalPrior(NamedTuple):
    """The normal prior of a hyperparameter's logarithm, with its range and its largest change per Newton step."""

    mean: float
    sd: float
    low: float
    high: float
    max_step: float = 6


@dataclass(frozen=True)
class LocalModelConfig:
    """Length scales are per coordinate: the prior means are multiplied by sqrt(d). Variances are relative."""

    window_size: int = 300  # results nearest to the center; the factorization is cubic in this
    drift_window_size: int = 200  # newest results, under drift
    results_per_time_unit: int = 1000  # scale of the time axis; the fit rescales it like any other
    max_pending_count: int = 200  # only the newest pending points enter the models, to bound the cost
    min_result_count: int = 4  # with fewer, a fit only reproduces the prior
    min_warp_result_count: int = 11  # with fewer, the likelihood cannot choose a warp

    length_scale: LogNormalPrior = LogNormalPrior(math.log(0.5), 1.5, -8, 8, max_step=2)
    short_length_scale: LogNormalPrior = LogNormalPrior(math.log(0.03), 1, math.log(0.01), 6, max_step=2)
    # Lower bound of the short length scale, in probe radii. Below a noise check's length it could imitate noise.
    min_short_length_ratio: float = 0.1
    short_variance: LogNormalPrior = LogNormalPrior(-5, 3, -25, 5)  # most objectives have no short-range structure
    linear_variance: LogNormalPrior = LogNormalPrior(0, 3, -15, 15)
    quadratic_variance: LogNormalPrior = LogNormalPrior(0, 3, -15, 15)
    radial_variance: LogNormalPrior = LogNormalPrior(0, 3, -15, 20)
    noise_variance: LogNormalPrior = LogNormalPrior(-12, 5, -28, 6)  # wide, as simulators and rigs both occur
    distance_noise_variance: LogNormalPrior = LogNormalPrior(-8, 4, -25, 15)
    relative_scale_width: float = 0.45  # of the Cauchy prior on each axis's log scale: a few axes can stand out
    relative_scale_limit: float = 4  # bound on each axis's log scale

    max_refit_interval: int = 8  # results between fits; the interval grows by 1 per this many results
    max_newton_steps: int = 8  # per fit; one is due per `max_refit_interval` new results
    # The center is the lowest fitted point, so the fit underestimates the slope there. The linear variance allows at
    # least the slope of a paraboloid whose minimum is this many probe radii away.
    optimum_distance: float = 4
    failure_noise_floor: float = 0.05  # added to the failure model's noise sd, so that no probability is 0 or 1
