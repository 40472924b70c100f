"""Routes that export and restore a whole study."""

from functools import partial

from fastapi import Request, Response

from service.application import archive
from service.fields import StudyName
from service.http.routes import common
from service.http.routes.common import ZIP, HeaderKey, get_context
from service.schemas.studies import Study

router = common.create_router("studies")


@router.get("/studies/{name}/export", response_class=Response, responses={200: {"content": {ZIP: {}}}})
async def export_study(name: StudyName, request: Request) -> Response:
    """The whole study as a ZIP file, for /restore."""
    return await common.stream_download(partial(archive.export_study, get_context(request), name), f"{name}.zip", ZIP)


@router.post("/restore", status_code=201, openapi_extra=common.describe_request_body(None, ZIP))
async def restore_study(request: Request, name: StudyName | None = None, key: HeaderKey = None) -> Study:
    """Restore an exported study, under its own name or `name`. It continues with the same asks."""
    context = get_context(request)
    context.authorize("admin", name)
    async with common.receive_upload(request, ZIP) as upload:
        operation = archive.RESTORE_STUDY.identify_upload(key, upload.digest)
        return await archive.restore_study(context, upload.path, name, operation)
