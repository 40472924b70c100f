"""The ask use case: compute a plan with no lock held, then commit it if the study's version has not changed."""

import asyncio
import logging
import math
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import partial

import sqlalchemy as sa

from service import telemetry
from service.application.context import Context
from service.application.idempotency import Action, IdempotentOperation
from service.errors import SearchLimitError, ServiceError, UnavailableError
from service.schemas.asks import AskOptions, AskRequest
from service.schemas.trials import Asked, Trial
from service.storage import candidates, studies, trials
from service.storage.studies import StudyRow
from service.storage.trials import TrialRow
from service.workers import fallback, planning, prefetch
from service.workers.snapshot import Plan

POINTS_PER_DEADLINE = 100
ASK = Action("Ask", "Asked", Asked)

log = logging.getLogger(__name__)


async def ask_trials(context: Context, request: AskRequest) -> Asked:
    """Return `request.count` new trials, or fewer with the reason. An ask that would only time out is refused."""
    context.authorize("run", request.study)
    context.service.admission.check_capacity(request.study)
    return await AskExecution(context, request, request.count, ASK.identify_request(request)).run()


@dataclass(frozen=True)
class AskExecution:
    """An ask for `count` trials. It takes a prefetched point, else a worker's plan, else that of the fallback."""

    context: Context
    options: AskOptions
    count: int
    operation: IdempotentOperation[Asked]

    async def run(self) -> Asked:
        """Return the response, once its trials are on disk."""
        with self.context.service.admission.track_ask(self.options.study, self.count):
            try:
                return await self._ask_search() or await self._ask_fallback()
            except UnavailableError:
                raise
            except ServiceError:  # a retry gets its first response, even if the request has since become invalid
                if stored := await self.context.read_study(self.options.study, self.operation.find_response):
                    return stored
                raise

    @property
    def _accepts_prefetched_point(self) -> bool:
        return self.count == 1 and not (self.options.fixed or self.options.current_params)

    async def _ask_search(self) -> Asked | None:
        """Return None if no worker answers in time. The deadline never interrupts a commit, which might succeed."""
        service, name = self.context.service, self.options.study
        timeout = service.admission.deadline * math.ceil(self.count / POINTS_PER_DEADLINE)
        deadline = asyncio.get_running_loop().time() + timeout
        async with AsyncExitStack() as stack:
            try:
                async with asyncio.timeout_at(deadline):
                    await stack.enter_async_context(service.ask_slots.acquire_slot(name))
            except TimeoutError:
                return None
            is_prefetch_likely = self._accepts_prefetched_point and name not in service.studies_without_prefetch
            if is_prefetch_likely and (response := await self._commit_plan(None)):
                return response
            while plan := await self._compute_plan(deadline, timeout):
                if response := await self._commit_plan(plan):
                    return response
        return None

    async def _compute_plan(self, deadline: float, timeout: float) -> Plan | None:
        service, name = self.context.service, self.options.study
        arguments = (self.count, self.options.fixed, self.options.current_params)
        try:
            async with asyncio.timeout_at(deadline):
                plan = await service.workers.run_job(planning.plan_ask, name, *arguments, timeout=timeout)
        except TimeoutError, UnavailableError, SearchLimitError:
            return None
        except ServiceError:
            raise
        except Exception:
            log.exception("the search failed; falling back", extra={"study": name})
            return None
        service.admission.record_duration(name, plan.seconds / self.count)
        return plan

    async def _ask_fallback(self) -> Asked:
        name, arguments = self.options.study, (self.count, self.options.fixed, self.options.current_params)
        async with self.context.service.fallback_slots.acquire_slot(name):
            while True:
                plan = await self.context.read_study(name, fallback.plan_fallback, *arguments)
                if response := await self._commit_plan(plan):
                    return response

    async def _commit_plan(self, plan: Plan | None) -> Asked | None:
        async with self.context.service.commit_slots:
            work = partial(self._store_plan, plan=plan)
            return await self.context.write_study("run", self.options.study, work, self.operation)

    def _store_plan(self, connection: sa.Connection, study: StudyRow, plan: Plan | None) -> Asked | None:
        """Return None if there is no plan, or if `study.version` differs from `plan.version`."""
        if self._accepts_prefetched_point:  # it takes precedence, so a stale hint cannot change the response
            plan = prefetch.plan_next_point(connection, study) or plan
        if plan is None or (study.id, study.version) != (plan.study_id, plan.version):
            return None
        _validate_start_candidate(connection, study)
        rows = _insert_trials(connection, study, plan, self.options) if plan.points or plan.position is not None else []
        hints = self.context.service.studies_without_prefetch
        (hints.add if plan.spares is None else hints.discard)(study.name)
        asked = [Trial.from_row(row, study) for row in rows]
        return Asked(trials=asked, done=plan.done, reason=plan.reason)


def _validate_start_candidate(connection: sa.Connection, study: StudyRow) -> None:
    """A pool is empty when its study is created, so its `start` can be checked only by the first ask."""
    definition = study.definition
    if definition.pool and definition.start_candidate and study.pool_size and not study.state:
        candidates.get_candidates_by_id(connection, study, [definition.start_candidate], "start")


def _insert_trials(connection: sa.Connection, study: StudyRow, plan: Plan, options: AskOptions) -> list[TrialRow]:
    now, lease_seconds = datetime.now(UTC), options.lease_seconds or study.definition.lease_seconds
    first_number, revision = trials.get_counters(connection, study)
    expires_at = now + timedelta(seconds=lease_seconds) if lease_seconds else None
    rows = [
        TrialRow(number, x, stage=stage, fallback=plan.fallback, asked_at=now, expires_at=expires_at)
        for number, (x, stage) in enumerate(plan.points, first_number)
    ]
    if study.definition.pool:
        chosen = candidates.get_candidates_by_number(connection, study, [int(row.x[0]) for row in rows])
        rows = [replace(row, candidate=each.id, data=each.data) for row, each in zip(rows, chosen, strict=True)]
    trials.insert_trials(connection, study, rows, revision + 1)
    state = dict(zip(("state", "state_vectors"), plan.state or (), strict=False))
    position = {} if plan.position is None else {"position": plan.position, "position_trial": first_number}
    studies.advance_version(connection, study, spares=plan.spares, **state, **position)
    telemetry.TRIALS_ASKED.labels(str(plan.fallback).lower()).inc(len(rows))
    return rows
