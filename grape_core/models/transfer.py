"""A prior mean from other studies, each weighted by how well it ranks this study's results."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from grape_core.config.global_search import TransferConfig
from grape_core.models.global_gp import GlobalGP
from grape_core.models.global_prior import EncodedPoints


@dataclass(frozen=True)
class TransferMean:
    """`offset` plus the sum of the posterior means of `models`, each times its entry of `weights`."""

    models: list[GlobalGP]
    weights: Tensor
    offset: float

    @classmethod
    def fit_weights(cls, models: list[GlobalGP], points: EncodedPoints, values: Tensor, config: TransferConfig) -> Self:
        """Fit the prior mean of this study's standardized `values` (n,) at `points`.

        An unrelated source gets a weight near 0, and an opposite one a negative weight.
        """
        predictions = _predict_sources(models, points)
        correlations = _estimate_rank_correlations(predictions, values, config)
        weights = correlations / correlations.abs().sum().clamp(min=1e-12)
        combined = weights @ predictions
        agreement = float(weights.abs() @ correlations.abs())
        scale = agreement / max(float(combined.std(correction=0)), config.min_prediction_sd)
        return cls(models, scale * weights, -scale * float(combined.mean()))

    def predict_mean(self, points: EncodedPoints) -> Tensor:
        """Return the (m,) prior mean at `points`."""
        return self.offset + self.weights @ _predict_sources(self.models, points)


def _predict_sources(models: list[GlobalGP], points: EncodedPoints) -> Tensor:
    return torch.cat([model.predict_mean(points) for model in models])


def _estimate_rank_correlations(predictions: Tensor, values: Tensor, config: TransferConfig) -> Tensor:
    """Return each row's correlation with `values` by Kendall's tau, shrunk towards the prior correlation."""
    count = len(values)
    signs = (predictions[:, :, None] - predictions[:, None]).sign_() * (values[:, None] - values).sign_()
    tau = signs.sum((1, 2)) / signs.abs().sum((1, 2)).clamp(min=1)
    observed = (tau * torch.pi / 2).sin()  # Pearson's correlation, for normal variables
    weight = (count - 1) / (count - 1 + config.prior_result_count)
    return weight * observed + (1 - weight) * config.prior_correlation
