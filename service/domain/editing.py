"""Edits of a study's definition. Stored points and outcome vectors keep their meaning under every edit."""

import reprlib
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import Field, field_validator

from service.domain.constraints import Constraint
from service.domain.definition import Definition
from service.domain.parameter import Parameter, get_choice_key
from service.errors import InvalidInputError, prefix_errors
from service.fields import (
    MAX_CONSTRAINTS,
    MAX_DIMENSIONS,
    MAX_FORBIDDEN,
    MAX_OUTCOMES,
    Combination,
    Integer,
    Label,
    StrictModel,
)

_RANGE_FIELDS = ("low", "high", "step", "max_move")
_CHOICE_FIELDS = ("values", "vectors", "retired", "order")
_REPLACED_FIELDS = ("constraints", "forbidden")

type Change = Mapping[str, Any]


class DefinitionEdit(StrictModel):
    """The fields of an edit request that change the definition."""

    literal_empty_list_fields = frozenset(_REPLACED_FIELDS)

    parameters: list[dict[Label, Any]] = Field(
        [],
        max_length=MAX_DIMENSIONS,
        description="Each has a `name`, and new `low`, `high`, `step` or `max_move`. For a choice, `values` is the "
        "whole active list, with `vectors` if it has them; omitted values are retired.",
    )
    outcomes: list[dict[Label, Any]] = Field(
        [], max_length=MAX_OUTCOMES, description="Merged by `name`: a new name adds an outcome, null clears a field."
    )
    constraints: list[Constraint] | None = Field(
        None, max_length=MAX_CONSTRAINTS, description="Replaces all of them; null clears them."
    )
    forbidden: list[Combination] | None = Field(
        None, max_length=MAX_FORBIDDEN, description="Replaces all of them; null clears them."
    )
    budget: Integer | None = Field(None, ge=1, description="Null removes it.")

    @field_validator(*_REPLACED_FIELDS)
    @classmethod
    def _refuse_empty_list(cls, entries: object) -> object:
        if entries == []:
            raise InvalidInputError("[] is ambiguous; send null to clear the list, or leave the field out to keep it")
        return entries


def apply_edit(definition: Definition, edit: DefinitionEdit) -> Definition:
    """Return `definition` after `edit`, or raise `InvalidInputError`. May solve a program, so hold no lock."""
    fields = {field: getattr(definition, field) for field in Definition.model_fields}
    fields |= {field: getattr(edit, field) or [] for field in _REPLACED_FIELDS if field in edit.model_fields_set}
    if "budget" in edit.model_fields_set:
        fields["budget"] = edit.budget
    fields["parameters"] = _edit_parameters(definition.parameters, edit.parameters)
    if edit.outcomes:
        fields["outcomes"] = _merge_outcomes(definition, edit.outcomes)
        del fields["direction"]  # it follows the first objective
    with prefix_errors():
        edited = Definition.model_validate(fields)
    edited.validate_for_restore()
    if edit.forbidden:
        edited.space.rules.validate_forbidden_values()
    return Definition.model_validate(fields | {"start": None}) if _is_start_obsolete(edited) else edited


def is_search_affected(old: Definition, new: Definition) -> bool:
    """Return whether an edit invalidates the search state and the trials' stored scores."""
    return any(getattr(old, field) != getattr(new, field) for field in ("parameters", "outcomes", *_REPLACED_FIELDS))


def _is_start_obsolete(definition: Definition) -> bool:
    """A `start` outside the edited space is dropped, unless `max_move` needs it as the rig's first position."""
    return definition.start is not None and not (
        definition.pool or definition.space.has_max_move or definition.space.is_valid_start(definition.start_entries)
    )


def _drop_unset_fields(change: Change) -> dict[str, Any]:
    """MATLAB sends `[]` for a field that only another element of the struct array has."""
    return {field: value for field, value in change.items() if value != []}


def _merge_outcomes(definition: Definition, changes: Sequence[Change]) -> list[dict[str, Any]]:
    outcomes = {outcome.name: outcome.model_dump() for outcome in definition.outcome_set.outcomes}
    for index, change in enumerate(changes):
        if not isinstance(name := change.get("name"), str):
            raise InvalidInputError(f"outcomes[{index}].name: expected a string, got {reprlib.repr(name)}")
        merged = outcomes.get(name, {}) | _drop_unset_fields(change)
        outcomes[name] = {field: value for field, value in merged.items() if value is not None}
    return list(outcomes.values())


def _edit_parameters(parameters: Sequence[Parameter], changes: Sequence[Change]) -> list[Parameter]:
    by_name = {parameter.name: parameter for parameter in parameters}
    for index, change in enumerate(changes):
        with prefix_errors(f"parameters[{index}]"):
            if not isinstance(name := change.get("name"), str) or name not in by_name:
                raise InvalidInputError(
                    f"name: the study has no parameter {reprlib.repr(name)}; parameters cannot be added"
                )
            by_name[name] = _edit_parameter(by_name[name], _drop_unset_fields(change))
    return list(by_name.values())


def _edit_parameter(old: Parameter, change: dict[str, Any]) -> Parameter:
    fields = {field: getattr(old, field) for field in Parameter.model_fields}
    editable = _CHOICE_FIELDS if old.values else _RANGE_FIELDS
    for field in sorted(change.keys() - editable):
        if change[field] != fields.get(field):
            raise InvalidInputError(f"{field}: only {', '.join(editable)} of '{old.name}' can change")
    if old.values and "values" in change:
        requested = Parameter.model_validate(fields | dict.fromkeys(_CHOICE_FIELDS) | change)
        change = _merge_choice_values(old, requested)
    new = Parameter.model_validate(fields | change)
    new.validate_cell_forms(len(old.values or []))
    return new


def _merge_choice_values(old: Parameter, requested: Parameter) -> dict[str, Any]:
    """Return the choice fields in which the old values keep their indices, and only the requested ones are active."""
    values = {get_choice_key(value): value for value in old.values or []}
    requested_keys = [get_choice_key(value) for value in requested.values or []]
    vectors = dict(zip(values, old.vectors or [], strict=False))
    vectors |= zip(requested_keys, requested.vectors or [], strict=False)
    values |= {key: key[1] for key in requested_keys if key not in values}
    if vectors and (missing := [value for key, value in values.items() if key not in vectors]):
        raise InvalidInputError(
            f"vectors: '{old.name}' has none for {reprlib.repr(missing)}; send one for each entry of values"
        )
    active = {key for index, key in enumerate(requested_keys) if index not in requested.retired_indices}
    order = [values[key] for key in _merge_ranks(old, requested)] if old.ordered else None
    return {
        "values": list(values.values()),
        "vectors": [vectors[key] for key in values] if vectors else None,
        "retired": [value for key, value in values.items() if key not in active] or None,
        "order": None if order == list(values.values()) else order,
    }


def _merge_ranks(old: Parameter, requested: Parameter) -> list[tuple[bool, object]]:
    """Return the keys in the requested order. An omitted value stays right after its predecessor."""
    ranks = {get_choice_key(value): (rank, 0) for rank, value in enumerate(requested.order or requested.values or [])}
    rank = (-1, 0)
    for value in old.order or old.values or []:
        rank = ranks.setdefault(get_choice_key(value), (rank[0], rank[1] + 1))
    return sorted(ranks, key=ranks.__getitem__)
