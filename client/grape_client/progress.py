"""The progress bar of a run, on standard error."""

import time
from collections.abc import Callable
from contextlib import suppress

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from grape_client.replies import StudyInfo

MIN_REFRESH_INTERVAL_SECONDS = 0.25


class ProgressBar:
    """Shows the finished trials, the remaining time and the study's best value.

    Args:
        info: The study at the start of the run.
        trial_limit: The most trials that the run may evaluate, or None.
        fetch_info: Reads the study again. The server alone decides which trial is the best.
    """

    def __init__(self, info: StudyInfo, trial_limit: int | None, fetch_info: Callable[[], StudyInfo]) -> None:
        self._fetch_info, self._refreshed_at = fetch_info, 0.0
        self._progress = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            MofNCompleteColumn(),
            TimeRemainingColumn(elapsed_when_finished=True),
            TextColumn("{task.fields[best]}", markup=False),
            console=Console(stderr=True),
            auto_refresh=False,
            redirect_stdout=False,
            speed_estimate_period=float("inf"),  # an evaluation may take hours
        )
        limits = [trial_limit, info["budget"] and max(info["budget"] - info["budget_used"], 0)]
        total = min((limit for limit in limits if limit is not None), default=None)
        self._task = self._progress.add_task(info["name"], total=total, best=_format_best(info))
        self._progress.start()

    def advance(self) -> None:
        """Count one finished trial."""
        self._progress.advance(self._task)
        if time.monotonic() - self._refreshed_at >= MIN_REFRESH_INTERVAL_SECONDS:
            self.refresh()

    def refresh(self) -> None:
        """Read the best value and redraw."""
        self._refreshed_at = time.monotonic()
        best = _format_best(self._fetch_info())
        with suppress(OSError):  # the terminal may be closed
            self._progress.update(self._task, best=best, refresh=True)

    def close(self) -> None:
        """Leave the last state on the screen."""
        with suppress(OSError):
            self._progress.stop()


def _format_best(info: StudyInfo) -> str:
    return f"best {info['best']['value']:.6g}" if info["best"] else ""
