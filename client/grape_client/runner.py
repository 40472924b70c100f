"""The ask-evaluate-tell loop behind `optimize` and `grape run`."""

import logging
import os
import re
import signal
import threading
import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Self

from grape_client.errors import GrapeError, ObjectiveError
from grape_client.evaluation import Evaluation, StepReporter, identify_trial, sanitize_note
from grape_client.replies import Asked, Json, Trial
lazy from grape_client.progress import ProgressBar

if TYPE_CHECKING:
    from grape_client.client import Study

type Evaluate = Callable[[Trial, StepReporter], Evaluation]

MAX_IDENTICAL_FAILURES = 3
MAX_SIMILAR_FAILURES = 10  # whose notes differ only in numbers, such as the values of the parameters
SHUTDOWN_TIMEOUT_SECONDS = 3  # for each of the last requests of an interrupted run
POLL_INTERVAL_SECONDS = 1

_ABANDONED = {"status": "abandoned"}
_NUMBER = re.compile(r"[-+]?\d[\d.]*(?:e[-+]?\d+)?")

logger = logging.getLogger("grape_client")


class TerminationSignal(SystemExit):
    """SIGTERM or SIGHUP arrived during a run. The exit status is 128 plus the signal's number."""


@contextmanager
def raise_on_termination() -> Iterator[None]:
    """Turn SIGTERM and SIGHUP into `TerminationSignal`, so that cleanup runs.

    It applies only in the main thread, and only to a signal that would otherwise kill the process.
    """
    candidates = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    is_main_thread = threading.current_thread() is threading.main_thread()
    numbers = [number for number in candidates if is_main_thread and signal.getsignal(number) is signal.SIG_DFL]

    def handle_signal(number: int, _frame: object) -> None:
        for each in numbers:  # a closing terminal and its shell each send SIGHUP
            signal.signal(each, signal.SIG_IGN)
        raise TerminationSignal(128 + number)

    for number in numbers:
        signal.signal(number, handle_signal)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)


def validate_job_count(jobs: int) -> None:
    """Raise ValueError unless `jobs` is positive."""
    if jobs < 1:
        raise ValueError(f"jobs: expected at least 1, got {jobs}")


class FailureMonitor:
    """Detects an objective that is broken, as opposed to one that fails at some points."""

    def __init__(self) -> None:
        self._has_succeeded = False
        self._note_counts, self._pattern_counts = Counter[str](), Counter[str]()

    def check_evaluation(self, evaluation: Evaluation) -> None:
        """Count `evaluation`, and raise ObjectiveError if a failure has repeated too often before any success."""
        note = evaluation.failure_note
        self._has_succeeded |= note is None
        if note is None or self._has_succeeded:
            return
        pattern = _NUMBER.sub("#", note)
        self._note_counts[note] += 1
        self._pattern_counts[pattern] += 1
        count = self._pattern_counts[pattern]
        if self._note_counts[note] >= MAX_IDENTICAL_FAILURES or count >= MAX_SIMILAR_FAILURES:
            raise ObjectiveError(
                f"the objective failed {count} times and never succeeded: {note}"
            ) from evaluation.cause


