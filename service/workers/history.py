"""A study's trials as arrays, which are updated from the rows that changed."""

from collections.abc import Sequence
from typing import Any, get_args

import numpy as np
import sqlalchemy as sa

from grape_core.outliers import find_overload_rows
from grape_core.space import Array, Indices, Mask
from service.domain import eligibility
from service.domain.definition import Definition
from service.domain.encoder import PointEncoder
from service.fields import Status
from service.storage import trials
from service.storage.studies import StudyRow
from service.workers.curves import CurveHistory

STALE_AFTER_RESULTS = 3  # a pending trial is stale once this many later trials have their results

_STATUS_CODES: dict[Status, int] = {status: code for code, status in enumerate(get_args(Status), 1)}  # 0: no trial
_ORIGIN_CODES = {"refine": 1, "step": 1, "explore": 2}  # of grape_core.Origin, whose module imports torch
_ARRAY_NAMES = (
    *("x", "points", "outcomes", "outcome_sems", "values", "sems"),
    *("statuses", "origins", "is_allowed", "is_spent", "moves_rig"),
)


class History:
    """One row per trial number. It holds exactly what a fresh read would, so caching it cannot change an ask.

    Attributes:
        x: the stored points; no columns if there is neither a pool, a choice nor `max_move`.
        points: the core's coordinates.
        outcomes, outcome_sems: in the user's units, NaN where unmeasured or not told.
        values, sems: the core's outcome columns, NaN where unmeasured, and their standard errors, 0 where unknown.
            For a pruned trial all four are predictions.
        statuses: codes; an excluded trial counts as abandoned.
        origins: values of `grape_core.Origin`.
        is_allowed: today's bounds, constraints and rules allow the point.
        is_spent: it counts towards the budget.
        moves_rig: it was asked for, and its tell did not abandon it.
    """

    def __init__(self, definition: Definition, dim: int) -> None:
        self.definition, self._revision = definition, 0
        needs_x = any(parameter.values or parameter.max_move for parameter in definition.parameters)
        column_count = len(definition.outcome_set.signs)
        self.x = np.zeros((0, 1 if definition.pool else needs_x * len(definition.space.labels)))
        self.points, self.values, self.sems = (np.zeros((0, width)) for width in (dim, column_count, column_count))
        self.outcomes, self.outcome_sems = np.zeros((2, 0, len(definition.outcome_set.names)))
        self.statuses, self.origins = np.zeros((2, 0), np.int8)
        self.is_allowed, self.is_spent, self.moves_rig = np.zeros((3, 0), bool)
        self.curves = CurveHistory(definition)
        self._told_positions: dict[int, Array] = {}  # of the trials whose x was corrected after their tell

    @property
    def nbytes(self) -> int:
        """The memory that the arrays take."""
        return sum(int(getattr(self, name).nbytes) for name in _ARRAY_NAMES) + self.curves.nbytes

    def read_changes(self, connection: sa.Connection, study: StudyRow, encoder: PointEncoder) -> None:
        """Read the trials that changed since the last call."""
        revision = self._revision
        for rows in trials.iterate_changed_trials(connection, study, revision):
            self._write_rows(rows, encoder)
            revision = max(revision, *(row.revision for row in rows))
        if revision != self._revision and self.definition.max_steps:
            pruned = self.select_numbers("pruned")
            means, sds = self.curves.predict_pruned(self.select_numbers("complete"), pruned, self.values)
            self._write_outcomes(pruned, *self.definition.outcome_set.invert_columns(means, sds))
        self._revision = revision

    def _write_rows(self, rows: Sequence[sa.Row[*tuple[Any, ...]]], encoder: PointEncoder) -> None:
        numbers, outcome_set = np.array([row.number for row in rows]), self.definition.outcome_set
        if (missing_count := int(numbers.max()) + 1 - len(self.statuses)) > 0:
            self._append_rows(missing_count + len(self.statuses) // 4 + 16)
        x = np.array([row.x for row in rows])
        self.x[numbers], self.points[numbers] = x[:, : self.x.shape[1]], encoder.encode_points(x)
        self.is_allowed[numbers] = eligibility.find_allowed_points(self.definition, x)
        outcomes = outcome_set.stack_vectors([row.outcomes for row in rows])
        self._write_outcomes(numbers, outcomes, outcome_set.stack_vectors([row.sems for row in rows]))
        self.statuses[numbers] = [_STATUS_CODES["abandoned" if row.excluded else row.status] for row in rows]
        self.origins[numbers] = [0 if row.imported else _ORIGIN_CODES.get(row.stage, 0) for row in rows]
        for row in rows:
            was_asked = bool(row.stage) and not row.imported
            self.is_spent[row.number] = was_asked and row.status != "abandoned"
            self._write_position(row, was_asked=was_asked)
            if self.definition.max_steps:
                self.curves.write_reports(row.number, row.revision, row.reports)

    def _write_outcomes(self, numbers: Indices, outcomes: Array, sems: Array) -> None:
        outcome_set = self.definition.outcome_set
        self.outcomes[numbers], self.outcome_sems[numbers] = outcomes, sems
        self.values[numbers] = outcome_set.compute_columns(outcomes)
        self.sems[numbers] = np.nan_to_num(sems[:, outcome_set.column_outcomes])

    def _write_position(self, row: sa.Row[*tuple[Any, ...]], *, was_asked: bool) -> None:
        if row.position is None:
            self.moves_rig[row.number] = self.is_spent[row.number]
            self._told_positions.pop(row.number, None)
        else:  # an empty position means that the trial was abandoned before its correction
            self.moves_rig[row.number] = was_asked and len(row.position) > 0
            self._told_positions[row.number] = row.position

    def _append_rows(self, count: int) -> None:
        for name in _ARRAY_NAMES:
            array = getattr(self, name)
            setattr(self, name, np.concatenate([array, np.zeros((count, *array.shape[1:]), array.dtype)]))

    def has_status(self, *statuses: Status) -> Mask:
        """Return the mask of the rows that have one of `statuses`."""
        return np.asarray(np.logical_or.reduce([self.statuses == _STATUS_CODES[status] for status in statuses]))

    def select_numbers(self, *statuses: Status) -> Indices:
        """Return the numbers of the trials that have one of `statuses`, in increasing order."""
        return np.flatnonzero(self.has_status(*statuses))

    @property
    def next_number(self) -> int:
        """The number that the next trial gets."""
        return int(np.count_nonzero(self.statuses))

    @property
    def observed_numbers(self) -> Indices:
        """The trial of each row of the core's observations."""
        return self.select_numbers("complete", "failed", "pruned")

    @property
    def tried_numbers(self) -> Indices:
        """The observed and the pending trials."""
        return self.select_numbers("pending", "complete", "failed", "pruned")

    @property
    def visited_numbers(self) -> Indices:
        """The trials whose points must not be asked for again."""
        return self.select_numbers("pending") if self.definition.repeats else self.tried_numbers

    def count_stale_trials(self) -> int:
        """Return how many of the oldest pending trials are so old that their results may never come."""
        if len(observed := self.observed_numbers) < STALE_AFTER_RESULTS:
            return 0
        return int((self.select_numbers("pending") < observed[-STALE_AFTER_RESULTS]).sum())

    def select_readings(self) -> Indices:
        """Return the numbers of the complete trials that the definition allows and that hold no overload code."""
        numbers = self.select_numbers("complete")
        return numbers[self.is_allowed[numbers] & ~find_overload_rows(self.values[numbers])]

    def find_eligible_numbers(self) -> Indices:
        """Return the numbers of the trials that can be the answer, by the rule of `service.domain.eligibility`."""
        numbers = self.select_readings()
        return numbers[eligibility.find_feasible_rows(self.definition, self.values[numbers])]

    def find_safe_numbers(self) -> Indices:
        """Return the numbers of the allowed trials whose readings meet the safe limits."""
        numbers = self.select_readings()
        return numbers[(self.values[numbers][:, list(self.definition.outcome_set.safe_columns)] <= 0).all(1)]

    def find_best_number(self, numbers: Indices | None = None) -> int | None:
        """Return which of `numbers`, by default the eligible trials, has the best first objective."""
        numbers = self.find_eligible_numbers() if numbers is None else numbers
        costs = self.definition.outcome_set.compute_costs(self.values[numbers])[:, 0]
        return int(numbers[np.where(np.isnan(costs), np.inf, costs).argmin()]) if len(numbers) else None

    def find_center_number(self) -> int | None:
        """Return the trial to continue the search from: the best eligible one, else the best safe reading."""
        best = self.find_best_number()
        return self.find_best_number(self.find_safe_numbers()) if best is None else best

    def find_rig_position(self, initial: Array, first_number: int) -> Array:
        """Return where the trials from `first_number` on left a rig that was at `initial`. Needs `max_move`."""
        position = np.full(len(initial), np.nan)
        is_limited = np.isfinite(self.definition.space.max_moves)
        for number in first_number + np.flatnonzero(self.moves_rig[first_number:])[::-1]:
            position = np.where(np.isnan(position), self._told_positions.get(int(number), self.x[number]), position)
            if not np.isnan(position[is_limited]).any():  # an inactive parameter is where it was last set
                break
        return np.where(np.isnan(position), initial, position)
