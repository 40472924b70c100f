"""Settings from flags and from the environment."""

import pytest

from service.errors import StartupError
from service.settings import Settings


def test_a_flag_overrides_a_variable_which_overrides_the_default(monkeypatch):
    for name, value in {"GRAPE_PORT": "1", "GRAPE_DEADLINE": "2.5", "GRAPE_HOST": "", "GRAPE_URL": "other"}.items():
        monkeypatch.setenv(name, value)
    settings = Settings.from_flags(port="2", deadline=None)
    assert (settings.port, settings.deadline, settings.url) == (2, 2.5, "http://127.0.0.1:2/")


def test_the_port_variable_of_a_kubernetes_service_is_ignored(monkeypatch):
    monkeypatch.setenv("GRAPE_PORT", "tcp://10.0.0.11:80")
    assert Settings.from_flags().port == 8000


@pytest.mark.parametrize(("core_count", "worker_count"), [(1, 2), (3, 3), (64, 4)])
def test_the_default_worker_count_follows_the_usable_cores(monkeypatch, core_count, worker_count):
    monkeypatch.setattr("joblib.cpu_count", lambda: core_count)
    assert Settings.from_flags().workers == worker_count


def test_an_invalid_value_is_reported_with_its_source(monkeypatch):
    monkeypatch.setenv("GRAPE_DEADLINE", "nan")
    with pytest.raises(StartupError, match=r"GRAPE_DEADLINE: .*'nan'"):
        Settings.from_flags()
    with pytest.raises(StartupError, match=r"--workers: .* 1, got '0'"):
        Settings.from_flags(workers="0", deadline="1")
