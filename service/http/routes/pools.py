"""Routes of a pool's candidates."""

import asyncio
from typing import Annotated

from fastapi import Query, Request

from service.application import pools
from service.fields import MAX_PAGE, StudyName
from service.formats.grid import TableFile
from service.http.routes import common
from service.http.routes.common import CSV, JSON, NPY, XLSX, Cursor, HeaderKey, Limit, get_context
from service.schemas.candidates import (
    AddCandidatesOptions,
    AddCandidatesRequest,
    Added,
    CandidatePage,
    Withdrawn,
    WithdrawRequest,
)

router = common.create_router("pools")

_EXAMPLE = {"candidates": [{"id": "p17", "vector": [0.1, -0.3], "data": {"text": "Think step by step."}}]}


@router.post("/studies/{name}/candidates", openapi_extra=common.describe_request_body(_EXAMPLE, CSV, XLSX, NPY))
async def add_candidates(
    name: StudyName, request: Request, options: Annotated[AddCandidatesOptions, Query()], key: HeaderKey = None
) -> Added:
    """Add a chunk of candidates, all or none."""
    context = get_context(request)
    context.authorize("admin", name)
    async with common.receive_upload(request, JSON, CSV, XLSX, NPY) as upload:
        body = await asyncio.to_thread(upload.parse_json, AddCandidatesRequest) if upload.media_type == JSON else None
        key = common.select_key(body.key if body else None, key)
        operation = pools.ADD_CANDIDATES.identify_upload(key, upload.digest)
        source = body or (
            upload.path if upload.media_type == NPY else TableFile(upload.path, upload.charset, options.sheet)
        )
        return await pools.add_candidates(context, name, source, operation, allows_duplicates=bool(options.duplicates))


@router.get("/studies/{name}/candidates")
async def list_candidates(
    name: StudyName, request: Request, limit: Limit = MAX_PAGE, cursor: Cursor = 0
) -> CandidatePage:
    """A page of candidates, without their vectors."""
    return await pools.list_candidates(get_context(request), name, cursor, limit)


@router.post("/studies/{name}/candidates/withdraw")
async def withdraw_candidates(
    name: StudyName, body: WithdrawRequest, request: Request, key: HeaderKey = None
) -> Withdrawn:
    """Stop candidates from being asked for. Their results are kept."""
    return await pools.withdraw_candidates(get_context(request), name, common.merge_header_key(body, key))
