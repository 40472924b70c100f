"""Abandons the trials whose leases have expired. Every replica does this; doing it twice is harmless."""

import asyncio
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

from service.application.access import Caller
from service.application.context import Context
from service.application.service import Service
from service.errors import ServiceError, StudyNotFoundError
from service.storage import trials

POLL_SECONDS = 0.2
_RETRY_SECONDS = 5


async def expire_leases(service: Service) -> None:
    """Abandon every pending trial whose lease has expired."""
    context, now = Context(service, Caller()), datetime.now(UTC)
    for name in await context.read(trials.list_overdue_studies, now):
        with suppress(StudyNotFoundError):
            await context.write_study("run", name, partial(trials.abandon_overdue_trials, now=now))


async def watch_leases(service: Service) -> None:
    """Call `expire_leases` periodically, until cancelled."""
    while True:
        try:
            await expire_leases(service)
        except ServiceError:  # the database is unavailable
            await asyncio.sleep(_RETRY_SECONDS)
        await asyncio.sleep(POLL_SECONDS)
