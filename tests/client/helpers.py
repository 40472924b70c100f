"""What the client's tests share."""

import signal
import uuid

PARAMETERS = [{"name": "x", "size": 3, "low": 0, "high": 1}]
MIXED_PARAMETERS = [
    {"name": "gap", "low": -1, "high": 1},
    {"name": "mode", "type": "choice", "values": ["1", "NA", "=fast"]},
    {"name": "trim", "size": 2, "low": 0, "high": 1},
]
LIMITED_OUTCOMES = [{"name": "yield", "direction": "maximize"}, {"name": "impurity", "max": 5}]


def create_name():
    return uuid.uuid4().hex


def compute_bowl(params):
    return sum((value - 0.3) ** 2 for value in params["x"])


def generate_curve(params):
    """Yield 8 steps of a loss that converges to `compute_bowl`."""
    for step in range(1, 9):
        yield compute_bowl(params) + 0.1 / step


def list_statuses(study):
    return [trial["status"] for trial in study.trials()]


def count_statuses(study):
    return {status: count for status, count in study.info()["counts"].items() if count}


def reset_signals():
    """A test run that was started in the background inherits ignored signals."""
    for number in (signal.SIGINT, signal.SIGHUP, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)
