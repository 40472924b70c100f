"""The objective of the local search, as a function of the models' warped outputs."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from grape_core.models.warp import OutputWarp
from grape_core.objectives.scalarization import ChebyshevScalarization


@dataclass(frozen=True)
class PenalizedObjective:
    """The scalarized objectives, plus a penalty on the worst limit violation. Each `y` has shape (..., k).

    Attributes:
        warps: one per outcome column.
        scalarization: None with one objective.
        penalty_weight: cost per unit of violation.
        target_columns: objective columns whose distance from 0 is minimized.
        safe_columns: limit columns that every proposed point must meet.
    """

    warps: list[OutputWarp]
    scalarization: ChebyshevScalarization | None = None
    penalty_weight: float = 0
    target_columns: tuple[int, ...] = ()
    safe_columns: tuple[int, ...] = ()

    @property
    def objective_count(self) -> int:
        """The number of leading columns that are objectives."""
        return 1 if self.scalarization is None else len(self.scalarization.reference)

    @property
    def has_limits(self) -> bool:
        """Whether there are limit columns."""
        return len(self.warps) > self.objective_count

    @property
    def is_identity(self) -> bool:
        """Whether the cost is simply the one column's y."""
        return len(self.warps) == 1 and not self.target_columns

    @cached_property
    def thresholds(self) -> Tensor:
        """(k,) the y of each column's value 0: its limit or its target."""
        return torch.tensor([warp.transform_value(0) for warp in self.warps], dtype=torch.float64)

    def get_sign(self, y: Tensor, column: int) -> int:
        """Return -1 if `column` is a target that `y` (k,) is below, so that the cost falls as y rises; otherwise 1."""
        return -1 if column in self.target_columns and y[column] < self.thresholds[column] else 1

    def compute_objective_values(self, y: Tensor) -> Tensor:
        """Return the (..., objective_count) objectives in their raw units."""
        values = [self.warps[column].invert_values(y[..., column]) for column in range(self.objective_count)]
        return torch.stack([each.abs() if i in self.target_columns else each for i, each in enumerate(values)], -1)

    def scalarize_outputs(self, y: Tensor) -> Tensor:
        """Return the cost without the penalty."""
        if self.scalarization is not None:
            return self.scalarization.scalarize_values(self.compute_objective_values(y))
        return (y[..., 0] - self.thresholds[0]).abs() if self.target_columns else y[..., 0]

    def compute_objective_gradient(self, y: Tensor) -> Tensor:
        """Return the (objective_count,) gradient of `scalarize_outputs` at `y` (k,)."""
        columns = range(self.objective_count)
        signs = y.new_tensor([self.get_sign(y, column) for column in columns])
        if self.scalarization is None:
            return signs
        derivatives = torch.stack([self.warps[column].compute_inverse_derivative(y[column]) for column in columns])
        return self.scalarization.compute_gradient(self.compute_objective_values(y)) * derivatives * signs

    def compute_limit_excess(self, y: Tensor) -> Tensor:
        """Return the (..., limit_count) signed distance from each limit; positive where it is violated."""
        if not self.has_limits:
            return y[..., :0]
        return y[..., self.objective_count :] - self.thresholds[self.objective_count :]

    def compute_values(self, y: Tensor) -> Tensor:
        """Return the cost, reduced over the last axis of `y`."""
        if not self.has_limits:
            return self.scalarize_outputs(y)
        return self.scalarize_outputs(y) + self.penalty_weight * self.compute_limit_excess(y).amax(-1).clamp(min=0)

    def find_active_column(self, y: Tensor, violation_tolerance: float) -> int:
        """Return the column that dominates the cost at `y` (k,): a violated limit, or else the worst objective."""
        if self.has_limits and (excess := self.compute_limit_excess(y)).max() > violation_tolerance:
            return self.objective_count + int(excess.argmax())
        if self.scalarization is None:
            return 0
        return int(self.scalarization.normalize_values(self.compute_objective_values(y)).argmax())
