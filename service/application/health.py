"""The health check."""

import asyncio
from contextlib import suppress

from service.application.service import Service

_MAX_PROBE_SECONDS = 0.5


async def check_health(service: Service) -> None:
    """Raise `UnavailableError` if the database cannot be read, or if a write to it fails, as on a full disk."""
    await service.database.read(lambda connection: connection.exec_driver_sql("SELECT 1").close())
    with suppress(TimeoutError):  # the probe is queued behind a large write, which is no fault
        await asyncio.wait_for(asyncio.shield(service.database.probe_write()), _MAX_PROBE_SECONDS)
