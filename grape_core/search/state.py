"""All that the search remembers between asks, besides the results."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

from grape_core.config import DEFAULT_CONFIG, SearchConfig
from grape_core.config.local_model import LocalModelConfig
from grape_core.models.priors import create_local_prior
from grape_core.observations import CURRENT_TIME
from grape_core.optimizers.radius import get_initial_radius
from grape_core.options import SearchOptions


@dataclass(frozen=True, kw_only=True)
class SearchState:
    """The local search's position and every model's hyperparameters. Under drift, d includes time.

    A new field also needs a line in `state_schema`.
    """

    options: SearchOptions
    ask_count: int = 0  # in the whole study; with the seed, it determines each ask's random numbers
    initial_points_left: int = 2  # the start, then the midpoint of the space

    center: Tensor  # (d,)
    last_step: Tensor  # (d,)
    probe_radius: float
    probe_count: int = 0  # since the last step
    prefetched_count: int = 0  # prefetched probes used since the last call; the caller subtracts those it dropped
    step_count: int = 0
    last_step_result_count: int = 0
    next_noise_check: int  # result count
    step_scale: float = 1  # fraction of a step that is taken; it falls when a step's evaluation fails
    penalty_weight: float  # cost of a limit violation
    noise_fraction: float = 0  # of a probe's variance
    stagnation_rate: float = 0  # recent fraction of rounds without improvement
    explore_credit: float = 0  # accumulated share of asks; the explore stage runs at 1

    thetas: Tensor  # (k, SCALAR_COUNT + d) of each outcome's local model
    warp_strengths: Tensor  # (k,)
    signal_sds: Tensor  # (k,)
    feasibility_theta: Tensor  # (SCALAR_COUNT + d,)
    global_hyperparameters: Tensor  # a row for each global model; empty until their first fit
    fit_result_counts: Mapping[str, int] = field(default_factory=dict)  # at each model's last fit


def create_initial_state(start: Tensor, options: SearchOptions, config: SearchConfig = DEFAULT_CONFIG) -> SearchState:
    """Create the state of a new study that begins at `start` (d,), which has no time axis."""
    return create_state_at(torch.cat([start, start.new_full((int(options.drift),), CURRENT_TIME)]), options, config)


def create_state_at(center: Tensor, options: SearchOptions, config: SearchConfig) -> SearchState:
    """Create the state of a search from `center` (d,), which includes the time axis under drift."""
    radius = get_initial_radius(options, config.radius)
    theta = create_local_prior(len(center), radius, config.local_model).mode
    return SearchState(
        options=options,
        center=center,
        last_step=center,
        probe_radius=radius,
        next_noise_check=config.probe.first_noise_check,
        penalty_weight=config.objective.initial_penalty_weight,
        thetas=theta.repeat(options.column_count, 1),
        warp_strengths=theta.new_zeros(options.column_count),
        signal_sds=theta.new_ones(options.column_count),
        feasibility_theta=theta,
        global_hyperparameters=theta.new_zeros(0, 0),
    )


def reset_model_fits(state: SearchState, config: SearchConfig) -> SearchState:
    """Return `state` with every model's hyperparameters back at their prior's mode."""
    initial = create_state_at(state.center, state.options, config)
    names = (
        "thetas",
        "warp_strengths",
        "signal_sds",
        "feasibility_theta",
        "global_hyperparameters",
        "fit_result_counts",
    )
    return replace(state, noise_fraction=0, **{name: getattr(initial, name) for name in names})


def schedule_fit(
    state: SearchState, model_name: str, result_count: int, config: LocalModelConfig
) -> tuple[int, SearchState]:
    """Return the number of Newton steps that are due for `model_name`, and the state that records them as taken."""
    previous, interval = state.fit_result_counts.get(model_name, 0), config.max_refit_interval
    if result_count < previous + min(interval, 1 + previous // interval):
        return 0, state
    step_count = min(config.max_newton_steps, max(1, (result_count - previous) // interval))
    return step_count, replace(state, fit_result_counts={**state.fit_result_counts, model_name: result_count})
