"""The explore stage: the point that the global models rate highest, anywhere in the space."""

import torch
from torch import Tensor

from grape_core.acquisition.feasibility import FeasibilityWeighting, ObjectiveAcquisition
from grape_core.acquisition.global_surrogate import GlobalSurrogate
from grape_core.acquisition.hypervolume import LogHypervolumeImprovement
from grape_core.acquisition.improvement import LogExpectedImprovement, LogTargetImprovement
from grape_core.geometry import project_points
from grape_core.objectives.ranking import compute_objective_values, find_pareto_rows, impute_objective_values
from grape_core.objectives.scalarization import compute_front_extent
from grape_core.observations import Observations
from grape_core.optimizers.registry import create_global_optimizer
from grape_core.search.context import SearchContext, StageResult
from grape_core.search.design import propose_design_point
from grape_core.search.global_models import update_global_surrogate
from grape_core.search.selection import select_candidate
from grape_core.search.share import compute_small_space_weight

_MAX_INCUMBENT_COUNT = 100  # results among which the value to improve on is sought


def propose_exploration(context: SearchContext) -> StageResult:
    """Propose the maximum of the global acquisition function or, until a model can be fitted, a design point."""
    if not _can_fit_global_models(context):
        return propose_design_point(context)
    config = context.config
    context, surrogate = update_global_surrogate(context)
    best = surrogate.results.select_successful()[:_MAX_INCUMBENT_COUNT]
    objective = _create_objective_acquisition(context, surrogate, best)
    acquisition = FeasibilityWeighting(objective, surrogate, context.options.objective_count, config.global_search)
    optimizer = create_global_optimizer(context.space.reachable_space)
    points = optimizer.maximize_acquisition(acquisition, _select_seeds(context, best), config.evolution, context.rng)
    return select_candidate(context, points, "explore")


def _can_fit_global_models(context: SearchContext) -> bool:
    """With a source, one result is enough; without one, several must differ."""
    success_count = int((~context.window.is_failed).sum())
    if context.sources:
        return success_count > 0
    return success_count >= context.config.global_search.initial_count and context.is_window_varied


def _select_seeds(context: SearchContext, best: Observations) -> Tensor:
    """Return the points that the optimizer starts from: the first of `best`, or the whole front."""
    if context.options.objective_count > 1:
        return best.x[find_pareto_rows(best, context.options)]
    return best.x[: context.config.evolution.seed_count]


def _create_objective_acquisition(
    context: SearchContext, surrogate: GlobalSurrogate, best: Observations
) -> ObjectiveAcquisition | None:
    """Return None if no result is predicted to meet the limits."""
    options, config, outcome = context.options, context.config.global_search, surrogate.outcomes[0]
    if not len(attained := _predict_attained_values(context, surrogate, best)):
        return None
    if options.objective_count > 1:
        return _create_hypervolume_acquisition(context, surrogate, attained)
    if options.target_columns:
        return LogTargetImprovement(outcome, float(attained.min()))
    return LogExpectedImprovement(
        outcome,
        best_value=float(attained.min()),
        sd_scale=config.improvement_sd_scale,
        optimism=_compute_optimism(context),
        min_improvement=config.improvement_per_pending_point * len(context.pending),
        information_exponent=config.information_exponent,
        losing_cost=config.pruned_trial_cost if context.observations.is_pruned.any() else 1,
    )


def _compute_optimism(context: SearchContext) -> float:
    """Return by how many standard deviations an unexplored region is taken to be better than predicted."""
    config, layout = context.config.global_search, context.space.axis_layout
    is_choice = (layout.is_one_hot | layout.is_embedded)[layout.first_axes]
    choice_fraction = float(is_choice.mean()) if context.space.can_perturb_points else 0
    optimism = _interpolate_by_parameter_count(context, config.prior_optimism_range)
    has_pruned_trials = bool(context.observations.is_pruned.any())
    return optimism + config.choice_optimism * choice_fraction + config.pruning_optimism * has_pruned_trials


def _interpolate_by_parameter_count(context: SearchContext, ends: tuple[float, float]) -> float:
    """Return the first of `ends` for a space of many parameters, moving to the second for one of few."""
    return ends[0] + (ends[1] - ends[0]) * compute_small_space_weight(context.space.axis_layout, context.config.share)


def _predict_attained_values(context: SearchContext, surrogate: GlobalSurrogate, best: Observations) -> Tensor:
    """Return the (p, objectives) predicted objectives of the results and pending points that meet the limits.

    Predictions replace readings, which may be lucky or may belong to other fixed values or to an earlier time.
    """
    space, options = context.space, context.options
    points = torch.cat([best.x[best.is_eligible | ~best.is_eligible.any()], context.recent_pending])
    if space.fixed_axes.any():
        points = project_points(space, points)
    predicted = Observations.from_values(points, surrogate.predict_values(points))
    is_feasible = (predicted.values[:, options.objective_count :] <= 0).all(1)
    return compute_objective_values(predicted, options)[is_feasible]


def _create_hypervolume_acquisition(
    context: SearchContext, surrogate: GlobalSurrogate, attained: Tensor
) -> LogHypervolumeImprovement:
    options, config, successful = (
        context.options,
        context.config.global_search,
        context.observations.select_successful(),
    )
    values = impute_objective_values(successful, options)
    front = values[find_pareto_rows(successful, options)]
    extent = compute_front_extent(front, values, context.config.objective)
    attained = attained if context.space.fixed_axes.any() else torch.cat([attained, front])
    worst = torch.maximum(front.amax(0), attained.amin(0)) + config.front_reference_margin * extent
    return LogHypervolumeImprovement.from_front(
        surrogate.outcomes[: options.objective_count],
        options.target_columns,
        _interpolate_by_parameter_count(context, config.front_optimism_range),
        attained,
        reference=torch.maximum(worst, values.amax(0)),
        normals=context.rng.normal(size=(config.front_direction_count, options.objective_count)),
    )
