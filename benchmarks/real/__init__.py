"""Tasks from public laboratory and model-tuning data, with 40 to 126 evaluations each."""

from benchmarks.real.catalog import TASKS, TaskSpec, create_task
from benchmarks.real.task import Task

__all__ = ["TASKS", "Task", "TaskSpec", "create_task"]
