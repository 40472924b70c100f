"""Ask and tell."""

from fastapi import Request

from service.application import asking, turn
from service.http.routes.common import HeaderKey, create_router, get_context, merge_header_key
from service.schemas.asks import AskRequest
from service.schemas.trials import Asked, TellRequest, ToldAndAsked, Trial

router = create_router("the loop")


@router.post("/ask")
async def ask_trials(body: AskRequest, request: Request, key: HeaderKey = None) -> Asked:
    """Get points to evaluate."""
    return await asking.ask_trials(get_context(request), merge_header_key(body, key))


@router.post("/tell")
async def tell_result(body: TellRequest, request: Request, key: HeaderKey = None) -> ToldAndAsked | Trial:
    """Report a result. It is on disk before the reply."""
    return await turn.tell_and_ask(get_context(request), merge_header_key(body, key))
