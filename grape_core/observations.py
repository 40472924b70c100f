"""The results of a study, as the core sees them."""

from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Self

import torch
from torch import Tensor

from grape_core.options import SearchOptions
from grape_core.outliers import find_outlier_rows

CURRENT_TIME = 0.5  # under drift, the coordinate of the present on the time axis

_CACHE_BLOCK_SIZE = 2**16  # numbers that stay in the processor's cache


class Origin(IntEnum):
    """The part of the search that proposed a result's point."""

    EXTERNAL = 0  # a start point, an import, or a result that was not asked for
    LOCAL = 1  # the refine or step stage
    GLOBAL = 2  # the explore stage


@dataclass(frozen=True)
class Observations:
    """One row per result, oldest first.

    Attributes:
        x: (n, d) points.
        values: (n, k) outcome columns, as `SearchOptions` describes them. NaN means "not measured".
        sem: (n, k) standard errors; 0 if unknown.
        is_failed: (n,) evaluations that failed. Their values are NaN.
        is_eligible: (n,) rows that can be the incumbent, if they meet the limits. The others only inform the models.
        is_pruned: (n,) trials that were stopped early. They are not eligible, and their values are predictions.
        origins: (n,) int8 values of `Origin`.
    """

    x: Tensor
    values: Tensor
    sem: Tensor
    is_failed: Tensor
    is_eligible: Tensor
    is_pruned: Tensor
    origins: Tensor

    @classmethod
    def from_values(cls, x: Tensor, values: Tensor, sem: Tensor | None = None, origins: Tensor | None = None) -> Self:
        """Create observations that are all eligible, and in which a row of NaN is a failure."""
        sem = torch.zeros_like(values) if sem is None else sem
        origins = torch.zeros(len(x), dtype=torch.int8) if origins is None else origins
        is_pruned = torch.zeros(len(x), dtype=torch.bool)
        return cls(x, values, sem, values.isnan().all(1), ~is_pruned, is_pruned, origins)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Tensor | slice) -> Self:
        return type(self)(**{name: tensor[rows] for name, tensor in vars(self).items()})

    def select_successful(self) -> Self:
        """Return the rows that did not fail."""
        return self[~self.is_failed] if self.is_failed.any() else self

    def select_measured(self, column: int) -> Self:
        """Return the rows that have a value in `column`."""
        is_missing = self.values[:, column].isnan()
        return self[~is_missing] if is_missing.any() else self

    def find_nearest_rows(self, center: Tensor, scales: Tensor, count: int, required_row: int) -> Tensor:
        """Return the sorted indices of the `count` rows nearest to `center` (d,) in units of `scales` (d,).

        `required_row` is always one of them.
        """
        blocks = self.x.split(max(1, _CACHE_BLOCK_SIZE // len(center)))
        distances = torch.cat([(block - center).square_() @ scales.pow(-2) for block in blocks])
        distances[required_row] = 0
        return distances.topk(count, largest=False).indices.sort().values

    def mark_outliers_as_failed(self, options: SearchOptions) -> Self:
        """Turn overload codes and penalties into failures: like those, they say nothing about the slope."""
        is_outlier = find_outlier_rows(
            self.x.numpy(),
            self.values.numpy(),
            options.objective_count,
            options.target_columns,
            self.is_eligible.numpy(),
        )
        if not is_outlier.any():
            return self
        is_failed = self.is_failed | torch.from_numpy(is_outlier)
        return replace(self, values=self.values.masked_fill(is_failed[:, None], torch.nan), is_failed=is_failed)

    def append_time_axis(self, results_per_unit: int) -> Self:
        """Add each result's time as a last coordinate, which ends just before `CURRENT_TIME`."""
        ages = torch.arange(len(self), 0, -1, dtype=torch.float64) / results_per_unit
        return replace(self, x=torch.cat([self.x, CURRENT_TIME - ages[:, None]], 1))
