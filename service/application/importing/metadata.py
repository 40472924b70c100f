"""The fields of an exported trial beyond its result: copied to a new trial, and checked against a stored one."""

from dataclasses import replace
from typing import Any

import numpy as np

from service.application.trial_updates import OPEN_STATUSES, TrialUpdater, are_vectors_equal, merge_data
from service.errors import InvalidInputError, prefix_errors
from service.schemas.imports import TrialMetadata
from service.schemas.reports import parse_reports
from service.schemas.results import ParsedResult, parse_setting
from service.storage.reports import pack_reports, unpack_reports
from service.storage.trials import TrialRow

_COPIED_FIELDS = ("stage", "fallback", "excluded", "expired", "asked_at", "told_at", "expires_at")
_CLEARABLE_FIELDS = ("note", "data", "stage", "asked_at", "told_at", "expires_at", "suggested", "history", "reports")
_CONSTANT_FIELDS = frozenset({"stage", "fallback", "asked_at"})


def _parse_metadata(updater: TrialUpdater, metadata: TrialMetadata) -> dict[str, Any]:
    """Return the fields of `TrialRow` that `metadata` gives."""
    definition, given = updater.study.definition, metadata.model_fields_set
    fields = {name: getattr(metadata, name) for name in _COPIED_FIELDS if name in given}
    if metadata.suggested:
        with prefix_errors("suggested"):
            point = ParsedResult("pending", parse_setting(definition, metadata.suggested))
            point.candidate = metadata.suggested.candidate
            x, candidate = replace(updater, allows_outside=True).locate_point(point)
        fields |= {"suggested": x, "suggested_candidate": candidate.id if candidate else None}
    if metadata.history:
        fields["history"] = [version.model_dump(mode="json", exclude_unset=True) for version in metadata.history]
    if metadata.reports:
        with prefix_errors("reports"):
            fields["reports"] = pack_reports(parse_reports(definition, metadata.reports))
    return fields


def copy_metadata(updater: TrialUpdater, row: TrialRow, metadata: TrialMetadata) -> TrialRow:
    """Return `row` with the fields of `metadata` that agree with its status."""
    fields = _parse_metadata(updater, metadata)
    fields["version"] = metadata.revision or 0
    fields["expires_at"] = metadata.expires_at if row.status == "pending" else None
    fields["expired"] = metadata.expired and row.status == "abandoned"
    return replace(row, **fields)


def merge_metadata(updater: TrialUpdater, row: TrialRow, told: TrialRow, result: ParsedResult) -> TrialRow:
    """Return `told`, which is the stored trial `row` with `result`, with those fields of its metadata that it takes.

    Raises:
        InvalidInputError: `result` is an export of `row` with an edit that would be ignored. If the export has the
            trial's current `revision`, every difference is an edit. Otherwise the trial may have changed since.
    """
    if (metadata := result.metadata) is None:
        return told
    is_open, is_current = row.status in OPEN_STATUSES, metadata.revision == row.version
    if is_open and (metadata.revision or 0) > row.version:  # a later export than this copy of the trial
        return copy_metadata(updater, told, metadata)
    fields = _parse_metadata(updater, metadata)
    if is_open and told.status != row.status:
        told_at = fields.pop("told_at", None)
        reports = fields.pop("reports", None) if row.reports is None else row.reports
        told = replace(told, reports=reports, told_at=told.told_at if told_at in {None, row.told_at} else told_at)
    names = [name for name, value in fields.items() if _is_edited(updater, row, name, value, is_current)]
    if names := names + (_list_cleared_fields(updater, row, result) if is_current else []):
        raise InvalidInputError(
            f"{names[0]}: it differs from that of the stored trial {row.number}, and an import cannot change it: "
            f"restore the cell; for a correction, POST /studies/{updater.study.name}/trials/{row.number}"
        )
    return told


def _is_edited(updater: TrialUpdater, row: TrialRow, name: str, value: Any, is_current: bool) -> bool:
    stored = getattr(row, name)
    if name == "suggested":
        return not are_vectors_equal(value, stored)
    if name == "history":
        return bool(value != (stored if is_current else (stored or [])[: len(value)]))
    if name == "reports":
        count = len(updater.study.definition.outcome_set.names)
        given_reports, stored_reports = (
            {*map(np.ndarray.tobytes, unpack_reports(packed, count))} for packed in (value, stored)
        )
        return given_reports != stored_reports if is_current else not given_reports <= stored_reports
    if is_current or (name in _CONSTANT_FIELDS and value is not None):
        return bool(value != stored)
    # An outdated row can be excluded only if the trial has been.
    was_excluded = row.excluded or any(version["excluded"] for version in row.history or [])
    return name == "excluded" and value and not was_excluded


def _list_cleared_fields(updater: TrialUpdater, row: TrialRow, result: ParsedResult) -> list[str]:
    """Return the names of what `result` removes from `row`, which a tell would take as not given."""
    definition, is_finished = updater.study.definition, row.status not in OPEN_STATUSES
    vectors = {"values": row.outcomes, "sem": row.sems, "params": row.x if is_finished else None}
    is_filled_in = row.status != "complete" and result.outcomes is not None
    cleared = ["status"] if is_finished and result.status != row.status and not is_filled_in else []
    for name, index in result.empty_cells:
        if index is None:
            cleared += [name] if name in _CLEARABLE_FIELDS and getattr(row, name) is not None else []
        elif (vector := vectors[name]) is not None and index < len(vector) and not np.isnan(vector[index]):
            cleared.append((definition.space.labels if name == "params" else definition.outcome_set.names)[index])
    is_moved = result.candidate not in {None, row.candidate}
    if result.data is not None and not is_moved and merge_data(row.data, result.data) != result.data:
        cleared.append("data")
    return cleared
