"""The input of inference: a study's results, and what it asks of its outcomes. Imports numpy only."""

from dataclasses import dataclass
from typing import NamedTuple

from grape_core.space import Array, Mask, SearchSpace

MIN_DISCRETE_SPACING = 0.08  # between levels, as a fraction of the range


class Objective(NamedTuple):
    """The outcome at index `outcome` is minimized, or else its distance to `target`."""

    outcome: int
    target: float | None = None


class Limit(NamedTuple):
    """The outcome at index `outcome` must lie from `lower` to `upper`; either may be infinite."""

    outcome: int
    lower: float
    upper: float


@dataclass(frozen=True)
class Dataset:
    """The n results that models learn from, oldest first, without overload codes and penalty values.

    Attributes:
        space: the whole search space.
        points: (n, d) coordinates.
        readings: (n, k) outcomes, negated where they are maximized; NaN where not measured.
        standard_errors: (n, k) told standard errors; NaN where not told.
        is_eligible: (n,) results that can be the answer.
        is_pruned: (n,) results whose readings and standard errors are predictions from a partial curve.
        failed_points: (f, d) coordinates of failed trials and of outliers.
        allows_repeats: whether the user lets the search repeat points, which declares that readings are noisy.
        has_drift: whether the outcomes change with time.
    """

    space: SearchSpace
    points: Array
    readings: Array
    standard_errors: Array
    is_eligible: Mask
    is_pruned: Mask
    failed_points: Array
    objectives: tuple[Objective, ...] = (Objective(0),)
    limits: tuple[Limit, ...] = ()
    allows_repeats: bool = False
    has_drift: bool = False

    @property
    def goal_outcomes(self) -> list[int]:
        """The indices of the outcomes that are objectives or have limits."""
        return sorted({each.outcome for each in self.objectives} | {each.outcome for each in self.limits})

    def is_declared_noisy(self, outcome: int) -> bool:
        """Return whether the study's settings or a told standard error state that `outcome` has noise."""
        return self.allows_repeats or self.has_drift or bool((self.standard_errors[~self.is_pruned, outcome] > 0).any())

    @property
    def is_discrete_axis(self) -> Mask:
        """(d,) axes of choices, of pools, and of numbers with few levels."""
        return self.space.axis_layout.level_spacing >= MIN_DISCRETE_SPACING
