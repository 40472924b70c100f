"""The preparation of an ask: where the local search stands, and which results its models use."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from grape_core.config import SearchConfig
from grape_core.config.local_model import LocalModelConfig
from grape_core.geometry import compute_rms
from grape_core.models.kernel import SCALAR_COUNT
from grape_core.objectives.ranking import find_best_row
from grape_core.objectives.scalarization import sample_scalarization
from grape_core.observations import Observations
from grape_core.optimizers.radius import get_initial_radius
from grape_core.search.context import SearchContext
from grape_core.search.state import SearchState
from grape_core.space import SearchSpace
from grape_core.space.sampling import VisitedPoints


def create_context(
    space: SearchSpace,
    observations: Observations,
    pending: Tensor,
    state: SearchState,
    config: SearchConfig,
    stale_count: int = 0,
) -> SearchContext:
    """Prepare an ask: mark outliers, warm-start the descent, and select the local models' window.

    The arguments are those of `propose_points`, with the time axis appended under drift.
    """
    options = state.options
    marked = observations.mark_outliers_as_failed(options)
    excluded = observations.x[:0] if options.allow_repeats else observations.x
    context = SearchContext(
        config=config,
        space=space,
        state=_warm_start(marked, replace(state, ask_count=state.ask_count + 1), config),
        rng=np.random.default_rng([options.seed, state.ask_count]),
        start=state.center,
        observations=marked,
        window=marked,
        is_window_varied=False,
        pending=pending[stale_count:],
        visited=VisitedPoints.from_points(pending.numpy(), excluded.numpy()),
        scalarization=None,
    )
    return _select_window(_select_scalarization(context))


def _warm_start(observations: Observations, state: SearchState, config: SearchConfig) -> SearchState:
    """If results precede the first probe, start at their best, with a probe radius that matches their spacing."""
    count = config.descent.warm_start_result_count
    if state.step_count or state.probe_count or len(successful := observations.select_successful()) < count:
        return state
    if state.options.drift:
        successful = successful[-config.local_model.drift_window_size :]
    center = successful.x[find_best_row(successful, state.options)].clone()
    spacing = float(compute_rms(successful.x - center).kthvalue(count).values)
    radius = min(max(spacing, config.descent.min_warm_start_radius), get_initial_radius(state.options, config.radius))
    return replace(state, center=center, probe_radius=radius)


def _select_scalarization(context: SearchContext) -> SearchContext:
    options = context.options
    if options.objective_count == 1 or context.observations.is_failed.all():
        return context
    rng = np.random.default_rng([options.seed, context.state.step_count, 1])  # constant within a round
    successful = context.observations.select_successful()
    scalarization, center = sample_scalarization(successful, options, context.config.objective, rng)
    return replace(context.update_state(center=center), scalarization=scalarization)


def _select_window(context: SearchContext) -> SearchContext:
    window = context.observations[find_window_rows(context.observations, context.state, context.config.local_model)]
    values = window.values.numpy()
    is_varied = len(window) > 0 and bool((np.fmin.reduce(values) < np.fmax.reduce(values)).any())
    return replace(context, window=window, is_window_varied=is_varied)


def find_window_rows(observations: Observations, state: SearchState, config: LocalModelConfig) -> Tensor | slice:
    """Return the rows nearest to the center, with the best one however far away; under drift, the newest rows."""
    if state.options.drift:
        return slice(-config.drift_window_size, None)
    if len(observations) <= config.window_size:
        return slice(None)
    best_row, scales = find_best_row(observations, state.options), state.thetas[0, SCALAR_COUNT:].exp()
    return observations.find_nearest_rows(state.center, scales, config.window_size, best_row)


def has_improved(values: Tensor, start: int, tolerance: float) -> bool:
    """Return whether `values[start:]` beat the earlier ones by more than `tolerance` times the total decrease."""
    values = values.nan_to_num(torch.inf, torch.inf) / 2  # halved, so that differences stay finite
    if not values[:start].isfinite().any():
        return True
    best = values.min()
    return bool(values[:start].min() - best > tolerance * (values[values.isfinite()][0] - best))
