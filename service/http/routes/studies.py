"""Whole studies."""

from fastapi import Request, Response

from service.application import editing, studies, summaries
from service.fields import StudyName
from service.http.routes.common import HeaderKey, create_router, get_context, merge_header_key
from service.schemas.studies import CreateStudyRequest, EditStudyRequest, Study, StudyList, SummaryList

router = create_router("studies")


@router.post("/studies", status_code=201, responses={200: {"model": Study, "description": "It existed"}})
async def create_study(body: CreateStudyRequest, request: Request, response: Response, key: HeaderKey = None) -> Study:
    """Create a study. Sending the same definition again is harmless."""
    study, is_created = await studies.create_study(get_context(request), merge_header_key(body, key))
    response.status_code = 201 if is_created else 200
    return study


@router.get("/studies")
async def list_studies(request: Request) -> StudyList:
    """Every study, oldest first."""
    return await studies.list_studies(get_context(request))


@router.get("/summaries")
async def list_summaries(request: Request) -> SummaryList:
    """Every study's progress, oldest first. It is quicker and shorter than /studies."""
    return await summaries.list_summaries(get_context(request))


@router.get("/studies/{name}")
async def get_study(name: StudyName, request: Request) -> Study:
    """A study's definition, its counts and its best trial."""
    return await studies.get_study(get_context(request), name)


@router.post("/studies/{name}")
async def edit_study(name: StudyName, body: EditStudyRequest, request: Request, key: HeaderKey = None) -> Study:
    """Change the space, the outcomes or the budget, or pause. No trial is lost."""
    return await editing.edit_study(get_context(request), name, merge_header_key(body, key))


@router.delete("/studies/{name}", status_code=204)
async def delete_study(name: StudyName, request: Request) -> None:
    """Remove a study and all of its trials."""
    await studies.delete_study(get_context(request), name)
