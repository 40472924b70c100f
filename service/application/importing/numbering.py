"""Decides which stored trial, if any, the `trial` cell of an imported row refers to.

The number may be this study's, another study's, or the user's own count of rows.
"""

from collections.abc import Mapping, Sequence
from enum import Enum, auto

import numpy as np

from service.formats.rounding import MIN_SETTING_DIGITS, is_rounded, is_same_value, restore_digits
from service.schemas.results import ParsedResult
from service.storage.studies import StudyRow
from service.storage.trials import TrialRow

MAX_SETTING_ERROR = 0.02  # of a range; equipment that can be set only coarsely stays this close to a suggestion


class Reference(Enum):
    """What a row's trial number means."""

    STORED = auto()  # the stored trial with that number
    FOREIGN = auto()  # no trial of this study
    AMBIGUOUS = auto()  # a stored trial has that number, but at another point


class TrialNumberResolver:
    """Classifies the trial numbers of one import.

    Args:
        study: The study that is imported into.
        results: All rows of the import.
        stored: The stored trials that have their numbers.
        is_trusted: The numbers are this study's unless a row proves otherwise.
    """

    def __init__(
        self, study: StudyRow, results: Sequence[ParsedResult], stored: Mapping[int, TrialRow], *, is_trusted: bool
    ) -> None:
        self._study, self._stored = study, stored
        pairs = [(each, stored[each.trial]) for each in results if each.trial is not None and each.trial in stored]
        verdicts = {self._compare_origins(result, row) for result, row in pairs}
        self._has_own_rows = True in verdicts
        self._is_foreign = False in verdicts and not self._has_own_rows
        self._is_trusted = is_trusted or self._has_own_rows or any(_quotes_point(*pair) for pair in pairs)

    def classify_number(self, result: ParsedResult) -> Reference:
        """Return what `result.trial` refers to. A row without a point can only be for a stored trial."""
        if not result.has_point:
            return Reference.STORED
        if result.trial is None or (row := self._stored.get(result.trial)) is None or self._is_foreign:
            return Reference.FOREIGN
        if self._compare_origins(result, row) is False:  # an edited time, or a trial of a restored copy
            return Reference.STORED if self._is_near(result, row, 0) else Reference.FOREIGN
        is_near = self._is_trusted or self._is_near(result, row, MAX_SETTING_ERROR)
        return Reference.STORED if is_near else Reference.AMBIGUOUS

    def _compare_origins(self, result: ParsedResult, row: TrialRow) -> bool | None:
        """Return whether `result` was exported from `row`, or None if nothing tells."""
        if result.metadata and (time := result.metadata.origin_time):
            return time == (row.asked_at or row.told_at)
        return None if result.study_id is None else result.study_id == self._study.uid

    def _is_near(self, result: ParsedResult, row: TrialRow, tolerance: float) -> bool:
        if (x := restore_digits(result.x, row.x, is_final=True)) is None:
            return is_same_value(result.candidate, row.candidate)
        space = self._study.definition.space
        is_choice = np.array([parameter.values is not None for parameter in space.entry_parameters])
        limits = np.where(is_choice, 0, tolerance * (space.high / 2 - space.low / 2))
        is_log = np.array([parameter.log for parameter in space.entry_parameters])
        limits = np.where(is_log, np.minimum(limits, tolerance * np.abs(row.x)), limits)
        return not (np.abs(x / 2 - row.x / 2) > limits).any()


def _quotes_point(result: ParsedResult, row: TrialRow) -> bool:
    """Return whether `result` repeats a number of `row.x` that has too many digits to be a coincidence."""
    pairs = () if result.x is None else zip(result.x.tolist(), row.x.tolist(), strict=True)
    return any(
        abs(given - exact) <= 1e-6 * abs(exact)
        and is_rounded(given, exact, is_final=False)
        and given != float(f"{given:.{MIN_SETTING_DIGITS - 2}g}")
        for given, exact in pairs
    )
