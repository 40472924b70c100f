"""Samples of the global GP's hyperparameters: Newton's method finds the mode, and HMC explores around it.

The amount of work depends on the size of the training set only, so that the samples are reproducible.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import torch
from torch import Tensor

from grape_core.inference.warp import ValueWarp, list_warps
from grape_core.models.global_gp import GlobalGP, GlobalTrainingSet
from grape_core.models.global_prior import HYPERPARAMETER_BOUND, NOISE_VARIANCE_INDEX, EncodedPoints, GlobalPrior

HMC_WORK_BUDGET = 1.2e6  # in the units of `_estimate_work`
NEWTON_WORK_BUDGET = 2e7
CHAIN_COUNT_RANGE = (3, 16)
MAX_TRAJECTORY_COUNT = 12
LEAPFROG_STEP_COUNT = 4
MAX_NEWTON_STEP_COUNT = 8
NEWTON_TOLERANCE = 0.5  # in nats
MAX_MODE_DEFICIT = 10.0  # in nats; a start that is further behind after two steps is dropped
NOISE_STARTS = (-1.5, 1.0)  # in prior standard deviations: the posterior often has a mode without noise and one with
MAX_NEWTON_STEP = 1.5  # of any hyperparameter, in prior standard deviations
MAX_KNOWN_NOISE = 1e8
_CALL_OVERHEAD = 1.5e4


@dataclass(frozen=True)
class RegressionData:
    """The results that a GP is fitted to: `points` (n, d), and `values` and `standard_errors` (n,) before `warp`."""

    prior: GlobalPrior
    points: Tensor
    values: Tensor
    standard_errors: Tensor
    warp: ValueWarp

    @cached_property
    def encoded_points(self) -> EncodedPoints:
        """The inputs of the kernel."""
        return self.prior.encode_points(self.points)

    @cached_property
    def targets(self) -> Tensor:
        """(n,) warped values."""
        return self.warp.transform_values(self.values)

    @cached_property
    def known_variances(self) -> Tensor:
        """(n,) squared standard errors of the targets."""
        return (self.standard_errors / self.warp.compute_slopes(self.values)).square()

    def select_rows(self, rows: Tensor) -> Self:
        """Return the data of the results `rows`, under the same warp."""
        return replace(
            self, points=self.points[rows], values=self.values[rows], standard_errors=self.standard_errors[rows]
        )

    def compute_known_noise(self, signal_variance: Tensor) -> Tensor:
        """Return the known variances (s, n) relative to `signal_variance` (s, 1)."""
        return (self.known_variances / signal_variance).clamp(max=MAX_KNOWN_NOISE)

    def create_model(self, hyperparameters: Tensor, signal_variance: Tensor) -> GlobalGP:
        """Return the GPs of `hyperparameters` (s, h); `signal_variance` (s, 1) scales the known variances."""
        training_set = GlobalTrainingSet(self.encoded_points, self.targets, self.compute_known_noise(signal_variance))
        return GlobalGP(self.prior, hyperparameters.clamp(-HYPERPARAMETER_BOUND, HYPERPARAMETER_BOUND), training_set)


@dataclass(frozen=True)
class _Curvature:
    """The average-information Hessian I + basis' diag(eigenvalues) basis, with `basis` of shape (s, r, h)."""

    basis: Tensor
    eigenvalues: Tensor

    def multiply_power(self, vectors: Tensor, exponent: float) -> Tensor:
        """Multiply `vectors` (s, h) by the Hessian raised to `exponent`."""
        factors = (1 + self.eigenvalues) ** exponent - 1
        return vectors + ((vectors[:, None] @ self.basis.mT * factors[:, None]) @ self.basis)[:, 0]


def _compute_derivatives(model: GlobalGP) -> tuple[Tensor, _Curvature]:
    gradient, columns = model.compute_loss_gradient()
    root = model.whiten_columns(columns) / (2 * model.signal_variance[..., None]).sqrt()
    direction = torch.nn.functional.normalize(model.whitened_targets, dim=1)  # the profiled signal variance
    _, singular_values, basis = torch.linalg.svd(root - direction @ (direction.mT @ root), full_matrices=False)
    return gradient, _Curvature(basis, singular_values.square())


def _estimate_work(data: RegressionData) -> float:
    """Return the cost of one chain's gradient, in units of one kernel matrix entry."""
    count, feature_count = data.encoded_points.features.shape
    return count * (count * (1 + count / 300 + feature_count / 150) + feature_count / 2)


def _descend_to_modes(data: RegressionData, model: GlobalGP) -> tuple[GlobalGP, _Curvature]:
    """Take damped Newton steps from each of `model`'s hyperparameter vectors. Also return the last curvature."""
    radius = torch.full_like(model.signal_variance, MAX_NEWTON_STEP)
    for index in range(min(max(int(NEWTON_WORK_BUDGET / _estimate_work(data)), 2), MAX_NEWTON_STEP_COUNT)):
        losses = model.compute_loss()
        if index >= 2 and not (is_kept := losses < losses.min() + MAX_MODE_DEFICIT).all():
            model, radius = (
                data.create_model(model.hyperparameters[is_kept], model.signal_variance[is_kept]),
                radius[is_kept],
            )
        if data.standard_errors.any():
            model = data.create_model(model.hyperparameters, model.signal_variance)
        gradient, curvature = _compute_derivatives(model)
        step = -curvature.multiply_power(gradient, -1)
        step *= (radius / step.abs().amax(1, keepdim=True)).clamp(max=1)
        trial = data.create_model(model.hyperparameters + step, model.signal_variance)
        gains = (model.compute_loss() - trial.compute_loss())[:, None]
        radius = radius.where(gains > 0, step.abs().amax(1, keepdim=True) / 3)
        accepted = trial.hyperparameters.where(gains > 0, model.hyperparameters)
        model = trial if (gains > 0).all() else data.create_model(accepted, model.signal_variance)
        if (gains.abs() < NEWTON_TOLERANCE).all():
            break
    return model, curvature


