"""Request and response models of intermediate reports."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import BaseModel, Field

from grape_core.space import Array
from service.domain.definition import Definition
from service.errors import InvalidInputError
from service.fields import Integer, KeyedRequest, Status, StudyName
from service.schemas.common import create_example_config
from service.schemas.trials import OutcomeInput, StudyId

MAX_REPORTS = 10_000  # of one trial


class Report(OutcomeInput):
    """A trial's outcomes after `step` steps."""

    step: Annotated[Integer, Field(description="From 1 to the study's `max_steps`.")]


class ReportRequest(Report, KeyedRequest):
    """A report on a running trial."""

    model_config = create_example_config(study="net", trial=7, step=3, value=0.61)

    study: StudyName
    trial: Integer
    study_id: StudyId = None


class ReportResponse(BaseModel):
    """Whether to stop the evaluation."""

    stop: bool = Field(description="True if the trial has ended with the status `pruned`. It then needs no tell.")


class LearningCurve(BaseModel):
    """A trial's reports of the first objective."""

    trial: int
    status: Status
    steps: list[int]
    values: list[float]


class CurveList(BaseModel):
    """Learning curves, oldest trial first."""

    curves: list[LearningCurve]


def parse_reports(definition: Definition, reports: Sequence[Report]) -> Array:
    """Return `reports` as rows of step and outcomes, sorted by step: shape (len(reports), 1 + outcome count)."""
    outcome_set, rows = definition.outcome_set, dict[int, Array]()
    for report in reports:
        if definition.max_steps is None:
            raise InvalidInputError(f"step: study '{definition.name}' was created without max_steps")
        if not 1 <= report.step <= definition.max_steps:
            raise InvalidInputError(f"step: expected 1 to max_steps, {definition.max_steps}, got {report.step}")
        if report.step in rows:
            raise InvalidInputError(f"reports: step {report.step} occurs twice")
        rows[report.step] = np.append(report.step, outcome_set.parse_values(report.value, report.values))
    return np.reshape([rows[step] for step in sorted(rows)], (len(rows), 1 + len(outcome_set.names)))
