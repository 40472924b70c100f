"""The context of a use case. Authorization, transactions and idempotency are applied here and nowhere else."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Concatenate

import sqlalchemy as sa
from pydantic import BaseModel

from service.application.access import Caller, Scope
from service.application.idempotency import IdempotentOperation
from service.application.service import Service
from service.errors import StudyReplacedError
from service.storage import studies
from service.storage.studies import StudyRow

type StudyWork[**P, T] = Callable[Concatenate[sa.Connection, StudyRow, P], T]


@dataclass(frozen=True)
class Context:
    """The service, and the caller of one request. Every use case takes this as its first argument.

    The `work` of a transaction runs in a database thread, and may run twice: it must have no other side effect.
    """

    service: Service
    caller: Caller

    def authorize(self, scope: Scope, name: str | None = None) -> None:
        """Raise `ForbiddenError` unless the caller has `scope`, and has it on the study `name` if one is given."""
        self.caller.require_scope(scope, name)

    async def read[**P, T](
        self, work: Callable[Concatenate[sa.Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Return `work(connection, *args, **kwargs)` from a read transaction. `work` filters studies by caller."""
        self.authorize("read")
        return await self.service.database.read(work, *args, **kwargs)

    async def read_study[**P, T](self, name: str, work: StudyWork[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Return `work(connection, study, *args, **kwargs)` from a read transaction, which sees one snapshot."""
        self.authorize("read", name)
        async with self.service.read_slots.acquire_slot(name):
            return await self.service.database.read(
                lambda connection: work(connection, studies.get_study(connection, name), *args, **kwargs)
            )

    async def write_study[T](
        self,
        scope: Scope,
        name: str,
        work: StudyWork[[], T],
        operation: IdempotentOperation[Any] | None = None,
        *,
        study_id: str | None = None,
    ) -> T:
        """Return `work(connection, study)` from a write transaction that holds the study's lock, once it is on disk.

        Args:
            scope: What the caller needs on the study.
            name: The study's name.
            work: Bind further arguments with `functools.partial`. It must do no slow computation.
            operation: If it has a stored response, that is returned and `work` is not called. Otherwise the result of
                `work` is stored, unless it is None.
            study_id: The id that the caller sent, if any. Another id than the study's raises `StudyReplacedError`.
        """
        self.authorize(scope, name)

        def run_work(connection: sa.Connection) -> T:
            study = studies.get_study(connection, name)
            verify_study_id(study, study_id)
            stored: T | None = operation.find_response(connection, study) if operation else None
            if stored is not None:
                return stored
            response = work(connection, study)
            if operation and response is not None:
                operation.store_response(connection, study, response)
            return response

        return await self._write(name, run_work)

    async def create_study[T: BaseModel](
        self,
        name: str,
        create: Callable[[sa.Connection], tuple[StudyRow, T]],
        on_existing: StudyWork[[], T],
        operation: IdempotentOperation[T],
    ) -> tuple[T, bool]:
        """Create the study `name` in one write transaction. The caller needs the scope `admin`.

        Args:
            name: The study's name.
            create: Inserts the study, and returns it with the response, which is stored under `operation`.
            on_existing: Returns the response, or raises, if another operation has created the study.
            operation: If this operation created the study earlier, its stored response is returned.

        Returns:
            The response, and whether `operation` is the one that created the study.
        """
        self.authorize("admin", name)

        def run_work(connection: sa.Connection) -> tuple[T, bool]:
            if (study := studies.find_study(connection, name)) is None:
                study, response = create(connection)
                operation.store_response(connection, study, response)
                return response, True
            if stored := operation.find_response(connection, study):
                return stored, True
            return on_existing(connection, study), False

        return await self._write(name, run_work)

    async def run_analysis[*Args, T](self, job: Callable[[str, *Args], T], name: str, *args: *Args) -> T:
        """Return `job(name, *args)` from a worker that serves no asks. `job` opens its own transaction."""
        self.authorize("read", name)
        return await self.service.analysis_workers.run_job(job, name, *args)

    async def _write[T](self, name: str, work: Callable[[sa.Connection], T]) -> T:
        # Writes to one study are serial in the database. Queueing here keeps them from occupying every thread.
        async with self.service.write_slots.acquire_slot(name):
            return await self.service.database.write(work)


def verify_study_id(study: StudyRow, study_id: str | None) -> None:
    """Raise `StudyReplacedError` if `study_id` is given and is not that of `study`."""
    if study_id not in {None, study.uid}:
        raise StudyReplacedError(
            f"study_id: study '{study.name}' was deleted and created again after this trial was asked for; "
            "to record the result in the new study, send its params without trial and study_id"
        )