def _find_modes(data: RegressionData) -> tuple[RegressionData, GlobalGP, _Curvature]:
    """Return `data` under its likeliest warp, the local modes reached from NOISE_STARTS, and the curvature there."""
    position = data.targets.new_zeros(len(NOISE_STARTS), data.prior.size)
    position[:, NOISE_VARIANCE_INDEX] = position.new_tensor(NOISE_STARTS)
    model, curvature = _descend_to_modes(data, data.create_model(position, position.new_ones(len(position), 1)))
    warps, penalties = list_warps(data.points, data.values)
    whitened = model.whiten_columns(torch.stack([warp.transform_values(data.values) for warp in warps], 1))
    ratios = whitened.square().mean(1).clamp(min=1e-12) / model.signal_variance
    losses = model.compute_loss()[:, None] + len(data.values) / 2 * ratios.log() + penalties
    if index := int(losses.amin(0).argmin()):
        data = replace(data, warp=warps[index])
        model, curvature = _descend_to_modes(data, model.replace_targets(data.targets))
    return data, model, curvature


@dataclass(frozen=True)
class _Chains:
    """The positions (s, h) of the chains, with their losses (s, 1), gradients (s, h) and signal variances (s, 1)."""

    position: Tensor
    loss: Tensor
    gradient: Tensor
    signal_variance: Tensor


def _evaluate_chains(data: RegressionData, position: Tensor, signal_variance: Tensor) -> _Chains:
    """Beyond the hyperparameters' bound the likelihood is constant, and the prior alone pulls a chain back."""
    model = data.create_model(position, signal_variance)
    gradient = model.compute_loss_gradient()[0].where(model.hyperparameters == position, position)
    excess = (position.square() - model.hyperparameters.square()).sum(1) / 2
    return _Chains(position, (model.compute_loss() + excess)[:, None], gradient, model.signal_variance)


def _run_trajectory(
    data: RegressionData, chains: _Chains, curvature: _Curvature, step_sizes: Tensor, generator: torch.Generator
) -> tuple[_Chains, Tensor]:
    """Return the chains after one HMC proposal with the mass matrix `curvature`, and which (s, 1) accepted it."""
    scale = chains.signal_variance  # the known noise stays fixed along a trajectory
    if data.standard_errors.any():
        chains = _evaluate_chains(data, chains.position, scale)
    momentum = torch.randn(chains.position.shape, generator=generator, dtype=torch.float64)
    initial_energy, proposal = chains.loss + momentum.square().sum(1, keepdim=True) / 2, chains
    for _ in range(LEAPFROG_STEP_COUNT):
        momentum -= step_sizes / 2 * curvature.multiply_power(proposal.gradient, -0.5)
        position = proposal.position + step_sizes * curvature.multiply_power(momentum, -0.5)
        proposal = _evaluate_chains(data, position, scale)
        momentum -= step_sizes / 2 * curvature.multiply_power(proposal.gradient, -0.5)
    energy = proposal.loss + momentum.square().sum(1, keepdim=True) / 2
    is_accepted = torch.rand(energy.shape, generator=generator, dtype=torch.float64).log() < initial_energy - energy
    fields = {name: value.where(is_accepted, getattr(chains, name)) for name, value in vars(proposal).items()}
    return replace(chains, **fields), is_accepted


def resample_indices(weights: Tensor, count: int) -> Tensor:
    """Return `count` ascending indices, each about as often as its share of `weights` (systematic resampling)."""
    quantiles = (torch.arange(count, dtype=torch.float64) + 0.5) / count
    return torch.searchsorted(weights.cumsum(0), quantiles * weights.sum())


def sample_hyperparameters(data: RegressionData) -> tuple[RegressionData, GlobalGP]:
    """Return `data` under its likeliest warp, and a batch of GPs that approximates the hyperparameters' posterior."""
    data, modes, curvature = _find_modes(data)
    work, generator = _estimate_work(data), torch.Generator().manual_seed(0)
    low, high = CHAIN_COUNT_RANGE
    chain_count = min(max(int(HMC_WORK_BUDGET / work / 24), low), high)
    trajectory_count = int(HMC_WORK_BUDGET / (work * chain_count + _CALL_OVERHEAD) / LEAPFROG_STEP_COUNT)
    # Chains are shared between the modes in proportion to the Laplace approximation of their mass.
    masses = (-modes.compute_loss() - curvature.eigenvalues.log1p().sum(1) / 2).softmax(0)
    starts = resample_indices(masses, chain_count)
    if not trajectory_count:
        return data, data.create_model(modes.hyperparameters[starts.unique()], modes.signal_variance[starts.unique()])
    curvature = _Curvature(curvature.basis[starts], curvature.eigenvalues[starts])
    chains = _evaluate_chains(data, modes.hyperparameters[starts], modes.signal_variance[starts])
    step_sizes, history = chains.loss.new_full((chain_count, 1), 0.7 * data.prior.size**-0.25), []
    for _ in range(min(trajectory_count, MAX_TRAJECTORY_COUNT)):
        chains, is_accepted = _run_trajectory(data, chains, curvature, step_sizes, generator)
        step_sizes *= torch.where(is_accepted, 1.1, 0.6)
        history.append(chains)
    kept = [history[-1], history[-1 - len(history) // 3]] if len(history) > 2 else history[-1:]
    return data, data.create_model(
        torch.cat([chains.position for chains in kept]), torch.cat([chains.signal_variance for chains in kept])
    )
