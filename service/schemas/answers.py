"""Request and response models of the recommendation, predictions, effects, the gradient and the progress."""

from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, Field

from grape_core.space import Array
from service.fields import Stage, StrictModel
from service.schemas.common import Point, create_example_config
from service.schemas.trials import Setting, Trial

MAX_PREDICTED_POINTS = 1000

Reason = Annotated[str | None, Field(description="Why fields are null or empty, as a sentence for the user.")]


def replace_nans(values: Array) -> list[Any]:
    """Return `values` as nested lists, with None for NaN."""
    return list(np.where(np.isnan(values), np.array(None), values).tolist())


class Estimate(BaseModel):
    """The true value of an outcome, without the noise of a reading, in the outcome's units."""

    mean: float | None = Field(None, description="The estimated true value.")
    low: float | None = Field(None, description="With `high`, a 95% interval for it.")
    high: float | None = None


class Prediction(Estimate):
    """Estimates at one point. `mean`, `low` and `high` are those of the first objective."""

    outcomes: dict[str, Estimate] | None = Field(None, description="The estimate of each outcome, by name.")
    feasible_probability: float | None = Field(None, description="That the true outcomes meet all limits.")


class Alternative(Prediction, Point):
    """A tried setting that is nearly as good as the recommendation and differs from it."""

    trial: int


class StopAdvice(BaseModel):
    """Whether further trials are worth their cost. Asks continue regardless."""

    recommended: bool = False
    reason: str = Field(description="A sentence for the user.")
    regret_bound: float | None = Field(
        None, description="An upper estimate of what further trials could gain, in the first objective's units."
    )


class Recommendation(Prediction, Point):
    """The setting to use. The point is null until the study has an eligible result."""

    trial: int | None = Field(None, description="Null for an untried point, which `fixed` can give.")
    data: Any = None
    values: dict[str, float | None] | None = Field(None, description="The trial's readings.")
    alternatives: list[Alternative] = Field([], description="The next best settings, best first.")
    stop: StopAdvice | None = None
    front: list[Trial] | None = Field(None, description="With several objectives. The point above is a balanced one.")
    reason: Reason = None


class PredictRequest(StrictModel):
    """The points to predict at, each given as `params`, `x` or `candidate`."""

    model_config = create_example_config(points=[{"x": [0.0, 0.0]}])

    points: list[Setting] = Field(min_length=1, max_length=MAX_PREDICTED_POINTS, fail_fast=True)


class Predictions(BaseModel):
    """One prediction per requested point, in the order of the request."""

    predictions: list[Prediction]
    reason: Reason = None


class CurvePoint(Estimate):
    """The estimate at one value of a parameter."""

    value: Any = Field(description="The parameter's value: a number, or a value of a choice.")


class NearOptimalRange(BaseModel):
    """The values of a parameter that are about as good as its best one."""

    low: float | None = Field(None, description="With `high`, for a numeric parameter.")
    high: float | None = None
    values: list[Any] | None = Field(None, description="For a choice.")


class ParameterEffect(BaseModel):
    """How one parameter affects the outcome. An entry of a block is named by its label, such as `trim[0]`."""

    name: str
    importance: float = Field(description="The total Sobol index over the whole space, normalized to sum to 1.")
    curve: list[CurvePoint] = Field([], description="Varies this parameter through the recommendation.")
    near_optimal_range: NearOptimalRange | None = None


class ValidationPoint(BaseModel):
    """A trial's reading, and its prediction from the other trials."""

    trial: int
    observed: float
    predicted: float


class ModelFit(BaseModel):
    """Leave-one-out cross-validation of the model."""

    r_squared: float = Field(description="The share of the readings' variance that the predictions explain.")
    coverage: float = Field(description="The share of readings inside their 95% predictive interval.")
    noise: float = Field(description="The estimated standard deviation of a reading.")
    points: list[ValidationPoint] = Field([], description="At most 200 of the cross-validated predictions.")


class Effects(BaseModel):
    """Which parameters matter for one outcome, in the order of declaration. A pool has only `fit`."""

    outcome: str
    parameters: list[ParameterEffect] = Field([])
    fit: ModelFit | None = None
    reason: Reason = None


class Slope(BaseModel):
    """The local effect of one parameter. An unordered choice has only an importance."""

    name: str
    slope: float | None = Field(description="Change of the value per unit of the parameter.")
    low: float | None = Field(description="With `high`, a 95% interval for the slope.")
    high: float | None
    importance: float = Field(description="Its share of the squared gradient, with each range counted as 1.")


class Gradient(Point):
    """The gradient's posterior at the recommendation. It is empty until the study has a result."""

    parameters: list[Slope] = Field([])
    descent_probability: float | None = Field(None, description="That the next step's direction improves the value.")
    expected_progress: float | None = Field(None, description="If it does, the gain over one probe length.")
    noise: float | None = Field(None, description="The standard deviation of a reading.")
    converged: bool = False
    reason: Reason = None


class Progress(BaseModel):
    """An entry for each complete trial that is not excluded, oldest first."""

    trial: list[int]
    stage: list[Stage | None]
    values: dict[str, list[float | None]] = Field(description="For each objective; null where it is unmeasured.")
    feasible: list[bool | None]
    eligible: list[bool] = Field([], description="Whether the trial can be the best one or lie on the front.")
    failed: list[int] = Field([], description="The numbers of the failed trials.")
    pruned: list[int] = Field([], description="The numbers of the pruned trials.")
    best: list[float | None] | None = Field(None, description="So far, with one objective.")
    hypervolume: list[float] | None = Field(None, description="So far, with several.")
    reference: dict[str, float] | None = Field(None, description="The point that the hypervolume is measured from.")
    front: list[int] | None = None
