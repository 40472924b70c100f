"""The global acquisition function of several objectives."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from grape_core.acquisition.global_surrogate import OutcomeModel
from grape_core.models.global_prior import EncodedPoints


@dataclass(frozen=True)
class LogHypervolumeImprovement:
    """The log hypervolume that optimistic predictions of the objectives add to a front.

    The hypervolume is a mean, over directions, of a power of the front's distance from the reference point.

    Attributes:
        objectives: their models.
        target_columns: objectives whose magnitude is minimized.
        optimism: standard deviations by which predictions are improved; negative for pessimism.
        reference: (objectives,) in raw units.
        directions: (r, objectives), in raw units.
        attained: (r,) the front's distance along each direction.
    """

    objectives: list[OutcomeModel]
    target_columns: tuple[int, ...]
    optimism: float
    reference: Tensor
    directions: Tensor
    attained: Tensor

    @classmethod
    def from_front(
        cls,
        objectives: list[OutcomeModel],
        target_columns: tuple[int, ...],
        optimism: float,
        front: Tensor,
        reference: Tensor,
        normals: np.typing.NDArray[np.float64],
    ) -> Self:
        """Create it for `front` (p, objectives), with directions from standard `normals` (r, objectives)."""
        directions = torch.nn.functional.normalize(torch.from_numpy(np.abs(normals) + 1e-9))
        directions *= reference - front.amin(0)
        attained = _compute_distances(front, reference, directions).amax(0).clamp(min=0)
        return cls(objectives, target_columns, optimism, reference, directions, attained)

    def evaluate_encoded(self, points: EncodedPoints) -> Tensor:
        power = len(self.objectives)
        values = torch.stack([self._predict_optimistically(column, points) for column in range(power)], 1)
        distances = _compute_distances(values, self.reference, self.directions)
        gains = (distances.clamp(min=0) ** power - self.attained**power).clamp_(min=0).mean(1)
        # Where nothing is gained, the point that comes closest to the front is preferred.
        return (gains + 1e-12 * (distances - self.attained).amax(1).sigmoid() + 1e-300).log()

    def _predict_optimistically(self, column: int, points: EncodedPoints) -> Tensor:
        outcome = self.objectives[column]
        mean, sd = outcome.predict_posterior(points)
        if column not in self.target_columns:
            return outcome.warp.invert_values(mean - self.optimism * sd)
        distance = ((mean - outcome.threshold).abs() - self.optimism * sd).clamp(min=0)
        return outcome.warp.invert_values(outcome.threshold + distance)


def _compute_distances(values: Tensor, reference: Tensor, directions: Tensor) -> Tensor:
    """Return the (m, r) length along each direction that each row of `values` dominates."""
    return ((reference - values)[:, None] / directions).amin(2)
