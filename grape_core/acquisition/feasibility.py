"""Combines a global acquisition function with the limits on outcomes and the risk of failure."""

from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from grape_core.acquisition.global_surrogate import GlobalSurrogate
from grape_core.config.global_search import GlobalSearchConfig
from grape_core.models.global_prior import EncodedPoints

# Values are unknown where evaluations fail, so the improvement there would outweigh any moderate discount.
_FAILURE_PENALTY = 1e6


class ObjectiveAcquisition(Protocol):
    """The logarithm of an expected gain in the objectives alone."""

    def evaluate_encoded(self, points: EncodedPoints) -> Tensor:
        """Return the (m,) scores of m `points`."""


@dataclass(frozen=True)
class FeasibilityWeighting:
    """An `AcquisitionFunction`: `acquisition` plus the log probability of meeting the limits, where failure is rare.

    Attributes:
        acquisition: None while no result meets the limits, so that only their probability counts.
        surrogate: the models. Its columns from `objective_count` on are limits.
    """

    acquisition: ObjectiveAcquisition | None
    surrogate: GlobalSurrogate
    objective_count: int
    config: GlobalSearchConfig

    def evaluate_points(self, points: Tensor) -> Tensor:
        encoded = self.surrogate.prior.encode_points(points)
        acquisition = self.acquisition
        scores = points.new_zeros(len(points)) if acquisition is None else acquisition.evaluate_encoded(encoded)
        for limit in self.surrogate.outcomes[self.objective_count :]:
            mean, sd = limit.predict_posterior(encoded)
            scores += torch.special.log_ndtr((limit.threshold - mean) / sd)
        if failure := self.surrogate.failure:
            mean, sd = failure.predict_posterior(encoded)
            spread = (sd.square() + (failure.noise_sd + self.config.failure_noise_floor) ** 2).sqrt()
            margins = (failure.threshold - mean) / spread
            scores += _FAILURE_PENALTY * (margins - self.config.min_success_margin).clamp(max=0)
        return scores
