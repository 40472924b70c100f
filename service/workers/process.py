"""The inside of a worker: its database engine, its caches, and the main function of its process."""

import gc
import importlib
import multiprocessing
import os
import pickle
import signal
import socket
import threading
import traceback
from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager, suppress
from typing import Any

import numpy as np
import sqlalchemy as sa
lazy import torch

import grape_core
from service import telemetry
from service.storage import database, sessions

HEADER_BYTES = 8  # a result's length, which precedes its pickle


class _WorkerState(threading.local):
    """Local to a thread, because the workers of in-process clients are threads."""

    engine: sa.Engine
    caches: dict[Hashable, Any]


_state = _WorkerState()


def initialize_worker(engine: sa.Engine) -> None:
    """Make the calling thread a worker that reads through `engine`."""
    _state.engine, _state.caches = engine, {}


def begin_transaction() -> AbstractContextManager[sa.Connection]:
    """Return a read transaction on this worker's database."""
    return sessions.begin_transaction(_state.engine)


def get_cache[T](create_cache: Callable[[], T]) -> T:
    """Return this worker's result of `create_cache`, a module-level function that is called once for each worker."""
    if create_cache not in _state.caches:
        _state.caches[create_cache] = create_cache()
    cache: T = _state.caches[create_cache]
    return cache


def serve_jobs(url: sa.URL, channel: socket.socket, niceness: int) -> None:
    """Run the pickled jobs that arrive on `channel` until it closes. This is the main function of the process."""
    for stop_signal in (signal.SIGINT, signal.SIGTERM):  # they reach the whole group; the server kills its workers
        signal.signal(stop_signal, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    if hasattr(os, "nice"):  # Windows has none
        os.nice(niceness)
    telemetry.configure_logging()
    initialize_worker(database.open_engine(url, writes=False))
    _warm_up()
    gc.freeze()  # otherwise each full collection would traverse all of torch's objects
    with channel.makefile("rb") as jobs, suppress(EOFError, ConnectionError):
        _send_result(channel, None, None)
        while True:
            _run_job(channel, *pickle.load(jobs))
            # Models hold reference cycles, and the collector counts objects, not bytes: matrices would accumulate.
            gc.collect(1)


def _run_job(channel: socket.socket, job: Callable[..., object], args: tuple[object, ...]) -> None:
    try:
        result = job(*args)
    except Exception as error:
        error.add_note(traceback.format_exc())  # pickle drops the traceback
        _send_result(channel, None, error)
    else:
        _send_result(channel, result, None)


def _send_result(channel: socket.socket, result: object, error: Exception | None) -> None:
    payload = pickle.dumps((result, error))
    channel.sendall(len(payload).to_bytes(HEADER_BYTES) + payload)


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _warm_up() -> None:
    """Run the global and the local search once, so that no ask pays for imports and first calls."""
    box = grape_core.Box.create_unit_cube(2)
    x = torch.from_numpy(box.sample_points(8, np.random.default_rng(0)))
    observations = grape_core.Observations.from_values(x, x.square().sum(1, keepdim=True), 0 * x[:, :1])
    for explore in (True, False):
        state = grape_core.create_initial_state(x[0], grape_core.SearchOptions(explore=explore))
        grape_core.propose_points(box, observations, x[:0], state, 4)
    importlib.import_module("grape_core.inference.stopping")
    importlib.import_module("gpytorch")
