from dataclasses import replace

import pytest
import torch
from torch.testing import assert_close

from grape_core import Box
from grape_core.acquisition.local_surrogate import LocalSurrogate
from grape_core.models.warp import OutputWarp
from grape_core.objectives.penalized import PenalizedObjective
from tests.core.helpers import CONFIG, sample_model, to_tensor

OFFSET = to_tensor([0.1, -0.2, 0.05, 0.3])


def create_surrogate(shift=0, **columns):
    warps = [OutputWarp(to_tensor([-1, 1]) + shift, 0)] * 3
    objective, models = PenalizedObjective(warps, None, 1, **columns), [sample_model(seed) for seed in range(3)]
    return LocalSurrogate(Box.create_unit_cube(4), torch.full((4,), 0.5).double(), models, objective, CONFIG)


@pytest.mark.parametrize("shift", [-2, 2])
def test_jacobian_of_target_limit_and_safe_bounds_agrees_with_finite_differences(shift):
    surrogate = create_surrogate(shift, target_columns=(0,), safe_columns=(2,))
    forward, backward = (surrogate.predict_outputs(OFFSET + h * torch.eye(4).double(), 2) for h in (1e-6, -1e-6))
    assert_close(surrogate.differentiate_outputs(OFFSET, 2)[1], (forward - backward).T / 2e-6, atol=1e-6, rtol=0)


def test_pending_point_is_no_evidence_of_safety():
    surrogate = create_surrogate(shift=5, safe_columns=(1, 2))  # violated, so a safe column is the active one
    conditioned = surrogate.condition_on_pending(surrogate.space, (surrogate.center + OFFSET)[None])
    assert_close(conditioned.predict_safety_excess(OFFSET[None]), surrogate.predict_safety_excess(OFFSET[None]))


@pytest.mark.parametrize("shift", [-3, 3])
def test_negative_gradient_leads_towards_the_target_from_either_side(shift):
    surrogate = create_surrogate(target_columns=(0,))
    objective = PenalizedObjective([OutputWarp(to_tensor([-1, 1]) + shift, 0)], target_columns=(0,))
    surrogate = replace(surrogate, models=surrogate.models[:1], objective=objective)
    assert surrogate.predict_cost_changes(surrogate.scale_directions(-surrogate.gradient.mean[None], 1e-3), 0) < 0
