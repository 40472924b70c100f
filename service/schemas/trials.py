"""Request and response models of tells, corrections and trial lists."""

import math
from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from grape_core.space import Array
from service.domain.outcomes import NEEDS_A_NUMBER, OutcomeSet
from service.errors import InvalidInputError
from service.fields import (
    MAX_COUNT,
    MAX_INTEGER,
    MAX_OUTCOMES,
    MAX_PAGE,
    CandidateId,
    Coordinates,
    Data,
    Integer,
    KeyedRequest,
    Label,
    Note,
    Params,
    Sem,
    Stage,
    Status,
    StrictModel,
    is_unset,
)
from service.schemas.asks import AskOptions
from service.schemas.common import Point, create_example_config, format_point_fields
from service.storage.reports import unpack_reports
from service.storage.studies import StudyRow
from service.storage.trials import TrialRow


def _explain_invalid_value(value: object, validate: ValidatorFunctionWrapHandler) -> object:
    try:
        return validate(value)
    except ValidationError:
        raise InvalidInputError(NEEDS_A_NUMBER) from None


Value = Annotated[float, WrapValidator(_explain_invalid_value)]
OptionalValue = Annotated[Value | None, BeforeValidator(lambda value: None if is_unset(value) else value)]
ToldStatus = Literal["complete", "failed", "abandoned", "pruned"]
StudyId = Annotated[Label | None, Field(description="The trial's `study_id`, to detect a study that was replaced.")]


class Setting(StrictModel):
    """The point that was evaluated."""

    params: Params | None = Field(None, description="What was really set, by name.")
    x: Coordinates | None = Field(None, description="What was really set, in the order of declaration.")
    candidate: CandidateId | None = None

    @property
    def has_point(self) -> bool:
        """Whether any of `params`, `x` and `candidate` is given."""
        return not (self.params is None and self.x is None and self.candidate is None)


class OutcomeInput(StrictModel):
    """Measured outcomes."""

    value: Value | None = None
    values: dict[Label, OptionalValue] | None = Field(
        None, max_length=MAX_OUTCOMES, description="For a study with outcomes. It may omit unmeasured ones."
    )


class Measurement(OutcomeInput, Setting):
    """A point, its outcomes and the user's annotations."""

    sem: Sem = Field(None, description="The value's standard error, or one for each outcome by name.")
    note: Note | None = None
    data: Data = Field(None, description="Any JSON of your own, such as a sample's id.")

    @property
    def has_numbers(self) -> bool:
        """Whether any of `value`, `values` and `sem` is given."""
        return not (self.value is None and self.values is None and self.sem is None)

    def validate_status(self, status: Status) -> None:
        """Raise `InvalidInputError` if there are numbers, but `status` is not `complete`."""
        if status != "complete" and self.has_numbers:
            raise InvalidInputError(f"value: a trial with status {status} has no value or sem; leave them out")


class Result(Measurement):
    """The measurement or the failure of a trial."""

    trial: Integer | None = Field(None, description="Leave it out to record a point that nobody asked for.")
    status: Status = "complete"
    study_id: StudyId = None

    @model_validator(mode="after")
    def _check_fields(self) -> Self:
        self.validate_status(self.status)
        if self.trial is None and not self.has_point:
            raise InvalidInputError("trial: missing; send the trial's number, or else params, x or candidate")
        return self


class TellRequest(Result, AskOptions):
    """A result, and optionally an ask for the next trials."""

    model_config = create_example_config(study="beam", trial=0, value=0.87)

    status: ToldStatus = "complete"
    ask: Annotated[Integer, Field(le=MAX_COUNT)] = Field(0, description="Also ask for this many trials.")


class CorrectionRequest(Measurement, KeyedRequest):
    """The fields of a trial to change. A null in `values` removes that reading."""

    model_config = create_example_config(value=0.87, note="typed as 87")

    status: ToldStatus | None = None
    excluded: bool | None = Field(None, description="True hides the trial from the search and from `best`.")
    revision: Integer | None = Field(None, description="Refuse the correction unless the trial has this `revision`.")
    study_id: StudyId = None


