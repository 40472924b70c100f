import numpy as np
import pytest
import torch
from torch.testing import assert_close

from grape_core.models.warp import OutputWarp
from grape_core.objectives.penalized import PenalizedObjective
from grape_core.objectives.scalarization import ChebyshevScalarization
from tests.core.helpers import CONFIG, to_tensor

WARPS = [OutputWarp(to_tensor([-2, -1, 0.5, 4]), strength) for strength in (2, 0, -0.5)]
SCALARIZATION = ChebyshevScalarization(to_tensor([0.1, -0.2]), to_tensor([2, 3]), CONFIG.objective)


@pytest.mark.parametrize("target_columns", [(), (0,)])
@pytest.mark.parametrize("scalarization", [None, SCALARIZATION])
def test_objective_gradient_agrees_with_autograd(scalarization, target_columns):
    objective = PenalizedObjective(WARPS, scalarization, 3, target_columns)
    for y in to_tensor(np.random.default_rng(0).normal(size=(10, 3))):
        variable = y.clone().requires_grad_()
        (expected,) = torch.autograd.grad(objective.scalarize_outputs(variable), variable)
        assert_close(objective.compute_objective_gradient(y), expected[: objective.objective_count])


def test_penalty_applies_only_beyond_the_limit_and_selects_the_active_column():
    objective = PenalizedObjective(WARPS[:2], None, 3)
    y = to_tensor([[0.5, WARPS[1].transform_value(0) + excess] for excess in (-1, 0, 2)])
    assert objective.compute_values(y).tolist() == pytest.approx([0.5, 0.5, 6.5])
    assert [objective.find_active_column(row, 0.1) for row in y] == [0, 0, 1]
