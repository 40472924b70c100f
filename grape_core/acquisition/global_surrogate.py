"""The global models of all outcomes: what the explore stage chooses from."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import torch
from torch import Tensor

from grape_core.models.global_gp import GlobalGP
from grape_core.models.global_prior import EncodedPoints, GlobalPrior
from grape_core.models.transfer import TransferMean
from grape_core.models.warp import OutputWarp
from grape_core.observations import Observations


class Posterior(NamedTuple):
    """The (m,) mean and standard deviation of one outcome's y."""

    mean: Tensor
    sd: Tensor


@dataclass(frozen=True)
class OutcomeModel:
    """The model of one column: `model` fits the values after `warp`, less `prior_mean` if there is one."""

    model: GlobalGP
    warp: OutputWarp
    prior_mean: TransferMean | None = None

    @cached_property
    def threshold(self) -> float:
        """The y of the column's value 0, which is its limit or its target."""
        return self.warp.transform_value(0)

    @cached_property
    def noise_sd(self) -> float:
        """The standard deviation of a reading's y."""
        return float((self.model.kernel.noise_variance * self.model.signal_variance).sqrt())

    @cached_property
    def best_noise_sd(self) -> float:
        """The noise sd of y at the best result, which is training row 0, including its told standard error."""
        return float((self.model.noise_variances[0, 0] * self.model.signal_variance).sqrt())

    def predict_posterior(self, points: EncodedPoints) -> Posterior:
        """Return the posterior of y at m `points`."""
        (mean,), (sd,) = self.model.predict_posterior(points)
        return Posterior(mean if self.prior_mean is None else mean + self.prior_mean.predict_mean(points), sd)

    def condition_on_pending(self, points: EncodedPoints) -> Self:
        """Return the model with the uncertainty that it will have once `points` are observed."""
        return replace(self, model=self.model.condition_on_pending(points))


@dataclass(frozen=True)
class GlobalSurrogate:
    """Predictions anywhere in the space.

    Attributes:
        prior: encodes points for all models.
        results: those that the models were fitted to, best first.
        outcomes: one per outcome column.
        failure: a regression on +1 for each failed evaluation and -1 for each other; None if none has failed.
    """

    prior: GlobalPrior
    results: Observations
    outcomes: list[OutcomeModel]
    failure: OutcomeModel | None = None

    def condition_on_pending(self, pending: Tensor) -> Self:
        """Return the surrogate with the outcomes' models conditioned on `pending` points (m, d)."""
        if not len(pending):
            return self
        points = self.prior.encode_points(pending)
        return replace(self, outcomes=[outcome.condition_on_pending(points) for outcome in self.outcomes])

    def predict_values(self, points: Tensor) -> Tensor:
        """Return the (m, k) posterior median of each column at `points` (m, d), in raw units."""
        encoded = self.prior.encode_points(points)
        return torch.stack([each.warp.invert_values(each.predict_posterior(encoded).mean) for each in self.outcomes], 1)
