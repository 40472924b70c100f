"""The step stage: move towards the largest predicted progress, and review the round that ends."""

from dataclasses import replace

from grape_core.acquisition.local_surrogate import LocalSurrogate
from grape_core.objectives.ranking import compute_penalized_values
from grape_core.optimizers.protocol import StepRequest
from grape_core.optimizers.registry import create_local_optimizer
from grape_core.search.context import SearchContext, StageResult
from grape_core.search.descent import has_improved
from grape_core.search.local_models import update_local_surrogate
from grape_core.search.refine import count_remaining_probes
from grape_core.search.selection import select_candidate

_ROUNDING_TOLERANCE = 1e-4  # in probe radii; the conversion to the user's units rounds a point


def propose_step(context: SearchContext) -> StageResult:
    """Propose a step, if the round's probes have been proposed and a result has arrived since the last step."""
    if count_remaining_probes(context) > 0 or len(context.observations) <= context.state.last_step_result_count:
        return StageResult(context)
    context, surrogate = update_local_surrogate(context)
    state, step_scale = context.state, _adapt_step_scale(context)
    request = StepRequest(state.options, state.probe_radius, step_scale, state.probe_count)
    step = create_local_optimizer(surrogate.space).optimize_step(surrogate, request, context.rng)
    state = replace(
        state,
        stagnation_rate=_update_stagnation_rate(context, surrogate),
        penalty_weight=_adapt_penalty_weight(context, surrogate),
        step_scale=step_scale,
        probe_radius=step.probe_radius,
        noise_fraction=step.noise_fraction,
        probe_count=0,
        step_count=state.step_count + 1,
        last_step=step.points[0],
        last_step_result_count=len(context.observations),
    )
    return select_candidate(replace(context, state=state), step.points, "step")


def _update_stagnation_rate(context: SearchContext, surrogate: LocalSurrogate) -> float:
    state, config, model = context.state, context.config.descent, surrogate.active_model
    values = compute_penalized_values(context.observations, state.options)
    stagnation = 0.0
    if not has_improved(values, state.last_step_result_count, config.improvement_tolerance):
        is_noisy = model.noise_variance * model.signal_sd**2 > config.noise_threshold**2
        stagnation = config.noisy_stagnation_weight if is_noisy else 1
    return state.stagnation_rate + config.stagnation_smoothing * (stagnation - state.stagnation_rate)


def _adapt_step_scale(context: SearchContext) -> float:
    state, config, observations = context.state, context.config.step, context.observations
    dim = len(state.center) - state.options.drift  # without the time axis
    distances = (observations.x[observations.is_failed][:, :dim] - state.last_step[:dim]).abs().amax(1)
    if (distances < _ROUNDING_TOLERANCE * state.probe_radius).any():
        return max(config.failure_shrinkage * state.step_scale, config.min_scale)
    return min(config.success_growth * state.step_scale, 1)


def _adapt_penalty_weight(context: SearchContext, surrogate: LocalSurrogate) -> float:
    config, weight = context.config.objective, context.state.penalty_weight
    min_weight, max_weight = config.penalty_weight_range
    if (surrogate.objective.compute_limit_excess(surrogate.center_outputs) > 0).any():
        return min(config.penalty_growth * weight, max_weight)
    return max(config.penalty_decay * weight, min_weight)
