"""The results that a study copies from each of its `sources`, and their conversion to its own parameters."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from pydantic import Field

from grape_core.outliers import find_overload_rows
from grape_core.space import Array
from service.domain.definition import Definition
from service.domain.outcomes import Direction
from service.errors import InvalidInputError
from service.fields import MAX_OUTCOMES, Label, Params, StrictModel, StudyName

MAX_SOURCE_RESULTS = 300  # for each source; a model's cost grows with the cube of their number


class StoredTrial(Protocol):
    """What is read from a source's trial."""

    @property
    def x(self) -> Array: ...
    @property
    def candidate(self) -> str | None: ...
    @property
    def outcomes(self) -> Array | None: ...
    @property
    def sems(self) -> Array | None: ...


class SourceResult(StrictModel):
    """One complete trial of a source, by name, so that it keeps its meaning when the study is edited."""

    params: Params = Field({})
    candidate: Label | None = None
    values: dict[Label, float] = Field(max_length=MAX_OUTCOMES)
    sem: dict[Label, float] = Field({}, max_length=MAX_OUTCOMES)


class SourceResults(StrictModel):
    """The copy of one source. Its JSON form is stored with the study and in its archive."""

    name: StudyName
    objective: Label = Field(description="The source's first objective.")
    direction: Direction
    has_named_outcomes: bool
    results: list[SourceResult] = Field([], max_length=MAX_SOURCE_RESULTS)


def copy_source_results(definition: Definition, source: Definition, trials: Sequence[StoredTrial]) -> SourceResults:
    """Return what the new study `definition` keeps of `source`, given its complete trials that are not excluded.

    Raises:
        InvalidInputError: the studies share no parameter or no outcome.
    """
    outcome_set = source.outcome_set
    copy = SourceResults(
        name=source.name,
        objective=outcome_set.objective_names[0],
        direction=source.direction,
        has_named_outcomes=outcome_set.is_named,
    )
    labels = _match_labels(definition, source)
    names = _match_outcome_names(definition, copy)
    if not any(names[index] in outcome_set.names for index in definition.outcome_set.column_outcomes):
        raise InvalidInputError(
            f"sources: '{source.name}' shares no objective or limited outcome; it has {outcome_set.names}"
        )
    return copy.model_copy(
        update={"results": [_copy_trial(source, trials[row], labels) for row in _select_rows(source, trials)]}
    )


def _match_labels(definition: Definition, source: Definition) -> list[int]:
    """Return the indices in the source's `x` of the entries that `definition` has too."""
    if definition.pool and source.pool:
        return []
    if shared := [i for i, label in enumerate(source.space.labels) if label in definition.space.entry_ranges]:
        return shared
    raise InvalidInputError(f"sources: '{source.name}' shares no parameter name or pool with this study")


def _select_rows(source: Definition, trials: Sequence[StoredTrial]) -> list[int]:
    """Return at most `MAX_SOURCE_RESULTS` rows: the best third of that number, and an even sample of the others."""
    outcome_set = source.outcome_set
    columns = outcome_set.compute_columns(outcome_set.stack_vectors([trial.outcomes for trial in trials]))
    rows = np.flatnonzero(~find_overload_rows(columns))
    if len(rows) > MAX_SOURCE_RESULTS:
        ranked = rows[np.argsort(outcome_set.compute_costs(columns)[rows, 0], kind="stable")]
        best, others = np.split(ranked, [MAX_SOURCE_RESULTS // 3])
        sample = np.linspace(0, len(others) - 1, MAX_SOURCE_RESULTS - len(best)).round().astype(int)
        rows = np.sort(np.concatenate([best, others[sample]]))
    return [int(row) for row in rows]


def _copy_trial(source: Definition, trial: StoredTrial, entries: Sequence[int]) -> SourceResult:
    params = {}
    for i in entries:
        if not np.isnan(entry := float(trial.x[i])):
            choices = source.space.entry_parameters[i].values
            params[source.space.labels[i]] = choices[int(entry)] if choices else entry
    values, sem = map(source.outcome_set.name_numbers, (trial.outcomes, trial.sems))
    return SourceResult(params=params, candidate=trial.candidate, values=values, sem=sem)


def _match_outcome_names(definition: Definition, source: SourceResults) -> list[str]:
    """Return the source's name for each outcome. An unnamed objective matches the other study's first objective."""
    outcome_set = definition.outcome_set
    names = list(outcome_set.names)
    if not source.has_named_outcomes or outcome_set.objective_names[0] == "value":
        names[outcome_set.column_outcomes[0]] = source.objective
    return names


def convert_source_outcomes(definition: Definition, source: SourceResults) -> tuple[Array, Array]:
    """Return the source's readings and standard errors as (n, outcomes) matrices of `definition`; NaN if missing."""
    names, shape = _match_outcome_names(definition, source), (len(source.results), len(definition.outcome_set.names))
    values = np.array([[result.values.get(name) for name in names] for result in source.results], float).reshape(shape)
    sems = np.array([[result.sem.get(name) for name in names] for result in source.results], float).reshape(shape)
    # Objectives that match by position may be different quantities, such as an accuracy and an error rate.
    first = definition.outcome_set.column_outcomes[0]
    is_positional = not (source.has_named_outcomes and definition.outcome_set.is_named)
    if is_positional and source.direction != definition.direction and 0 not in definition.outcome_set.target_columns:
        values[:, first] *= -1
    return values, sems


def convert_source_points(definition: Definition, source: SourceResults) -> tuple[list[int], Array]:
    """Return the indices of the results that `definition` can express, and their points (rows, entries).

    An entry that the source lacks is NaN. A result with a choice value that `definition` lacks is left out.
    """
    rows, points = [], []
    for row, result in enumerate(source.results):
        try:
            points.append(definition.space.parse_entries("sources", result.params))
        except InvalidInputError:
            continue
        rows.append(row)
    x = np.reshape(points, (len(rows), len(definition.space.labels)))
    return rows, definition.space.rules.clear_inactive_entries(x)
