"""Priors on the local kernel's log hyperparameters."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import torch
from torch import Tensor

from grape_core.config.local_model import LocalModelConfig, LogNormalPrior
from grape_core.models.kernel import SCALAR_COUNT, SCALAR_NAMES

DISABLED_TERM = LogNormalPrior(-40, 1, -40, -40)

_MAX_RELATIVE_SCALE_STEP = 2


@dataclass(frozen=True)
class HyperparameterPrior:
    """Normal on the scalar entries of theta, and Cauchy on the d log relative scales.

    Attributes:
        table: (5, SCALAR_COUNT) a row for each field of `LogNormalPrior`.
        dim: d.
        scale_width, scale_limit: the Cauchy prior's width, and the bound on each log relative scale.
    """

    table: Tensor
    dim: int
    scale_width: float
    scale_limit: float

    @cached_property
    def mode(self) -> Tensor:
        """The most probable theta."""
        return torch.cat([self.table[0], self.table.new_zeros(self.dim)])

    @cached_property
    def max_steps(self) -> Tensor:
        """The largest change of each entry of theta in a Newton step."""
        return torch.cat([self.table[4], self.table.new_full((self.dim,), _MAX_RELATIVE_SCALE_STEP)])

    def clamp_theta(self, theta: Tensor) -> Tensor:
        """Return `theta` within its allowed range."""
        scalars = theta[:SCALAR_COUNT].clamp(self.table[2], self.table[3])
        return torch.cat([scalars, theta[SCALAR_COUNT:].clamp(-self.scale_limit, self.scale_limit)])

    def compute_loss(self, theta: Tensor) -> float:
        """Return the negative log density of `theta`, up to a constant."""
        scalars = ((theta[:SCALAR_COUNT] - self.table[0]) / self.table[1]).square().sum()
        scales = (theta[SCALAR_COUNT:].square() / self.scale_width**2).log1p().sum()
        return float(scalars + 2 * scales) / 2

    def compute_precision(self, theta: Tensor) -> Tensor:
        """Return the diagonal that, multiplied by `theta - mode`, is the gradient of the loss."""
        return torch.cat([self.table[1].pow(-2), 2 / (self.scale_width**2 + theta[SCALAR_COUNT:].square())])


def create_prior(dim: int, config: LocalModelConfig, **terms: LogNormalPrior) -> HyperparameterPrior:
    """Create a prior from `terms`, keyed by `SCALAR_NAMES`. An omitted term is disabled."""
    table = torch.tensor([terms.get(name, DISABLED_TERM) for name in SCALAR_NAMES], dtype=torch.float64).T
    return HyperparameterPrior(table, dim, config.relative_scale_width, config.relative_scale_limit)


@lru_cache(maxsize=16)
def create_local_prior(dim: int, probe_radius: float, config: LocalModelConfig) -> HyperparameterPrior:
    """Create the prior of the local search's models in `dim` dimensions."""
    log_diagonal, long, short = math.log(dim) / 2, config.length_scale, config.short_length_scale
    min_short = min(math.log(config.min_short_length_ratio * probe_radius), short.low)
    terms = {name: getattr(config, name) for name in SCALAR_NAMES}
    terms["length_scale"] = long._replace(mean=long.mean + log_diagonal)
    terms["short_length_scale"] = short._replace(mean=short.mean + log_diagonal, low=min_short + log_diagonal)
    return create_prior(dim, config, **terms)
