"""The interface of an acquisition function."""

from typing import Protocol

from torch import Tensor


class AcquisitionFunction(Protocol):
    """A score to maximize."""

    def evaluate_points(self, points: Tensor) -> Tensor:
        """Return the (m,) scores of `points` (m, d)."""


def rank_points(points: Tensor, acquisition: AcquisitionFunction) -> Tensor:
    """Return `points` (m, d) sorted by decreasing score."""
    return points[(-acquisition.evaluate_points(points)).argsort(stable=True)]
