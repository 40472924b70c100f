"""Timers for the performance benchmarks."""

import time
from collections.abc import Callable, Sequence
from statistics import mean, median

import numpy as np
import psutil


def measure_milliseconds(action: Callable[[], object]) -> float:
    """Return the wall-clock duration of one call of `action`."""
    start_time = time.perf_counter()
    action()
    return 1000 * (time.perf_counter() - start_time)


def measure_median_milliseconds(action: Callable[[], object], repeat_count: int) -> float:
    """Return the median wall-clock duration of `repeat_count` calls of `action`."""
    return median(measure_milliseconds(action) for _ in range(repeat_count))


def get_cpu_seconds(processes: Sequence[psutil.Process]) -> float:
    """Return the user and system CPU time that `processes` have used so far."""
    return sum(sum(process.cpu_times()[:2]) for process in processes)


class TurnTimer[Point, Result]:
    """Wraps an objective and times the intervals between its evaluations. Each interval is a tell and an ask."""

    def __init__(self, objective: Callable[[Point], Result]) -> None:
        self._objective, self._timestamps = objective, list[float]()

    def __call__(self, point: Point) -> Result:
        self._timestamps.append(time.perf_counter())
        result = self._objective(point)
        self._timestamps.append(time.perf_counter())
        return result

    @property
    def milliseconds(self) -> list[float]:
        return [1000 * interval for interval in np.diff(self._timestamps)[1::2]]


def format_durations(durations: Sequence[float]) -> list[str]:
    """Return the median, the mean and the maximum of `durations`."""
    return [f"{median(durations):.1f}", f"{mean(durations):.1f}", f"{max(durations):.0f}"]


def format_ratios(durations: Sequence[float], reference: Sequence[float]) -> list[str]:
    """Return the ratios of the medians and of the means, `durations` over `reference`."""
    return [f"{average(durations) / average(reference):.1f}" for average in (median, mean)]
