"""Constants of the search under safe limits. Lengths are root mean squares over the coordinates of the unit cube."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SafetyConfig:
    """A result's margin is its distance from a safe limit, in the outcome's units."""

    # The model-free rule, which applies before the first fit and in the service's fallback.
    initial_radius: float = 0.01  # of the first probes, when nothing is known about the slope
    min_radius: float = 1e-4
    max_model_free_radius: float = 0.05
    radius_growth: float = 2  # a point lies at most this many times as far out as a safe result does
    margin_fraction: float = 0.4  # of the margin, which a move may use up at the steepest observed slope
    candidate_count: int = 16
    anchor_count: int = 8  # safe results around which candidates are sought, by decreasing margin
    drift_result_count: int = 10  # under drift, older results do not show what is safe now
    revoking_violation_count: int = 2  # consecutive ones at a safe result's position; a single one may be noise

    # The confidence bound of the local models.
    confidence: float = 3  # standard deviations between the predicted value and the limit
    noise_weight: float = 0.5  # of the noise sd in that deviation: the model cannot tell noise from its own misfit
    probe_margin_fraction: float = 0.6  # like `margin_fraction`, for probes: their direction is the least known
    step_growth: float = 1.3  # like `radius_growth`, for steps, which can overshoot a peak
    retreat_result_count: int = 3  # a violation among this many newest results limits the distance from the center
    retreat_fraction: float = 0.5  # of that violation's distance; also of the probe radius, if no point is safe
    backtracking_factor: float = 0.7  # by which an unsafe probe or step is shortened
    backtracking_count: int = 14
    backtracked_candidate_count: int = 24
