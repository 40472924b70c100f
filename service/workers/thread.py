"""A worker that is a thread of the user's process, for in-process clients."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import sqlalchemy as sa
lazy import scipy.linalg
lazy import threadpoolctl
lazy import torch

from service.storage import database
from service.workers import process
from service.workers.pool import MAX_JOB_SECONDS

# The thread count of BLAS and the settings of gpytorch are global, so a process runs one job at a time.
_JOB_LOCK = threading.Lock()


class ThreadWorker:
    """Computes with one thread, as a worker process does, so that both round alike and give the same points."""

    def __init__(self, url: sa.URL) -> None:
        self._engine = database.open_engine(url, writes=False)
        self._executor = ThreadPoolExecutor(1, "grape-worker", initializer=self._initialize_thread)

    def _initialize_thread(self) -> None:
        process.initialize_worker(self._engine)
        with _JOB_LOCK:
            _limit_torch_threads()

    async def run_job[*Args, T](
        self, job: Callable[[str, *Args], T], study: str, *args: *Args, timeout: float = MAX_JOB_SECONDS
    ) -> T:
        """Return `job(study, *args)`. A thread cannot be interrupted, so `timeout` has no effect."""
        return await asyncio.wrap_future(self._executor.submit(_run_exclusively, job, study, *args))

    def close(self) -> None:
        """Wait for the running job, and release the thread with its caches and its connection."""
        self._executor.shutdown(cancel_futures=True)
        self._engine.dispose()


def _limit_torch_threads() -> None:
    """`set_num_threads` sets the calling thread's count, and the default of new threads. Restore the default."""
    default_count = torch.get_num_threads()
    torch.set_num_threads(1)
    restorer = threading.Thread(target=torch.set_num_threads, args=[default_count])
    restorer.start()
    restorer.join()


@cache
def _get_blas_controller() -> threadpoolctl.ThreadpoolController:
    scipy.linalg.blas.find_best_blas_type()  # loads SciPy's own copy of BLAS, which the controller must find
    return threadpoolctl.ThreadpoolController().select(user_api="blas")


def _run_exclusively[T](job: Callable[..., T], *args: object) -> T:
    with _JOB_LOCK, _get_blas_controller().limit(limits=1):
        return job(*args)
