"""The model-free rule for safe limits: short moves from a result that meets them. Imports numpy only."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from grape_core.config.safety import SafetyConfig
from grape_core.options import SearchOptions
from grape_core.outliers import find_overload_rows
from grape_core.space import Array, Mask, SearchSpace
from grape_core.space.sampling import VisitedPoints, select_new_point

_MAX_ANCHOR_CANDIDATES = 300  # safe results that are projected onto the space
_DISCRETE_RADIUS_FACTORS = (1, 4, 16)  # a coarse lattice may have no untried point within the radius


@dataclass(frozen=True)
class SafeRegion:
    """What the results show to be safe, without a model.

    Attributes:
        x: (n, d) points, oldest first.
        margins: (n, s) distance from each safe limit: negative if violated, NaN if not measured.
        is_violation: (n,) rows that violate a safe limit, failed, or hold an overload code.
        config: the constants.
    """

    x: Array
    margins: Array
    is_violation: Mask
    config: SafetyConfig

    @classmethod
    def from_results(
        cls, x: Array, values: Array, is_failed: Mask, options: SearchOptions, config: SafetyConfig
    ) -> Self:
        """Create the region from the arrays of `Observations`. Under drift only the newest results count."""
        is_failed = is_failed | find_overload_rows(values)
        margins = np.where(is_failed[:, None], np.nan, -values[:, list(options.safe_columns)])
        rows = slice(-config.drift_result_count if options.drift else None, None)
        return cls(x[rows], margins[rows], (is_failed | (margins < 0).any(1))[rows], config)

    @cached_property
    def is_safe(self) -> Mask:
        """(n,) rows in which every safe limit was measured and met."""
        return np.asarray((self.margins >= 0).all(1))

    def compute_distances(self, point: Array) -> Array:
        """Return the (n,) root-mean-square distance of each result from `point` (d,)."""
        return _compute_rms(self.x - point)

    def compute_max_distance(self, center: Array, *, is_probe: bool) -> float:
        """Return how far from `center` (d,) a model's confidence is trusted: 0 if no result is safe."""
        if not self.is_safe.any():
            return 0
        config, distances = self.config, self.compute_distances(center)
        recent = slice(-config.retreat_result_count, None)
        retreat = config.retreat_fraction * distances[recent][self.is_violation[recent]].min(initial=np.inf)
        growth = config.radius_growth if is_probe else config.step_growth
        limit = max(min(growth * distances[self.is_safe].max(), retreat), config.initial_radius)
        if not is_probe:
            return float(limit)
        row = int(np.where(self.is_safe, distances, np.inf).argmin())
        return float(min(limit, self._compute_slope_limit(row, distances, config.probe_margin_fraction)))

    def find_point(self, space: SearchSpace, visited: VisitedPoints, rng: np.random.Generator) -> Array | None:
        """Return an untried point (d,) of `space` that the rule accepts, or None if there is none."""
        reachable = space.reachable_space
        points = (select_new_point(reachable, batch, visited) for batch in self.iterate_candidates(space, rng))
        return next((point for point in points if point is not None), None)

    def iterate_candidates(self, space: SearchSpace, rng: np.random.Generator) -> Iterator[Array]:
        """Yield the accepted points (m, d) of `space` around each anchor, beginning with the safest anchor."""
        if space.is_exhausted or not self.is_safe.any():
            return
        reachable = space.reachable_space
        for row in self._rank_anchors(reachable)[: self.config.anchor_count]:
            if not self._is_revoked(row):
                yield self._sample_candidates(reachable, row, rng)

    def _rank_anchors(self, space: SearchSpace) -> np.typing.NDArray[np.intp]:
        """Order the safe rows by margin, with those that `space` excludes last."""
        rows = np.flatnonzero(self.is_safe)[-_MAX_ANCHOR_CANDIDATES:]
        margins, points = self.margins[rows], self.x[rows]
        scores = (margins / np.maximum(margins.max(0), 1e-300)).min(1)
        if not space.can_perturb_points:
            return rows[np.argsort(-scores, kind="stable")]
        displacements = _compute_rms(space.project_points(points) - points)
        return rows[np.lexsort((-scores, np.where(displacements > self.config.min_radius, displacements, 0)))]

    def _is_revoked(self, row: int) -> bool:
        is_near = self.compute_distances(self.x[row]) <= 1.5 * self.config.initial_radius
        return bool(self.is_violation[is_near][-self.config.revoking_violation_count :].all())

    def _compute_slope_limit(self, row: int, distances: Array, margin_fraction: float) -> float:
        """Return the distance at which the steepest slope seen from `row` uses up its share of the margin."""
        with np.errstate(all="ignore"):
            changes = np.fmax.reduce(np.abs(self.margins / self.margins[row] - 1), axis=1, initial=0)
        changes = np.maximum(changes, self.is_violation)
        # At shorter distances than the initial radius, a change is mostly noise.
        steepness = float((changes / np.maximum(distances, self.config.initial_radius)).max())
        return max(margin_fraction / steepness, self.config.min_radius) if steepness else np.inf

    def _sample_candidates(self, space: SearchSpace, row: int, rng: np.random.Generator) -> Array:
        config, anchor = self.config, self.x[row]
        distances = self.compute_distances(anchor)
        limit = self._compute_slope_limit(row, distances, config.margin_fraction)
        supported = max(config.radius_growth * distances[self.is_safe].max(), config.initial_radius)
        radius = min(supported, limit, config.max_model_free_radius)
        lengths = radius * rng.uniform(0.7, 1, (config.candidate_count, 1))
        offsets = lengths * rng.choice([-1.0, 1.0], (config.candidate_count, len(anchor)))
        if not space.is_discrete:
            points = space.perturb_point(anchor, np.vstack([offsets, offsets / 4]), rng)
            return np.asarray(points[_compute_rms(points - anchor) <= radius])
        # The shortest possible move is accepted unless the observed slopes speak against it. A repeat comes last.
        points = np.vstack([space.perturb_point(anchor, factor * offsets, rng) for factor in _DISCRETE_RADIUS_FACTORS])
        moves = _compute_rms(points - anchor)
        shortest = moves[moves > config.min_radius].min(initial=np.inf)
        is_accepted = moves <= min(limit, max(radius, 1.001 * shortest))
        return np.asarray(points[is_accepted][np.argsort(moves[is_accepted] <= config.min_radius, kind="stable")])


def _compute_rms(offsets: Array) -> Array:
    return np.asarray(np.sqrt(np.square(offsets).mean(-1)))
