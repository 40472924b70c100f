"""The one rule for values that are not measurements: overload codes and penalty outliers. Imports numpy only.

`values` has shape (n, k): the objective columns (minimized), then one column per limit (met at 0 or below).
NaN means "not measured" and is never flagged.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[np.float64]
type Mask = NDArray[np.bool_]

# SCPI instruments report an overload as +-9.9e37 and an invalid measurement as 9.91e37. The margins cover float32.
SCPI_CODE_RANGE = (9.89e37, 9.92e37)
# Other sentinels, such as the largest float, are recognized by the contrast with the rest of their column.
MIN_SENTINEL_MAGNITUDE = 1e37
MAX_ORDINARY_MAGNITUDE = 1e20
# A gap this many times the spread of all lower values separates penalties from measurements.
OUTLIER_GAP_RATIO = 200
# The remaining points must cover this fraction of the extent of all points: a tight cluster has close values too.
MIN_INLIER_EXTENT = 0.2


def find_overload_rows(values: Array) -> Mask:
    """Return the (n,) mask of the rows of `values` (n, k) that hold an overload code in any column.

    Such a row is never the best trial, on the Pareto front or recommended.
    """
    magnitudes = np.abs(values)
    is_huge = magnitudes > MIN_SENTINEL_MAGNITUDE
    is_overload = np.zeros(len(values), bool)
    for column in np.flatnonzero(is_huge.any(0)):
        is_overload |= _find_overload_codes(magnitudes[:, column], is_huge[:, column])
    return is_overload


def _find_overload_codes(magnitudes: Array, is_huge: Mask) -> Mask:
    ordinary_count = len(np.unique(magnitudes[magnitudes < MAX_ORDINARY_MAGNITUDE]))
    # Varied huge values beside a single ordinary one, such as an exact 0, are measurements in very small units.
    if ordinary_count > 1 or (ordinary_count == 1 and len(np.unique(magnitudes[is_huge])) == 1):
        return is_huge
    return (magnitudes >= SCPI_CODE_RANGE[0]) & (magnitudes <= SCPI_CODE_RANGE[1])


def find_outlier_rows(
    x: Array,
    values: Array,
    objective_count: int = 1,
    target_columns: Sequence[int] = (),
    is_eligible: Mask | None = None,
) -> Mask:
    """Return the (n,) mask of the rows that models treat as failures: overload codes and penalties.

    A penalty lies beyond a large gap on the bad side of its column. A row that meets the limits and that no other
    such row dominates is never a penalty, so only `find_overload_rows` affects the best trial and the Pareto front.

    Args:
        x: (n, d) points in the unit cube.
        values: (n, k) outcome columns.
        objective_count: number of leading columns that are objectives.
        target_columns: objective columns whose absolute value is minimized.
        is_eligible: (n,) rows that can be the answer; all rows if None.
    """
    is_overload = find_overload_rows(values)
    costs = np.where(is_overload[:, None], np.nan, values)
    costs[:, list(target_columns)] = np.abs(costs[:, list(target_columns)])
    is_penalty = np.zeros(len(values), bool)
    for index, column in enumerate(costs.T):
        is_penalty |= _find_penalties(x, column, has_threshold=index >= objective_count)
    if is_penalty.any():
        is_feasible = (costs[:, objective_count:] <= 0).all(1) & ~np.isnan(costs).any(1)
        is_feasible &= True if is_eligible is None else is_eligible
        inliers = costs[is_feasible & ~is_penalty, :objective_count]
        for row in np.flatnonzero(is_penalty & is_feasible):
            is_penalty[row] = (inliers <= costs[row, :objective_count]).all(1).any()
    return is_overload | is_penalty


def _find_penalties(x: Array, column: Array, *, has_threshold: bool) -> Mask:
    is_beyond = column > _compute_fence(column, has_threshold=has_threshold)
    if is_beyond.any() and _compute_extent(x[~np.isnan(column) & ~is_beyond]) <= MIN_INLIER_EXTENT * _compute_extent(x):
        return np.zeros_like(is_beyond)
    return is_beyond


def _compute_extent(x: Array) -> float:
    return float(np.ptp(x, axis=0).mean()) if x.size else 0.0


def _compute_fence(column: Array, *, has_threshold: bool) -> float:
    """Return the midpoint of the first outlier gap in the upper half of the distinct values, or infinity.

    With `has_threshold` the spread includes the distance to the limit at 0, so a value near the limit is an inlier.
    """
    levels = np.unique(column[np.isfinite(column)]) / OUTLIER_GAP_RATIO  # scaled, so that differences stay finite
    first = max(2, len(levels) // 2)
    if len(levels) <= first + 1:
        return np.inf
    heights = levels - levels[0]
    spreads = np.maximum(heights[first:-1], -levels[0] if has_threshold else 0)
    gaps = np.flatnonzero(heights[first + 1 :] / OUTLIER_GAP_RATIO > spreads)
    return float(levels[first + gaps[0] : first + gaps[0] + 2].mean() * OUTLIER_GAP_RATIO) if len(gaps) else np.inf
