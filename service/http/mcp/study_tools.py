"""Tools on whole studies and on their pools."""

from typing import Annotated, Any

from pydantic import Field, model_validator

from service.application import editing, pools, studies, summaries
from service.application.context import Context
from service.domain.definition import Definition
from service.fields import MAX_PAGE, Integer, StrictModel
from service.http.mcp.registry import Reply, StudyArguments, Tool, drop_nulls, select_fields
from service.schemas.candidates import AddCandidatesRequest, WithdrawRequest
from service.schemas.studies import CreateStudyRequest, EditStudyRequest, Study

PageLimit = Annotated[Integer, Field(ge=1, le=MAX_PAGE)]
PageCursor = Annotated[int, Field(strict=False, ge=0, le=2**63 - 1, description="The last page's `next`.")]


class _CreateArguments(CreateStudyRequest):
    @model_validator(mode="before")
    @classmethod
    def _merge_options(cls, arguments: dict[str, Any]) -> dict[str, Any]:
        """Fields may also be nested in `options`."""
        if not isinstance(options := arguments.get("options", {}) or {}, dict):
            return arguments
        return options | {name: value for name, value in arguments.items() if name != "options"}


class _EditArguments(EditStudyRequest, StudyArguments):
    pass


class _AddCandidatesArguments(AddCandidatesRequest, StudyArguments):
    pass


class _WithdrawArguments(WithdrawRequest, StudyArguments):
    pass


class _CandidatePageArguments(StudyArguments):
    limit: PageLimit = 20
    cursor: PageCursor = 0


def _describe_definition(study: Study) -> Reply:
    definition = study.model_dump(mode="json", include=set(Definition.model_fields), exclude_defaults=True)
    return definition | {"study_id": study.study_id, "paused": study.paused or None, "candidates": study.candidates}


async def create_study(context: Context, arguments: _CreateArguments) -> Reply:
    """Create a study; repeating this is harmless. It needs `name`, and `parameters` or a `pool` of candidates.

    A parameter is {"name","low","high"} with optional "log", "step" and "type":"int", or
    {"name","type":"choice","values":[...]}. The value is minimized unless `direction` is "maximize".
    """
    study, is_created = await studies.create_study(context, arguments)
    return {"study": study.name, "created": is_created}


async def list_studies(context: Context, arguments: StrictModel) -> Reply:
    """List each study's name, number of results and best value."""
    return {
        "studies": [
            drop_nulls({"study": study.name, "complete": study.counts["complete"], "best": study.best_value})
            for study in (await summaries.list_summaries(context)).studies
        ]
    }


async def get_study(context: Context, arguments: StudyArguments) -> Reply:
    """Get a study's definition: its parameters, outcomes and settings. Those at their default are left out."""
    return _describe_definition(await studies.get_study(context, arguments.study))


async def edit_study(context: Context, arguments: _EditArguments) -> Reply:
    """Change bounds, choices, outcomes, constraints or the budget, or pause. No trial is lost."""
    return _describe_definition(await editing.edit_study(context, arguments.study, arguments))


async def delete_study(context: Context, arguments: StudyArguments) -> Reply:
    """Delete a study with all of its results. This cannot be undone."""
    await studies.delete_study(context, arguments.study)
    return {"deleted": arguments.study}


async def add_candidates(context: Context, arguments: _AddCandidatesArguments) -> Reply:
    """Add candidates to a study's pool, all or none."""
    operation = pools.ADD_CANDIDATES.identify_request(arguments)
    return (await pools.add_candidates(context, arguments.study, arguments, operation)).model_dump()


async def list_candidates(context: Context, arguments: _CandidatePageArguments) -> Reply:
    """List a page of a pool's candidates, without their vectors."""
    page = await pools.list_candidates(context, arguments.study, arguments.cursor, arguments.limit)
    candidates = [select_fields(each, ["id", "data", *["withdrawn"] * each.withdrawn]) for each in page.candidates]
    return {"candidates": candidates, "next": page.next}


async def withdraw_candidates(context: Context, arguments: _WithdrawArguments) -> Reply:
    """Stop candidates from being asked for. Their results are kept."""
    return (await pools.withdraw_candidates(context, arguments.study, arguments)).model_dump()


TOOLS = [
    Tool(create_study, "POST /studies", "adds"),
    Tool(list_studies, "GET /studies", "reads"),
    Tool(get_study, "GET /studies/{name}", "reads"),
    Tool(edit_study, "POST /studies/{name}", "overwrites"),
    Tool(delete_study, "DELETE /studies/{name}", "overwrites"),
    Tool(add_candidates, "POST /studies/{name}/candidates", "adds"),
    Tool(list_candidates, "GET /studies/{name}/candidates", "reads"),
    Tool(withdraw_candidates, "POST /studies/{name}/candidates/withdraw", "overwrites"),
]
