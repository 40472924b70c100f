"""The definition: validation, stored form, edits and MATLAB's JSON forms. No server is involved."""

import json
import re

import numpy as np
import pytest

from service.domain.definition import Definition
from service.domain.editing import DefinitionEdit, apply_edit, is_search_affected
from service.errors import InvalidInputError, prefix_errors
from service.schemas.trials import TellRequest

TENTHS = [{"name": name, "low": 0, "high": 1, "step": 0.1} for name in "ab"]
FLOAT = {"name": "f", "low": 0, "high": 1}
INT = {"name": "n", "type": "int", "low": 1, "high": 9, "step": 2}


def declare_choice(name, values, **fields):
    return {"name": name, "type": "choice", "values": [*values]} | fields


def declare_sum(**fields):
    return {"weights": {"a": 1, "b": 1}} | fields


def create_definition(**fields):
    with prefix_errors():
        definition = Definition.model_validate({"name": "study", "parameters": TENTHS} | fields)
    definition.validate_for_creation()
    return definition


def edit_definition(definition, **fields):
    with prefix_errors():
        edited = apply_edit(definition, DefinitionEdit.model_validate(fields))
    return Definition.model_validate_json(edited.serialize_json())


def match_words(words):
    return "".join(f"(?=.*{re.escape(word)})" for word in words)


