"""Use cases that read a study's results. Those that need a model run in an analysis worker."""

from collections.abc import Mapping

from service.application import progress
from service.application.context import Context
from service.schemas.answers import Effects, Gradient, Predictions, PredictRequest, Progress, Recommendation
from service.workers import answers, effects


async def get_recommendation(context: Context, name: str, fixed: Mapping[str, object] | None = None) -> Recommendation:
    """Return the setting to use in the study `name`, among those that have the values `fixed`."""
    return await context.run_analysis(answers.compute_recommendation, name, fixed or {})


async def predict_outcomes(context: Context, name: str, request: PredictRequest) -> Predictions:
    """Return the estimated outcomes at the points of `request`."""
    return await context.run_analysis(answers.compute_predictions, name, request.points)


async def get_effects(context: Context, name: str, outcome: str | None = None) -> Effects:
    """Return the parameters' effects on `outcome`, by default the first objective, over the whole space."""
    return await context.run_analysis(effects.compute_effects, name, outcome)


async def get_gradient(context: Context, name: str, outcome: str | None = None) -> Gradient:
    """Return the slopes of `outcome`, by default the first objective, at the recommendation."""
    return await context.run_analysis(effects.compute_gradient, name, outcome)


async def get_progress(context: Context, name: str) -> Progress:
    """Return the readings over time, with the best so far or the hypervolume."""
    return await context.read_study(name, progress.read_progress)
