"""Global acquisition functions of one objective. Each scores encoded points; see `FeasibilityWeighting`."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from grape_core.acquisition.global_surrogate import OutcomeModel
from grape_core.models.global_prior import EncodedPoints

_LINEAR_GAMMA = 6  # beyond this many standard deviations, the expected improvement equals the gap


def compute_log_improvement(gap: Tensor, sd: Tensor) -> Tensor:
    """Return log E[max(gap + sd Z, 0)] for a standard normal Z, accurately far into both tails."""
    ratio = gap / sd
    gamma = ratio.clamp(-1e4, _LINEAR_GAMMA)
    mills_ratio: Tensor = math.sqrt(math.pi / 2) * torch.special.erfcx(gamma / -math.sqrt(2))
    standardized = (gamma * mills_ratio).log1p_() - (gamma.square() + math.log(2 * math.pi)) / 2
    return standardized + (sd * (ratio / _LINEAR_GAMMA).clamp_(min=1)).log_()


def compute_information_fraction(sd: Tensor, noise_sd: float) -> Tensor:
    """Return the fraction by which one reading with noise `noise_sd` reduces the standard deviation `sd`.

    This is augmented expected improvement's factor 1 - noise_sd / hypot(sd, noise_sd), in a form without cancellation.
    """
    variance = sd.square()
    total_sd = (variance + noise_sd**2).sqrt_()
    return variance.div_(total_sd * (total_sd + noise_sd))


@dataclass(frozen=True)
class LogExpectedImprovement:
    """The log expected amount by which `outcome` falls below `best_value`, per expected cost of the trial.

    Attributes:
        best_value: in raw units.
        sd_scale: multiplies the posterior's standard deviation.
        optimism: far from all results, the posterior's mean is lowered by about this much.
        min_improvement: in standard deviations; at least this much is expected anywhere.
        information_exponent: the result is multiplied by `compute_information_fraction` to this power.
        losing_cost: of a trial that does not improve on `best_value`, relative to one that does.
    """

    outcome: OutcomeModel
    best_value: float
    sd_scale: float
    optimism: float
    min_improvement: float
    information_exponent: float
    losing_cost: float

    def evaluate_encoded(self, points: EncodedPoints) -> Tensor:
        mean, sd = self.outcome.predict_posterior(points)
        bonus = self.optimism / float(self.outcome.model.signal_variance) * sd.square()
        gap = self.outcome.warp.transform_value(self.best_value) - mean + bonus
        scores = compute_log_improvement(gap, self.sd_scale * sd)
        if self.min_improvement:
            scores = scores.logaddexp((self.min_improvement * sd).log_())
        if self.losing_cost < 1:
            probability: Tensor = torch.special.ndtr(gap / (self.sd_scale * sd))
            scores -= (self.losing_cost + (1 - self.losing_cost) * probability).log_()
        fraction = compute_information_fraction(sd, self.outcome.best_noise_sd)
        return scores.add_(fraction.log_(), alpha=self.information_exponent)


@dataclass(frozen=True)
class LogTargetImprovement:
    """The log expected amount by which the magnitude of `outcome`, whose warp is linear, falls below `best_value`."""

    outcome: OutcomeModel
    best_value: float

    def evaluate_encoded(self, points: EncodedPoints) -> Tensor:
        mean, sd = self.outcome.predict_posterior(points)
        distance = (mean - self.outcome.threshold).abs()
        # A narrower window would leave the second difference below no significant digits.
        width = (1e-3 * sd).clamp(min=self.outcome.warp.transform_value(self.best_value) - self.outcome.threshold)
        # The improvement is a triangle around the target: a second difference of one-sided improvements.
        outer, middle, inner = compute_log_improvement(torch.stack([width, 0 * width, -width]) - distance, sd)
        factor: Tensor = 1 - 2 * (middle - outer).exp() + (inner - outer).exp()
        return torch.add(outer, factor.clamp(min=1e-12).log())