C, D = declare_choice("c", "xy"), declare_choice("d", "uvw")
ALL_OF_C = [{"c": ["x"]}, {"c": ["y"], "d": ["u", "v"]}, {"d": ["w"]}]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"parameters": [FLOAT | {"step": 2}]}, ["'f'", "wider"]),
        ({"parameters": [FLOAT | {"type": "int", "high": 2.5}]}, ["'f'", "whole"]),
        ({"parameters": [FLOAT | {"step": 0.5, "max_move": 0.1}]}, ["'f'", "max_move"]),
        ({"parameters": [declare_choice("c", [1, 1.0])]}, ["'c'", "twice"]),
        ({"parameters": [{"name": "c", "values": [1]}]}, ["'c'", "choice"]),
        ({"parameters": [declare_choice("c", [1, "1"])]}, ["'c'", "table"]),
        ({"parameters": [declare_choice("c", ["01", "1.0"])]}, ["'c'", "table"]),
        ({"parameters": [declare_choice("c", ["a", " "])]}, ["'c'", "empty cell"]),
        ({"parameters": [declare_choice("c", [True, "TRUE"])]}, ["'c'", "table"]),
        ({"parameters": [declare_choice("c", [0.3, 0.1 + 0.2])]}, ["'c'", "table"]),
        ({"parameters": [C | {"vectors": [[1]]}]}, ["'c'", "2 values but 1 vectors"]),
        ({"parameters": [C | {"vectors": [[1], [1, 2]]}]}, ["'c'", "[1, 2]"]),
        ({"parameters": [C | {"retired": ["x", "y"]}]}, ["'c'", "only retired"]),
        ({"parameters": [C | {"retired": ["z"]}]}, ["'c'", "'z'"]),
        ({"parameters": [FLOAT | {"when": {"z": [1]}}]}, ["'f'", "no parameter 'z'"]),
        ({"parameters": [C | {"when": {"d": ["u"]}}, D | {"when": {"c": ["x"]}}]}, ["'d'", "cycle"]),
        ({"parameters": [C | {"when": {"c": ["x"]}}]}, ["'c'", "cycle"]),
        ({"parameters": [FLOAT, C | {"when": {"f": [1]}}]}, ["'f'", "choice or a single int"]),
        ({"parameters": [C, FLOAT | {"when": {"c": ["z"]}}]}, ["'c' has no value 'z'"]),
        ({"parameters": [INT, FLOAT | {"when": {"n": [2]}}]}, ["'n' cannot be 2"]),
        ({"parameters": [INT, FLOAT | {"when": {"n": [11]}}]}, ["'n' cannot be 11"]),
        (
            {"parameters": [C, D | {"when": {"c": ["x"]}}, FLOAT | {"when": {"c": ["y"], "d": ["u"]}}]},
            ["'f'", "never", "'c'"],
        ),
        ({"parameters": [C, D], "forbidden": [{"e": ["x"]}]}, ["forbidden[0]", "'e'"]),
        ({"parameters": [C, D], "forbidden": ALL_OF_C}, ["forbidden[0]", "forbidden[1]", "forbidden[2]", "no point"]),
        ({"parameters": [declare_choice("c", "x"), FLOAT], "forbidden": [{"c": ["x"]}]}, ["forbidden[0]", "no point"]),
        ({"parameters": [C, D], "forbidden": ALL_OF_C[:1], "start": {"c": "x"}}, ["start", "forbidden[0]"]),
        ({"parameters": [D | {"retired": ["u"]}], "start": {"d": "u"}}, ["start", "retired", "'d'"]),
        (
            {"constraints": [declare_sum(min=1.5), declare_sum(min=0), {"weights": {"a": 1}, "max": 0.2}]},
            ["constraints[0]", "and constraints[2]"],
        ),
        ({"constraints": [declare_sum(min=0.31, max=0.39)]}, ["constraints[0]", "no point"]),
        ({"constraints": [declare_sum()]}, ["constraints[0]", "min"]),
        ({"constraints": [{"weights": {"z": 1}, "max": 1}]}, ["constraints[0]", "'z'"]),
        ({"constraints": [declare_sum(max=0.3)], "start": {"a": 0.4}}, ["start", "constraints[0]"]),
        ({"start": {"a": 0.45}}, ["start", "'a'", "step"]),
        ({"outcomes": [{"name": "cost", "max": 1}]}, ["outcomes", "direction"]),
        ({"outcomes": [{"name": "y", "direction": "minimize", "target": 1}]}, ["'y'", "both"]),
        ({"outcomes": [{"name": "y", "direction": "minimize", "safe": True}]}, ["'y'", "min, max"]),
        ({"pool": {"dim": 3}}, ["pool", "not both"]),
        ({"parameters": [], "pool": {"dim": 0}}, ["pool.dim", "got 0"]),
        ({"parameters": [], "pool": {"dim": 4097}}, ["pool.dim", "got 4097"]),
        ({"max_steps": 0}, ["max_steps"]),
        ({"sources": ["old", "old"]}, ["sources", "twice"]),
        ({"sources": ["study"]}, ["sources", "itself"]),
    ],
)
def test_an_invalid_definition_is_refused_with_its_cause(fields, words):
    with pytest.raises(InvalidInputError, match=match_words(words)):
        create_definition(**fields)


@pytest.mark.parametrize(
    "fields", [{"parameters": [declare_choice("c", [1, "1", ""])]}, {"pool": {"dim": 0}}, {"pool": {"dim": 600_000}}]
)
def test_a_stored_definition_opens_although_creation_would_refuse_it(fields):
    definition = Definition.model_validate_json(json.dumps({"name": "old"} | fields))
    definition.validate_for_restore()
    assert edit_definition(definition, budget=5).budget == 5


def test_the_hash_of_a_released_definition_is_unchanged():
    definition = create_definition(
        parameters=[*TENTHS, INT | {"max_move": 2}, D, {"name": "µ", "low": 1e-7, "high": 1e22, "log": True}],
        constraints=[declare_sum(max=1)],
        outcomes=[{"name": "y", "direction": "maximize"}, {"name": "z", "max": 3}],
        start={"a": 0.5},
    )
    assert definition.compute_hash() == "e9c6d48fc62c7231423b80121db61426f8298d73a1aadbb1eff193fdb7743997"


