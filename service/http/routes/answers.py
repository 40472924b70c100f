"""What the results say: the recommendation, predictions, effects, the gradient and the progress."""

from typing import Annotated

from fastapi import Query, Request
from pydantic import TypeAdapter

from service.application import answers
from service.errors import prefix_errors
from service.fields import Label, Params, StudyName
from service.http.routes.common import create_router, get_context
from service.schemas.answers import Effects, Gradient, Predictions, PredictRequest, Progress, Recommendation

router = create_router("answers")

_PARAMS = TypeAdapter[Params](Params)

FixedQuery = Annotated[str | None, Query(description='Settings to hold, as a JSON object such as {"room": 21.5}.')]
OutcomeQuery = Annotated[Label | None, Query(description="By default the first objective.")]


@router.get("/studies/{name}/recommendation")
async def get_recommendation(name: StudyName, request: Request, fixed: FixedQuery = None) -> Recommendation:
    """The setting to use, its estimated outcomes, alternatives, and whether to stop."""
    with prefix_errors("fixed"):
        values = _PARAMS.validate_json(fixed or "{}")
    return await answers.get_recommendation(get_context(request), name, values)


@router.post("/studies/{name}/predict")
async def predict_outcomes(name: StudyName, body: PredictRequest, request: Request) -> Predictions:
    """The estimated true outcomes at any points, with 95% intervals. It stores nothing."""
    return await answers.predict_outcomes(get_context(request), name, body)


@router.get("/studies/{name}/effects")
async def get_effects(name: StudyName, request: Request, outcome: OutcomeQuery = None) -> Effects:
    """Which parameters matter over the whole space, each one's curve, and how well the model fits."""
    return await answers.get_effects(get_context(request), name, outcome)


@router.get("/studies/{name}/gradient")
async def get_gradient(name: StudyName, request: Request, outcome: OutcomeQuery = None) -> Gradient:
    """The slopes at the recommended setting, and whether a short step from it would improve the outcome."""
    return await answers.get_gradient(get_context(request), name, outcome)


@router.get("/studies/{name}/progress")
async def get_progress(name: StudyName, request: Request) -> Progress:
    """The readings over time, with the best so far or the hypervolume."""
    return await answers.get_progress(get_context(request), name)
