"""Convergence plots of the synthetic suite."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
lazy from matplotlib.figure import Figure

from benchmarks.harness.records import Runs
from benchmarks.problems.synthetic import PROBLEMS


def plot_convergence(runs: Mapping[str, Runs], path: Path) -> None:
    """Save a panel for each problem, on seed 0, which every optimizer has run. The first optimizer is emphasized."""
    figure = Figure(figsize=(15, 11), layout="constrained")
    lines = {}
    for axes, problem in zip(figure.subplots(4, 5, sharey=True).flat, PROBLEMS.values(), strict=True):
        key = (problem.name, 0)
        best = min((curves[key].values[-1] for curves in runs.values() if key in curves), default=0)
        for index, (name, curves) in enumerate(runs.items()):
            if key in curves:
                regrets = curves[key].to_array(problem.budget) - best
                color, width = (f"C{index - 1}", 1.1) if index else ("black", 2.4)
                relative_regrets = np.maximum(regrets / (regrets[0] or 1), 1e-4)
                (lines[name],) = axes.semilogy(range(1, problem.budget + 1), relative_regrets, color=color, lw=width)
        axes.set_title(problem.name + " (held out)" * (problem.group == "held out"))
    figure.supxlabel("evaluations")
    figure.supylabel("regret over the initial regret (seed 0)")
    figure.legend(lines.values(), lines.keys(), loc="outside upper center", ncols=len(lines))
    figure.savefig(path, dpi=80)
