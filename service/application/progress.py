"""A study's readings over time: the best so far, or the Pareto front and its hypervolume. No model is involved."""

import numpy as np
import sqlalchemy as sa
lazy import moocore

from grape_core.space import Array, Mask
from service.domain import eligibility
from service.fields import Status
from service.schemas.answers import Progress, replace_nans
from service.storage import tables, trials
from service.storage.studies import StudyRow

MAX_HYPERVOLUME_COUNT = 200  # with more results than this, the curve is sampled


def _list_numbers(connection: sa.Connection, study: StudyRow, status: Status) -> list[int]:
    conditions = tables.trials.c.status == status, ~tables.trials.c.excluded
    return [row.number for row in trials.list_columns(connection, study, ["number"], *conditions)]


def _track_best_readings(readings: Array, costs: Array, is_eligible: Mask) -> Array:
    """Return, for each result, the reading of the best eligible one so far, or NaN."""
    lowest = np.minimum.accumulate(np.where(is_eligible, costs, np.inf))
    is_record = lowest < np.append(np.inf, lowest[:-1])
    return np.append(np.nan, readings[is_record])[is_record.cumsum()]


def _track_hypervolumes(costs: Array, reference: Array) -> list[float]:
    """Return the hypervolume of the first rows of `costs` (n, objectives), for each number of rows."""
    volumes, front, start = np.zeros(len(costs)), costs[:0], 0
    for end in np.unique(np.linspace(1, len(costs), MAX_HYPERVOLUME_COUNT).round().astype(int)):
        front, start = moocore.filter_dominated(np.vstack([front, costs[start:end]])), end
        volumes[end - 1 :] = moocore.hypervolume(front, ref=reference)
    return [*map(float, np.nan_to_num(volumes))]


def read_progress(connection: sa.Connection, study: StudyRow) -> Progress:
    """Return the progress of `study`. The best reading, the front and the hypervolume use eligible trials only."""
    outcome_set, rows = study.definition.outcome_set, trials.list_results(connection, study)
    numbers, stored = np.array([row.number for row in rows], int), [row.outcomes for row in rows]
    outcomes, names = outcome_set.stack_vectors(stored), outcome_set.objective_names
    columns = outcome_set.compute_columns(outcomes)
    costs, excess = outcome_set.compute_costs(columns), columns[:, len(names) :]
    readings = outcomes[:, outcome_set.column_outcomes[: len(names)]]
    is_eligible = eligibility.find_eligible_rows(study.definition, [row.x for row in rows], stored)
    is_broken = (excess > 0).any(1)
    reply = Progress(
        trial=numbers.tolist(),
        stage=[row.stage for row in rows],
        values=dict(zip(names, replace_nans(readings.T), strict=True)),
        feasible=np.where(np.isnan(excess).any(1) & ~is_broken, np.array(None), ~is_broken).tolist(),
        eligible=is_eligible.tolist(),
        failed=_list_numbers(connection, study, "failed"),
        pruned=_list_numbers(connection, study, "pruned"),
    )
    if len(names) == 1:
        reply.best = replace_nans(_track_best_readings(readings[:, 0], costs[:, 0], is_eligible))
    elif is_eligible.any():
        reference = costs[is_eligible].max(0)
        reply.front = numbers[is_eligible][moocore.is_nondominated(costs[is_eligible], keep_weakly=True)].tolist()
        reply.hypervolume = _track_hypervolumes(np.where(is_eligible[:, None], costs, reference), reference)
        worst = readings[is_eligible][costs[is_eligible].argmax(0), np.arange(len(names))]
        reply.reference = dict(zip(names, worst.tolist(), strict=True))
    else:
        reply.front, reply.hypervolume = [], [0.0] * len(rows)
    return reply
