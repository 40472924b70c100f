"""Request and response models of studies."""

from datetime import datetime

from pydantic import BaseModel, Field

from service.domain.definition import Definition
from service.domain.editing import DefinitionEdit
from service.fields import KeyedRequest, Status
from service.schemas.common import create_example_config
from service.schemas.trials import Trial


class CreateStudyRequest(Definition, KeyedRequest):
    """The definition of a new study."""

    model_config = create_example_config(
        name="beam",
        direction="maximize",
        budget=200,
        parameters=[
            {"name": "focus", "low": -2, "high": 2},
            {"name": "current", "low": 0.001, "high": 10, "log": True},
            {"name": "coils", "size": 4, "low": 0, "high": 1},
            {"name": "foil", "type": "choice", "values": ["carbon", "gold", "none"]},
        ],
        start={"focus": 0.4},
    )


class EditStudyRequest(DefinitionEdit, KeyedRequest):
    """Changes to a study. What is left out stays as it is."""

    model_config = create_example_config(parameters=[{"name": "focus", "low": -1, "high": 1}], budget=400)

    paused: bool | None = Field(None, description="A paused study gives no trials, and still takes results.")


class Study(Definition):
    """A study's definition and its progress."""

    study_id: str = Field(description="Opaque. It differs if the study is deleted and created again.")
    paused: bool
    counts: dict[Status, int]
    budget_used: int | None = Field(None, description="The trials that count towards `budget`.")
    candidates: int | None = Field(description="In the pool, counting those tried and withdrawn.")
    best: Trial | None = Field(description="The eligible trial with the best reading. Null with several objectives.")
    revision: int = Field(description="Grows with each change to a trial.")
    created_at: datetime


class StudyList(BaseModel):
    """The studies that the caller may read."""

    studies: list[Study]


class StudySummary(BaseModel):
    """A study's progress, without its space."""

    name: str
    objectives: list[str]
    paused: bool
    budget: int | None
    counts: dict[Status, int]
    done: bool = Field(description="True if the budget is used up.")
    best_value: float | None = Field(description="The value of the study's `best`.")
    created_at: datetime
    last_activity_at: datetime = Field(description="The last change to a trial, or else `created_at`.")


class SummaryList(BaseModel):
    """A summary of each study that the caller may read."""

    studies: list[StudySummary]
