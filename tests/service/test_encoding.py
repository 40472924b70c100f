"""Random definitions: the core's space must hold exactly the points that the user's declaration allows."""

import itertools
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest

from grape_core.space import WorkLimitError, WorkLimits
from service.domain.definition import Definition
from service.errors import InvalidInputError
from tests.support.spaces import draw_finite_space, is_allowed, list_values


def enumerate_params(fields):
    points = [{}]
    for parameter in fields["parameters"]:
        name, conditions = parameter["name"], parameter.get("when", {}).items()
        points = [
            point | addition
            for point in points
            for addition in (
                [{name: value} for value in list_values(parameter)]
                if all(point.get(parent) in values for parent, values in conditions)
                else [{}]
            )
        ]
    return [point for point in points if is_allowed(fields, point)]


def decode_params(space, points):
    return [space.format_point(x)["params"] for x in space.encoder.decode_points(np.reshape(points, (len(points), -1)))]


@pytest.mark.parametrize("seed", range(150))
def test_a_finite_space_has_exactly_the_allowed_points(seed):
    rng = np.random.default_rng(seed)
    fields = draw_finite_space(rng)
    definition, expected = Definition.model_validate({"name": "s"} | fields), enumerate_params(fields)
    if not expected:
        with pytest.raises(InvalidInputError, match="no point satisfies"):
            definition.validate_for_restore()
        return
    space, box = definition.space, definition.space.encoder.search_space
    assert space.format_point(definition.start_x)["params"] in expected
    points = np.array([*box.iterate_points(rng)])
    assert sorted(map(str, decode_params(space, points))) == sorted(map(str, expected))
    x = space.encoder.decode_points(points)
    assert space.contains_points(x).all()
    assert space.encoder.encode_points(x) == pytest.approx(points, abs=1e-13)
    assert (box.find_active_axes(points) == ~np.isnan(x)[:, space.encoder.axis_entries]).all()
    assert box.project_points(points) == pytest.approx(points, abs=1e-13)
    samples = box.sample_points(30, rng)
    assert [params in expected for params in decode_params(space, samples)] == box.contains_points(samples).tolist()
    nearest = [box.find_nearest_point(target) for target in rng.random((3, box.dim))]
    assert all(params in expected for params in decode_params(space, nearest))


def test_a_work_limit_never_changes_a_verdict():
    verdict_count = 0
    for seed in range(100):
        rng = np.random.default_rng(seed)
        fields = draw_finite_space(rng)
        if (box := Definition.model_validate({"name": "s"} | fields).space.encoder.whole_space) is None:
            continue
        box, expected = replace(box, work_limits=WorkLimits(1, 0, int(rng.integers(1, 40)))), enumerate_params(fields)
        with suppress(WorkLimitError):
            assert (box.find_nearest_point(box.midpoint) is None) == (not expected)
            assert len([*box.iterate_points(rng)]) == len(expected)
            verdict_count += 1
    assert 20 < verdict_count < 80


def test_projection_repairs_forbidden_and_retired_values():
    parameters = [{"name": name, "type": "choice", "values": [*"wxyz"], "retired": ["w"]} for name in "ab"]
    forbidden = [{"a": [value], "b": [value]} for value in "xyz"]
    space = Definition(name="s", parameters=parameters, forbidden=forbidden).space
    points = decode_params(space, space.encoder.search_space.sample_points(300, np.random.default_rng(0)))
    assert {(point["a"], point["b"]) for point in points} == set(itertools.permutations("xyz", 2))


def test_an_inactive_parameter_counts_as_zero_in_a_mixture():
    parameters = [
        {"name": "has_filler", "type": "choice", "values": [False, True]},
        {"name": "filler", "low": 0.2, "high": 0.5, "log": True, "when": {"has_filler": [True]}},
        {"name": "resin", "size": 2, "low": 0, "high": 1},
    ]
    constraints = [{"weights": {"filler": 1, "resin": 1}, "min": 1, "max": 1}]
    space = Definition(name="s", parameters=parameters, constraints=constraints).space
    x = space.encoder.decode_points(space.encoder.search_space.sample_points(200, np.random.default_rng(0)))
    assert np.nansum(x[:, 1:], axis=1) == pytest.approx(1, abs=1e-10)
    assert 50 < np.isnan(x[:, 1]).sum() < 150
