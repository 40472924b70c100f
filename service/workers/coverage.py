"""Ensures that every value of a choice is tried, such as one that an edit added late in a study."""

import numpy as np

from grape_core.space import Array
from service.workers.ask import Ask
from service.workers.ask_space import ParameterAskSpace

# An untried value is overdue once its choice has had this many results for each value. Until then the search decides.
OVERDUE_RESULTS_PER_VALUE = 3
_MAX_ATTEMPTS = 4  # a value may be unreachable through forbidden combinations


def find_point_for_untried_value(ask: Ask) -> Array | None:
    """Return the best point with one choice at an overdue value, or None. A safe study never takes such a risk."""
    history, definition = ask.snapshot.history, ask.snapshot.study.definition
    if not isinstance(ask.space, ParameterAskSpace) or definition.outcome_set.safe_columns:
        return None
    space, box = ask.space.space, ask.space.search_space.reachable_space
    overdue = _list_overdue_values(ask, ask.space)
    if not overdue or (best := history.find_center_number()) is None:
        return None
    for entry, index in overdue[:_MAX_ATTEMPTS]:
        x = np.full(len(space.labels), np.nan)
        x[entry] = index
        x = np.where(np.isnan(ask.space.fixed), space.rules.select_parent_values(x, history.x[best]), np.nan)
        values = space.encoder.encode_entries(x)
        if (np.abs(values - values.clip(box.low, box.high)) > 0).any():  # a parent is beyond max_move
            continue
        point = box.fix_axes(values).find_nearest_point(history.points[best])
        if point is not None and space.encoder.decode_points(point[None])[0, entry] == index:
            return point
    return None


def _list_overdue_values(ask: Ask, ask_space: ParameterAskSpace) -> list[tuple[int, int]]:
    """Return the entry in `x` and the index of each. An abandoned trial counts as a try, or it would recur."""
    history, overdue = ask.snapshot.history, []
    for entry, parameter in enumerate(ask_space.space.entry_parameters):
        is_far_move = parameter.ordered and not history.definition.explore
        if not parameter.values or is_far_move or not np.isnan(ask_space.fixed[entry]):
            continue
        indices = history.x[:, entry]
        result_count = np.count_nonzero(history.has_status("complete") & ~np.isnan(indices))
        if result_count >= OVERDUE_RESULTS_PER_VALUE * len(parameter.values):
            tried = {*np.unique(indices[: history.next_number]).tolist(), *parameter.retired_indices}
            overdue += [(entry, index) for index in reversed(range(len(parameter.values))) if index not in tried]
    return overdue
