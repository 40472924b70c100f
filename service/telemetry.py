"""Logs and metrics.

Code that also runs inside a user's process logs through `logging.getLogger`, so that it obeys the user's
configuration. The server writes those records as JSON lines on standard error.
"""

import logging
import sys
from contextlib import suppress
from typing import cast

from prometheus_client import CollectorRegistry, Counter, Gauge, GCCollector, Histogram, ProcessCollector
lazy import structlog

# Not the default registry, which belongs to the user's process. No label names a study: the series stay few, and
# reveal nothing about the work.
REGISTRY = CollectorRegistry()
ProcessCollector(registry=REGISTRY)
GCCollector(registry=REGISTRY)
REQUEST_SECONDS = Histogram(
    "grape_request_seconds", "Time to answer a request", ["method", "route", "status"], registry=REGISTRY
)
TRIALS_ASKED = Counter("grape_trials_asked", "Trials handed out", ["fallback"], registry=REGISTRY)
ASKS_WAITING = Gauge("grape_asks_waiting", "Asks that are queued or being computed", registry=REGISTRY)
WORKERS_REPLACED = Counter("grape_workers_replaced", "Workers that died or timed out", registry=REGISTRY)


class _StandardErrorLogger:
    """Ignores a failed write: a log on a full disk must not fail the request that it describes."""

    def info(self, line: str) -> None:
        with suppress(OSError):
            sys.stderr.write(line + "\n")


def configure_logging() -> structlog.typing.FilteringBoundLogger:
    """Make this process log JSON lines, and return a logger for events of level info, which bypass `logging`."""
    processors: list[structlog.typing.Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper("iso"),
    ]
    # Tracebacks show no local variables, which may hold secrets.
    record_processors: list[structlog.typing.Processor] = [
        *processors,
        structlog.stdlib.ExtraAdder(),
        structlog.processors.format_exc_info,
    ]
    renderer, handler = structlog.processors.JSONRenderer(), logging.StreamHandler()
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(renderer, foreign_pre_chain=record_processors))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(capture=True)
    logger = structlog.wrap_logger(_StandardErrorLogger(), [*processors, renderer]).bind()
    return cast("structlog.typing.FilteringBoundLogger", logger)