class UndoRequest(KeyedRequest):
    """Takes back a trial's tell."""

    revision: Integer = Field(description="The trial's `revision` after that tell.")
    study_id: StudyId = None


class TrialQuery(BaseModel):
    """Selects, sorts and pages the trials of a study."""

    limit: int = Field(MAX_PAGE, ge=1, le=MAX_PAGE)
    cursor: int = Field(0, ge=0, le=MAX_INTEGER, description="The last page's `next`.")
    offset: int = Field(0, ge=0, le=MAX_INTEGER, description="Skip this many trials.")
    sort: str = Field("trial", description="`trial`, `value` (best first), `values.<outcome>` or `params.<name>`.")
    reverse: bool = False
    status: Status | None = None
    search: str | None = Field(None, description="Part of the note or of the candidate's id, in any letter case.")
    feasible: bool | None = None
    excluded: bool | None = None
    awaiting: bool | None = Field(None, description="Pending, or abandoned by an expired lease.")


class _TrialHeader(BaseModel):  # a base class, so that these fields come first in a response
    trial: int
    status: Status
    stage: Stage | None = Field(description="Null if nobody asked for it.")


class Trial(Point, _TrialHeader):
    """A trial, as every route returns it."""

    value: float | None = Field(description="With outcomes, that of the first objective.")
    values: dict[str, float] | None
    sem: float | dict[str, float] | None
    feasible: bool | None = Field(description="Whether the outcomes meet their limits; null while unmeasured.")
    note: str | None
    data: Any
    suggested: Point | None = Field(description="What was asked for, if something else was set.")
    fallback: bool = Field(description="True if the point was chosen without the model.")
    imported: bool
    excluded: bool
    history: list[dict[str, Any]] = Field(description="Its versions before each correction, oldest first.")
    asked_at: datetime | None
    told_at: datetime | None
    expires_at: datetime | None = Field(description="The end of its lease, while it is pending.")
    expired: bool = Field(default=False, description="True if it was abandoned because its lease ended.")
    reports: list[dict[str, Any]] = Field([], description="`step`, `value` and any `values` of each report.")
    revision: int = Field(0, description="Increases with each change of this trial.")
    study_id: str

    @classmethod
    def from_row(cls, row: TrialRow, study: StudyRow) -> Self:
        """Return the stored trial `row` of `study`."""
        definition = study.definition
        suggested = (
            None if row.suggested is None else format_point_fields(definition, row.suggested, row.suggested_candidate)
        )
        fields = vars(row) | {
            "trial": row.number,
            "x": None,
            "suggested": suggested,
            "history": row.history or [],
            "reports": format_reports(definition.outcome_set, row.reports),
            "revision": row.version,
            "study_id": study.uid,
        }
        fields |= definition.outcome_set.format_values(row.outcomes, row.sems)
        return cls.model_validate(fields | format_point_fields(definition, row.x, row.candidate))


def format_reports(outcome_set: OutcomeSet, packed: Array | None) -> list[dict[str, Any]]:
    """Return a trial's stored reports as `Trial.reports`."""
    if packed is None:
        return []
    reports = []
    for step, *numbers in unpack_reports(packed, len(outcome_set.names)).tolist():
        values = {name: each for name, each in zip(outcome_set.names, numbers, strict=True) if not math.isnan(each)}
        report = {"step": int(step), "value": values.get(outcome_set.objective_names[0])}
        reports.append(report | {"values": values} if outcome_set.is_named else report)
    return reports


class Asked(BaseModel):
    """The response to an ask."""

    trials: list[Trial]
    done: bool = Field(description="True if there were fewer trials left than were asked for.")
    reason: str | None = Field(None, description="Why there are fewer trials than were asked for.")


class ToldAndAsked(Asked, Trial):
    """The trial that was told, with the response to the tell's ask."""


class TrialPage(BaseModel):
    """A page of trials."""

    trials: list[Trial]
    next: str | None = Field(description="The `cursor` of the next page, if there is one.")
    total: int = Field(description="The number of trials that match the filters.")
