"""The server's processes: kills, restarts, stuck workers, a full disk, and the environment."""

import os
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext

import numpy as np
import psutil
import pytest

from benchmarks.performance.crashes import run_crash_test
from benchmarks.postgres import run_postgres
from benchmarks.server import GRAPE, run_server
from tests.support.api import (
    LONG_DEADLINE,
    StudyClient,
    assert_problem,
    compute_quadratic,
    encode_npy,
    parse_response,
    wait_until,
)

WIDE_SPACE = [{"name": "x", "size": 19, "low": -1, "high": 2}, {"name": "k", "low": 0.01, "high": 3, "log": True}]


def list_ask_workers(server):
    """The analysis workers have a lower priority."""
    wait_until(lambda: any(worker.nice() > os.nice(0) for worker in server.workers))
    return [worker for worker in server.workers if worker.nice() == os.nice(0)]


@contextmanager
def suspend_processes(processes):
    for process in processes:
        process.suspend()
    try:
        yield
    finally:
        for process in processes:
            process.resume()


def run_mixed_requests(study):
    """Single asks, batches, a failure, an unasked result, and a trial that stays pending. Return the points."""
    points = study.run_turns(compute_quadratic, 14) + study.run_turns(compute_quadratic, 2, count=3)
    failed, pending = study.ask(2)
    study.tell(trial=failed["trial"], status="failed")
    study.tell(x=[value * 0.9 + 0.05 for value in points[-1]], value=3, sem=0.1)
    return [*points, failed["x"], pending["x"]]


def test_a_killed_server_continues_exactly_like_one_that_never_stopped(create_study, tmp_path):
    reference = create_study(parameters=WIDE_SPACE, seed=7)
    for start_count in range(2):
        with run_server(tmp_path, LONG_DEADLINE) as server:
            if not start_count:
                StudyClient.create(server.client, "s", parameters=WIDE_SPACE, seed=7)
            study = StudyClient(server.client, "s")
            assert study.get()["counts"] == reference.get()["counts"]
            keyed, expected = (parse_response(each.post("/ask", key="once"))["trials"] for each in (study, reference))
            assert keyed[0]["x"] == expected[0]["x"]
            assert run_mixed_requests(study) == run_mixed_requests(reference)
            reference.get("/recommendation")  # reading must not change the search either
            workers = server.workers
            server.process.kill()
        assert workers
        psutil.wait_procs(workers, timeout=10)
        assert not [each for each in workers if each.is_running() and each.status() != psutil.STATUS_ZOMBIE]


def test_a_dead_worker_is_replaced_and_changes_no_ask(server, create_study):
    expected, study = create_study().run_turns(compute_quadratic, 12), StudyClient.create(server.client)
    points = study.run_turns(compute_quadratic, 6)
    for worker in list_ask_workers(server):
        worker.kill()
    assert points + study.run_turns(compute_quadratic, 6) == expected


def test_stuck_analyses_block_no_ask(server):
    study, ask_workers = StudyClient.create(server.client), list_ask_workers(server)
    study.run_turns(compute_quadratic, 3)
    with ThreadPoolExecutor() as pool:
        with suspend_processes([worker for worker in server.workers if worker not in ask_workers]):
            reads = [pool.submit(study.get, "/recommendation") for _ in range(4)]
            study.run_turns(compute_quadratic, 3)
            assert not any(read.done() for read in reads)
        assert all(read.result()["x"] for read in reads)


def test_only_workers_load_torch(server):
    def has_torch(process):
        return any("libtorch" in region.path for region in process.memory_maps())

    study = StudyClient.create(server.client)
    study.run_turns(compute_quadratic, 3)
    for subpath in ("", "/recommendation", "/effects", "/gradient", "/progress"):
        study.get(subpath)
    assert not has_torch(psutil.Process(server.process.pid))
    assert any(map(has_torch, server.workers))


def test_a_failed_write_is_a_503_and_fails_the_health_check(server):
    study, process = StudyClient.create(server.client), psutil.Process(server.process.pid)
    before, limits = study.ask(), process.rlimit(psutil.RLIMIT_FSIZE)
    process.rlimit(psutil.RLIMIT_FSIZE, (1, limits[1]))  # writes fail as on a full disk
    try:
        assert_problem(server.client.get("/health"), 503, "unavailable")
        assert_problem(study.post("/tell", trial=0, value=1), 503, "unavailable")
    finally:
        process.rlimit(psutil.RLIMIT_FSIZE, limits)
    parse_response(server.client.get("/health"))
    assert study.list_trials() == before
    assert study.tell(trial=0, value=1)["status"] == "complete"


