"""Model-free selection of points that have not been tried."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import Self

import numpy as np

from grape_core.space.arrays import Array
from grape_core.space.limits import WorkLimitError
from grape_core.space.protocol import SearchSpace

GLOBAL_RADIUS = 0.5  # from this radius on, points are sampled from the whole space
_DUPLICATE_TOLERANCE = 1e-12
_SAMPLE_COUNT = 16
_EXACT_PROJECTION_COUNT = 3
_MAX_TARGET_COUNT = 16  # untried points beyond max_move to which a path is sought


@dataclass(frozen=True)
class VisitedPoints:
    """Points that must not be proposed again. Each is kept as one random projection, so a lookup costs O(n + d)."""

    weights: Array
    projections: Array

    @classmethod
    def from_points(cls, *groups: Array) -> Self:
        """Create the set of all rows of `groups`, each (n, d)."""
        dim = groups[0].shape[1]
        weights = np.random.default_rng(0).uniform(1, 2, dim) / np.sqrt(dim)
        return cls(weights, np.concatenate([points @ weights for points in groups]))

    def add_point(self, point: Array) -> Self:
        """Return the set with `point` (d,) added."""
        return replace(self, projections=np.append(self.projections, point @ self.weights))

    def __contains__(self, point: Array) -> bool:
        return bool((np.abs(self.projections - point @ self.weights) < _DUPLICATE_TOLERANCE).any())


def select_new_point(space: SearchSpace, points: Array, visited: VisitedPoints) -> Array | None:
    """Return the first of the projected `points` (m, d) that is valid and untried, or None."""
    valid = points[space.contains_points(points) & np.isfinite(points).all(1)]
    return next((point for point in valid if not space.can_perturb_points or point not in visited), None)


def sample_spread_points(
    space: SearchSpace, center: Array, radius: float, recent: Array, rng: np.random.Generator
) -> Array:
    """Return a few points about `radius` from `center`, the furthest from the `recent` points (n, d) first."""
    if not space.can_perturb_points:  # the candidates furthest from all others are atypical, so they are not sorted
        return space.sample_points(_SAMPLE_COUNT, rng)
    if radius >= GLOBAL_RADIUS:
        points = space.sample_points(_SAMPLE_COUNT, rng)
    else:
        shape = (_SAMPLE_COUNT, space.dim)
        offsets = radius * rng.uniform(0.7, 1.3, shape) * (2.0 * rng.integers(2, size=shape) - 1)
        points = space.perturb_point(center, offsets, rng)
    offsets, others = points - center, np.vstack([center, recent]) - center
    distances = ((others**2).sum(1) - 2 * offsets @ others.T).min(1) + (offsets**2).sum(1)
    return np.asarray(points[np.argsort(-distances, kind="stable")])


def find_untried_point(
    space: SearchSpace, center: Array, radius: float, recent: Array, visited: VisitedPoints, rng: np.random.Generator
) -> Array | None:
    """Return a new point, further from `center` than `radius` if necessary, or None if the space is exhausted.

    If `max_move` excludes every new point, the result is a tried point on the way to one.

    Raises:
        WorkLimitError: no point was found, but there may be one.
    """
    if space.is_exhausted:
        return None
    reachable = space.reachable_space
    for current_radius in (radius, max(radius, 0.2), 1):
        points = sample_spread_points(reachable, center, current_radius, recent, rng)
        if (point := select_new_point(reachable, points, visited)) is not None:
            return point
    point = next(_iterate_untried_points(reachable, visited, rng), None)
    return point if point is not None or reachable is space else _find_waypoint(space, visited, rng)


def _iterate_untried_points(space: SearchSpace, visited: VisitedPoints, rng: np.random.Generator) -> Iterator[Array]:
    with suppress(WorkLimitError):  # the enumeration may succeed all the same
        for target in rng.random((_EXACT_PROJECTION_COUNT, space.dim)):
            if (point := space.find_nearest_point(target)) is not None and point not in visited:
                yield point
    yield from (point for point in space.iterate_points(rng) if point not in visited)


def _find_waypoint(space: SearchSpace, visited: VisitedPoints, rng: np.random.Generator) -> Array | None:
    """Return a reachable point from which the next move comes closer to an untried point, or None if all are tried."""
    # The enumeration's order is fixed, so consecutive calls head for the same target.
    targets = [*islice((point for point in space.iterate_points(rng) if point not in visited), _MAX_TARGET_COUNT)]
    for target in targets:
        if (waypoint := space.reachable_space.find_nearest_point(target)) is not None:
            following = space.advance_to(waypoint).reachable_space.find_nearest_point(target)
            if following is not None and np.abs(following - target).sum() < np.abs(waypoint - target).sum():
                return waypoint
    if targets:
        raise WorkLimitError("untried points are left, but no path within max_move and the constraints was found")
    return None
