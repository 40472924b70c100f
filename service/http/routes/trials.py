"""Routes of a study's trials."""

import asyncio
from functools import partial
from typing import Annotated

from fastapi import Path, Query, Request, Response

from service.application import correcting, importing, listing, reporting
from service.fields import MAX_INTEGER, MAX_PAGE, StudyName
from service.formats.grid import TableFile
from service.http.routes import common
from service.http.routes.common import CSV, JSON, XLSX, HeaderKey, get_context, merge_header_key
from service.schemas.imports import Imported, ImportOptions, ImportRequest
from service.schemas.reports import CurveList, ReportRequest, ReportResponse
from service.schemas.trials import CorrectionRequest, Trial, TrialPage, TrialQuery, UndoRequest

router = common.create_router("trials")

TrialNumber = Annotated[int, Path(ge=0, le=MAX_INTEGER)]

_IMPORT_BODY = common.describe_request_body({"trials": [{"trial": 0, "value": 0.87}]}, CSV, XLSX)


@router.post("/report")
async def report_step(body: ReportRequest, request: Request, key: HeaderKey = None) -> ReportResponse:
    """Report an intermediate value, and learn whether to stop. It is on disk before the reply."""
    return await reporting.report_step(get_context(request), merge_header_key(body, key))


@router.get("/studies/{name}/curves")
async def list_curves(
    name: StudyName,
    request: Request,
    limit: Annotated[int, Query(ge=1, le=MAX_PAGE)] = 100,
    trial: Annotated[int | None, Query(ge=0, le=MAX_INTEGER, description="Only this trial's curve.")] = None,
) -> CurveList:
    """The reports of the first objective, for the best trial and the latest ones."""
    return await reporting.list_curves(get_context(request), name, limit, trial)


@router.get("/studies/{name}/trials")
async def list_trials(name: StudyName, request: Request, query: Annotated[TrialQuery, Query()]) -> TrialPage:
    """A page of trials, by default oldest first."""
    return await listing.list_trials(get_context(request), name, query)


@router.get("/studies/{name}/trials.csv", response_class=Response, responses={200: {"content": {CSV: {}}}})
async def export_trials(
    name: StudyName,
    request: Request,
    awaiting: Annotated[bool | None, Query(description="Only the trials that await a result.")] = None,
) -> Response:
    """The trials as a table, which can be filled in and imported."""
    write = partial(listing.export_table, get_context(request), name, awaiting=awaiting)
    return await common.stream_download(write, f"{name}.csv", CSV)


@router.post("/studies/{name}/trials", openapi_extra=_IMPORT_BODY)
async def import_trials(
    name: StudyName, request: Request, options: Annotated[ImportOptions, Query()], key: HeaderKey = None
) -> Imported:
    """Import many results, all or none. Each row is like a tell."""
    context = get_context(request)
    context.authorize("run", name)
    async with common.receive_upload(request, JSON, CSV, XLSX) as upload:
        body = await asyncio.to_thread(upload.parse_json, ImportRequest) if upload.media_type == JSON else None
        key = common.select_key(body.key if body else None, key)
        operation = importing.IMPORT_TRIALS.identify_upload(key, upload.digest)
        source = body or TableFile(upload.path, upload.charset, options.sheet)
        return await importing.import_trials(context, name, source, options, operation)


@router.get("/studies/{name}/trials/{trial}")
async def get_trial(name: StudyName, trial: TrialNumber, request: Request) -> Trial:
    """One trial, with its history."""
    return await listing.get_trial(get_context(request), name, trial)


@router.post("/studies/{name}/trials/{trial}")
async def correct_trial(
    name: StudyName, trial: TrialNumber, body: CorrectionRequest, request: Request, key: HeaderKey = None
) -> Trial:
    """Correct or exclude a trial. Its previous version stays in its history."""
    return await correcting.correct_trial(get_context(request), name, trial, merge_header_key(body, key))


@router.post("/studies/{name}/trials/{trial}/undo")
async def undo_tell(
    name: StudyName, trial: TrialNumber, body: UndoRequest, request: Request, key: HeaderKey = None
) -> Trial:
    """Take back a tell, so that the trial is pending again. The told version stays in its history."""
    return await correcting.undo_tell(get_context(request), name, trial, merge_header_key(body, key))
