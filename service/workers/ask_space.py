"""The points that one ask may choose from, for parameters and for a pool. This module imports no torch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from grape_core.space import Array, Box, Pool, SearchSpace, WorkLimits
from service.domain import movement
from service.domain.parameter_space import ParameterSpace
from service.errors import InvalidInputError
from service.workers.snapshot import Snapshot

type Params = Mapping[str, object]

_SAME_COORDINATE_TOLERANCE = 1e-12


class AskSpace(Protocol):
    """A study's space under one request's `fixed` values, the rig's position and the candidates that were tried."""

    @property
    def search_space(self) -> SearchSpace:
        """What the core searches."""

    @property
    def position(self) -> Array | None:
        """The rig's position, like `x`; None without `max_move`."""

    @property
    def exhausted_reason(self) -> str:
        """The reply's `reason` when no untried point is left."""

    def find_declared_start(self, snapshot: Snapshot) -> Array | None:
        """Return the coordinates (d,) of the study's `start`, or None if there is none or this ask cannot reach it."""

    def decode_points(self, points: Array, rows: Sequence[int]) -> Array:
        """Return the stored form of the consecutive `points` (m, d), for which the space selected `rows`."""


@dataclass(frozen=True)
class PoolAskSpace:
    """The `AskSpace` of a pool."""

    search_space: Pool
    position: None = None
    exhausted_reason: str = "the pool has no untried candidate"

    def find_declared_start(self, snapshot: Snapshot) -> Array | None:
        is_available = snapshot.start_row is not None and self.search_space.is_available[snapshot.start_row]
        return encode_start(snapshot) if is_available else None

    def decode_points(self, points: Array, rows: Sequence[int]) -> Array:
        return np.array(rows, float)[:, None]  # candidates may share their coordinates


@dataclass(frozen=True)
class ParameterAskSpace:
    """The `AskSpace` of parameters. `fixed` is like `x`, with NaN for the free entries, and so is `start`."""

    space: ParameterSpace
    search_space: Box
    fixed: Array
    start: Array
    position: Array | None
    exhausted_reason: str = "no untried point is left"

    def find_declared_start(self, snapshot: Snapshot) -> Array | None:
        """`fixed` may supply what `start` leaves out, but must not contradict it."""
        definition = snapshot.study.definition
        entries = np.where(np.isnan(definition.start_entries), self.fixed, definition.start_entries)
        if definition.start is None or not self.space.is_valid_start(entries):
            return None
        point = self.space.encoder.encode_points(self.space.complete_start(entries))
        return point if self._is_reachable(point) else None

    def _is_reachable(self, point: Array) -> bool:
        box = self.search_space.reachable_space
        is_outside = np.abs(point - point.clip(box.low, box.high)) > _SAME_COORDINATE_TOLERANCE
        return not (is_outside & box.find_active_axes(point[None])).any()

    def decode_points(self, points: Array, rows: Sequence[int]) -> Array:
        """Entries of `fixed` and of `start` come back as they were given, without the rounding of a round trip."""
        exact = np.tile(self.fixed, (len(points), 1))
        if not np.isnan(self.start).all():
            differences = np.abs(points - self.space.encoder.encode_entries(self.start))
            for row, difference in zip(exact, differences, strict=True):
                is_start = self.space.encoder.sum_per_entry(difference) < _SAME_COORDINATE_TOLERANCE
                np.copyto(row, self.start, where=is_start & np.isnan(row))
        x = self.space.decode_points(points, exact)
        self._check_points(x)
        return x

    def _check_points(self, x: Array) -> None:
        """Check the hard limits once more in the user's units, independently of the stage that chose the points."""
        if not self.space.contains_points(x).all():
            raise RuntimeError("a planned point violates the bounds, the constraints or a forbidden combination")
        position = self.position
        for row in () if position is None else x:
            assert position is not None
            if (movement.find_excessive_moves(self.space, position, row) & np.isnan(self.fixed)).any():
                raise RuntimeError("a planned point exceeds max_move")
            position = movement.advance_position(position, row)


def find_rig_position(snapshot: Snapshot, current_params: Params | None) -> Array | None:
    """Return where the rig is, like `x`, with NaN where that is unknown. None if the study has no `max_move`."""
    study, definition = snapshot.study, snapshot.study.definition
    if definition.pool:
        if current_params:
            raise InvalidInputError("current_params: a pool has no parameters")
        return None
    reported = definition.space.parse_entries("current_params", current_params or {})
    if not definition.space.has_max_move:
        return None
    initial = definition.start_entries if study.position is None else study.position
    return movement.advance_position(snapshot.history.find_rig_position(initial, study.position_trial or 0), reported)


def create_ask_space(snapshot: Snapshot, fixed: Params, position: Array | None, work_limits: WorkLimits) -> AskSpace:
    """Return the space of an ask with `fixed` values from `position`. Points are sought within `work_limits`.

    Raises:
        InvalidInputError: `fixed` is invalid.
        MoveConflictError: no allowed point is within `max_move`.
    """
    definition, history, whole = snapshot.study.definition, snapshot.history, snapshot.encoder.search_space
    if isinstance(whole, Pool):
        if fixed:
            raise InvalidInputError("fixed: a pool has no parameters to fix")
        is_available = whole.is_available.copy()
        is_available[history.x[history.visited_numbers, 0].astype(int)] = False
        return PoolAskSpace(replace(whole, is_available=is_available, preferred_row=snapshot.start_row))
    space = definition.space
    fixed_entries, box = space.fix_parameters("fixed", fixed)
    if position is not None:
        box = movement.restrict_moves(space, box, fixed_entries, position)
    if box.work_limits != work_limits:  # otherwise the box keeps its cached properties
        box = replace(box, work_limits=work_limits)
    start = np.full(len(space.labels), np.nan) if history.is_spent.any() else definition.start_x
    return ParameterAskSpace(space, box, fixed_entries, start, position)


def encode_start(snapshot: Snapshot) -> Array:
    """Return the coordinates (d,) of the study's `start`, or of its default."""
    if not snapshot.study.definition.pool:
        return snapshot.encoder.encode_points(snapshot.study.definition.start_x)
    if snapshot.start_row is None:
        return snapshot.encoder.search_space.midpoint
    return snapshot.encoder.encode_points(np.array([snapshot.start_row], float))
