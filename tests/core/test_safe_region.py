from dataclasses import replace

import numpy as np
import pytest

from grape_core import Box, Pool, SearchOptions
from grape_core.safe_region import SafeRegion
from grape_core.space.sampling import VisitedPoints
from tests.core.helpers import CONFIG

CUBE = Box.create_unit_cube(2)
NAN = np.nan


def find_point(x, excesses, space=CUBE, drift=False):
    """A NaN among `excesses` is an unmeasured limit; None is a failure."""
    x, values = np.array(x, float), np.c_[np.zeros(len(x)), np.array(excesses, float)]
    options = SearchOptions(limit_count=1, safe_columns=(1,), drift=drift)
    region = SafeRegion.from_results(x, values, np.array([each is None for each in excesses]), options, CONFIG.safety)
    return region.find_point(space, VisitedPoints.from_points(x), np.random.default_rng(0))


def compute_distance(first, second):
    return np.sqrt(np.mean(np.square(first - np.array(second))))


@pytest.mark.parametrize("excess", [0.1, NAN, None, -9.9e37])
def test_no_point_without_a_safe_result(excess):
    assert find_point([[0.5, 0.5]], [excess]) is None


def test_first_point_is_within_the_initial_radius():
    assert 0 < compute_distance(find_point([[0.5, 0.5]], [-1]), [0.5, 0.5]) <= CONFIG.safety.initial_radius


def test_point_is_next_to_the_result_with_the_largest_margin():
    point = find_point([[0.1, 0.1], [0.5, 0.5], [0.9, 0.9]], [-0.2, -1, 3])
    assert compute_distance(point, [0.5, 0.5]) <= CONFIG.safety.max_model_free_radius


def test_radius_grows_on_a_flat_outcome_and_shrinks_on_a_steep_one():
    x = [[0.5, 0.5], [0.51, 0.51]]
    flat, steep, failed = (compute_distance(find_point(x, [-1, other]), x[0]) for other in (-0.99, 1, None))
    assert 0.01 < flat <= 0.02
    assert steep < 0.0021 < failed < 0.0041


def test_two_violations_at_a_safe_result_revoke_it():
    assert find_point([[0.5, 0.5]] * 2, [-1, 0.1]) is not None
    assert find_point([[0.5, 0.5]] * 3, [-1, 0.1, 0.1]) is None
    assert find_point([[0.5, 0.5]] * 4, [-1, 0.1, 0.1, -1]) is not None


def test_old_safe_result_expires_only_under_drift():
    x, excesses = [[0.5, 0.5]] + [[0.9, 0.9]] * 10, [-1] + [1] * 10
    assert find_point(x, excesses) is not None
    assert find_point(x, excesses, drift=True) is None


def test_fixed_value_needs_a_safe_result_near_it():
    x, excesses = [[0.2, 0.5], [0.8, 0.5]], [-1, -0.5]
    assert find_point(x, excesses, CUBE.fix_axes(np.array([0.5, NAN]))) is None
    assert compute_distance(find_point(x, excesses, CUBE.fix_axes(np.array([0.8, NAN]))), x[1]) <= 0.05


def test_pool_gives_its_nearest_candidate_unless_the_slope_forbids_it():
    pool = Pool.from_points(np.array([[0.5, 0.5], [0.4, 0.5], [0.62, 0.5], [0.9, 0.9]]))
    pool = replace(pool, is_available=np.array([False, False, True, True]))
    assert find_point(pool.points[:2], [-1, -0.9], pool).tolist() == [0.62, 0.5]
    assert find_point(pool.points[:2], [-1, 0.5], pool) is None


@pytest.mark.parametrize(("later_count", "expected"), [(0, 0.05), (2, 0.05), (3, 0.26)])
def test_recent_violation_halves_the_trusted_distance(later_count, expected):
    x = np.array([[0.7], [0.6]] + [[0.5]] * later_count)
    values = np.c_[np.zeros(len(x)), [-1, 1] + [-1] * later_count]
    options = SearchOptions(limit_count=1, safe_columns=(1,))
    region = SafeRegion.from_results(x, values, np.zeros(len(x), bool), options, CONFIG.safety)
    assert region.compute_max_distance(np.array([0.5]), is_probe=False) == pytest.approx(expected)