def test_new_fields_survive_the_stored_form():
    definition = create_definition(
        parameters=[C | {"vectors": [[0.1], [2.0]]}, D | {"retired": ["u"]}, FLOAT | {"when": {"c": ["x"]}}],
        outcomes=[{"name": "y", "target": 0, "max": 3, "safe": True}],
        forbidden=[{"c": ["x"], "d": ["v"]}],
        max_steps=7,
        sources=["old"],
    )
    assert Definition.model_validate_json(definition.serialize_json()).model_dump() == definition.model_dump()


def test_a_reply_leaves_out_only_large_vectors():
    definition = create_definition(parameters=[C | {"vectors": [[0.0], [1.0]]}, D | {"vectors": [[0.0] * 4000] * 3}])
    assert [parameter.vectors for parameter in definition.reply_fields["parameters"]] == [[[0.0], [1.0]], None]


def test_matlab_forms_equal_the_plain_ones():
    plain = create_definition(
        parameters=[C | {"vectors": [[1], [2]]}, FLOAT | {"when": {"c": ["x"]}}],
        outcomes=[{"name": "y", "target": 1}],
        forbidden=[{"c": ["y"]}],
        sources=["old"],
    )
    matlab = create_definition(
        parameters=[C | {"vectors": [1, 2], "low": [], "when": []}, FLOAT | {"values": [], "when": {"c": "x"}}],
        outcomes={"name": "y", "target": 1, "direction": [], "min": []},
        forbidden={"c": "y"},
        sources="old",
        budget=[],
        start=[],
    )
    assert matlab.serialize_json() == plain.serialize_json()
    tell = TellRequest.model_validate({"study": "s", "x": 0.5, "value": 1, "trial": [], "sem": [], "data": []})
    assert (tell.x, tell.trial, tell.sem, tell.data) == ([0.5], None, None, [])
    assert create_definition(parameters=FLOAT, start=0.25).start_x == [0.25]


def test_an_inactive_parameter_is_absent_from_a_point():
    parameters = [C, D | {"when": {"c": ["y"]}}, FLOAT | {"size": 2, "when": {"d": ["u"]}}]
    space = create_definition(parameters=parameters).space
    expected = {"params": {"c": "x"}, "x": [0, None, None, None]}
    for point in ({"c": "x"}, {"c": "x", "d": "u", "f": [7, 7]}, {"c": "x", "d": []}, [0, None, None, None]):
        assert space.format_point(space.parse_point("params", point)) == expected
    with pytest.raises(InvalidInputError, match=r"'f\[0\]' is missing"):
        space.parse_point("params", {"d": "u"}, np.array([1, 1, np.nan, np.nan]))
    assert create_definition(parameters=parameters, start={"f": [0.1, 0.2]}).start_x.tolist() == [1, 0, 0.1, 0.2]


def test_a_spreadsheets_rounding_is_undone():
    space = create_definition(parameters=[FLOAT | {"high": 2 * np.pi}]).space
    assert space.parse_point("x", [6.28318530717959]) == [2 * np.pi]
    assert space.parse_point("x", [0.333333333333333], np.array([1 / 3])) == [1 / 3]
    with pytest.raises(InvalidInputError, match="outside"):
        space.parse_point("x", [6.2831853072])


def test_choice_values_keep_their_indices_and_vectors_through_edits():
    definition = create_definition(parameters=[D | {"vectors": [[0], [1], [2]]}])
    definition = edit_definition(definition, parameters=[{"name": "d", "values": [*"zw"], "vectors": [[9], [2]]}])
    (parameter,) = definition.parameters
    assert (parameter.values, parameter.retired, parameter.vectors) == ([*"uvwz"], [*"uv"], [[0], [1], [2], [9]])
    (parameter,) = edit_definition(definition, parameters=[{"name": "d", "values": [*"vz"]}]).parameters
    assert (parameter.values, parameter.retired, parameter.vectors) == ([*"uvwz"], [*"uw"], [[0], [1], [2], [9]])
    echoed = edit_definition(definition, parameters=definition.model_dump()["parameters"])
    assert not is_search_affected(definition, echoed)


