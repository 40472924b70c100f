"""From the caller's vectors, in any units, to few coordinates that spread like those of a unit cube."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from grape_core.space.arrays import Array, Mask

MAX_POOL_COORDINATES = 48
MAX_CHOICE_COORDINATES = 20  # fewer, as they share the models with other parameters
SAMPLE_ROWS = 2048  # enough to find the leading components
WHITENING = 0.5  # 0 keeps each component's spread, and 1 makes them all equal
_COORDINATE_SD = 0.25
_TABLE_DECIMALS = 5  # rows that differ at all differ enough for a nearest-row search in float64


@dataclass(frozen=True)
class Embedding:
    """An affine map: `low`, `span` and `mean` have an entry per column, and `matrix` is (columns, d)."""

    low: Array
    span: Array
    mean: Array
    matrix: Array

    @classmethod
    def fit_sample(cls, sample: Array, low: Array, high: Array, max_coordinates: int = MAX_POOL_COORDINATES) -> Self:
        """Fit to a `sample` (n, columns) of the vectors, given each column's range over all of them."""
        span = high / 2 - low / 2  # halves, so that it stays finite
        varying = span > 1e-13 * np.maximum(np.abs(low), np.abs(high))
        span = np.where(varying, span, np.inf)
        fractions = (sample / 2 - low / 2) / span
        mean = fractions.mean(0)
        # A column that varies only outside the sample still gets a finite scale.
        scales = varying / np.maximum(fractions.std(0), 0.02)
        if varying.sum() <= max_coordinates:  # few columns are kept as they are
            matrix = _select_columns(varying)
        else:
            matrix = _compute_leading_components((fractions - mean) * scales, max_coordinates)
        return cls(low, span, mean, _COORDINATE_SD * scales[:, None] * matrix)

    def transform_vectors(self, vectors: Array) -> Array:
        """Map `vectors` (m, columns) to coordinates (m, d)."""
        return np.asarray(0.5 + ((vectors / 2 - self.low / 2) / self.span - self.mean) @ self.matrix)


def embed_choice_values(vectors: Array) -> Array:
    """Return a table (k, d) of distinct rows for the `vectors` (k, columns) of a choice's values, with d < k."""
    distinct_count = len({row.tobytes() for row in vectors})
    max_coordinates = min(MAX_CHOICE_COORDINATES, max(distinct_count - 1, 1))
    sample = vectors[np.random.default_rng(0).permutation(len(vectors)) < SAMPLE_ROWS]
    embedding = Embedding.fit_sample(sample, vectors.min(0), vectors.max(0), max_coordinates)
    table = embedding.transform_vectors(vectors).round(_TABLE_DECIMALS)
    table = np.column_stack([table, _compute_duplicate_axis(table)])
    return np.asarray(table[:, np.ptp(table, axis=0) > 0])


def _compute_duplicate_axis(table: Array) -> Array:
    """Return a coordinate that spreads each group of equal rows evenly around 0.5, where a unique row stays."""
    _, groups, sizes = np.unique(table, axis=0, return_inverse=True, return_counts=True)
    ranks = np.argsort(np.argsort(groups, kind="stable")) - (sizes.cumsum() - sizes)[groups]
    return np.asarray((ranks + 0.5) / sizes[groups])


def _select_columns(varying: Mask) -> Array:
    return 1.0 * (np.arange(len(varying))[:, None] == (np.flatnonzero(varying) if varying.any() else [0]))


def _compute_leading_components(standardized: Array, max_coordinates: int) -> Array:
    """Use subspace iteration, which is many times faster than a full decomposition."""
    basis = np.random.default_rng(0).normal(size=(standardized.shape[1], max_coordinates + 24))
    for _ in range(3):
        basis = np.linalg.qr(standardized.T @ (standardized @ basis)).Q
    _, singular_values, rotation = np.linalg.svd(standardized @ basis / np.sqrt(len(standardized)), full_matrices=False)
    deviations: Array = np.pad(singular_values, (0, max_coordinates + 1))
    # The first component that is dropped shows how much of each kept one is noise.
    signals: Array = np.sqrt(np.square(deviations[:max_coordinates]) - float(deviations[max_coordinates]) ** 2)
    kept = np.flatnonzero(signals > 1e-6 * deviations[0])
    if not len(kept):
        return np.asarray(basis[:, :1])
    spreads: Array = signals[kept] / deviations[kept] ** WHITENING
    typical = math.sqrt(np.square(spreads).mean())
    components: Array = basis @ rotation[kept].T
    return components * (spreads / deviations[kept] / typical)
