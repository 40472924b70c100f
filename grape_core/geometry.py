"""Lengths and directions, and the conversion between tensors and the numpy search spaces."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from grape_core.space import SearchSpace


def compute_rms(offsets: Tensor) -> Tensor:
    """Return the root mean square over the last axis: a length that means the same in every dimension."""
    return offsets.square().mean(-1).sqrt()


def normalize_rows(rows: Tensor) -> Tensor:
    """Scale each vector along the last axis to length 1. A zero vector stays zero."""
    return normalize(rows, dim=-1, eps=1e-300)


def sample_signs(count: int, dim: int, rng: np.random.Generator) -> Tensor:
    """Return a (count, dim) matrix of random entries -1 and 1."""
    return torch.from_numpy(2.0 * rng.integers(2, size=(count, dim)) - 1)


def project_points(space: SearchSpace, points: Tensor) -> Tensor:
    """Return a nearby point of `space` for each row of `points` (m, d)."""
    return torch.from_numpy(space.project_points(points.numpy()))
