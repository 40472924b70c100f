import json

import pytest
import torch

from grape_core import SearchOptions, StateFormatError, create_initial_state, decode_state, encode_state

# Written by the first release, which omitted "spares" in some states.
FORMAT_1_HEADER = (
    '{"format": 1, "shapes": {"centre": [1], "last_step": [1], "thetas": [1, 9], "bends": [1], "signals": [1], '
    '"global_theta": [9], "safety_theta": [9]}, "options": {"seed": 3, "explore": false, "objectives": 1, '
    '"limits": 0, "repeats": true, "drift": false, "refine": true, "progress_aware": true}, "reach": 0.07, '
    '"asks": 13, "first_result": 0, "openings_left": 0, "fitted_at": {"values": 12}, "probes": 1, "steps": 3, '
    '"stepped_at": 11, "nerve": 0.3, "strictness": 1.5, "noise_check_at": 20, "roughness": 0.05, "stall": 0.2, '
    '"explore_credit": 0.03}'
)


def create_encoded_state():
    options = SearchOptions(2**62, objective_count=2, limit_count=1, drift=True, target_columns=(1,), safe_columns=(2,))
    return options, *encode_state(create_initial_state(torch.rand(3).double(), options))


def test_format_1_is_read():
    state = decode_state(FORMAT_1_HEADER, torch.arange(31).double())
    assert state.options == SearchOptions(3, explore=False, allow_repeats=True)
    assert (state.ask_count, state.probe_radius, state.step_scale, state.penalty_weight) == (13, 0.07, 0.3, 1.5)
    assert (state.probe_count, state.step_count, state.last_step_result_count, state.prefetched_count) == (1, 3, 11, 0)
    assert state.thetas.tolist() == [list(range(2, 11))]
    assert state.feasibility_theta.tolist() == list(range(22, 31))


def test_options_round_trip():
    options, header, numbers = create_encoded_state()
    assert decode_state(header, numbers).options == options


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format": 99}, "got 99"),
        ({"probe_radius": 0}, "probe_radius: expected a positive number"),
        ({"ask_count": "7"}, "ask_count: expected a non-negative integer"),
        ({"options": {}}, "'seed' is missing"),
        ({"shapes": {"center": [2]}}, "expected 2 finite numbers"),
    ],
)
def test_invalid_state_raises_an_error_that_names_the_cause(changes, message):
    _, header, numbers = create_encoded_state()
    with pytest.raises(StateFormatError, match=message):
        decode_state(json.dumps(json.loads(header) | changes), numbers)
