"""`optimize`: sequential, on executors and with asyncio."""

import asyncio
import itertools
import math
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from distributed import Client as DaskClient

from grape_client import AsyncStudy, GrapeError, ObjectiveError, runner
from tests.client.helpers import (
    LIMITED_OUTCOMES,
    compute_bowl,
    count_statuses,
    generate_curve,
    list_statuses,
    reset_signals,
)
from tests.support.api import wait_until


def replay_events(*events):
    """Return an objective that raises or returns each of `events` in turn."""
    remaining = iter(events)

    def objective(_params):
        if isinstance(event := next(remaining), BaseException):
            raise event
        return event

    return objective


def run_in_thread(study, objective, *args, **options):
    return study.optimize(objective, *args, **options)


def run_on_executor(study, objective, *args, **options):
    with ThreadPoolExecutor(1) as executor:
        return study.optimize(objective, *args, executor=executor, **options)


def run_with_asyncio(study, objective, *args, **options):
    async def call_objective(params):
        return objective(params)

    return asyncio.run(AsyncStudy(study).optimize(call_objective, *args, **options))


@pytest.fixture(params=[run_in_thread, run_on_executor, run_with_asyncio])
def optimize(request):
    return request.param


def test_run_finds_the_optimum_and_shows_the_best_value(create_study, capsys):
    study = create_study(budget=30)
    study.add_trials([{"x": [1, 1, 1], "value": 1.47}])
    recommendation = study.optimize(lambda params: np.float32(compute_bowl(params)), progress=True)
    assert recommendation["params"]["x"] == pytest.approx([0.3] * 3, abs=0.05)
    output = capsys.readouterr().err
    assert "30/30" in output
    assert f"best {study.info()['best']['value']:.6g}" in output


def test_exception_or_nan_fails_the_trial(study, optimize):
    optimize(study, replay_events(1.0, OSError("the laser\0 tripped \udc80"), *[math.nan] * 3), 5)
    assert list_statuses(study) == ["complete"] + ["failed"] * 4
    assert "OSError: the laser tripped" in study.trials()[1]["note"]


def test_result_that_is_no_number_abandons_the_trial(study, optimize):
    with pytest.raises(TypeError, match="must return a number"):
        optimize(study, lambda _: None)
    assert list_statuses(study) == ["abandoned"]


def test_broken_objective_stops_after_three_failures(create_study, optimize):
    study = create_study(budget=20)
    with pytest.raises(ObjectiveError, match="3 times and never succeeded: KeyError: 'gpa'") as raised:
        optimize(study, lambda params: params["gpa"])
    assert isinstance(raised.value.__cause__, KeyError)
    assert list_statuses(study) == ["failed"] * 3


def test_failures_that_differ_in_numbers_stop_later(create_study):
    study = create_study(budget=20)
    with pytest.raises(ObjectiveError, match="10 times"):
        study.optimize(replay_events(*(ValueError(f"bad value {1.5**-power:e}") for power in range(20))))
    assert count_statuses(study) == {"failed": 10}


def test_refused_result_ends_the_trial_and_is_shown(study, optimize):
    with pytest.raises(GrapeError, match=r"refused the result \{'values': \{'loos': 0.125\}\} of trial 0"):
        optimize(study, lambda _: {"loos": 0.125})
    (trial,) = study.trials()
    assert (trial["status"], "0.125" in trial["note"]) == ("abandoned", True)


def test_run_continues_when_another_client_told_its_trial(study, caplog):
    def tell_first(_params):
        study.tell(study.trials("pending")[0], 1)
        return 0.125

    study.optimize(tell_first, 2)
    assert (list_statuses(study), caplog.text.count("0.125")) == (["complete"] * 2, 2)


def test_unmeasured_outcomes_keep_the_others(create_study):
    study = create_study(outcomes=LIMITED_OUTCOMES)
    events = [{"yield": 8, "impurity": math.nan}, {"yield": None, "impurity": 2}, {"yield": math.nan}]
    study.optimize(replay_events(*events, {"yield": math.inf, "impurity": 2}), 4)
    assert [trial["values"] for trial in study.trials()] == [{"yield": 8}, {"impurity": 2}, None, None]


def test_trial_limit_and_job_count_are_validated(study, optimize):
    optimize(study, compute_bowl, 0)
    for arguments in ({"trials": -1}, {"jobs": 0}):
        with pytest.raises(ValueError, match="expected at least"):
            optimize(study, compute_bowl, **arguments)
    assert count_statuses(study) == {}


def test_run_waits_while_paused_and_raises_without_a_safe_point(create_study, monkeypatch, caplog):
    monkeypatch.setattr(runner, "POLL_INTERVAL_SECONDS", 0.01)
    paused = create_study()
    paused.edit(paused=True)
    with ThreadPoolExecutor() as executor:
        run = executor.submit(paused.optimize, compute_bowl, 1)
        try:
            wait_until(lambda: "paused" in caplog.text)
        finally:
            paused.edit(paused=False)
        assert run.result()["trial"] == 0
    unsafe = create_study(outcomes=[{"name": "power", "direction": "maximize", "min": 0.5, "safe": True}])
    with pytest.raises(GrapeError, match=r"no point to ask for: .*safe"):
        unsafe.optimize(compute_bowl)


