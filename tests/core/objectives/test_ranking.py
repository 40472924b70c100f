from dataclasses import replace

import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from grape_core import Observations, SearchOptions
from grape_core.objectives.ranking import compute_penalized_values, find_best_row, find_pareto_rows
from tests.core.helpers import to_tensor

NAN = np.nan


def create_observations(values, is_eligible=None):
    observations = Observations.from_values(torch.zeros(len(values), 1), to_tensor(values))
    return observations if is_eligible is None else replace(observations, is_eligible=torch.tensor(is_eligible))


def test_order_is_feasible_then_unmeasured_limit_then_violating_then_ineligible():
    values = [[0, -1], [1, 5], [2, 1], [3, NAN], [5, -1], [4, 0]]
    observations = create_observations(values, [False, True, True, True, True, True])
    assert compute_penalized_values(observations, SearchOptions(limit_count=1)).argsort().tolist() == [5, 4, 3, 2, 1, 0]


def test_row_without_an_objective_value_is_not_the_best():
    assert find_best_row(create_observations([[NAN, -1], [NAN, NAN], [7, 2]]), SearchOptions(limit_count=1)) == 2


def test_target_is_ranked_by_its_distance():
    assert find_best_row(create_observations([[-5], [0.4], [-0.3], [2]]), SearchOptions(target_columns=(0,))) == 2


def test_best_row_exists_when_no_row_is_eligible():
    assert find_best_row(create_observations([[3], [1], [2]], [False] * 3), SearchOptions()) == 1


@given(st.integers(0, 10**6))
def test_pareto_rows_agree_with_pairwise_comparison(seed):
    rng = np.random.default_rng(seed)
    values, is_eligible = rng.normal(size=(15, 3)), rng.random(15) < 0.7
    values[0, 2], is_eligible[0] = -1, True
    costs, rows = np.c_[values[:, 0], abs(values[:, 1])], np.flatnonzero(is_eligible & (values[:, 2] <= 0))
    expected = [row for row in rows if not (costs[rows] < costs[row]).all(1).any()]
    options = SearchOptions(objective_count=2, limit_count=1, target_columns=(1,))
    assert find_pareto_rows(create_observations(values, is_eligible), options).tolist() == expected
