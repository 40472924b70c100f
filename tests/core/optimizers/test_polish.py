from dataclasses import replace

import numpy as np
import pytest

from grape_core import Box
from grape_core.acquisition.local_surrogate import LocalSurrogate
from grape_core.models.warp import OutputWarp
from grape_core.objectives.penalized import PenalizedObjective
from grape_core.optimizers.polish import polish_step
from grape_core.space import LinearConstraints
from tests.core.helpers import CONFIG, sample_model, to_tensor


def test_polished_step_lowers_the_cost_along_an_equality_constraint():
    linear = LinearConstraints.from_rows(np.ones((1, 4)), np.array([2.0]), np.array([2.0]))
    box, model = replace(Box.create_unit_cube(4), linear=linear), sample_model(0)
    objective = PenalizedObjective([OutputWarp(model.data.y, 0)], penalty_weight=1)
    surrogate = LocalSurrogate(box, to_tensor([0.5] * 4), [model], objective, CONFIG)
    initial = to_tensor([-0.05, 0.05, 0, 0])
    offset = polish_step(box, surrogate, initial, 0, 0.3, np.ones(4, bool))
    assert offset.sum().item() == pytest.approx(0, abs=1e-6)
    assert surrogate.predict_cost_changes(offset[None], 0) < 2 * surrogate.predict_cost_changes(initial[None], 0) < 0
