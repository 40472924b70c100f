"""Fitting a local model of each outcome, and moving the center to the incumbent."""

import math
from dataclasses import replace

import torch
from torch import Tensor

from grape_core.acquisition.local_surrogate import LocalSurrogate
from grape_core.config import SearchConfig
from grape_core.config.local_model import LocalModelConfig
from grape_core.config.safety import SafetyConfig
from grape_core.geometry import compute_rms, project_points
from grape_core.models.feasibility import FeasibilityModel
from grape_core.models.fit import fit_hyperparameters, select_warp_strength
from grape_core.models.kernel import LocalKernel
from grape_core.models.local_gp import LocalGP, TrainingData
from grape_core.models.priors import create_local_prior
from grape_core.models.warp import OutputWarp
from grape_core.objectives.penalized import PenalizedObjective
from grape_core.observations import CURRENT_TIME, Observations
from grape_core.optimizers.radius import get_initial_radius
from grape_core.search.axis_correlation import estimate_axis_correlation, is_testing_correlation
from grape_core.search.context import SearchContext
from grape_core.search.state import SearchState, schedule_fit
from grape_core.space import SearchSpace

_MAX_KNOWN_NOISE = 1e8
_UNSAFE_CENTER_PENALTY = 1e9


def can_fit_local_models(context: SearchContext) -> bool:
    """Return whether the window has enough varied results, and local models are due and have not failed."""
    measured_count = int((~context.window.values.isnan()).any(1).sum())
    has_data = context.is_window_varied and measured_count >= context.config.local_model.min_result_count
    return has_data and not (context.is_fallback or is_testing_correlation(context))


def update_local_surrogate(context: SearchContext) -> tuple[SearchContext, LocalSurrogate]:
    """Return the local surrogate, conditioned on all pending points. It is fitted at its first use in a call.

    Raises:
        FloatingPointError: if a model cannot be factorized, or its gradient is not finite.
    """
    surrogate, pending = context.local_surrogate, context.pending[context.conditioned_count :]
    if surrogate is not None and not len(pending):
        return context, surrogate
    max_size = len(context.window) + 2 * context.config.local_model.max_pending_count
    if surrogate is None or len(surrogate.active_model.z) > max_size:
        (context, surrogate), pending = _fit_surrogate(context), context.recent_pending
    surrogate = surrogate.condition_on_pending(context.space.reachable_space, pending)
    if not surrogate.gradient.mean.isfinite().all():
        raise FloatingPointError("the local model's gradient is not finite")
    return replace(context, local_surrogate=surrogate, conditioned_count=len(context.pending)), surrogate


def create_training_data(
    measured: Observations, column: int, center: Tensor, warp: OutputWarp, signal_sd: float
) -> TrainingData:
    """Convert the rows that have `column`, and their `warp`, to offsets from `center` and relative noise variances."""
    known_noise = (warp.transform_errors(measured.sem[:, column]) / signal_sd).square().clamp(max=_MAX_KNOWN_NOISE)
    return TrainingData(measured.x - center, warp.y, known_noise)


def widen_linear_prior(kernel: LocalKernel, probe_radius: float, config: LocalModelConfig) -> LocalKernel:
    """Return `kernel` with the added linear variance that `config.optimum_distance` describes."""
    added = kernel.radial_variance * (2 * config.optimum_distance * probe_radius / kernel.length_scale) ** 2
    return replace(kernel, linear_variance=kernel.linear_variance + added)


def _fit_surrogate(context: SearchContext) -> tuple[SearchContext, LocalSurrogate]:
    config, options, successful = context.config, context.options, context.window.select_successful()
    columns = [_select_column_rows(successful, column) for column in range(options.column_count)]
    step_count, state = schedule_fit(context.state, "values", len(context.observations), config.local_model)
    correlation = estimate_axis_correlation(context)
    if step_count:
        state = _refit_hyperparameters(columns, state, step_count, correlation, config.local_model)
    warps = [OutputWarp(rows.values[:, i], float(state.warp_strengths[i])) for i, rows in enumerate(columns)]
    objective = PenalizedObjective(
        warps, context.scalarization, state.penalty_weight, options.target_columns, options.safe_columns
    )
    models = _create_models(columns, warps, state, correlation, config.local_model)
    incumbent = select_incumbent(context.space, successful, models, objective, state.center, config.safety)
    if (moved := _move_center(state, incumbent, config)) is not state:
        state, models = moved, _create_models(columns, warps, moved, correlation, config.local_model)
    feasibility, state = _fit_feasibility_model(context, state)
    surrogate = LocalSurrogate(context.space, state.center, models, objective, config, feasibility)
    return replace(context, state=state), surrogate


def _select_column_rows(successful: Observations, column: int) -> Observations:
    """Return the rows that have `column`. If none has, one row of value 0 gives a model that prefers no point."""
    measured = successful.select_measured(column)
    return measured if len(measured) else replace(successful[:1], values=torch.zeros_like(successful.values[:1]))


