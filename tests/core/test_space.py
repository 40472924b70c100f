"""Boxes with rules, tables and constraints, checked against brute-force enumeration."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from grape_core.space import Axes, Box, LinearConstraints, Rules, WorkLimitError, WorkLimits
from grape_core.space.embedding import MAX_CHOICE_COORDINATES, embed_choice_values
from grape_core.space.sampling import VisitedPoints, find_untried_point


def create_lattice(step_counts):
    return Box.from_axes(Axes(np.zeros(len(step_counts)), np.array(step_counts, float)))


def create_subset_sum(count):
    """Binary axes whose weighted sum must equal that of one hidden subset."""
    rng = np.random.default_rng(0)
    weights = rng.integers(1, 100, (3, count)).astype(float)
    totals = weights @ rng.integers(2, size=count)
    return replace(create_lattice([1] * count), linear=LinearConstraints.from_rows(weights, totals, totals))


def find_any_point(box, visited_points):
    visited = VisitedPoints.from_points(np.reshape(visited_points, (-1, box.dim)))
    return find_untried_point(box, box.midpoint, 0.1, box.midpoint[None], visited, np.random.default_rng(0))


def test_a_solver_limit_is_not_reported_as_an_empty_space():
    box = replace(create_subset_sum(30), work_limits=WorkLimits(solver_node_count=1, branch_count=50))
    with pytest.raises(WorkLimitError, match="1 nodes"):
        box.find_nearest_point(box.midpoint)
    with pytest.raises(WorkLimitError):
        find_any_point(box, [])


def test_an_enumeration_limit_is_not_reported_as_an_exhausted_space():
    box, points = create_lattice([39, 39]), np.array([*itertools.product(np.arange(40) / 39, repeat=2)])
    remaining, tried = points[-50], np.delete(points, -50, axis=0)
    with pytest.raises(WorkLimitError, match="100 branches"):
        find_any_point(replace(box, work_limits=WorkLimits(branch_count=100)), tried)
    assert find_any_point(box, tried) == pytest.approx(remaining)
    assert find_any_point(box, points) is None


def test_an_untried_point_beyond_max_move_is_approached_step_by_step():
    box = replace(create_lattice([9]), max_move=np.array([1 / 9]), previous=np.zeros(1))
    path = []
    for _ in range(9):
        path.append(find_any_point(box, np.arange(9) / 9))
        box = box.advance_to(path[-1])
    assert np.ravel(path) == pytest.approx(np.arange(1, 10) / 9)


def test_an_untried_point_behind_a_forbidden_level_is_no_reason_to_jump():
    box = create_lattice([4])
    box = replace(box, rules=Rules(box.axes, [], [{0: [2]}]), max_move=np.array([0.25]), previous=np.zeros(1))
    with pytest.raises(WorkLimitError, match="max_move"):
        find_any_point(box, [0, 0.25])


def test_many_independent_rules_do_not_hide_a_contradiction():
    box = create_lattice([9] * 12)
    forbidden = [{axis: [0]} for axis in range(10)] + [{10: range(5), 11: range(10)}, {10: range(5, 10)}]
    assert replace(box, rules=Rules(box.axes, [], forbidden)).find_nearest_point(box.midpoint) is None


def test_a_rule_on_a_wide_integer_costs_no_enumeration():
    box = create_lattice([10**9, 1])
    box = replace(box, rules=Rules(box.axes, [], [{0: [5 * 10**8]}, {1: [0]}]), work_limits=WorkLimits(branch_count=9))
    point = next(box._iterate_solutions(box.midpoint, is_exhaustive=False))
    assert (abs(round(point[0] * 10**9) - 5 * 10**8), point[1]) == (1, 1)


def test_a_newly_active_choice_takes_each_of_its_values():
    axes = Axes(np.zeros(6), np.array([0.0, 1, 1, 1, 1, 1]), (slice(2, 6),))
    box = replace(Box.from_axes(axes), rules=Rules(axes, [(slice(2, 6), {1: [1]})], []))
    points = box.project_points(np.random.default_rng(0).random((400, 6)) * [1, 0, 1, 1, 1, 1])
    assert not points[:, 2:].any()
    assert box.find_active_axes(points).sum(1).tolist() == [2] * 400
    points[:, 1] = 1
    assert (box.project_points(points)[:, 2:] > 0).sum(0) == pytest.approx([100] * 4, abs=30)


@pytest.mark.parametrize(("value_count", "column_count"), [(3, 1), (4, 500), (12, 5), (300, 768)])
def test_a_table_has_few_axes_and_distinct_rows(value_count, column_count):
    vectors = np.random.default_rng(0).normal(size=(value_count, column_count))
    vectors[1], vectors[2] = vectors[0], vectors[0] * (1 + 1e-13)
    table = embed_choice_values(vectors)
    assert table.shape[1] <= min(value_count - 1, MAX_CHOICE_COORDINATES + 1)
    axes = Axes(np.zeros(table.shape[1]), np.ones(table.shape[1]), (slice(0, table.shape[1]),), {0: table})
    assert axes.blocks[0].find_levels(table).tolist() == list(range(value_count))
    assert Box.from_axes(axes).project_points(table) == pytest.approx(table, abs=1e-13)


def test_a_table_keeps_similar_vectors_close_and_samples_its_rows_evenly():
    rng = np.random.default_rng(0)
    clusters = np.repeat(np.arange(5), 20)
    table = embed_choice_values(rng.normal(size=(5, 200))[clusters] + 0.3 * rng.normal(size=(100, 200)))
    distances = np.linalg.norm(table[:, None] - table, axis=2) + np.diag([np.inf] * 100)
    assert (clusters[distances.argmin(1)] == clusters).all()
    width = table.shape[1]
    box = Box.from_axes(Axes(np.zeros(width), np.ones(width), (slice(0, width),), {0: table}))
    counts = np.bincount(box.axes.blocks[0].find_levels(box.sample_points(5000, rng)), minlength=100)
    assert 25 < counts.min() <= counts.max() < 80
    for moved in (box.axes.sample_neighbors(table[0], 20, rng), box.perturb_point(table[0], table[:50] * 0 + 0.1, rng)):
        levels = set(box.axes.blocks[0].find_levels(moved).tolist()) - {0}
        assert levels
        assert set(clusters[[*levels]]) == {0}
