"""Tools on trials."""

from typing import Annotated

from pydantic import Field, WithJsonSchema

from service.application import asking, correcting, importing, listing, reporting, turn
from service.application.context import Context
from service.fields import MAX_ROWS, Integer, KeyedRequest
from service.http.mcp.registry import Reply, StudyArguments, Tool, drop_nulls, rewrite_routes, select_fields
from service.http.mcp.study_tools import PageCursor, PageLimit
from service.schemas.asks import AskRequest
from service.schemas.imports import ImportOptions, ImportRequest, ImportRow
from service.schemas.reports import ReportRequest
from service.schemas.trials import Asked, CorrectionRequest, TellRequest, Trial, TrialQuery, UndoRequest

POINT_FIELDS = ("trial", "params", "candidate", "data")
_RESULT_FIELDS = (*POINT_FIELDS, "status", "value", "values", "sem", "note")


class _TrialArguments(StudyArguments):
    trial: Integer


class _CorrectArguments(CorrectionRequest, _TrialArguments):
    pass


class _UndoArguments(UndoRequest, _TrialArguments):
    pass


class _ListArguments(TrialQuery, StudyArguments):
    limit: PageLimit = 20
    cursor: PageCursor = 0


class _ImportArguments(ImportOptions, KeyedRequest, StudyArguments):
    # The schema of a whole row, with an export's metadata, would be longer than that of all other tools.
    trials: list[Annotated[ImportRow, WithJsonSchema({"type": "object"})]] = Field(max_length=MAX_ROWS, fail_fast=True)


def _describe_trial(trial: Trial, *more_fields: str) -> Reply:
    flags = {"excluded": trial.excluded or None, "feasible": False if trial.feasible is False else None}
    return select_fields(trial, _RESULT_FIELDS + more_fields) | drop_nulls(flags)


def _describe_asked(asked: Asked) -> Reply:
    return {
        "trials": [select_fields(trial, POINT_FIELDS) for trial in asked.trials],
        "study_id": asked.trials[0].study_id if asked.trials else None,
        "done": asked.done,
        "reason": asked.reason,
    }


async def ask(context: Context, arguments: AskRequest) -> Reply:
    """Get trials to evaluate. The same `key` gets the same reply."""
    return _describe_asked(await asking.ask_trials(context, arguments))


async def tell(context: Context, arguments: TellRequest) -> Reply:
    """Tell a trial's `value`, or `values` by outcome. Status "failed" means that the point cannot be evaluated.

    Send the ask's `study_id`. Send `params` if other settings were used, or without `trial` for an earlier result.
    `ask` also gets the next trials.
    """
    told = await turn.tell_and_ask(context, arguments)
    return {"trial": told.trial, "status": told.status} | (_describe_asked(told) if isinstance(told, Asked) else {})


async def report(context: Context, arguments: ReportRequest) -> Reply:
    """Report a running trial's value at a step, in a study with `max_steps`. If `stop` is true, end it: no tell."""
    return (await reporting.report_step(context, arguments)).model_dump()


async def list_trials(context: Context, arguments: _ListArguments) -> Reply:
    """List a page of trials, oldest first, or with `sort` "value" best first."""
    page = await listing.list_trials(context, arguments.study, arguments)
    return {"trials": [*map(_describe_trial, page.trials)], "total": page.total, "next": page.next}


async def get_trial(context: Context, arguments: _TrialArguments) -> Reply:
    """Get one trial, with its reports and its versions before each correction."""
    trial = await listing.get_trial(context, arguments.study, arguments.trial)
    lists = [name for name in ("history", "reports") if getattr(trial, name)]
    return _describe_trial(trial, "stage", "revision", "told_at", *lists)


async def import_trials(context: Context, arguments: _ImportArguments) -> Reply:
    """Add many results, all or none. Each of `trials` is like a tell: {"params":{...},"value":1.5}."""
    request = ImportRequest.model_construct(trials=arguments.trials)
    operation = importing.IMPORT_TRIALS.identify_request(arguments)
    imported = await importing.import_trials(context, arguments.study, request, arguments, operation)
    notices = [rewrite_routes(notice, TOOLS) for notice in imported.notices]
    counts = imported.model_dump(exclude={"preview"}) | {"notices": notices}
    return {name: value for name, value in counts.items() if value or name == "added"}


async def correct_trial(context: Context, arguments: _CorrectArguments) -> Reply:
    """Correct a trial that was told wrongly, or exclude it. Its previous version stays in its history."""
    trial = await correcting.correct_trial(context, arguments.study, arguments.trial, arguments)
    return _describe_trial(trial, "revision")


async def undo_tell(context: Context, arguments: _UndoArguments) -> Reply:
    """Take back a tell, so that the trial is pending again. get_trial gives its `revision`."""
    return _describe_trial(await correcting.undo_tell(context, arguments.study, arguments.trial, arguments), "revision")


TOOLS = [
    Tool(ask, "POST /ask", "adds"),
    Tool(tell, "POST /tell", "adds"),
    Tool(report, "POST /report", "adds"),
    Tool(list_trials, "GET /studies/{name}/trials", "reads"),
    Tool(get_trial, "GET /studies/{name}/trials/{trial}", "reads"),
    Tool(import_trials, "POST /studies/{name}/trials", "adds"),
    Tool(correct_trial, "POST /studies/{name}/trials/{trial}", "overwrites"),
    Tool(undo_tell, "POST /studies/{name}/trials/{trial}/undo", "overwrites"),
]