def test_a_study_that_times_out_falls_back_and_occupies_only_one_worker(tmp_path):
    parameters = [{"name": "x", "size": 4, "low": 0, "high": 1, "max_move": 0.1}]
    with run_server(tmp_path, "--deadline=1", "--workers=2") as server:
        constraint = {"weights": {"x": 1}, "min": 1, "max": 1}
        study = StudyClient.create(server.client, parameters=parameters, constraints=[constraint])
        pool = StudyClient.create(server.client, pool={"dim": 1})
        parse_response(pool.send("/candidates", *encode_npy(np.eye(3, 1))))
        for worker in (stuck_workers := list_ask_workers(server)):
            worker.suspend()
        trials = study.ask(3) + study.ask(3)
        assert "grape_workers_replaced_total 1.0" in server.client.get("/metrics").text
        assert len(set(stuck_workers) & set(server.workers)) == 1
        assert all(trial["fallback"] for trial in trials)
        assert sorted(trial["candidate"] for trial in pool.ask(5)) == ["0", "1", "2"]
        points = np.array([trial["x"] for trial in trials])
        moves = np.abs(np.diff(points, axis=0)).max(1)
        assert points.sum(1) == pytest.approx(1, abs=1e-9)
        assert 0 < moves.min() <= moves.max() <= 0.1
        wait_until(lambda: not study.ask()[0]["fallback"])


def test_an_overloaded_study_is_refused_at_once_and_others_continue(server):
    busy, other = StudyClient.create(server.client), StudyClient.create(server.client)
    with ThreadPoolExecutor(50) as pool:
        with suspend_processes(list_ask_workers(server)):
            asks = [pool.submit(busy.post, "/ask", count=1000) for _ in range(40)]
            refused = wait_until(lambda: [ask.result() for ask in asks if ask.done()])[0]
            assert_problem(refused, 429, "study_busy", busy.name)
            assert refused.headers["retry-after"] == "1"
            busy.tell(x=[0, 0, 0], value=1)
            parse_response(server.client.get("/health"))
            waiting = pool.submit(other.ask)
            parse_response(busy.send("", paused=True))  # so that the queue drains quickly
        assert not waiting.result()[0]["fallback"]


def test_it_starts_in_a_hosting_environment_with_private_files_and_drains_on_sigterm(tmp_path, monkeypatch):
    variables = {
        "WEB_CONCURRENCY": "4",
        "GRAPE_PORT": "tcp://127.0.0.1:80",
        "http_proxy": "http://127.0.0.1:1",
        "no_proxy": "",
        "NO_PROXY": "",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with run_server(tmp_path, LONG_DEADLINE) as server, ThreadPoolExecutor() as pool:
        study, (worker,) = StudyClient.create(server.client), list_ask_workers(server)
        check_health = [GRAPE, "health", f"--port={server.client.base_url.port}"]
        subprocess.run(check_health, check=True)
        subprocess.run([GRAPE, "backup", "copy.db"], cwd=tmp_path, check=True)
        assert [stat.S_IMODE(path.stat().st_mode) for path in tmp_path.glob("*.db*")] == [0o600] * 4
        with suspend_processes([worker]):
            ask = pool.submit(study.ask)
            wait_until(lambda: "grape_asks_waiting 1.0" in server.client.get("/metrics").text)
            server.process.terminate()
            worker.terminate()  # as a service manager does to the whole group
            sockets = psutil.Process(server.process.pid).net_connections
            wait_until(lambda: all(each.status != "LISTEN" for each in sockets()))
        assert not ask.result()[0]["fallback"]
        server.process.wait(60)
    assert "cannot reach" in subprocess.run(check_health, capture_output=True, text=True, check=False).stderr


@pytest.mark.parametrize("on_postgres", [False, True])
def test_kills_and_dropped_responses_lose_and_duplicate_nothing(tmp_path, on_postgres):
    with run_postgres() if on_postgres else nullcontext() as postgres:
        report = run_crash_test(tmp_path, postgres, kill_count=2, client_count=8)
    assert len(report.results) > 30
    assert report.events["replies dropped"]
    assert (report.lost_count, report.duplicate_count) == (0, 0)


@pytest.mark.parametrize(
    ("flag", "words"),
    [
        ("--workers=0", "--workers"),
        ("--host=0.0.0.0", "grape token create"),
        ("--database=grape.db", "sqlite:///"),
        ("--database=sqlite:///no/such/x.db", "no/such/x.db"),
    ],
)
def test_an_invalid_flag_is_explained(tmp_path, flag, words):
    result = subprocess.run([GRAPE, "serve", flag], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert result.returncode
    assert words in result.stderr
    assert "Traceback" not in result.stderr
