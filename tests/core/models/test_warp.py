import pytest
import torch
from torch.testing import assert_close

from grape_core.models.warp import OutputWarp
from tests.core.helpers import to_tensor


@pytest.mark.parametrize("strength", [-12, -0.5, 0, 3, 1e6])
def test_warp_inverse_and_derivative_are_consistent(strength):
    values = to_tensor([3, 3.5, 4, 9, 120])
    warp = OutputWarp(values, strength)
    assert_close(warp.invert_values(warp.y), values)
    assert_close(
        warp.compute_inverse_derivative(warp.y),
        (warp.invert_values(warp.y + 1e-6) - warp.invert_values(warp.y - 1e-6)) / 2e-6,
        rtol=1e-4,
        atol=0,
    )
    assert_close(warp.transform_errors(warp.compute_inverse_derivative(warp.y)), torch.ones(5).double())
    assert [warp.transform_value(value) for value in values.tolist()] == pytest.approx(warp.y.tolist())