def test_a_value_inserted_into_an_ordered_choice_takes_its_rank():
    definition = create_definition(parameters=[declare_choice("size", ["S", "L", "XL"], ordered=True)])
    definition = edit_definition(definition, parameters=[{"name": "size", "values": ["XS", "M", "XL"]}])
    definition = edit_definition(definition, parameters=[{"name": "size", "values": ["XS", "S", "M", "L", "XL"]}])
    assert definition.parameters[0].values == ["S", "L", "XL", "XS", "M"]
    encoder, x = definition.space.encoder, np.arange(5.0)[:, None]
    assert encoder.encode_points(x)[:, 0].tolist() == [0.25, 0.75, 1, 0, 0.5]
    assert encoder.decode_points(encoder.encode_points(x)).tolist() == x.tolist()


def test_outcomes_merge_by_name_and_lists_are_replaced():
    definition = create_definition(direction="maximize", constraints=[declare_sum(max=1)], budget=9)
    edited = edit_definition(definition, outcomes=[{"name": "heat", "min": 1, "max": 5}], budget=[])
    assert (edited.outcome_set.names, edited.direction, edited.budget) == (["value", "heat"], "maximize", 9)
    assert edited.constraints == definition.constraints
    assert edited.outcome_set.format_values(np.array([2.0]), None) == {
        "value": 2,
        "values": {"value": 2},
        "sem": None,
        "feasible": None,
    }
    changes = [{"name": "heat", "min": None}, {"name": "value", "direction": None, "target": 3}]
    edited = edit_definition(edited, outcomes=changes, constraints=None)
    assert edited.outcome_set.compute_columns(np.array([2.0, 0.0])).tolist() == [-1, -5]
    assert (edited.constraints, edited.direction) == ([], "minimize")


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"constraints": []}, ["constraints", "null"]),
        ({"forbidden": []}, ["forbidden", "null"]),
        ({"forbidden": [{"c": ["x", "y"]}]}, ["forbidden[0]", "no point"]),
        ({"forbidden": [{"c": ["x"]}], "parameters": [{"name": "c", "values": ["x"]}]}, ["retired", "no point"]),
        ({"constraints": [{"weights": {"f": 1}, "min": 2}]}, ["constraints[0]", "no point"]),
        ({"parameters": [{"name": "z", "low": 1}]}, ["parameters[0]", "'z'"]),
        ({"parameters": [{"name": "f", "log": True}]}, ["log", "'f'"]),
        ({"parameters": [{"name": "f", "when": {"c": ["x"]}}]}, ["when", "'f'"]),
        ({"parameters": [{"name": "c", "values": ["x", "x "]}]}, ["'c'", "table"]),
        ({"parameters": [{"name": "d", "values": ["u", "z"]}]}, ["vectors", "'z'"]),
        ({"outcomes": [{"name": "value", "direction": None}]}, ["outcomes", "got 0"]),
        ({"outcomes": [{"name": "y", "mx": 3}]}, ["mx", "no such field"]),
    ],
)
def test_an_invalid_edit_is_refused_with_its_cause(fields, words):
    definition = create_definition(parameters=[C, D | {"vectors": [[0], [1], [2]]}, FLOAT])
    with pytest.raises(InvalidInputError, match=match_words(words)):
        edit_definition(definition, **fields)


@pytest.mark.parametrize(("max_move", "expected_start"), [(None, None), (0.1, {"f": 0.2})])
def test_a_start_outside_new_bounds_is_kept_only_as_the_rigs_position(max_move, expected_start):
    definition = create_definition(parameters=[FLOAT | {"max_move": max_move}], start={"f": 0.2})
    edited = edit_definition(definition, parameters=[{"name": "f", "low": 0.25}])
    assert edited.start == expected_start
    assert edited.start_x[0] >= 0.25
