"""Constants of the local search. Lengths are root mean squares over the coordinates of the unit cube."""

from dataclasses import dataclass


@dataclass(frozen=True)
class DescentConfig:
    """How a descent starts and stagnates."""

    min_midpoint_distance: float = 0.05  # a start closer than this to the midpoint replaces it
    warm_start_result_count: int = 8  # this many results without a search make their best the center
    min_warm_start_radius: float = 0.01  # imported results may be clustered far more tightly than is useful
    radius_growth: float = 1.3  # per uninformative result, until there is something to fit

    improvement_tolerance: float = 1e-6  # fraction of the total decrease below which a result is no improvement
    stagnation_smoothing: float = 0.2  # weight of the latest round in the stagnation rate
    noise_threshold: float = 0.1  # noise sd, in the values' sd, above which the best result is partly luck
    noisy_stagnation_weight: float = 0.5  # so a round without improvement counts this much


@dataclass(frozen=True)
class RadiusConfig:
    """How the probe radius follows the length of the steps."""

    initial: float = 0.18  # long probes see the trend under short-range structure; longer ones see mostly curvature
    maximum: float = 0.35
    local: float = 0.05  # both of the above without `explore`, where the search must stay near its start
    minimum: float = 1e-9
    drift_minimum: float = 0.004  # probes must keep up with a moving optimum
    front_minimum: float = 0.03  # along a Pareto front, spread counts for more than precision
    pool_minimum: float = 0.01
    lattice_minimum: float = 1.5  # in levels: a probe must move a parameter or two
    drift_factor: float = 1 / 3  # shorter probes under drift, where each one costs the machine's output

    step_ratio: float = 1.5  # the radius tends to this multiple of the step length
    max_growth: float = 2  # per round
    max_noisy_shrinkage: float = 0.5  # per round, on a noisy objective
    smooth_shrinkage: float = 0.3  # further factor on a smooth objective, where a very short step is reliable
    inertia: float = 0.33  # evaluations per dimension that it takes to halve or double the radius
    noisy_inertia: float = 0.6  # added while it shrinks under noise, so that it does not settle in the first dip
    signal_to_noise: float = 3  # a probe's prior change must be this many noise standard deviations
    linear_signal_weight: float = 0.6  # the linear term's weight in that change, relative to the Matérn term's
    jump_ratio: float = 8  # a center that moves by this many radii resets the radius: short probes would be slow


@dataclass(frozen=True)
class CorrelationConfig:
    """The test of whether neighboring axes have correlated slopes."""

    min_dim: int = 48  # in fewer dimensions, smooth probes repeat each other and the whole gradient is soon known
    test_point_count: int = 12  # including the start and the midpoint; the first step waits for them
    strength: float = 0.9  # of the test's probes, and of the prior if the test is significant
    significance: float = 0.03  # a false positive can halve the search's speed


@dataclass(frozen=True)
class ProbeConfig:
    """The refine stage."""

    correlation: CorrelationConfig = CorrelationConfig()
    use_gradient_information: bool = True  # False gives random probes; for ablation
    candidate_count: int = 12
    power_iterations: int = 2  # multiplications by the gradient's covariance, towards the least known directions
    length_jitter: float = 0.1  # keeps probes from repeating where there are few sign vectors
    max_axis_ratio: float = 4  # an irrelevant axis moves at most this many times the radius
    success_exponent: float = 8  # a probe's gain is multiplied by its success probability to this power
    retreat_fraction: float = 0.3  # of a radius; near failures, probes are also tried this far from them

    dims_per_probe: int = 3  # probes per step: d over this, as the model keeps earlier probes
    max_count: int = 4
    pool_count: int = 1  # a pool's budget is small
    drift_count: int = 2
    min_step_scale: float = 0.4  # after failed steps, the count is divided by the step scale down to this
    pool_candidate_count: int = 8  # in a pool, the gain decides among this many candidates of highest progress
    pool_shortlist_size: int = 1200  # candidates that are scored in a large pool
    pool_shortlist_distances: tuple[float, ...] = (0, 0.2, 1)  # along the direction; the rest are random

    # Only a near-repeat of the center distinguishes noise from short-range structure or misfit.
    first_noise_check: int = 8  # result count
    noise_check_interval_range: tuple[int, int] = (10, 150)  # half the result count, within this range
    noise_check_ratio: float = 1e-6  # of the radius; even a chaotic simulator mostly repeats its value this close
    min_noise_check_length: float = 1e-10


@dataclass(frozen=True)
class StepConfig:
    """The step stage."""

    use_progress_direction: bool = True  # False gives steepest descent; for ablation
    min_length: float = 0.03  # of the line search, in probe radii
    max_length: float = 4
    line_search_count: int = 14
    pessimism: float = 0.25  # standard deviations added to the predicted change, on a smooth objective
    success_exponent: float = 3  # a step's decrease is multiplied by its success probability to this power

    max_polish_iterations: int = 15  # the model is not accurate enough to reward more
    max_polish_evaluations: int = 20
    polish_tolerance: float = 1e-4
    max_constrained_axes: int = 100  # SLSQP's cost is cubic in this
    max_neighbor_count: int = 300  # neighboring levels that are scored
    max_combined_changes: int = 12  # the best single-level changes that are also tried together

    failure_shrinkage: float = 0.3  # of the step scale, after a step whose evaluation failed
    success_growth: float = 1.6
    min_scale: float = 0.01
