"""The model of where evaluations fail."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from grape_core.models.local_gp import LocalGP


@dataclass(frozen=True)
class FeasibilityModel:
    """The probability that an evaluation succeeds.

    Attributes:
        model: a regression on +1 for each success and -1 for each failure.
        noise_floor: added to the model's noise standard deviation.
    """

    model: LocalGP
    noise_floor: float

    @property
    def _noise_sd(self) -> Tensor:
        noise_sd = self.model.signal_sd * math.sqrt(self.model.noise_variance)
        return self.model.weights.new_tensor(noise_sd + self.noise_floor)

    def predict_log_probability(self, offsets: Tensor) -> Tensor:
        """Return the (m,) log probability of success at `offsets` (m, d)."""
        difference = self.model.predict_difference(offsets)
        margin = (self.model.center_mean + difference.mean) / difference.sd.hypot(self._noise_sd)
        log_probability: Tensor = torch.special.log_ndtr(margin)
        return log_probability

    def differentiate_log_probability(self, offset: Tensor) -> tuple[Tensor, Tensor]:
        """Return the log probability of success at `offset` (d,), and its gradient (d,)."""
        difference = self.model.predict_difference(offset[None])
        sd = difference.sd.hypot(self._noise_sd)
        margin = (self.model.center_mean + difference.mean) / sd
        log_probability = torch.special.log_ndtr(margin)
        by_margin = (-margin.square() / 2 - log_probability).exp() / math.sqrt(2 * math.pi)
        mean_weight, sd_weight = float(by_margin / sd), -float(by_margin * margin * difference.sd / sd**2)
        return log_probability[0], difference.compute_gradient(mean_weight, sd_weight)[0]
