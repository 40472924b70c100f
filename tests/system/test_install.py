"""The two distributions, installed outside the checkout."""

import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from benchmarks.server import run_server
from tests.support.api import LONG_DEADLINE, StudyClient, compute_quadratic

ROOT = Path(__file__).parents[2]
UV = Path(sys.executable).with_name("uv")
IN_PROCESS_SCRIPT = """
from grape_client import Client
parameters = [{"name": "a", "low": 0, "high": 1}]
study = Client("sqlite:///grape.db").create_study("installed", parameters=parameters, budget=8)
study.optimize(lambda params: (params["a"] - 0.3) ** 2)
"""


@pytest.fixture(autouse=True)
def remove_python_path(monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)


def run_command(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def build_wheel(source):
    run_command(UV, "build", "--python", sys.executable, "--wheel", "--out-dir", source / "dist", source)
    return next((source / "dist").glob("grape_bo-*.whl"))


def create_git_url(source):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for arguments in (["init"], ["add", "."], [*identity, "commit", "-m", "All"]):
        run_command("git", *arguments, cwd=source)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("create_requirement", [build_wheel, create_git_url])
def test_an_installation_migrates_a_database_and_runs_in_process_and_as_a_server(create_requirement, tmp_path):
    source, environment = tmp_path / "source", tmp_path / "environment"
    ignored = shutil.ignore_patterns(".*", "__pycache__", "*.db*", "node_modules", "benchmarks", "tests")
    shutil.copytree(ROOT, source, ignore=ignored)
    run_command(sys.executable, "-m", "venv", "--without-pip", environment)
    python = environment / "bin/python"
    run_command(UV, "pip", "install", "--python", python, "--no-deps", create_requirement(source))
    shutil.rmtree(source)
    # The dependencies come from this environment. Its .pth files are not processed, so the checkout is not importable.
    (site_packages,) = environment.glob("lib/*/site-packages")
    (site_packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    assert str(ROOT) not in run_command(python, "-c", "import sys; print(*sys.path)", cwd=tmp_path).split()
    assert not (site_packages / "migrations").exists()
    shutil.copy(ROOT / "tests/storage/formats/1/requests.sqlite", tmp_path / "grape.db")
    run_command(python, "-c", IN_PROCESS_SCRIPT, cwd=tmp_path)
    with run_server(tmp_path, LONG_DEADLINE, program=environment / "bin/grape") as server:
        assert StudyClient(server.client, "installed").get()["best"]["value"] < 0.01
        assert len(StudyClient.create(server.client).run_turns(compute_quadratic, 3)) == 3
        for path in ("/static/lib/api.js", "/swagger/swagger-ui.css"):
            assert server.client.get(path).is_success


def test_the_client_installs_without_the_servers_dependencies(tmp_path, server):
    run_command(sys.executable, "-m", "venv", "--without-pip", tmp_path)
    python = tmp_path / "bin/python"
    run_command(UV, "pip", "install", "--python", python, "-c", ROOT / "requirements.txt", ROOT / "client")
    assert not {"numpy", "torch", "pydantic"} & {path.name for path in tmp_path.glob("lib/*/site-packages/*")}
    study = StudyClient.create(server.client)
    assert study.name in run_command(tmp_path / "bin/grape-client", "list", "--json", f"--url={server.url}")
    script = [python, "-c", IN_PROCESS_SCRIPT]
    assert "grape-bo" in subprocess.run(script, cwd=tmp_path, capture_output=True, text=True, check=False).stderr
