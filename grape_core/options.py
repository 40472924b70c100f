"""What a study asks of the search. Tuning constants are in `grape_core.config`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SearchOptions:
    """The study's settings, and the meaning of the outcome columns.

    Attributes:
        seed: with the ask count, determines all random numbers.
        explore: False keeps the search near its start.
        objective_count: number of leading outcome columns that are minimized.
        limit_count: number of further columns, each an outcome minus its limit: met at 0 or below.
        allow_repeats: whether a point that has a result may be proposed again.
        drift: whether the outcomes change over time.
        target_columns: objective columns that hold an outcome minus its target; their absolute value is minimized.
        safe_columns: limit columns that every proposed point must meet, as indices among all columns.
    """

    seed: int = 0
    explore: bool = True
    objective_count: int = 1
    limit_count: int = 0
    allow_repeats: bool = False
    drift: bool = False
    target_columns: tuple[int, ...] = ()
    safe_columns: tuple[int, ...] = ()

    @property
    def column_count(self) -> int:
        """The number of outcome columns, k."""
        return self.objective_count + self.limit_count
