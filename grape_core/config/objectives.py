"""Constants of the scalarization of several objectives, and of the penalty on limits."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ObjectiveConfig:
    """Lengths are fractions of the Pareto front's extent. Limit violations are in the outcome's standard deviations."""

    smoothing: float = 0.01  # of the maximum over the objectives, so that it has a gradient
    augmentation: float = 0.02  # weight of the sum beside the maximum; excludes weakly dominated points
    front_margin: float = 0.15  # how far beyond the ends of the front a reference point may lie
    reference_candidate_count: int = 3  # random reference points, of which the one at the widest gap is used
    extent_floor: float = 0.3  # of the distance to the median value; stands in while the front is narrow
    wide_front_floor_ratio: float = 0.1  # reduces that floor once the front has more than 2 points per objective

    initial_penalty_weight: float = 3  # cost of a violation, in the objective's sd per the outcome's sd
    penalty_growth: float = 2  # per round while the center violates a limit
    penalty_decay: float = 0.8  # per round otherwise
    penalty_weight_range: tuple[float, float] = (1, 1e6)
    violation_tolerance: float = 0.1  # beyond this, probes refine the violated limit's gradient instead
    limit_margin: float = 0.5  # posterior standard deviations by which a step stays inside a limit
