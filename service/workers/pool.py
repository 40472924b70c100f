"""A pool of worker processes, as the server process uses it."""

import asyncio
import logging
import multiprocessing
import os
import pickle
import socket
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, Protocol

import sqlalchemy as sa
from cachetools import LRUCache

from service import telemetry
from service.concurrency import KeyedSemaphore
from service.errors import UnavailableError
from service.workers import process

MAX_JOB_SECONDS = 120
_MAX_TIMEOUT_DOUBLINGS = 8
# By default glibc returns each freed matrix to the system, and the page faults then take a quarter of an ask.
_ALLOCATOR_VARIABLES = {"MALLOC_MMAP_THRESHOLD_": str(8 * 2**20), "MALLOC_TRIM_THRESHOLD_": str(64 * 2**20)}
# On a busy machine two threads are many times slower than one, and they change the rounding.
_THREAD_VARIABLES = dict.fromkeys(["OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")

log = logging.getLogger(__name__)


class JobRunner(Protocol):
    """Runs jobs that read the database and may import torch."""

    async def run_job[*Args, T](
        self, job: Callable[[str, *Args], T], study: str, *args: *Args, timeout: float = MAX_JOB_SECONDS
    ) -> T:
        """Return `job(study, *args)`. A job that exceeds `timeout` seconds may raise `UnavailableError`."""


class _Worker:
    """A process, and the socket over which it receives pickled jobs, one at a time."""

    def __init__(self, url: sa.URL, niceness: int) -> None:
        self.last_study = ""
        self._socket, child_socket = socket.socketpair()
        self._writer: asyncio.StreamWriter | None = None
        with child_socket:
            arguments = (url, child_socket, niceness)
            self._process = multiprocessing.get_context("spawn").Process(target=process.serve_jobs, args=arguments)
            self._process.start()

    async def wait_until_ready(self) -> None:
        self._reader, self._writer = await asyncio.open_connection(sock=self._socket)
        await self._receive_result()

    async def run_job(self, job: Callable[..., Any], *args: object) -> Any:
        assert self._writer is not None
        self._writer.write(pickle.dumps((job, args)))
        return await self._receive_result()

    async def _receive_result(self) -> Any:
        try:
            size = int.from_bytes(await self._reader.readexactly(process.HEADER_BYTES))
            result, error = pickle.loads(await self._reader.readexactly(size))
        except OSError, EOFError:
            raise _WorkerDiedError from None
        if error is not None:
            raise error
        return result

    def kill(self) -> None:
        self._process.kill()
        (self._writer or self._socket).close()


class _WorkerDiedError(Exception):
    pass


class WorkerPool:
    """`size` processes that serve jobs in order of arrival. A study occupies at most one of them at a time."""

    def __init__(self, url: sa.URL, size: int, niceness: int = 0) -> None:
        os.environ.update(_ALLOCATOR_VARIABLES | dict(os.environ) | _THREAD_VARIABLES)  # for the workers to inherit
        self._url, self._size, self._niceness = url, size, niceness
        self._workers: set[_Worker] = set()
        self._idle_workers: list[_Worker] = []
        self._idle_count = asyncio.Semaphore(0)
        self._study_slots = KeyedSemaphore(1)
        self._tasks: set[asyncio.Task[Any]] = set()
        self._timeout_counts: LRUCache[str, int] = LRUCache(1024)

    def start(self) -> asyncio.Future[list[None]]:
        """Start the processes. The returned future is done when all of them are ready."""
        ready = asyncio.gather(*(self._create_task(self._spawn_worker()) for _ in range(self._size)))
        ready.add_done_callback(_consume_exception)
        return ready

    def close(self) -> None:
        """Kill the processes. Their jobs only read, so nothing is lost."""
        for task in self._tasks:
            task.cancel()
        for worker in self._workers:
            worker.kill()

    async def run_job[*Args, T](
        self, job: Callable[[str, *Args], T], study: str, *args: *Args, timeout: float = MAX_JOB_SECONDS
    ) -> T:
        """Return `job(study, *args)`. If its worker dies it is run again; a worker that times out is replaced."""
        for _ in range(self._size + 1):
            with suppress(_WorkerDiedError):
                result: T = await (await self._submit_job(timeout, job, study, *args))
                return result
        raise UnavailableError("every worker died on this request, perhaps out of memory; send it again")

    async def _submit_job(
        self, timeout: float, job: Callable[..., Any], study: str, *args: object
    ) -> asyncio.Future[Any]:
        """Wait for the study's slot and an idle worker, start the job, and return the future of its result."""
        await (slot := self._study_slots.acquire_slot(study)).acquire()
        try:
            worker = await self._acquire_worker(study)
        except asyncio.CancelledError:
            slot.release()
            raise
        result = asyncio.get_running_loop().create_future()
        # The task outlives a cancelled caller, and keeps the slot until the worker is usable again.
        task = self._create_task(self._supervise_job(worker, timeout, result, job, study, *args))
        task.add_done_callback(lambda _: slot.release())
        return result

    async def _acquire_worker(self, study: str) -> _Worker:
        """Prefer the worker that has `study` in its cache, and then the most recently used one."""
        await self._idle_count.acquire()
        worker = next((each for each in self._idle_workers if each.last_study == study), self._idle_workers[-1])
        self._idle_workers.remove(worker)
        worker.last_study = study
        return worker

    def _release_worker(self, worker: _Worker) -> None:
        self._idle_workers.append(worker)
        self._idle_count.release()

    async def _supervise_job(
        self, worker: _Worker, timeout: float, result: asyncio.Future[Any], job: Callable[..., Any], *args: object
    ) -> None:
        timeout_count = self._timeout_counts.get(worker.last_study, 0)
        try:
            # Each timeout doubles the study's next one. Otherwise a study that loads slowly would never be cached.
            async with asyncio.timeout(min(timeout * 2**timeout_count, max(timeout, MAX_JOB_SECONDS))):
                value = await worker.run_job(job, *args)
        except TimeoutError:
            self._timeout_counts[worker.last_study] = min(timeout_count + 1, _MAX_TIMEOUT_DOUBLINGS)
            _set_exception(result, UnavailableError("the computation timed out; send the request again"))
            await self._replace_worker(worker, "it timed out")
        except _WorkerDiedError as error:
            _set_exception(result, error)
            self._create_task(self._replace_worker(worker, "it died"))
        except Exception as error:
            _set_exception(result, error)
            self._release_worker(worker)
        else:
            if not result.done():
                result.set_result(value)
            self._release_worker(worker)

    async def _spawn_worker(self) -> None:
        self._workers.add(worker := _Worker(self._url, self._niceness))
        try:
            await worker.wait_until_ready()
        except _WorkerDiedError:
            await asyncio.sleep(1)
            await self._replace_worker(worker, "it died while starting")
        else:
            self._release_worker(worker)

    async def _replace_worker(self, worker: _Worker, cause: str) -> None:
        log.warning("replacing a worker: %s", cause)
        telemetry.WORKERS_REPLACED.inc()
        self._workers.discard(worker)
        worker.kill()
        await self._spawn_worker()

    def _create_task(self, coroutine: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        self._tasks.add(task := asyncio.create_task(coroutine))
        task.add_done_callback(self._tasks.discard)
        return task


def _set_exception(future: asyncio.Future[Any], error: Exception) -> None:
    if not future.done():
        future.set_exception(error)


def _consume_exception(future: asyncio.Future[Any]) -> None:
    """Keep asyncio from logging the cancellation of a future that nobody awaits."""
    if not future.cancelled():
        future.exception()
