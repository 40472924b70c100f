"""Tools that read a study's results through its model."""

from pydantic import Field

from service.application import answers, studies
from service.application.context import Context
from service.errors import InvalidInputError
from service.fields import Label, Params
from service.http.mcp.registry import Reply, StudyArguments, Tool, round_estimates, select_fields
from service.http.mcp.trial_tools import POINT_FIELDS
from service.schemas.answers import ParameterEffect, Prediction, PredictRequest, Recommendation, Slope

MAX_LISTED_COUNT = 8  # of parameters, of a front and of a study's progress


class _RecommendationArguments(StudyArguments):
    fixed: Params | None = Field(None, description="Settings that cannot be chosen, such as the room's temperature.")


class _PredictArguments(PredictRequest, StudyArguments):
    pass


class _OutcomeArguments(StudyArguments):
    outcome: Label | None = Field(None, description="By default, the first objective.")


class _EffectsArguments(_OutcomeArguments):
    parameter: Label | None = Field(None, description="Give only this parameter, with its curve.")


def _select_most_important[T: (ParameterEffect, Slope)](parameters: list[T]) -> list[T]:
    return sorted(parameters, key=lambda parameter: -parameter.importance)[:MAX_LISTED_COUNT]


def _thin_list[T](entries: list[T]) -> list[T]:
    """Return evenly spaced entries, the last among them."""
    return entries[:: -(1 + (len(entries) - 1) // MAX_LISTED_COUNT)][::-1] if entries else []


def _describe_prediction(prediction: Prediction, *more_fields: str) -> Reply:
    """With a single outcome, `outcomes` would only repeat `mean`, `low` and `high`."""
    fields = ["mean", "low", "high", *more_fields]
    if len(prediction.outcomes or {}) > 1:
        fields.append("outcomes")
    if prediction.feasible_probability != 1:
        fields.append("feasible_probability")
    return select_fields(prediction, fields)


def _describe_recommendation(recommendation: Recommendation) -> Reply:
    front = [select_fields(trial, ["trial", "values"]) for trial in _thin_list(recommendation.front or [])]
    return {
        "recommendation": _describe_prediction(recommendation, *POINT_FIELDS, "values") or None,
        "front": front or None,
        "stop": recommendation.stop and recommendation.stop.model_dump(exclude_none=True),
        "reason": recommendation.reason,
    }


def _round_reply(reply: Reply) -> Reply:
    return dict(round_estimates(reply))


async def inspect_study(context: Context, arguments: StudyArguments) -> Reply:
    """Get the settings to use, whether to stop, and the parameters that matter most, with their local slopes."""
    name = arguments.study
    study, recommendation = await studies.get_study(context, name), await answers.get_recommendation(context, name)
    effects, gradient = await answers.get_effects(context, name), await answers.get_gradient(context, name)
    importances = {each.name: round(each.importance, 3) for each in _select_most_important(effects.parameters)}
    slopes = {each.name: each.slope for each in _select_most_important(gradient.parameters) if each.slope is not None}
    return _round_reply(
        {
            "direction": study.direction,
            "counts": {status: count for status, count in study.counts.items() if count or status == "complete"},
            "budget": study.budget,
            "best": study.best and select_fields(study.best, ["trial", "value"]),
            **_describe_recommendation(recommendation),
            "importance": importances or None,
            "slopes": slopes or None,
            "converged": gradient.converged,
        }
    )


async def get_recommendation(context: Context, arguments: _RecommendationArguments) -> Reply:
    """Get the settings to use, with a 95% interval from `low` to `high`, and the next best ones."""
    recommendation = await answers.get_recommendation(context, arguments.study, arguments.fixed)
    alternatives = [_describe_prediction(each, *POINT_FIELDS) for each in recommendation.alternatives]
    return _round_reply(_describe_recommendation(recommendation) | {"alternatives": alternatives or None})


async def predict(context: Context, arguments: _PredictArguments) -> Reply:
    """Predict the true value at points such as {"params":{...}}, with a 95% interval from `low` to `high`."""
    reply = await answers.predict_outcomes(context, arguments.study, arguments)
    return _round_reply({"predictions": [*map(_describe_prediction, reply.predictions)], "reason": reply.reason})


async def get_effects(context: Context, arguments: _EffectsArguments) -> Reply:
    """Get the most important parameters, the range in which each is near optimal, and how well the model fits."""
    effects = await answers.get_effects(context, arguments.study, arguments.outcome)
    parameters, fields = _select_most_important(effects.parameters), ["name", "importance", "near_optimal_range"]
    if arguments.parameter and effects.parameters:
        parameters, fields = [p for p in effects.parameters if p.name == arguments.parameter], [*fields, "curve"]
        if not parameters:
            raise InvalidInputError(f"parameter: the study has none named '{arguments.parameter}'")
    return _round_reply(
        {
            "outcome": effects.outcome,
            "parameters": [select_fields(parameter, fields) for parameter in parameters],
            "fit": effects.fit and effects.fit.model_dump(exclude={"points"}),
            "reason": effects.reason,
        }
    )


async def get_gradient(context: Context, arguments: _OutcomeArguments) -> Reply:
    """Get the steepest slopes at the recommended settings, per unit of each parameter, with 95% intervals."""
    gradient = await answers.get_gradient(context, arguments.study, arguments.outcome)
    slopes = [each.model_dump(exclude_none=True) for each in _select_most_important(gradient.parameters)]
    return _round_reply({"parameters": slopes} | select_fields(gradient, ["noise", "converged", "reason"]))


async def get_progress(context: Context, arguments: StudyArguments) -> Reply:
    """Get the best value so far, or with several objectives the hypervolume, at evenly spaced trials."""
    progress = await answers.get_progress(context, arguments.study)
    curves = select_fields(progress, ["trial", "best", "hypervolume"])
    return _round_reply({name: _thin_list(entries) for name, entries in curves.items()})


TOOLS = [
    Tool(inspect_study, "GET /studies/{name}/recommendation", "reads"),
    Tool(get_recommendation, "GET /studies/{name}/recommendation", "reads"),
    Tool(predict, "POST /studies/{name}/predict", "reads"),
    Tool(get_effects, "GET /studies/{name}/effects", "reads"),
    Tool(get_gradient, "GET /studies/{name}/gradient", "reads"),
    Tool(get_progress, "GET /studies/{name}/progress", "reads"),
]
