"""A short summary of every study, fast enough to poll."""

import sqlalchemy as sa

from service.application.access import Caller
from service.application.context import Context
from service.domain import eligibility
from service.schemas.studies import StudySummary, SummaryList
from service.storage import studies, summaries, trials
from service.storage.studies import StudyRow
from service.storage.summaries import ScoredTrial


async def list_summaries(context: Context) -> SummaryList:
    """Return a summary of every study that the caller may read, oldest first."""
    return await context.read(_summarize_studies, context.caller)


def _summarize_studies(connection: sa.Connection, caller: Caller) -> SummaryList:
    totals, activity = summaries.count_all_trials(connection), summaries.list_last_activity(connection)
    lowest = summaries.list_lowest_scored_trials(connection)
    return SummaryList(
        studies=[
            StudySummary(
                name=study.name,
                objectives=study.definition.outcome_set.objective_names,
                paused=study.paused,
                budget=(budget := study.definition.budget),
                counts=totals[study.id].counts,
                done=budget is not None and totals[study.id].budget_used >= budget,
                best_value=_find_best_value(connection, study, lowest.get(study.id)),
                created_at=study.created_at,
                last_activity_at=activity[study.id] or study.created_at,
            )
            for study in studies.list_studies(connection)
            if caller.can_access(study.name)
        ]
    )


def _find_best_value(connection: sa.Connection, study: StudyRow, lowest: ScoredTrial | None) -> float | None:
    """Query the study's other trials only if they decide whether `lowest` is eligible."""
    outcome_set = study.definition.outcome_set
    if lowest is None or outcome_set.objective_count > 1:
        return None
    is_best = eligibility.is_certainly_eligible(study.definition, lowest.x, lowest.outcomes)
    best = lowest if is_best else trials.find_best_trial(connection, study)
    value: float | None = None if best is None else outcome_set.format_values(best.outcomes, None)["value"]
    return value
