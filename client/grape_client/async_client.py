"""The client for asyncio. Requests run in threads, so cancelling a task cannot interrupt the delivery of a result."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from functools import partial, wraps
from os import PathLike
from typing import Any, Concatenate, Self

from grape_client import replies, runner
from grape_client.client import Client, Study
from grape_client.evaluation import Evaluation, Outcome, StepOutcome, StepReporter, get_objective_argument

type AsyncObjective = Callable[[Any], Awaitable[Outcome] | AsyncGenerator[StepOutcome]]

_REQUEST_THREADS = ThreadPoolExecutor(100, "grape_client request")  # the size of httpx's connection pool


async def _run_in_thread[**P, R](function: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
    return await asyncio.get_running_loop().run_in_executor(_REQUEST_THREADS, partial(function, *args, **kwargs))


def _make_async[**P, R](
    method: Callable[Concatenate[Study, P], R],
) -> Callable[Concatenate[AsyncStudy, P], Coroutine[Any, Any, R]]:
    @wraps(method, assigned=("__name__", "__doc__"))
    async def call_method(self: AsyncStudy, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return await _run_in_thread(partial(method, self.blocking, *args, **kwargs))

    return call_method


async def _evaluate_objective(objective: AsyncObjective, argument: Any, reporter: StepReporter) -> Evaluation:
    result = objective(argument)
    if isinstance(result, AsyncGenerator):
        return await _evaluate_steps(result, reporter)
    if not isinstance(result, Awaitable):
        raise TypeError(f"the objective of an AsyncStudy must be an async function, but it returned {result!r:.200}")
    try:
        outcome = await result
    except Exception as error:
        return Evaluation.from_exception(error)
    return Evaluation.from_outcome(outcome)


async def _evaluate_steps(steps: AsyncGenerator[StepOutcome], reporter: StepReporter) -> Evaluation:
    async with aclosing(steps):
        while True:
            try:
                item = await anext(steps)
            except StopAsyncIteration:
                return reporter.get_final_evaluation()
            except Exception as error:
                return Evaluation.from_exception(error)
            if evaluation := await _run_in_thread(reporter.report_step, item):
                return evaluation


class AsyncStudy:
    """The methods of `Study` as coroutines. `blocking` is the `Study` that they call."""

    def __init__(self, blocking: Study) -> None:
        self.blocking, self.name = blocking, blocking.name

    def __repr__(self) -> str:
        return f"<AsyncStudy {self.name!r} at {self.blocking.connection.display_url}>"

    ask = _make_async(Study.ask)
    tell = _make_async(Study.tell)
    report_value = _make_async(Study.report_value)
    info = _make_async(Study.info)
    recommendation = _make_async(Study.recommendation)
    predict_outcomes = _make_async(Study.predict_outcomes)
    get_effects = _make_async(Study.get_effects)
    gradient = _make_async(Study.gradient)
    get_progress = _make_async(Study.get_progress)
    trials = _make_async(Study.trials)
    get_trial = _make_async(Study.get_trial)
    to_dataframe = _make_async(Study.to_dataframe)
    plot_history = _make_async(Study.plot_history)
    plot_effects = _make_async(Study.plot_effects)
    plot_front = _make_async(Study.plot_front)
    add_trials = _make_async(Study.add_trials)
    add_candidates = _make_async(Study.add_candidates)
    list_candidates = _make_async(Study.list_candidates)
    withdraw = _make_async(Study.withdraw)
    correct = _make_async(Study.correct)
    undo_tell = _make_async(Study.undo_tell)
    edit = _make_async(Study.edit)
    csv = _make_async(Study.csv)
    archive = _make_async(Study.archive)
    delete = _make_async(Study.delete)

    async def optimize(
        self,
        objective: AsyncObjective,
        trials: int | None = None,
        *,
        jobs: int = 1,
        progress: bool = False,
        stop_when_recommended: bool = False,
    ) -> replies.Recommendation:
        """Like `Study.optimize`, for an async function or async generator, with `jobs` evaluations at a time.

        Cancelling it abandons the unfinished trials.
        """
        runner.validate_job_count(jobs)
        options = {"progress": progress, "stop_when_recommended": stop_when_recommended}
        loop = await _run_in_thread(partial(runner.TrialLoop, self.blocking, trials, **options))

        async def run_trials() -> None:
            while not loop.is_over:
                if (trial := await _run_in_thread(loop.ask_trial, block=False)) is None:
                    # Waiting in a request thread could leave none for the tell that ends the wait.
                    await asyncio.sleep(0 if loop.is_over else runner.POLL_INTERVAL_SECONDS)
                    continue
                argument, reporter = get_objective_argument(trial), loop.create_reporter(trial)
                loop.hold_result(trial, evaluation := await _evaluate_objective(objective, argument, reporter))
                await _run_in_thread(loop.finish_trial, trial, evaluation)

        with runner.raise_on_termination():
            try:
                async with asyncio.TaskGroup() as group:
                    for _ in range(jobs):
                        group.create_task(run_trials())
                await _run_in_thread(loop.refresh_progress)
            except ExceptionGroup as errors:
                raise errors.exceptions[0] from errors.exceptions[0].__cause__
            finally:
                await asyncio.shield(asyncio.wrap_future(_REQUEST_THREADS.submit(loop.close)))
        return await self.recommendation()


class AsyncClient:
    """The methods of `Client` as coroutines. It takes the same arguments, and `blocking` is that `Client`."""

    def __init__(self, url: str | None = None, token: str | None = None, *, patience: float = 600) -> None:
        self.blocking = Client(url, token, patience=patience)

    def __repr__(self) -> str:
        return f"<AsyncClient of {self.blocking.connection.display_url}>"

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def create_study(self, name: str, **definition: Any) -> AsyncStudy:
        """See `Client.create_study`."""
        return AsyncStudy(await _run_in_thread(partial(self.blocking.create_study, name, **definition)))

    def study(self, name: str) -> AsyncStudy:
        """See `Client.study`."""
        return AsyncStudy(self.blocking.study(name))

    async def studies(self) -> list[replies.StudyInfo]:
        """See `Client.studies`."""
        return await _run_in_thread(self.blocking.studies)

    async def restore(self, archive: str | PathLike[str] | bytes, name: str | None = None) -> AsyncStudy:
        """See `Client.restore`."""
        return AsyncStudy(await _run_in_thread(self.blocking.restore, archive, name))

    async def close(self) -> None:
        """See `Client.close`."""
        await _run_in_thread(self.blocking.close)
