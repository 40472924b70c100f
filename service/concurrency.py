"""Concurrency limits for each study."""

import asyncio
from weakref import WeakValueDictionary


class KeyedSemaphore:
    """A semaphore of `slot_count` slots for each key. A key that nobody holds or awaits takes no memory."""

    def __init__(self, slot_count: int) -> None:
        self._slot_count = slot_count
        self._semaphores: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()

    def acquire_slot(self, key: str) -> asyncio.Semaphore:
        """Return the semaphore of `key`, for use in `async with`."""
        if (semaphore := self._semaphores.get(key)) is None:
            semaphore = self._semaphores[key] = asyncio.Semaphore(self._slot_count)
        return semaphore
