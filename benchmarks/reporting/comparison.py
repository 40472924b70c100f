"""Tables of the speed-ups between mean curves."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from benchmarks.harness.options import Options
from benchmarks.harness.records import RecordStore
from benchmarks.harness.suite import GRAPE, Suite
from benchmarks.problems.functions import Array
from benchmarks.real import TaskSpec
from benchmarks.real.score import compute_speedups, estimate_speedup
from benchmarks.reporting.pages import SPEEDUP_NOTE, format_speedup, format_table, write_suite_page

MIN_RUNS_FOR_INTERVAL = 3


class Comparison:
    """The recorded curves of `subject` and of `peers`, on the tasks that `budgets` lists."""

    def __init__(
        self, store: RecordStore, budgets: Mapping[str, int], peers: Sequence[str], subject: str = GRAPE
    ) -> None:
        self._tasks, self._peers, self._subject = list(budgets), peers, subject
        self._curves = {
            (name, task): store.load_curves(name, task, budget)
            for name in (subject, *peers)
            for task, budget in budgets.items()
        }

    def _list_pairs(self, peer: str, tasks: Collection[str]) -> list[tuple[Array, Array]]:
        pairs = [(self._curves[self._subject, task], self._curves[peer, task]) for task in tasks]
        return [pair for pair in pairs if all(map(len, pair))]

    def _format_group(self, peer: str, tasks: Collection[str]) -> str:
        if not (pairs := self._list_pairs(peer, tasks)):
            return ""
        coverage = f", on {len(pairs)} of them" if len(pairs) < len(tasks) else ""
        speedup, low, high = estimate_speedup(pairs)
        has_enough_runs = sum(len(theirs) for _, theirs in pairs) >= MIN_RUNS_FOR_INTERVAL
        return format_speedup(speedup) + f" ({low:.1f} to {high:.1f})" * has_enough_runs + coverage

    def format_groups(self, groups: Mapping[str, Collection[str]]) -> str:
        """Return a table with a row for each named group of tasks, and a column for each peer."""
        rows = [
            [name, len(tasks), *(self._format_group(peer, tasks) for peer in self._peers)]
            for name, tasks in groups.items()
        ]
        return format_table(["tasks", "count", *(f"against {peer}" for peer in self._peers)], rows)

    def format_seed_counts(self) -> str:
        """Return a sentence with each optimizer's range of seed counts, over the tasks that it has run."""
        phrases = [
            f"`{name}` {counts[0]}" + f" to {counts[-1]}" * (len(counts) > 1)
            for name in (self._subject, *self._peers)
            if (counts := sorted({len(self._curves[name, task]) for task in self._tasks} - {0}))
        ]
        return f"Seeds per task: {', '.join(phrases)}." if phrases else ""

    def _format_task(self, peer: str, task: str) -> str:
        pairs = self._list_pairs(peer, [task])
        return " / ".join(format_speedup(speedup, 1) for pair in pairs for speedup in compute_speedups(*pair))

    def format_tasks(self) -> str:
        """Return a table of each task's speed-ups at 25%, 50% and 100% of its budget."""
        rows = [[task, *(self._format_task(peer, task) for peer in self._peers)] for task in self._tasks]
        table = format_table(["task", *(f"against {peer}" for peer in self._peers)], rows)
        return f"## Speed-up on each task, at 25% / 50% / 100% of the budget\n\n{table}"

    def _format_final_value(self, name: str, task: str) -> str:
        curves = self._curves[name, task]
        return f"{np.mean(curves[:, -1]):.4g} ({len(curves)})" if len(curves) else ""

    def format_final_values(self) -> str:
        """Return a table of each optimizer's mean best value on each task, with its number of seeds."""
        names = [self._subject, *self._peers]
        rows = [[task, *(self._format_final_value(name, task) for name in names)] for task in self._tasks]
        return f"## Mean best value, lower is better (number of seeds)\n\n{format_table(['task', *names], rows)}"

    def format_all(self, groups: Mapping[str, Collection[str]]) -> list[str]:
        """Return the tables of the groups, of each task and of the final values."""
        return [self.format_groups(groups), self.format_seed_counts(), self.format_tasks(), self.format_final_values()]


def split_tasks(is_held_out: Mapping[str, bool]) -> dict[str, list[str]]:
    """Return the groups "all", "tuning" and "held out", given whether each task is held out."""
    return {
        "all": list(is_held_out),
        "tuning": [task for task in is_held_out if not is_held_out[task]],
        "held out": [task for task in is_held_out if is_held_out[task]],
    }


def write_comparison_page[R](suite: Suite[R], specs: Mapping[str, TaskSpec], title: str, options: Options) -> None:
    """Write the page that compares GRAPE with every other optimizer of `suite`, on the tasks `specs`."""
    peers = [name for name in suite.optimizers if name != GRAPE]
    comparison = Comparison(suite.store, {name: spec.budget for name, spec in specs.items()}, peers)
    groups = split_tasks({name: spec.is_held_out for name, spec in specs.items()})
    write_suite_page(suite, title, options, SPEEDUP_NOTE, *comparison.format_all(groups))