def test_run_ends_when_stopping_is_recommended(create_study):
    study = create_study(parameters=[{"name": "x", "size": 1, "low": 0, "high": 1}], budget=60)
    assert study.optimize(compute_bowl, stop_when_recommended=True)["stop"]["recommended"]
    assert count_statuses(study)["complete"] < 60


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize(
    "call",
    [
        "Client(url).study(name).optimize(lambda _: time.sleep(100))",
        "asyncio.run(AsyncClient(url).study(name).optimize(lambda _: asyncio.sleep(100)))",
    ],
    ids=["sync", "async"],
)
def test_signal_abandons_the_running_trial(server, study, call, signal_number):
    code = f"import asyncio, sys, time; from grape_client import *; _, url, name = sys.argv; {call}"
    command = [sys.executable, "-c", code, server.url, study.name]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, preexec_fn=reset_signals) as process:  # noqa: PLW1509
        wait_until(study.trials)
        process.send_signal(signal_number)
    assert (process.returncode != 0, list_statuses(study)) == (True, ["abandoned"])


def test_signal_handlers_of_the_caller_stay(study):
    def read_handlers():
        return signal.getsignal(signal.SIGHUP), signal.getsignal(signal.SIGTERM)

    previous = signal.signal(signal.SIGHUP, signal.SIG_IGN)  # as under nohup
    try:
        expected = read_handlers()
        study.optimize(lambda _: read_handlers()[0] is signal.SIG_IGN, 1)
        assert (read_handlers(), study.get_trial(0)["value"]) == (expected, 1)
    finally:
        signal.signal(signal.SIGHUP, previous)


def test_jobs_run_concurrently(study):
    barrier = threading.Barrier(3, timeout=60)
    study.optimize(lambda _: barrier.wait(), 6, jobs=3)
    assert count_statuses(study) == {"complete": 6}


def test_evaluation_that_outlives_the_run_is_still_told(study):
    release, calls = threading.Event(), itertools.count()

    def objective(_params):
        return release.wait(60) and 0.125 if next(calls) == 0 else None

    with ThreadPoolExecutor(2) as executor:
        with pytest.raises(TypeError):
            study.optimize(objective, executor=executor)
        assert count_statuses(study) == {"abandoned": 2}
        release.set()
    assert study.info()["best"]["value"] == 0.125


def test_async_jobs_run_concurrently_and_cancelling_abandons_them(study):
    async def run_scenario():
        barrier = asyncio.Barrier(4)

        async def objective(params):
            await barrier.wait()
            return compute_bowl(params)

        await AsyncStudy(study).optimize(objective, 8, jobs=4)
        blocked = asyncio.create_task(AsyncStudy(study).optimize(objective, jobs=3))
        while barrier.n_waiting < 3:
            await asyncio.sleep(0.01)
        blocked.cancel()
        await asyncio.wait([blocked])

    asyncio.run(asyncio.wait_for(run_scenario(), 60))
    assert count_statuses(study) == {"complete": 8, "abandoned": 3}


def test_async_study_refuses_a_blocking_objective(study):
    with pytest.raises(TypeError, match="async function"):
        asyncio.run(AsyncStudy(study).optimize(compute_bowl))


@pytest.mark.parametrize("is_async", [False, True])
def test_pruned_generator_is_closed(create_study, is_async):
    study, step_counts = create_study(max_steps=8, budget=16), []

    def train_model(params):
        step = 0
        try:
            for step, value in enumerate(generate_curve(params), 1):  # noqa: B007
                yield value
        finally:
            step_counts.append(step)

    async def train_model_async(params):
        for value in train_model(params):
            yield value

    asyncio.run(AsyncStudy(study).optimize(train_model_async)) if is_async else study.optimize(train_model)
    assert count_statuses(study).keys() == {"complete", "pruned"}
    assert [count < 8 for count in step_counts] == [status == "pruned" for status in list_statuses(study)]
    best = study.info()["best"]
    assert best["value"] == compute_bowl(best["params"]) + 0.1 / 8


def test_generator_may_skip_steps_return_a_result_or_diverge(create_study):
    def skip_steps(_params):
        yield 2, 0.5
        yield 5, 0.25
        return 0.125

    study = create_study(max_steps=8)
    study.optimize(skip_steps, 1)
    study.optimize(lambda _: (value for value in [0.5, math.nan, 0.1]), 1)
    complete, diverged = study.trials()
    assert ([each["step"] for each in complete["reports"]][:2], complete["value"]) == ([2, 5], 0.125)
    assert diverged["status"] == "failed"


def test_generator_needs_max_steps(study):
    with pytest.raises(TypeError, match="max_steps"):
        study.optimize(generate_curve)
    assert list_statuses(study) == ["abandoned"]


class UnpicklableError(Exception):
    def __init__(self, *, code):
        super().__init__(f"code {code}")


def raise_unpicklable(_params):
    raise UnpicklableError(code=7)


def test_process_pool_reports_steps_and_failures(create_study):
    study = create_study(max_steps=8)
    with ProcessPoolExecutor(1) as executor:
        study.optimize(generate_curve, 2, executor=executor)
        with pytest.raises(ObjectiveError) as raised:
            study.optimize(raise_unpicklable, executor=executor)
    assert len(study.get_trial(0)["reports"]) >= 7
    assert "in raise_unpicklable" in str(raised.value.__cause__)


def test_dask_cluster_runs_the_evaluations(create_study, connect_over_http):
    def report_process_id(_params):
        yield os.getpid()
        yield os.getpid()

    study = connect_over_http(create_study(max_steps=2, budget=4))
    with DaskClient(n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None) as cluster:
        study.optimize(report_process_id, jobs=2, executor=cluster.get_executor())
        (worker_id,) = cluster.run(os.getpid).values()
    assert [trial["reports"][0]["value"] for trial in study.trials()] == [worker_id] * 4
    assert worker_id != os.getpid()