def _refit_hyperparameters(
    columns: list[Observations], state: SearchState, step_count: int, correlation: float, config: LocalModelConfig
) -> SearchState:
    prior = create_local_prior(len(state.center), state.probe_radius, config)
    thetas, strengths, signal_sds = state.thetas.clone(), state.warp_strengths.clone(), state.signal_sds.clone()
    for column, rows in enumerate(columns):
        values, signal_sd = rows.values[:, column], float(signal_sds[column])
        data = create_training_data(rows, column, state.center, OutputWarp(values, float(strengths[column])), signal_sd)
        # A safe limit usually lies beyond the observed values, where a fitted warp would distort the margin.
        can_warp = column not in state.options.safe_columns and len(rows) >= config.min_warp_result_count
        if can_warp and values.min() < values.max():
            strength = select_warp_strength(LocalGP(LocalKernel.from_theta(thetas[column], correlation), data), values)
            strengths[column] = strength
            data = create_training_data(rows, column, state.center, OutputWarp(values, strength), signal_sd)
        result = fit_hyperparameters(thetas[column], data, prior, step_count, correlation)
        thetas[column], signal_sds[column] = result.theta, result.model.signal_sd
    return replace(state, thetas=thetas, warp_strengths=strengths, signal_sds=signal_sds)


def _create_models(
    columns: list[Observations],
    warps: list[OutputWarp],
    state: SearchState,
    correlation: float,
    config: LocalModelConfig,
) -> list[LocalGP]:
    models, smoothing_length = [], state.probe_radius * math.sqrt(len(state.center))
    for column, (rows, warp) in enumerate(zip(columns, warps, strict=True)):
        kernel = LocalKernel.from_theta(state.thetas[column], correlation)
        kernel = widen_linear_prior(kernel, state.probe_radius, config)
        data = create_training_data(rows, column, state.center, warp, float(state.signal_sds[column]))
        models.append(LocalGP(kernel, data, smoothing_length))
    return models


def select_incumbent(
    space: SearchSpace,
    successful: Observations,
    models: list[LocalGP],
    objective: PenalizedObjective,
    center: Tensor,
    config: SafetyConfig,
) -> Tensor:
    """Return the eligible point (d,) with the best posterior mean, which a single lucky value cannot capture.

    If `space` does not contain it (a value is fixed, or time has passed), all points are projected first.
    `models` are centered at `center`.
    """
    is_allowed = successful.is_eligible
    if objective.safe_columns:
        is_allowed = is_allowed & (successful.values[:, list(objective.safe_columns)] <= 0).all(1)
    is_excluded = ~is_allowed & is_allowed.any()
    outputs = [_predict_fitted_values(successful, column, model, center) for column, model in enumerate(models)]
    costs = _compute_incumbent_costs(outputs, models, objective, config)
    row = costs.masked_fill(is_excluded, torch.inf).argmin()
    best = successful.x[row]
    is_inside = successful.is_eligible[row] and not space.fixed_axes.any()
    if is_inside or not space.can_perturb_points:
        return best.clone()
    points = project_points(space, successful.x[~is_excluded])
    outputs = [model.predict_mean(points - center) for model in models]
    return points[_compute_incumbent_costs(outputs, models, objective, config).argmin()].clone()


def _compute_incumbent_costs(
    outputs: list[Tensor], models: list[LocalGP], objective: PenalizedObjective, config: SafetyConfig
) -> Tensor:
    """Rank points by their predicted `outputs`. Those too near a safe limit to probe around come last."""
    costs = objective.compute_values(torch.stack(outputs, 1))
    for column in objective.safe_columns:
        margin = config.confidence * models[column].residual_sd
        costs = costs + _UNSAFE_CENTER_PENALTY * (outputs[column] + margin - objective.thresholds[column]).clamp(min=0)
    return costs


def _predict_fitted_values(successful: Observations, column: int, model: LocalGP, center: Tensor) -> Tensor:
    """Return the posterior mean at every row, including the rows in which `column` was not measured."""
    is_missing = successful.values[:, column].isnan()
    if not is_missing.any():
        return model.fitted_values
    return model.predict_mean(successful.x - center).masked_scatter(~is_missing, model.fitted_values)


def _move_center(state: SearchState, center: Tensor, config: SearchConfig) -> SearchState:
    options = state.options
    if options.drift:
        center = torch.cat([center[:-1], center.new_tensor([CURRENT_TIME])])
    if not (distance := float(compute_rms(center - state.center))):
        return state
    radius = state.probe_radius
    if distance > config.radius.jump_ratio * radius and options.objective_count == 1 and not options.drift:
        radius = min(distance / 2, get_initial_radius(options, config.radius))
    return replace(state, center=center, probe_radius=radius)


def _fit_feasibility_model(context: SearchContext, state: SearchState) -> tuple[FeasibilityModel | None, SearchState]:
    window, config = context.window, context.config.local_model
    if not window.is_failed.any():
        return None, state
    data = TrainingData(window.x - state.center, 1 - 2 * window.is_failed.double(), window.x.new_zeros(len(window)))
    prior = create_local_prior(len(state.center), state.probe_radius, config)
    step_count, state = schedule_fit(state, "safety", len(context.observations), config)
    theta, model, _ = fit_hyperparameters(state.feasibility_theta, data, prior, step_count)
    return FeasibilityModel(model, config.failure_noise_floor), replace(state, feasibility_theta=theta)
