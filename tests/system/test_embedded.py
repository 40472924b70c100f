"""The API inside the caller's process."""

import asyncio
import os
import subprocess
import sys
import threading

import psutil
import pytest

from service.errors import StartupError
from tests.support.api import StudyClient, compute_quadratic, open_embedded_client, parse_response

WIDE_SPACE = [{"name": "x", "size": 12, "low": -1, "high": 2}, {"name": "k", "type": "choice", "values": [1, 2, 3]}]

# It has no __main__ guard, and never closes its client.
SCRIPT = """
import logging, random, signal, sys, threading
from concurrent.futures import ThreadPoolExecutor
import httpx, numpy, psutil, scipy.linalg, threadpoolctl, torch

def get_global_state():
    new_thread_count = ThreadPoolExecutor(1).submit(torch.get_num_threads).result()
    return (
        torch.get_num_threads(), new_thread_count, [pool["num_threads"] for pool in threadpoolctl.threadpool_info()],
        random.getstate(), numpy.random.get_state()[1].tolist(), torch.get_rng_state().tolist(),
        torch.get_default_dtype(), logging.root.handlers[:], logging.root.level,
        [*map(signal.getsignal, (signal.SIGINT, signal.SIGTERM))], psutil.Process().children(),
    )

torch.set_num_threads(3)
threadpoolctl.threadpool_limits(2, "blas")
before = get_global_state()
from service.embedded import create_transport
client = httpx.Client(transport=create_transport(sys.argv[1]), base_url="http://localhost")
for _ in range(24):
    (trial,) = client.post("/ask", json={"study": "embedded"}).json()["trials"]
    value = sum((i + 1) * (entry - 0.3) ** 2 for i, entry in enumerate(trial["x"]))
    client.post("/tell", json={"study": "embedded", "trial": trial["trial"], "value": value}).raise_for_status()
client.get("/studies/embedded/recommendation").raise_for_status()
assert get_global_state() == before
"""


def test_a_script_gets_the_servers_points_beside_it_and_keeps_its_global_state(server, sqlite_url, tmp_path):
    study = StudyClient.create(server.client, "embedded", parameters=WIDE_SPACE)
    (tmp_path / "script.py").write_text(SCRIPT)
    environment = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    command = [sys.executable, tmp_path / "script.py", sqlite_url]
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as script:
        expected = StudyClient.create(server.client, parameters=WIDE_SPACE).run_turns(compute_quadratic, 24)
        assert (script.communicate(timeout=300)[0], script.returncode) == ("", 0)
    assert [trial["x"] for trial in study.list_trials()] == expected


def test_it_works_under_an_event_loop_and_closing_releases_threads_and_files(tmp_path, monkeypatch):
    async def run_study():
        with open_embedded_client("sqlite:///grape.db") as client:
            monkeypatch.chdir(tmp_path.parent)
            return StudyClient.create(client).run_turns(compute_quadratic, 3)

    monkeypatch.chdir(tmp_path)
    threads = set(threading.enumerate())
    assert len(asyncio.run(run_study())) == 3
    assert set(threading.enumerate()) <= threads
    assert not [file for file in psutil.Process().open_files() if file.path.startswith(str(tmp_path))]
    assert [path.name for path in tmp_path.iterdir()] == ["grape.db"]


def test_copies_of_one_database_do_not_share_caches(tmp_path):
    with open_embedded_client(f"sqlite:///{tmp_path}/a.db") as client:
        StudyClient.create(client, "s")
    (tmp_path / "b.db").write_bytes((tmp_path / "a.db").read_bytes())
    with (
        open_embedded_client(f"sqlite:///{tmp_path}/a.db") as a,
        open_embedded_client(f"sqlite:///{tmp_path}/b.db") as b,
    ):
        for client, x in [(a, [0.25] * 3), (b, [0.75] * 3)]:
            StudyClient(client, "s").tell(x=x, value=x[0])
            assert parse_response(client.get("/studies/s/recommendation"))["mean"] == pytest.approx(x[0])


@pytest.mark.parametrize(("url", "words"), [("grape.db", "sqlite:///"), ("sqlite:////no/such/x.db", "/no/such/x.db")])
def test_a_database_that_cannot_be_opened_is_named(url, words):
    with pytest.raises(StartupError, match=words):
        open_embedded_client(url)
