import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grape_core.outliers import find_outlier_rows, find_overload_rows


def list_outliers(rows, **options):
    values = np.array(rows, float).reshape(len(rows), -1)
    x = np.random.default_rng(0).random((len(values), 3))
    return np.flatnonzero(find_outlier_rows(x, values, **options)).tolist()


@pytest.mark.parametrize("code", [9.9e37, -9.9e37, 9.91e37, float(np.float32(9.9e37))])
@pytest.mark.parametrize("others", [[], [0, 0, 0, 0], [1, 2, 3], [1e300, 2e300]])
def test_scpi_code_is_always_an_overload(code, others):
    assert np.flatnonzero(find_overload_rows(np.array([*others, code])[:, None])).tolist() == [len(others)]


@pytest.mark.parametrize("sentinel", [-1e99, -sys.float_info.max, 3.4028235e38])
def test_sentinel_beside_ordinary_values_is_an_overload(sentinel):
    assert list_outliers([0, 0, sentinel, sentinel]) == [2, 3]


def test_huge_units_are_not_overloads():
    assert list_outliers([0, 1e300, 2e300, -3e300]) == []


def test_overload_in_any_column_flags_the_row():
    assert list_outliers([[1, 5], [2, 4], [0, 9.9e37], [np.nan, 3]], objective_count=2) == [2]


def test_penalty_is_an_outlier_but_a_large_improvement_is_not():
    assert list_outliers([1, 2, 3, 4, 5, 1e6]) == [5]
    assert list_outliers([1, 2, 3, 4, 5, -1e6]) == []
    assert list_outliers([1, -2, 3, -4, 5, -1e6], target_columns=[0]) == [5]


@pytest.mark.parametrize(("impurity", "expected"), [(2.4, []), (7, []), (1e6, [6])])
def test_limit_column_is_scaled_by_the_distance_to_its_limit(impurity, expected):
    rows = [[-index / 2, 0.001 * index - 5] for index in range(6)]
    assert list_outliers([*rows, [-81, impurity - 5]]) == expected


def test_tight_cluster_does_not_make_outliers_of_distant_points():
    x = np.vstack([0.5 + 1e-9 * np.random.default_rng(0).random((9, 2)), [[0.9, 0.1]]])
    assert not find_outlier_rows(x, x[:, :1]).any()


@given(st.integers(0, 10**6), st.integers(1, 3), st.integers(0, 2))
def test_pareto_optimal_row_is_never_a_penalty(seed, objective_count, limit_count):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(12, objective_count + limit_count))
    values[rng.random(values.shape) < 0.2] = 1e6
    is_eligible = rng.random(12) < 0.7
    feasible = np.flatnonzero(is_eligible & (values[:, objective_count:] <= 0).all(1))
    objectives = values[feasible, :objective_count]
    optimal = [row for row, own in zip(feasible, objectives, strict=True) if (objectives <= own).all(1).sum() == 1]
    assert not set(optimal) & set(list_outliers(values, objective_count=objective_count, is_eligible=is_eligible))
