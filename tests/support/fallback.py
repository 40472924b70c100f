"""Makes the in-process API answer asks as it does when no worker answers in time."""

from contextlib import contextmanager, nullcontext
from unittest import mock

from service.workers import planning


@contextmanager
def force_fallback(is_forced=True):
    """Within the block, every worker's plan times out if `is_forced`."""
    with mock.patch.object(planning, "plan_ask", side_effect=TimeoutError) if is_forced else nullcontext():
        yield
