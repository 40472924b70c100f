"""Idempotent requests: the response is stored under the request's key, in the transaction that does the work."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel

from service.errors import KeyReusedError
from service.fields import KeyedRequest
from service.storage import responses
from service.storage.studies import StudyRow


@dataclass(frozen=True)
class Action[Response: BaseModel]:
    """One kind of idempotent write. Both names are in stored records, so they must never change.

    Attributes:
        request_name: Part of the fingerprint of each request.
        response_name: Distinguishes the responses that are stored under one key, as by a tell that also asks.
        response_type: A field that is added to it needs a default, because stored responses lack the field.
    """

    request_name: str
    response_name: str
    response_type: type[Response]

    def identify_request(self, request: KeyedRequest, *context: object) -> IdempotentOperation[Response]:
        """Return the operation of `request`. `context` is what else distinguishes it, such as a path's trial number.

        Fields that have their default are not in the fingerprint, so adding such a field does not change it.
        """
        if request.key is None:
            return IdempotentOperation(self, None, "")
        body = request.model_dump(exclude_defaults=True)
        text = json.dumps([self.request_name, body, context], sort_keys=True, default=str)
        return IdempotentOperation(self, request.key, hashlib.sha256(text.encode()).hexdigest())

    def identify_upload(self, key: str | None, digest: str) -> IdempotentOperation[Response]:
        """Return the operation of an uploaded body, whose fingerprint is its `digest`."""
        return IdempotentOperation(self, key, digest)


@dataclass(frozen=True)
class IdempotentOperation[Response: BaseModel]:
    """One request of an action. If `key` is None, nothing is stored or found."""

    action: Action[Response]
    key: str | None
    fingerprint: str

    def find_response(self, connection: sa.Connection, study: StudyRow) -> Response | None:
        """Return the stored response, if any. Raise `KeyReusedError` if the key belongs to another request."""
        if self.key is None:
            return None
        for row in responses.list_responses(connection, study, self.key):
            if row.fingerprint != self.fingerprint:
                raise KeyReusedError(f"key: '{self.key}' was used for another request; give each its own key")
            if row.name == self.action.response_name:
                return self.action.response_type.model_validate(_add_study_id(row, study.uid), strict=False)
        return None

    def store_response(self, connection: sa.Connection, study: StudyRow, response: Response) -> None:
        """Store `response` under the key."""
        if self.key is not None:
            row = responses.ResponseRow(self.action.response_name, self.fingerprint, response.model_dump_json())
            responses.insert_response(connection, study, self.key, row)


def _add_study_id(row: responses.ResponseRow, study_id: str) -> dict[str, Any]:
    """Return the stored body with `study_id` in its study and trials. Responses stored by schema 0001 have none."""
    body: dict[str, Any] = json.loads(row.body)
    holders = {"Trial": [body], "Study": [body, body.get("best")], "Asked": body.get("trials", [])}.get(row.name, [])
    for holder in filter(None, holders):
        holder.setdefault("study_id", study_id)
    return body
