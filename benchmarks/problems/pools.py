"""Pools of candidates: tables of vectors, each with a value to minimize."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

import numpy as np

from benchmarks.harness.run import StopRun
from benchmarks.problems.arylation import load_arylation_pool
from benchmarks.problems.functions import Array
from benchmarks.problems.prompts import load_prompt_accuracies, load_prompt_embeddings

BUDGET = 100
INITIAL_ROW_COUNT = 10

type Table = tuple[Array, Array]  # vectors (candidate, column) and values (candidate,)


def _load_prompts(dim: int, data_directory: Path) -> Table:
    return load_prompt_embeddings(dim, data_directory), -load_prompt_accuracies()


def _sample_gp_values(latent: Array, length_scale: float, rng: np.random.Generator) -> Array:
    """Draw from a GP with a squared-exponential kernel and variance 1, by random Fourier features."""
    frequencies = rng.normal(size=(latent.shape[1], 200)) / length_scale
    return np.asarray(np.cos(latent @ frequencies + rng.uniform(0, 2 * np.pi, 200)) @ rng.normal(size=200) / 10)


def _embed_on_sphere(latent: Array, dim: int, noise_sd: float, rng: np.random.Generator) -> Array:
    vectors = latent @ rng.normal(size=(latent.shape[1], dim)) + noise_sd * rng.normal(size=(len(latent), dim))
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))


def _create_clusters(seed: int, row_count: int, dim: int, cluster_count: int, rank: int, _: Path) -> Table:
    rng = np.random.default_rng(seed)
    centers = rng.normal(size=(cluster_count, rank))[rng.integers(cluster_count, size=row_count)]
    latent = centers + 0.4 * rng.normal(size=(row_count, rank))
    return _embed_on_sphere(latent, dim, 0.5, rng), _sample_gp_values(latent, rank**0.5, rng)


def _create_low_rank(_: Path) -> Table:
    """Columns have scales from 1e-3 to 1e3, and the value is quadratic in 10 of 24 latent factors."""
    rng = np.random.default_rng(1)
    latent = rng.normal(size=(3000, 24))
    vectors = (latent * np.geomspace(1, 0.2, 24)) @ rng.normal(size=(24, 200)) + 0.1 * rng.normal(size=(3000, 200))
    active = latent[:, rng.permutation(24)[:10]] - rng.normal(0, 0.7, 10)
    scaled_vectors = (vectors + rng.normal(0, 5, 200)) * 10 ** rng.uniform(-3, 3, 200)
    return np.asarray(scaled_vectors), np.asarray(active**2 @ np.geomspace(1, 0.1, 10))


def _create_scattered(_: Path) -> Table:
    """The value is a smooth trend plus a residual that is independent of the vector."""
    rng = np.random.default_rng(2)
    latent = rng.normal(size=(3000, 30)) * np.geomspace(1, 0.3, 30)
    return _embed_on_sphere(latent, 256, 1, rng), _sample_gp_values(latent, 8, rng) + 0.15 * rng.normal(size=3000)


def _create_curved(_: Path) -> Table:
    """The vectors are a random network's outputs for six latent factors."""
    rng = np.random.default_rng(4)
    latent = rng.uniform(-1, 1, (4000, 6))
    hidden = np.tanh(latent @ rng.normal(size=(6, 100)) + rng.normal(size=100))
    return np.asarray(hidden @ rng.normal(size=(100, 150))), _sample_gp_values(latent, 1.2, rng)


@dataclass(frozen=True)
class PoolSpec:
    group: str
    build: Callable[[Path], Table]


POOLS = {
    "prompts-384": PoolSpec("tuning", partial(_load_prompts, 384)),
    "arylation": PoolSpec("tuning", load_arylation_pool),
    "clusters-128": PoolSpec("tuning", partial(_create_clusters, 0, 4000, 128, 25, 12)),
    "low-rank-200": PoolSpec("tuning", _create_low_rank),
    "scattered-256": PoolSpec("tuning", _create_scattered),
    "prompts-768": PoolSpec("held out", partial(_load_prompts, 768)),
    "many-clusters-300": PoolSpec("held out", partial(_create_clusters, 3, 3000, 300, 100, 20)),
    "curved-150": PoolSpec("held out", _create_curved),
}


@cache
def load_pool(name: str, data_directory: Path) -> Table:
    """Return the vectors and values of the pool `name`."""
    return POOLS[name].build(data_directory)


@dataclass
class PoolRun:
    """A callable from a row's index to its value. It raises StopRun after `BUDGET` rows, or at the pool's minimum.

    `true_values` holds regrets.
    """

    vectors: Array
    values: Array
    seed: int
    evaluated_rows: list[int] = field(default_factory=list)
    true_values: list[float] = field(default_factory=list)

    @property
    def initial_rows(self) -> list[int]:
        """The rows that every optimizer evaluates first."""
        rows = np.random.default_rng(self.seed).choice(len(self.values), INITIAL_ROW_COUNT, replace=False)
        return [int(row) for row in rows]

    def __call__(self, row: int) -> float:
        self.evaluated_rows.append(row)
        self.true_values.append(float(self.values[row] - self.values.min()))
        if len(self.evaluated_rows) >= BUDGET or self.true_values[-1] == 0:
            raise StopRun
        return float(self.values[row])
