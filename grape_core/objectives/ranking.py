"""Model-free comparison of results."""

import torch
from torch import Tensor
lazy import moocore

from grape_core.observations import Observations
from grape_core.options import SearchOptions

_UNMEASURED_VIOLATION = 1e-9  # a limit that was not measured is not known to be met
_INELIGIBLE_VIOLATION = 1e12


def compute_objective_values(observations: Observations, options: SearchOptions) -> Tensor:
    """Return the (n, objective_count) values to minimize: absolute for a target, NaN where not measured."""
    values = observations.values[:, : options.objective_count]
    if options.target_columns:
        values, columns = values.clone(), list(options.target_columns)
        values[:, columns] = values[:, columns].abs()
    return values


def impute_objective_values(observations: Observations, options: SearchOptions) -> Tensor:
    """Like `compute_objective_values`, with a missing value replaced by its column's worst, or by 0."""
    values = compute_objective_values(observations, options)
    if not values.isnan().any():
        return values
    worst = values.nan_to_num(-torch.inf).amax(0).nan_to_num(neginf=0)
    return values.where(~values.isnan(), worst)


def compute_violations(observations: Observations, options: SearchOptions) -> Tensor:
    """Return the (n,) distance from meeting the limits, each in its column's typical magnitude.

    It is 0 only if all limits were measured and met. Ineligible rows rank last, unless no row is eligible.
    """
    excess = observations.values[:, options.objective_count :]
    scaled = excess / excess.abs().nanmedian(0).values.clamp(min=1e-300)
    violations = scaled.clamp(min=0).nan_to_num(_UNMEASURED_VIOLATION).sum(1)
    if observations.is_eligible.all() or not (observations.is_eligible & ~observations.is_failed).any():
        return violations
    return violations.clamp(max=_INELIGIBLE_VIOLATION / 2).masked_fill(~observations.is_eligible, _INELIGIBLE_VIOLATION)


def compute_penalized_values(observations: Observations, options: SearchOptions) -> Tensor:
    """Return the (n,) first objective, with every row that has a violation ranked after all that have none."""
    values = compute_objective_values(observations, options)[:, 0]
    if (not options.limit_count and observations.is_eligible.all()) or values.isnan().all():
        return values
    low, high = values[~values.isnan()].aminmax()
    violations = compute_violations(observations, options)
    penalized = high + ((high - low) or 1) * violations / (1 + violations)
    return values.where((violations == 0) | values.isnan(), penalized)


def find_best_row(observations: Observations, options: SearchOptions) -> int:
    """Return the index of the lowest penalized value. `observations` must not be empty."""
    return int(compute_penalized_values(observations, options).nan_to_num(torch.inf).argmin())


def find_pareto_rows(observations: Observations, options: SearchOptions) -> Tensor:
    """Return the indices of the non-dominated rows among those of least violation. No row may be a failure."""
    violations = compute_violations(observations, options)
    rows = (violations == violations.min()).nonzero()[:, 0]
    values = impute_objective_values(observations, options)[rows]
    return rows[torch.from_numpy(moocore.is_nondominated(values.numpy()))]
