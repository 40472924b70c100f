"""The acquisition function of a step among given candidates."""

from dataclasses import dataclass

import torch
from torch import Tensor

from grape_core.acquisition.local_surrogate import LocalSurrogate
from grape_core.models.gradient import SlopePosterior


@dataclass(frozen=True)
class ExpectedProgress:
    """The log of a move's expected decrease given descent, times its probabilities of descent and of success."""

    surrogate: LocalSurrogate

    def evaluate_points(self, points: Tensor) -> Tensor:
        surrogate, offsets = self.surrogate, points - self.surrogate.center
        difference, feasibility = surrogate.active_model.predict_difference(offsets), surrogate.feasibility
        is_plain = surrogate.objective.is_identity and feasibility is None
        slopes = SlopePosterior(
            difference.mean if is_plain else surrogate.predict_cost_changes(offsets, 0), difference.sd
        )
        scores: Tensor = slopes.expected_progress.clamp(min=1e-300).log() + torch.special.log_ndtr(slopes.gamma)
        return scores if feasibility is None else scores + feasibility.predict_log_probability(offsets)
