"""Turns one imported row into a new trial, or applies it to a stored one."""

from dataclasses import replace

from service.application.importing.metadata import copy_metadata, merge_metadata
from service.application.trial_updates import OPEN_STATUSES, TrialUpdater
from service.errors import InvalidInputError
from service.formats.rounding import is_same_value, restore_digits
from service.schemas.results import ParsedResult
from service.storage.trials import TrialRow


def draft_trial(updater: TrialUpdater, number: int, result: ParsedResult) -> TrialRow:
    """Return the trial `number` that `result` adds, unless it turns out to be for a stored one."""
    if result.x is not None and not result.is_point_valid:
        space = updater.study.definition.space
        result = replace(result, x=restore_digits(result.x, result.x.clip(space.low, space.high), is_final=False))
    if result.status == "pruned":  # Optuna lists the last intermediate value
        result = replace(result, outcomes=None, sems=None)
    row = updater.create_trial(number, _complete_filled_row(result), is_imported=True)
    return copy_metadata(updater, row, result.metadata) if result.metadata else row


def apply_row(updater: TrialUpdater, row: TrialRow, result: ParsedResult) -> TrialRow:
    """Return the stored trial `row` with `result`, or `row` itself if that changes nothing."""
    result = _undo_spreadsheet_changes(row, result)
    filled = _complete_filled_row(result)
    revision = result.metadata.revision if result.metadata else None
    is_outdated = filled.status in {"abandoned", "pruned"} and revision is not None and revision < row.version
    if filled.status != row.status and (filled.status == "pending" or (is_outdated and row.status != "pending")):
        return merge_metadata(updater, row, row, result)  # left empty, or exported before the trial was told
    return merge_metadata(updater, row, updater.tell_trial(row, filled), result)


def _complete_filled_row(result: ParsedResult) -> ParsedResult:
    """Return `result` as complete if it has outcomes: the user who fills in an export need not change its status."""
    if result.outcomes is None or result.status == "complete":
        return result
    if result.status == "failed":
        raise InvalidInputError("value: a trial with status failed has no value: clear it or the status")
    return replace(result, status="complete")


def _undo_spreadsheet_changes(row: TrialRow, result: ParsedResult) -> ParsedResult:
    """Return `result` with the exact values of `row` wherever only a spreadsheet has changed them."""
    is_same_candidate = result.trial == row.number and is_same_value(result.candidate, row.candidate)
    return replace(
        result,
        x=restore_digits(result.x, row.x, is_final=row.status not in OPEN_STATUSES),
        outcomes=restore_digits(result.outcomes, row.outcomes, is_final=True),
        sems=restore_digits(result.sems, row.sems, is_final=True),
        candidate=None if is_same_candidate else result.candidate,
        note=row.note if is_same_value(result.note, row.note) else result.note,
        data=None if is_same_value(result.data, row.data) else result.data,
    )