class TrialLoop:
    """The thread-safe bookkeeping of a run. Closing it tells the results that it holds and abandons the other trials.

    Args:
        study: The study to run.
        trial_limit: The most trials to ask for. None means until the study is done.
        progress: Whether to show a progress bar.
        stop_when_recommended: Whether to end once the recommendation advises stopping.
    """

    def __init__(self, study: Study, trial_limit: int | None, *, progress: bool, stop_when_recommended: bool) -> None:
        if trial_limit is not None and trial_limit < 0:
            raise ValueError(f"trials: expected at least 0, got {trial_limit}")
        info = study.info()
        self._study, self._remaining_count, self._max_steps = study, trial_limit, info["max_steps"]
        self._stop_when_recommended = stop_when_recommended
        self._is_done = trial_limit == 0
        self._open_ask_keys: set[str] = set()
        self._open_trials: dict[int, tuple[Trial, Json]] = {}  # with the fields to tell if the run ends now
        self._idle_revision: int | None = None
        self._logged_reason: str | None = None
        self._failures = FailureMonitor()
        self._closed, self._ask_lock, self._result_lock = threading.Event(), threading.Lock(), threading.Lock()
        self._progress_bar = ProgressBar(info, trial_limit, study.info) if progress else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def is_over(self) -> bool:
        """Whether the run will ask for no further trial."""
        return self._is_done or self._closed.is_set()

    def close(self) -> None:
        """End every trial of this run, including those of an ask whose reply has not arrived."""
        self._closed.set()
        for key in list(self._open_ask_keys):
            with suppress(GrapeError):
                self._send_ask(key, SHUTDOWN_TIMEOUT_SECONDS)
        for trial, fields in list(self._open_trials.values()):
            self._tell_or_log(trial, fields)
        if self._progress_bar:
            self._progress_bar.close()

    def ask_trial(self, *, block: bool = True) -> Trial | None:
        """Return the next trial, or None when the run is over.

        A study has no trial to give while it is paused or while it waits for a result. With `block` this waits too,
        and otherwise it returns None.
        """
        while not self._closed.is_set():
            with self._ask_lock:
                if trial := self._try_to_ask():
                    return trial
            if self.is_over or not block:
                break
            self._closed.wait(POLL_INTERVAL_SECONDS)
        return None

    def create_reporter(self, trial: Trial) -> StepReporter:
        """Return the reporter of the intermediate values of `trial`."""
        return StepReporter(self._study.connection, identify_trial(self._study.name, trial), self._max_steps)

    def hold_result(self, trial: Trial, evaluation: Evaluation) -> None:
        """Keep `evaluation`, so that `close` tells it if the run is interrupted before `finish_trial` has."""
        if evaluation.fields is None:
            self._open_trials.pop(trial["trial"], None)
        else:
            self._open_trials[trial["trial"]] = trial, evaluation.fields

    def finish_trial(self, trial: Trial, evaluation: Evaluation) -> None:
        """Tell `evaluation`.

        Raises:
            GrapeError: The server refused the result. The trial is abandoned, and the message holds the result.
            ObjectiveError: The objective is broken.
        """
        self.hold_result(trial, evaluation)
        if evaluation.failure_note:
            logger.warning("Trial %d failed: %s", trial["trial"], evaluation.failure_note)
        if evaluation.fields is not None:
            self._tell_or_abandon(trial, evaluation.fields)
        with self._result_lock:
            if self._progress_bar:
                self._progress_bar.advance()
            self._failures.check_evaluation(evaluation)

    def refresh_progress(self) -> None:
        """Show the final best value."""
        if self._progress_bar:
            self._progress_bar.refresh()

    def tell_late_result(self, trial: Trial, future: Future[Evaluation]) -> None:
        """Tell the result of an evaluation that outlived the run. An abandoned trial still takes it."""
        if not future.cancelled() and future.exception() is None and (fields := future.result().fields):
            self._tell_or_log(trial, fields)

    def _try_to_ask(self) -> Trial | None:
        if self._stop_when_recommended and not self._is_done:
            advice = self._study.recommendation()["stop"]
            self._is_done = bool(advice and advice["recommended"])
        if self.is_over:
            return None
        asked = self._send_ask(uuid.uuid4().hex)
        if self._closed.is_set():  # another thread closed the loop during the ask
            for trial in asked["trials"]:
                self._tell_or_log(trial, _ABANDONED)
            return None
        if not asked["trials"]:
            self._is_done = asked["done"]
            if not self._is_done:
                self._check_can_continue(asked["reason"])
            return None
        if self._remaining_count is not None:
            self._remaining_count -= 1
            self._is_done = self._remaining_count == 0
        return asked["trials"][0]

    def _check_can_continue(self, reason: str | None) -> None:
        """Raise if the study is not paused and no pending result could give it a point to ask for."""
        info = self._study.info()
        is_idle = not info["paused"] and not info["counts"]["pending"]
        # A result may have arrived since the ask, so only a second empty ask at the same revision is conclusive.
        if is_idle and self._idle_revision == info["revision"]:
            raise GrapeError(f"study '{self._study.name}' has no point to ask for: {reason}", "no_point_available")
        self._idle_revision = info["revision"] if is_idle else None
        if reason != self._logged_reason and not is_idle and not self._open_trials:
            logger.warning("Waiting for study '%s': %s", self._study.name, reason)
            self._logged_reason = reason

    def _send_ask(self, key: str, retry_timeout: float | None = None) -> Asked:
        self._open_ask_keys.add(key)
        body = {"study": self._study.name, "key": key}
        asked: Asked = self._study.connection.post("/ask", body, retry_timeout=retry_timeout)
        for trial in asked["trials"]:
            self._open_trials.setdefault(trial["trial"], (trial, _ABANDONED))
        self._open_ask_keys.discard(key)
        return asked

    def _send_tell(self, trial: Trial, fields: Json, retry_timeout: float | None) -> None:
        body = identify_trial(self._study.name, trial) | fields
        self._study.connection.post("/tell", body, retry_timeout=retry_timeout)
        self._open_trials.pop(trial["trial"], None)

    def _tell_or_abandon(self, trial: Trial, fields: Json, retry_timeout: float | None = None) -> None:
        try:
            self._send_tell(trial, fields, retry_timeout)
        except GrapeError as error:
            if error.code in {"unreachable", "unavailable"}:
                raise
            self._open_trials.pop(trial["trial"], None)
            message = f"the server refused the result {fields} of trial {trial['trial']}: {error}"
            if error.code == "already_told":  # another client has ended this trial, and the run can continue
                logger.warning("%s", message)
                return
            with suppress(GrapeError):
                self._send_tell(trial, _ABANDONED | {"note": sanitize_note(message)}, SHUTDOWN_TIMEOUT_SECONDS)
            raise GrapeError(message, error.code, error.status) from None

    def _tell_or_log(self, trial: Trial, fields: Json) -> None:
        try:
            self._tell_or_abandon(trial, fields, SHUTDOWN_TIMEOUT_SECONDS)
        except (GrapeError, RuntimeError) as error:  # httpx raises RuntimeError once the client is closed
            logger.error("Trial %d of '%s' could not be told %s: %s", trial["trial"], self._study.name, fields, error)


