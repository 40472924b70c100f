"""The mode of the global GP's hyperparameters and output warp, by Newton steps from an earlier fit."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from grape_core.models.global_gp import GlobalGP, GlobalTrainingSet
from grape_core.models.global_prior import HYPERPARAMETER_BOUND, EncodedPoints, GlobalPrior
from grape_core.models.newton import solve_newton_step
from grape_core.models.warp import OutputWarp

_BACKTRACKING_FRACTIONS = (1, 0.3)
_LOSS_TOLERANCE = 0.1  # in nats
_DAMPED_STEP_LENGTH = 2  # in prior standard deviations
_MAX_KNOWN_NOISE = 1e8


@dataclass(frozen=True)
class OutcomeData:
    """The measurements of one outcome.

    Attributes:
        points: n encoded points.
        values: (n,) in raw units.
        sem: (n,) standard errors in raw units; 0 if unknown.
        prior_means: (n,) subtracted from the warped values.
        can_warp: whether only low values matter, so that a logarithm may compress the others.
    """

    points: EncodedPoints
    values: Tensor
    sem: Tensor
    prior_means: Tensor
    can_warp: bool


class GlobalFit(NamedTuple):
    """A model with one hyperparameter vector, and the warp of its targets."""

    model: GlobalGP
    warp: OutputWarp


def fit_global_model(prior: GlobalPrior, hyperparameters: Tensor, data: OutcomeData, max_steps: int) -> GlobalFit:
    """Select the warp, then alternate with up to `max_steps` Newton steps from `hyperparameters` (h,)."""
    log_offsets = prior.config.log_warp_offsets if data.can_warp else (math.inf,)
    warps = [OutputWarp(data.values, math.exp(-log_offset)) for log_offset in log_offsets]
    targets = torch.stack([warp.y for warp in warps], 1) - data.prior_means[:, None]
    warp_losses = _compute_warp_losses(warps, prior)
    index = int(warp_losses.argmin())
    training_set = _create_training_set(data, warps[index], signal_variance=1)
    model = GlobalGP(prior, hyperparameters[None], training_set)
    for step in range(max(max_steps, 1)):
        misfits = model.whiten_columns(targets)[0].square().sum(0).clamp_(min=1e-30).log_()
        index = int((len(targets) / 2 * misfits + warp_losses).argmin())
        model = model.replace_targets(targets[:, index])
        training_set = _create_training_set(data, warps[index], float(model.signal_variance))
        if data.sem.any():  # relative to the signal variance, which has just changed
            model = GlobalGP(prior, model.hyperparameters, training_set)
        if step == max_steps:
            break
        model, decrease = take_newton_step(model, training_set)
        if decrease < _LOSS_TOLERANCE:
            break
    return GlobalFit(model, warps[index])


def take_newton_step(model: GlobalGP, training_set: GlobalTrainingSet) -> tuple[GlobalGP, float]:
    """Return the model after one step, and the decrease of its loss. `model` has one hyperparameter vector."""
    (gradient,), columns = model.compute_loss_gradient()
    damping = 1 + gradient.abs() / _DAMPED_STEP_LENGTH
    step = solve_newton_step(model.whiten_columns(columns)[0], model.whitened_targets[0], gradient, damping)
    loss = model.compute_loss()
    for fraction in _BACKTRACKING_FRACTIONS:
        hyperparameters = (model.hyperparameters + fraction * step).clamp_(-HYPERPARAMETER_BOUND, HYPERPARAMETER_BOUND)
        candidate = GlobalGP(model.prior, hyperparameters, training_set)
        if (decrease := float(loss - candidate.compute_loss())) > 0:
            return candidate, decrease
    return model, 0


def _compute_warp_losses(warps: list[OutputWarp], prior: GlobalPrior) -> Tensor:
    """Return the part of each warp's negative log posterior that does not depend on the kernel."""
    mean, sd = prior.config.log_warp_offset_mean, prior.config.log_warp_offset_sd
    deviations = [(math.log(warp.strength) + mean) / sd if warp.strength else 0 for warp in warps]
    losses = [deviation**2 / 2 - warp.log_jacobian for deviation, warp in zip(deviations, warps, strict=True)]
    return torch.tensor(losses, dtype=torch.float64)


def _create_training_set(data: OutcomeData, warp: OutputWarp, signal_variance: float) -> GlobalTrainingSet:
    known_noise = (warp.transform_errors(data.sem).square() / signal_variance).clamp_(max=_MAX_KNOWN_NOISE)
    return GlobalTrainingSet(data.points, warp.y - data.prior_means, known_noise)
