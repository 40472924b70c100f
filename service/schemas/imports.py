"""Request and response models of an import of many results."""

import json
from datetime import datetime
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, BaseModel, Field

from service.errors import InvalidInputError
from service.fields import (
    MAX_CORRECTIONS,
    MAX_DATA_BYTES,
    MAX_ROWS,
    Integer,
    KeyedRequest,
    Stage,
    Status,
    StrictModel,
    StudyName,
    validate_data,
)
from service.schemas.common import Time
from service.schemas.reports import MAX_REPORTS, Report
from service.schemas.trials import Measurement, Result, Setting, Trial

MAX_MERGED_DATA_BYTES = 2 * MAX_DATA_BYTES  # a candidate's `data` with a tell's
MAX_REVISION = 2**30  # leaves room in a 32-bit column
MAX_IMPORT_CELLS = 20_000_000  # rows times columns
PREVIEW_ROW_COUNT = 20


def compute_row_limit(column_count: int) -> int:
    """Return the number of rows that an import may have, if a row or a point has `column_count` entries."""
    return min(MAX_ROWS, MAX_IMPORT_CELLS // max(column_count, 1))


def validate_merged_data(data: object) -> object:
    """Return a trial's whole `data`, or raise `InvalidInputError` if it exceeds `MAX_MERGED_DATA_BYTES`."""
    if (
        not isinstance(data, dict)
        or (size := len(json.dumps(data, ensure_ascii=False).encode(errors="replace"))) <= MAX_DATA_BYTES
    ):
        return validate_data(data)
    if size > MAX_MERGED_DATA_BYTES:
        raise InvalidInputError(f"has {size} bytes in all, but the limit is {MAX_MERGED_DATA_BYTES}")
    for name, value in data.items():  # each member came from one request
        validate_data({name: value})
    return data


MergedData = Annotated[Any, AfterValidator(validate_merged_data)]


class TrialVersion(Measurement):
    """An entry of a trial's `history`: the trial as it was `until` a correction."""

    literal_empty_list_fields: ClassVar[frozenset[str]] = frozenset({"data"})

    data: MergedData = None
    status: Status
    excluded: bool
    until: Time


class TrialMetadata(StrictModel):
    """The fields of a listed trial that a tell does not have."""

    stage: Stage | None = None
    fallback: bool = False
    imported: bool = True
    excluded: bool = False
    expired: bool = False
    feasible: bool | None = None
    suggested: Setting | None = None
    history: list[TrialVersion] = Field(default_factory=list, max_length=MAX_CORRECTIONS)
    reports: list[Report] = Field(default_factory=list, max_length=MAX_REPORTS, fail_fast=True)
    revision: Annotated[Integer, Field(le=MAX_REVISION)] | None = None
    asked_at: Time | None = None
    told_at: Time | None = None
    expires_at: Time | None = None

    @property
    def origin_time(self) -> datetime | None:
        """For an exported trial, when it was created. With its number, this identifies it among all studies."""
        return self.asked_at or (self.told_at if "asked_at" in self.model_fields_set else None)


class ImportRow(TrialMetadata, Result):
    """Like a tell. It also takes every field of a listed trial, so that a list can be imported."""

    literal_empty_list_fields: ClassVar[frozenset[str]] = frozenset({"data"})

    # `parse_result` rejects every name and value that the study lacks, so the costlier checks of a tell are not needed.
    params: dict[Annotated[str, Field(max_length=200)], Any] | None = None
    data: MergedData = None
    study: StudyName | None = None


class ImportRequest(KeyedRequest):
    """Results as JSON."""

    trials: list[ImportRow] = Field(max_length=MAX_ROWS, fail_fast=True)


class ImportOptions(BaseModel):
    """The query parameters of an import."""

    dry_run: bool = Field(default=False, description="Check everything and store nothing.")
    outside_bounds: bool = Field(default=False, description="Accept points that lie outside the bounds.")
    duplicates: Literal["skip", "add"] | None = Field(
        None, description="For rows that repeat stored results: `skip` them, or `add` them as replicates."
    )
    trial_numbers: Literal["match", "ignore"] | None = Field(
        None, description="Whether the `trial` column holds this study's numbers (`match`) or your own (`ignore`)."
    )
    sheet: str | None = Field(None, description="The worksheet to read, if a workbook has several tables.")


class PreviewRow(BaseModel):
    """What an import would do with a row, and the trial as it would then be. A skipped row has no trial."""

    action: Literal["added", "told", "unchanged", "skipped"]
    trial: Trial | None


class Imported(BaseModel):
    """The number of rows that an import treated in each way."""

    added: int
    told: int = Field(description="Rows that gave a result, or further outcomes, to a stored trial.")
    unchanged: int
    skipped: int = Field(0, description="Rows that have no result yet, and name no stored trial.")
    ignored_columns: list[str]
    notices: list[str] = Field([], description="What else in the file was not stored, and why.")
    dry_run: bool
    preview: list[PreviewRow] | None = Field(None, description=f"In a dry run, the first {PREVIEW_ROW_COUNT} rows.")
