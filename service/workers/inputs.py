"""A study as the core takes it: observations, sources, options and the search state."""

import logging
from dataclasses import replace

import numpy as np
lazy import torch

import grape_core
from grape_core.pruning import INDEPENDENT_ERROR_FRACTION
from service.domain.definition import Definition
from service.workers.ask_space import encode_start
from service.workers.snapshot import Snapshot

log = logging.getLogger(__name__)


def build_observations(snapshot: Snapshot) -> grape_core.Observations:
    """Return a row for each of `history.observed_numbers`. A pruned trial has its predicted final values."""
    history = snapshot.history
    numbers = history.observed_numbers
    is_pruned, is_failed = history.has_status("pruned"), history.has_status("failed")
    sems = history.sems * np.where(is_pruned, INDEPENDENT_ERROR_FRACTION, 1)[:, None]
    is_eligible = history.is_allowed & ~is_pruned
    arrays = history.points, history.values, sems, is_failed, is_eligible, is_pruned, history.origins
    return grape_core.Observations(*(torch.from_numpy(array.take(numbers, axis=0)) for array in arrays))


def build_sources(snapshot: Snapshot) -> tuple[grape_core.Observations, ...]:
    """Return the results of each source, in this study's coordinates and columns."""
    return tuple(
        replace(
            grape_core.Observations.from_values(*map(torch.tensor, (source.points, source.values, source.sems))),
            is_eligible=torch.tensor(source.is_allowed),
        )
        for source in snapshot.sources
    )


def build_options(definition: Definition) -> grape_core.SearchOptions:
    """Return the settings of the search."""
    outcome_set = definition.outcome_set
    return grape_core.SearchOptions(
        seed=definition.seed,
        explore=definition.explore,
        objective_count=outcome_set.objective_count,
        limit_count=outcome_set.limit_count,
        allow_repeats=definition.repeats,
        drift=definition.drift,
        target_columns=outcome_set.target_columns,
        safe_columns=outcome_set.safe_columns,
    )


def load_search_state(snapshot: Snapshot) -> grape_core.SearchState:
    """Return the stored state. Without a usable one, the search continues from the best trial."""
    study = snapshot.study
    if study.state is not None:
        try:
            return _decode_state(snapshot, study.state)
        except grape_core.StateFormatError as error:
            log.warning("%s; rebuilding it from the trials", error, extra={"study": study.name})
    return _create_state(snapshot)


def _decode_state(snapshot: Snapshot, text: str) -> grape_core.SearchState:
    definition, vectors = snapshot.study.definition, snapshot.study.state_vectors
    state = grape_core.decode_state(text, torch.tensor(np.zeros(0) if vectors is None else vectors))
    expected = build_options(definition), snapshot.encoder.dim + definition.drift
    if (actual := (state.options, len(state.center))) != expected:
        raise grape_core.StateFormatError(f"search state: expected the options and dimension {expected}, got {actual}")
    return state


def _create_state(snapshot: Snapshot) -> grape_core.SearchState:
    history, options = snapshot.history, build_options(snapshot.study.definition)
    is_resumed = bool(history.is_spent.any() or options.safe_columns)
    best = history.find_center_number() if is_resumed or snapshot.study.definition.start is None else None
    center = encode_start(snapshot) if best is None else history.points[best]
    state = grape_core.create_initial_state(torch.tensor(center), options)
    return replace(state, ask_count=snapshot.study.version, initial_points_left=0) if is_resumed else state
