"""A study at one instant. This module imports no torch."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import sqlalchemy as sa

from grape_core.space import Array, Mask
from service.domain.encoder import PointEncoder
from service.fields import MAX_COUNT, Stage
from service.storage import candidates
from service.storage.studies import StudyRow
from service.workers.history import History

type PlannedPoint = tuple[Array, Stage]  # `x` as a trial stores it


@dataclass(frozen=True)
class Plan:
    """The response to an ask, before it is committed.

    Attributes:
        study_id, version: of the study that it was computed from.
        done: no further trial can be asked for.
        reason: why there are fewer `points` than requested.
        state: the next search state as it is stored; None keeps the stored one.
        spares: the prefetched points, as `prefetch.pack_points` returns them.
        position: the rig's position before these points, if the request gave `current_params`.
        fallback: the points were chosen without the models.
        seconds: the time that it took to compute.
    """

    study_id: int
    version: int
    points: list[PlannedPoint]
    done: bool
    reason: str | None
    state: tuple[str, Array] | None = None
    spares: Array | None = None
    position: Array | None = None
    fallback: bool = False
    seconds: float = 0


class EncodedSource(NamedTuple):
    """The results of one source in this study's coordinates and columns, like the same attributes of `History`."""

    points: Array
    values: Array
    sems: Array
    is_allowed: Mask


@dataclass(frozen=True)
class Snapshot:
    """A study and its trials from one transaction. `start_row` is the number of a pool's `start` candidate."""

    study: StudyRow
    encoder: PointEncoder
    history: History
    sources: tuple[EncodedSource, ...] = ()
    start_row: int | None = None

    @classmethod
    def read_study(
        cls,
        connection: sa.Connection,
        study: StudyRow,
        encoder: PointEncoder,
        history: History,
        sources: tuple[EncodedSource, ...] = (),
    ) -> Self:
        """Update `history` from the database, and return the snapshot."""
        history.read_changes(connection, study, encoder)
        start = study.definition.start_candidate if study.definition.pool and not study.state else None
        found = candidates.find_candidates(connection, study, [start]) if start else {}
        return cls(study, encoder, history, sources, next((row.number for row in found.values()), None))

    @property
    def remaining_budget(self) -> int | None:
        """The number of trials that may still be asked for; None without a budget."""
        budget = self.study.definition.budget
        return None if budget is None else max(0, budget - int(self.history.is_spent.sum()))

    def limit_count(self, count: int) -> int:
        """Return how many of `count` requested trials the budget and the pause allow."""
        remaining = 0 if self.study.paused else self.remaining_budget
        return count if remaining is None else min(count, remaining)

    def count_prefetch_slots(self) -> int:
        """Return how many points may be prefetched: the budget must hold even if every abandoned trial is told."""
        abandoned_count = len(self.history.select_numbers("abandoned"))
        return self.limit_count(MAX_COUNT + abandoned_count) - abandoned_count - 1
