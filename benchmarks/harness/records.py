"""Finished runs on disk: a JSON Lines file per optimizer, and a line per run that holds only its improvements."""

import ast
import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

RECORDS_DIRECTORY = Path(__file__).parents[1] / "records"
CORE_DIRECTORY = Path(__file__).parents[2] / "grape_core"


@dataclass(frozen=True)
class Curve:
    """The best true value so far: `values[i]` was reached at cost `counts[i]`, in evaluations from 1.

    `metrics` holds further results of the run, such as its number of safety violations.
    """

    counts: Sequence[int]
    values: Sequence[float]
    metrics: dict[str, float] = field(default_factory=dict)

    @classmethod
    def from_values(cls, true_values: Sequence[float], **metrics: float) -> Self:
        """Keep the improvements among `true_values`, rounded to 6 significant digits."""
        counts: list[int] = []
        values: list[float] = []
        for count, exact_value in enumerate(true_values, 1):
            value = float(f"{exact_value:.6g}")
            if not values or value < values[-1]:
                counts.append(count)
                values.append(value)
        return cls(counts, values, metrics)

    def get_cost(self, target: float) -> int | None:
        """Return the evaluations needed to reach `target`, or None if it was not reached."""
        return next((count for count, value in zip(self.counts, self.values, strict=True) if value <= target), None)

    def to_array(self, budget: int) -> NDArray[np.float64]:
        """Return the best value after each of `budget` evaluations."""
        return np.array(self.values)[np.searchsorted(self.counts, np.arange(1, budget + 1), "right") - 1]


type Runs = dict[tuple[str, int], Curve]  # by problem and seed


@cache
def compute_core_digest(directory: Path = CORE_DIRECTORY) -> str:
    """Return a hash of the code under `directory`, without `inference`, which chooses no points.

    Comments, docstrings and formatting do not change the hash.
    """
    digest = hashlib.sha256()
    for path in sorted({*directory.rglob("*.py")} - {*directory.glob("inference/**/*.py")}):
        tree = ast.parse(path.read_text(), optimize=2)
        digest.update(ast.unparse(tree).encode())
    return digest.hexdigest()[:12]


@dataclass(frozen=True)
class RecordStore:
    """The records of one benchmark. GRAPE's runs carry the digest of the `grape_core` that produced them."""

    directory: Path

    def _get_path(self, optimizer: str) -> Path:
        return self.directory / f"{optimizer}.jsonl"

    def _read_lines(self, optimizer: str) -> list[str]:
        path = self._get_path(optimizer)
        return path.read_text().splitlines() if path.exists() else []

    def load_runs(self, optimizer: str) -> Runs:
        """Return all recorded runs of `optimizer`."""
        return {
            (row["problem"], row["seed"]): Curve(row["counts"], row["values"], row.get("metrics", {}))
            for row in map(json.loads, self._read_lines(optimizer))
        }

    def list_curves(self, optimizer: str, problem: str) -> list[Curve]:
        """Return the runs of `optimizer` on `problem`, ordered by seed."""
        return [curve for (name, _), curve in sorted(self.load_runs(optimizer).items()) if name == problem]

    def load_curves(self, optimizer: str, problem: str, budget: int) -> NDArray[np.float64]:
        """Return `list_curves` as best-so-far values (seed, evaluation); there may be no rows."""
        return np.array([curve.to_array(budget) for curve in self.list_curves(optimizer, problem)]).reshape(-1, budget)

    def save_run(self, optimizer: str, problem: str, seed: int, curve: Curve, digest: str | None = None) -> None:
        """Append a run. `digest` identifies the source that produced it, and is None for peers."""
        row = {"problem": problem, "seed": seed, "counts": curve.counts, "values": curve.values}
        row |= {key: value for key, value in [("metrics", curve.metrics), ("digest", digest)] if value}
        self.directory.mkdir(parents=True, exist_ok=True)
        with self._get_path(optimizer).open("a") as file:
            print(json.dumps(row, separators=(",", ":")), file=file)

    def is_stale(self, optimizer: str) -> bool:
        """Return whether a run of `optimizer` was produced by another version of `grape_core`."""
        return any(json.loads(line).get("digest") != compute_core_digest() for line in self._read_lines(optimizer))

    def delete_runs(self, optimizer: str) -> None:
        """Delete all recorded runs of `optimizer`."""
        self._get_path(optimizer).unlink(missing_ok=True)
