"""The errors of requests. Each class has a stable code, which docs/api.md describes."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar

from pydantic import ValidationError


class ServiceError(Exception):
    """An error that the caller is told about. Its message names the field, the cause and the remedy."""

    status: ClassVar[int]
    code: ClassVar[str]


class InvalidInputError(ServiceError, ValueError):
    """Also a ValueError, so that pydantic reports it when a validator raises it."""

    status, code = 422, "invalid_input"


class InvalidJsonError(ServiceError):
    status, code = 400, "invalid_json"


class UnauthorizedError(ServiceError):
    status, code = 401, "unauthorized"


class ForbiddenError(ServiceError):
    status, code = 403, "forbidden"


class ForeignRequestError(ServiceError):
    status, code = 403, "foreign_request"


class StudyNotFoundError(ServiceError):
    status, code = 404, "study_not_found"


class TrialNotFoundError(ServiceError):
    status, code = 404, "trial_not_found"


class CandidateNotFoundError(ServiceError):
    status, code = 404, "candidate_not_found"


class StudyExistsError(ServiceError):
    status, code = 409, "study_exists"


class CandidateExistsError(ServiceError):
    status, code = 409, "candidate_exists"


class AlreadyToldError(ServiceError):
    status, code = 409, "already_told"


class KeyReusedError(ServiceError):
    status, code = 409, "key_reused"


class StudyReplacedError(ServiceError):
    status, code = 409, "study_replaced"


class TrialChangedError(ServiceError):
    status, code = 409, "trial_changed"


class DuplicateRowsError(ServiceError):
    status, code = 409, "duplicate_rows"


class AmbiguousTrialError(ServiceError):
    status, code = 409, "ambiguous_trial"


class MoveConflictError(ServiceError):
    status, code = 409, "move_conflict"


class SearchLimitError(ServiceError):
    status, code = 409, "search_limit"


class BodyTooLargeError(ServiceError):
    status, code = 413, "body_too_large"


class WrongContentTypeError(ServiceError):
    status, code = 415, "wrong_content_type"


class StudyBusyError(ServiceError):
    status, code = 429, "study_busy"


class UnavailableError(ServiceError):
    status, code = 503, "unavailable"


class StartupError(Exception):
    """The database cannot be opened, or a command's arguments are invalid."""


_MAX_CAUSE_COUNT = 5
# By pydantic's error type, or by the pattern that a string failed to match.
_MESSAGES = {
    "extra_forbidden": "no such field; /docs lists the fields",
    "missing": "missing; it is required",
    r"^\w[\w .-]*$": "must start with a letter or digit, and hold only those, spaces, '_', '.' and '-'",
    r"^[^\x00-\x1f]+$": "must not hold control characters",
    r"^[^\x00]*$": "must not hold the NUL character",
}


def _describe_cause(error: Mapping[str, Any]) -> str:
    path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in error["loc"]).removeprefix(".")
    if error["type"] == "value_error":
        return ": ".join(filter(None, [path, str(error["ctx"]["error"])]))
    return f"{path or 'body'}: {_MESSAGES.get(error.get('ctx', {}).get('pattern', error['type']), error['msg'])}"


def convert_pydantic_errors(errors: Sequence[Mapping[str, Any]]) -> ServiceError:
    """Return one error that lists the first of `errors`, as "path: cause; path: cause"."""
    if errors[0]["type"] == "json_invalid":
        return InvalidJsonError(f"body: not JSON: {errors[0]['ctx']['error']}")
    return InvalidInputError("; ".join(dict.fromkeys(map(_describe_cause, errors[:_MAX_CAUSE_COUNT]))))


@contextmanager
def prefix_errors(location: str = "") -> Iterator[None]:
    """Convert pydantic's errors, and begin each message with `location`, such as a row's number."""
    try:
        try:
            yield
        except ValidationError as invalid:
            raise convert_pydantic_errors(invalid.errors()) from None
    except ServiceError as error:
        raise type(error)(f"{location}, {error}" if location else str(error)) from None
