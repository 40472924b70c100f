"""`max_move`: what an ask may reach from the rig's position, which is like `x`, with NaN where it is unknown."""

from dataclasses import replace

import numpy as np

from grape_core.space import Array, Box, Mask
from service.domain.parameter_space import ParameterSpace
from service.errors import MoveConflictError

_RELATIVE_TOLERANCE = 1e-6  # of max_move: 0.4 - 0.1 exceeds 0.3 in floating point
_REMEDY = "raise max_move by editing the study, or move the rig and send its position as current_params"


def find_excessive_moves(space: ParameterSpace, position: Array, x: Array) -> Mask:
    """Return which entries of `x` (..., entries) are further than their `max_move` from `position`."""
    rounding = 4 * np.spacing(np.abs(x))
    return np.asarray(np.abs(x / 2 - position / 2) > (space.max_moves * (1 + _RELATIVE_TOLERANCE) + rounding) / 2)


def advance_position(position: Array, x: Array) -> Array:
    """Return the position after the rig was set to `x`. An inactive parameter stays where it was."""
    return np.where(np.isnan(x), position, x)


def restrict_moves(space: ParameterSpace, box: Box, fixed: Array, position: Array) -> Box:
    """Return `box` with its moves counted from `position`. The `fixed` entries, which are not NaN, are exempt.

    Raises:
        MoveConflictError: no point within `max_move` meets the bounds, the constraints and `fixed`.
    """
    position = np.where(np.isnan(fixed), position, np.nan)
    for index in np.flatnonzero(find_excessive_moves(space, position, position.clip(space.low, space.top))).tolist():
        raise MoveConflictError(
            f"max_move: {_describe_reach(space, position, index)} and cannot reach its bounds, "
            f"{space.low[index]:g} to {space.high[index]:g}; widen them, {_REMEDY}"
        )
    previous = space.encoder.encode_entries(position)
    box = replace(box, previous=previous)
    if not (box.linear or box.rules):
        return box
    if box.reachable_space.find_nearest_point(np.where(np.isnan(previous), box.midpoint, previous)) is None:
        raise MoveConflictError(_describe_conflict(space, fixed, position))
    return box


def _describe_reach(space: ParameterSpace, position: Array, index: int) -> str:
    return f"'{space.labels[index]}' is at {position[index]:g} with max_move {space.max_moves[index]:g}"


def _describe_conflict(space: ParameterSpace, fixed: Array, position: Array) -> str:
    values, previous = space.encoder.encode_entries(fixed), space.encoder.encode_entries(position)
    conflict = space.feasibility.find_conflict(
        lambda box: replace(box.fix_axes(values), previous=previous).reachable_space
    )
    entries = sorted(conflict.entries)
    causes = [
        _describe_reach(space, position, index) for index in entries if np.isfinite(space.max_moves + position)[index]
    ]
    fixed_causes = [f"'{space.labels[i]}' is fixed at {fixed[i]:g}" for i in entries if not np.isnan(fixed[i])]
    return (
        f"max_move: no point satisfies {conflict.description} while {' and '.join(fixed_causes[:4] + causes[:4])}; "
        f"{'change the fixed value in smaller steps, ' * bool(fixed_causes)}{_REMEDY}"
    )
