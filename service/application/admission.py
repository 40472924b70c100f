"""Admission control: an ask that would only wait past its deadline is refused at once."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from cachetools import LRUCache

from service import telemetry
from service.errors import StudyBusyError, UnavailableError

# However slow the search is, this many asks may wait: on one study, and on the whole server.
MIN_STUDY_QUEUE_LENGTH, MIN_SERVER_QUEUE_LENGTH = 32, 128
_MAX_DEADLINE_FRACTION = 0.7
_INITIAL_SECONDS_PER_POINT = 0.01


@dataclass
class _QueueLoad:
    ask_count: int = 0
    seconds: float = 0  # the estimated work

    def is_full(self, min_length: int, available_seconds: float) -> bool:
        return self.ask_count >= min_length and self.seconds > _MAX_DEADLINE_FRACTION * available_seconds


class Admission:
    """Estimates the queued work of `worker_count` workers, which answer an ask within `deadline` seconds."""

    def __init__(self, worker_count: int, deadline: float) -> None:
        self._worker_count, self.deadline = worker_count, deadline
        self._server_load = _QueueLoad()
        self._study_loads: dict[str, _QueueLoad] = {}
        self._seconds_per_point: LRUCache[str, float] = LRUCache(4096)

    def record_duration(self, study: str, seconds_per_point: float) -> None:
        """Update the study's moving average. An outlier is clipped, because a cold ask says little about the next."""
        average = self._seconds_per_point.get(study, _INITIAL_SECONDS_PER_POINT)
        self._seconds_per_point[study] = average + 0.2 * (min(seconds_per_point, 5 * average) - average)

    def check_capacity(self, study: str) -> None:
        """Raise if the queue of `study`, or that of the server, is full."""
        if self._study_loads.get(study, _QueueLoad()).is_full(MIN_STUDY_QUEUE_LENGTH, self.deadline):
            raise StudyBusyError(f"study: '{study}' has too many asks waiting; try again soon, or use count")
        if self._server_load.is_full(MIN_SERVER_QUEUE_LENGTH, self.deadline * self._worker_count):
            raise UnavailableError("the server has too many asks waiting; try again soon")

    @contextmanager
    def track_ask(self, study: str, count: int) -> Iterator[None]:
        """Count an ask for `count` points as queued for the duration of the block."""
        seconds = count * self._seconds_per_point.get(study, _INITIAL_SECONDS_PER_POINT)
        study_load = self._study_loads.setdefault(study, _QueueLoad())
        self._add_load(study_load, 1, seconds)
        try:
            yield
        finally:
            self._add_load(study_load, -1, -seconds)
            if not study_load.ask_count:
                del self._study_loads[study]

    def _add_load(self, study_load: _QueueLoad, ask_count: int, seconds: float) -> None:
        for load in (study_load, self._server_load):
            load.ask_count += ask_count
            load.seconds += seconds
        telemetry.ASKS_WAITING.set(self._server_load.ask_count)