def get_worker_count(executor: Executor) -> int:
    """Return the size of a standard executor, or else the number of CPUs. `Executor` has no public size."""
    return getattr(executor, "_max_workers", None) or os.process_cpu_count() or 1


def run_sequentially(loop: TrialLoop, evaluate: Evaluate) -> None:
    """Evaluate the trials of `loop` one at a time in this thread, and close it."""
    with raise_on_termination(), loop:
        while trial := loop.ask_trial():
            loop.finish_trial(trial, evaluate(trial, loop.create_reporter(trial)))
        loop.refresh_progress()


def run_on_executor(loop: TrialLoop, evaluate: Evaluate, executor: Executor, jobs: int) -> None:
    """Keep `jobs` trials of `loop` running on `executor`, and close the loop. Asks and tells stay in this thread."""
    running: dict[Future[Evaluation], Trial] = {}
    with raise_on_termination():
        try:
            while True:
                while len(running) < jobs and (trial := loop.ask_trial(block=not running)):
                    running[executor.submit(evaluate, trial, loop.create_reporter(trial))] = trial
                if not running:
                    break
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    loop.hold_result(running[future], evaluation := future.result())
                    loop.finish_trial(running.pop(future), evaluation)
            loop.refresh_progress()
        finally:
            for future in running:
                future.cancel()
            loop.close()
            for future, unfinished in running.items():
                future.add_done_callback(partial(loop.tell_late_result, unfinished))
