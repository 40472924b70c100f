"""A tell that may also ask for the next trials."""

import sqlalchemy as sa

from service.application import telling
from service.application.asking import AskExecution
from service.application.context import Context
from service.application.idempotency import Action, IdempotentOperation
from service.errors import InvalidInputError, ServiceError, UnavailableError
from service.schemas.trials import Asked, TellRequest, ToldAndAsked, Trial
from service.storage.studies import StudyRow

ASK_AFTER_TELL = Action("Tell", "Asked", Asked)


async def tell_and_ask(context: Context, request: TellRequest) -> ToldAndAsked | Trial:
    """Store the result, then ask for `request.ask` trials. Neither is ever refused for overload."""
    context.authorize("run", request.study)
    if not request.ask:
        if request.fixed or request.current_params or request.lease_seconds:
            raise InvalidInputError(
                'ask: missing; fixed, current_params and lease_seconds apply to the next trials, so add "ask": 1'
            )
        return await telling.tell_result(context, request)
    operation = ASK_AFTER_TELL.identify_request(request)
    if request.fixed or request.current_params:
        await context.read_study(request.study, _validate_ask_options, request, operation)
    trial = await telling.tell_result(context, request)
    try:
        asked = await AskExecution(context, request, request.ask, operation).run()
    except UnavailableError:
        raise
    except ServiceError as error:  # the result is stored, and a 4xx would say that nothing has changed
        asked = Asked(trials=[], done=False, reason=f"{error.code}: {error}")
    return ToldAndAsked.model_construct(**dict(trial), **dict(asked))


def _validate_ask_options(
    connection: sa.Connection, study: StudyRow, request: TellRequest, operation: IdempotentOperation[Asked]
) -> None:
    """Raise `InvalidInputError` before the result is stored. This may solve a program, so it holds no lock."""
    if operation.find_response(connection, study):
        return
    if study.definition.pool:
        raise InvalidInputError(f"{'fixed' if request.fixed else 'current_params'}: a pool has no parameters")
    study.definition.space.fix_parameters("fixed", request.fixed)
    study.definition.space.parse_entries("current_params", request.current_params)
