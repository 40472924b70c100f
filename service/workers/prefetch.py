"""Probes of the local search that a worker chose ahead, so that most asks need no worker.

A probe's information gain does not depend on the values of earlier probes, so a whole round can be chosen at once. They
are stored with the study as one vector: for each probe, the number of the trial that it is to become, then its `x`.
"""

from collections.abc import Sequence

import numpy as np
import sqlalchemy as sa

from grape_core.space import Array
from service.domain.definition import Definition
from service.domain.movement import find_excessive_moves
from service.storage import trials
from service.storage.studies import StudyRow
from service.storage.trials import TrialRow
from service.workers.snapshot import Plan, Snapshot


def pack_points(snapshot: Snapshot, points: Array) -> Array | None:
    """Return the stored form of `points` (m, d), which follow the next trial of `snapshot`. None if there are none."""
    if not len(points):
        return None
    numbers = snapshot.history.next_number + 1 + np.arange(len(points))
    return np.column_stack([numbers, snapshot.encoder.decode_points(points)]).ravel()


def _get_row_width(definition: Definition) -> int:
    return 1 + len(definition.space.labels)


def count_points(study: StudyRow) -> int:
    """Return the number of prefetched points that have not been used."""
    return 0 if study.spares is None else len(study.spares) // _get_row_width(study.definition)


def plan_next_point(connection: sa.Connection, study: StudyRow) -> Plan | None:
    """Return the next prefetched point, unless the search must first see an unasked result or a failure."""
    if study.spares is None or (number := int(study.spares[0])) != trials.get_counters(connection, study)[0]:
        return None
    x, rest = np.split(study.spares[1:], [_get_row_width(study.definition) - 1])
    previous = trials.get_trial(connection, study, number - 1)
    if previous.status == "failed" or not _is_within_max_move(study, previous, x):
        return None
    return Plan(study.id, study.version, [(x, "refine")], done=False, reason=None, spares=rest if len(rest) else None)


def _is_within_max_move(study: StudyRow, previous: TrialRow, x: Array) -> bool:
    """Return whether the rig is known to be at the `previous` trial, and can reach `x` from there."""
    if not study.definition.space.has_max_move:
        return True
    was_moved = (study.position_trial or 0) > previous.number
    if was_moved or previous.status == "abandoned" or previous.position is not None:
        return False
    return not find_excessive_moves(study.definition.space, previous.x, x).any()


def validate_restored_points(numbers: Sequence[float] | None, definition: Definition) -> Array | None:
    """Return an archive's prefetched points, or None unless they lie in the space, as edited ones may not."""
    if not numbers or definition.pool or len(numbers) % _get_row_width(definition):
        return None
    rows, space = np.reshape(numbers, (-1, _get_row_width(definition))), definition.space
    is_valid = np.isfinite(rows).all() and rows[0, 0] >= 1 and space.contains_points(rows[:, 1:]).all()
    return rows.flatten() if is_valid and space.encoder.search_space.is_plain_box else None
