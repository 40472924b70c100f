"""Finds the stored trial that an imported row repeats."""

import math
from collections import defaultdict, deque
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import islice

import numpy as np

from grape_core.space import Array
from service.formats.rounding import restore_digits
from service.storage.trials import PartialRow, TrialRow

COLUMN_NAMES = ("number", "x", "status", "outcomes", "asked_at")

_MAX_SINGLE = 3e38
_MAX_COMPARISONS = 100  # for each row; bounds the time when many trials share a point and a value


def _list_point_keys(rows: Iterable[TrialRow | PartialRow]) -> list[bytes]:
    """Return the point of each of `rows` in single precision, so that a spreadsheet's rounding hardly changes it."""
    points = np.fmin(np.fmax([row.x for row in rows], -_MAX_SINGLE), _MAX_SINGLE).astype(np.float32) + 0
    return [point.tobytes() for point in points]


def _list_keys(row: TrialRow | PartialRow, point: bytes) -> list[Hashable]:
    """Return the keys of the `point` and result of `row`, then that of its `point` and `asked_at`."""
    outcomes = [] if row.outcomes is None else row.outcomes.tolist()
    results: list[Hashable] = [
        (index, f"{value + 0:.6g}") for index, value in enumerate(outcomes) if not math.isnan(value)
    ]
    return [(point, key) for key in [*(results or [row.status]), row.asked_at]]


def _are_compatible(given: Array | None, stored: Array | None) -> bool:
    """Return whether the vectors agree, up to rounding, wherever both have a number."""
    if stored is None or (restored := restore_digits(given, stored, is_final=True)) is None:
        return True
    return not any(a < b or a > b for a, b in zip(restored.tolist(), stored.tolist(), strict=False))


def find_duplicates(stored_rows: Sequence[PartialRow], drafts: Mapping[int, TrialRow]) -> dict[int, int]:
    """Return the number of the stored trial that each of `drafts` repeats, if any. A trial is repeated at most once.

    A draft with an `asked_at` repeats the trial that was asked for at that time and point. Any other repeats a trial
    with the same point, the same status and no conflicting outcome.

    Args:
        stored_rows: The `COLUMN_NAMES` of the stored trials.
        drafts: The imported rows, by their index in the file.
    """
    draft_points, index = _list_point_keys(drafts.values()), _DuplicateIndex()
    distinct_points = {*draft_points}
    for row, point in zip(stored_rows, _list_point_keys(stored_rows), strict=True):
        if point in distinct_points:
            index.add_trial(row, point)
    numbers = map(index.claim_duplicate, drafts.values(), draft_points, strict=True)
    return {key: number for key, number in zip(drafts, numbers, strict=True) if number is not None}


class _DuplicateIndex:
    """Stored trials by their keys. Each can be claimed by one row."""

    def __init__(self) -> None:
        self._buckets: dict[Hashable, deque[PartialRow]] = defaultdict(deque)
        self._claimed_numbers: set[int] = set()

    def add_trial(self, row: PartialRow, point: bytes) -> None:
        keys = _list_keys(row, point)
        for key in keys if row.asked_at else keys[:-1]:
            self._buckets[key].append(row)

    def claim_duplicate(self, row: TrialRow, point: bytes) -> int | None:
        """Return the number of an unclaimed stored trial that `row` repeats, if any."""
        keys = _list_keys(row, point)
        for key in keys[-1:] if row.asked_at else keys[:-1]:
            bucket = self._buckets.get(key, deque())
            while bucket and bucket[0].number in self._claimed_numbers:
                bucket.popleft()
            for stored in islice(bucket, _MAX_COMPARISONS):
                is_same = _are_compatible(row.x, stored.x) and (
                    row.asked_at or _are_compatible(row.outcomes, stored.outcomes)
                )
                if is_same and stored.number not in self._claimed_numbers:
                    self._claimed_numbers.add(stored.number)
                    return int(stored.number)
        return None
