"""The one rule for which trials can be the answer: `best`, the front, the hypervolume and the recommendation.

A trial is eligible if it is complete and not excluded (the caller selects those), lies inside today's bounds, meets
the constraints, is neither forbidden nor retired, has a reading for every objective and limit, meets the limits, and
has no overload code.

`x` is the trials' stored points, (n, entries), and `outcomes` their stored vectors, which may differ in length.
"""

from collections.abc import Sequence

import numpy as np

from grape_core.outliers import MIN_SENTINEL_MAGNITUDE, SCPI_CODE_RANGE, find_overload_rows
from grape_core.space import Array, Mask
from service.domain.definition import Definition

type Points = Array | Sequence[Array]
type OutcomeVectors = Sequence[Array | None]


def find_allowed_points(definition: Definition, x: Points) -> Mask:
    """Return the (n,) mask of the points that today's bounds, constraints, forbidden and retired values allow."""
    if definition.pool or not len(x):
        return np.ones(len(x), bool)
    return definition.space.contains_points(np.asarray(x))


def _compute_columns(definition: Definition, outcomes: OutcomeVectors) -> Array:
    return definition.outcome_set.compute_columns(definition.outcome_set.stack_vectors(outcomes))


def find_feasible_rows(definition: Definition, columns: Array) -> Mask:
    """Return which rows of the core's `columns` (n, columns) are fully measured and meet the limits."""
    return np.asarray(~np.isnan(columns).any(1) & (columns[:, definition.outcome_set.objective_count :] <= 0).all(1))


def find_eligible_rows(definition: Definition, x: Points, outcomes: OutcomeVectors) -> Mask:
    """Return the (n,) mask of the eligible trials, given ALL complete trials of the study that are not excluded."""
    columns = _compute_columns(definition, outcomes)
    return find_allowed_points(definition, x) & find_feasible_rows(definition, columns) & ~find_overload_rows(columns)


def find_best_row(definition: Definition, x: Points, outcomes: OutcomeVectors) -> int | None:
    """Return the index of the eligible trial with the best first objective. Takes what `find_eligible_rows` does."""
    rows = np.flatnonzero(find_eligible_rows(definition, x, outcomes))
    costs = definition.outcome_set.compute_costs(_compute_columns(definition, outcomes))
    return int(rows[costs[rows, 0].argmin()]) if len(rows) else None


def compute_scores(definition: Definition, x: Points, outcomes: OutcomeVectors) -> list[float | None]:
    """Return each trial's first objective, to be minimized, or None if the trial by itself proves ineligible.

    A score depends on no other trial, so a database can index it. It changes with an edit of the definition.
    """
    columns = _compute_columns(definition, outcomes)
    has_code = ((np.abs(columns) >= SCPI_CODE_RANGE[0]) & (np.abs(columns) <= SCPI_CODE_RANGE[1])).any(1)
    has_score = find_allowed_points(definition, x) & find_feasible_rows(definition, columns) & ~has_code
    costs = definition.outcome_set.compute_costs(columns)[:, 0]
    return [cost if is_kept else None for cost, is_kept in zip(costs.tolist(), has_score.tolist(), strict=True)]


def is_certainly_eligible(definition: Definition, x: Array, outcomes: Array | None) -> bool:
    """Return whether one trial is eligible whatever the others hold. If not, `find_best_row` has to decide."""
    is_ordinary = (np.abs(_compute_columns(definition, [outcomes])) <= MIN_SENTINEL_MAGNITUDE).all()
    return bool(is_ordinary and find_eligible_rows(definition, [x], [outcomes])[0])
