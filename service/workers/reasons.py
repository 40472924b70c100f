"""The sentences that explain an answer. People read them as they are, so they name no routes or fields."""

from grape_core.inference.dataset import Dataset
lazy from grape_core.inference.outcome_model import MIN_RESULT_COUNT, OutcomeModel
lazy from grape_core.inference.stopping import StopDecision

NO_FIXED_POINT = "No trial has the fixed values, and the results are too few to predict an untried setting."
POOR_FIT = "The model predicts the results poorly so far, so the importances are uncertain."


def describe_no_eligible_trial(dataset: Dataset) -> str:
    """Return why none of the results of `dataset` can be recommended."""
    if not len(dataset.points):
        return "There is no usable result yet."
    return "No result so far is fully measured, meets the limits and lies in the allowed space."


def describe_too_few_results(count: int, min_count: int) -> str:
    """Return that an estimate needs `min_count` results, of which there are only `count`."""
    return f"Too few results for an estimate: {count} so far, and at least {min_count} are needed."


def describe_missing_model(model: OutcomeModel) -> str | None:
    """Return why `model` gives no intervals, or None if it does."""
    if model.fits:
        return None
    if not model.has_enough_results:
        return describe_too_few_results(len(model.rows), MIN_RESULT_COUNT)
    return "The settings or the readings have not varied yet, so there is nothing to estimate from."


def describe_stop(decision: StopDecision, objective_count: int) -> str:
    """Return the reason for `decision`."""
    margin = f"{decision.tolerance:.3g}" if objective_count == 1 else "the noise or 1% of each objective's range"
    match decision.verdict:
        case "too_few_results":
            return "The results are too few, or too alike, to judge what further trials could gain."
        case "drift":
            return "The system drifts, so the best setting keeps moving."
        case "improving":
            return f"The last {decision.recent_count} results have gained more than {margin}."
        case "uncertain":
            return f"Untried settings may still gain more than {margin}."
        case "stop":
            return f"Further trials are unlikely to gain more than {margin}."
