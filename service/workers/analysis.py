"""A study's results as the input of inference, and the models and answers that a worker keeps until they change."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np
import sqlalchemy as sa
from cachetools import LRUCache

from grape_core.inference.dataset import Dataset, Limit, Objective
from grape_core.outliers import find_outlier_rows, find_overload_rows
from grape_core.space import Array, Indices
from service.domain.encoder import PointEncoder
from service.domain.outcomes import OutcomeSet
from service.errors import InvalidInputError
from service.schemas.answers import Estimate, Prediction, replace_nans
from service.storage.studies import StudyRow
from service.workers import cache, process
from service.workers.snapshot import Snapshot
lazy from grape_core.inference.recommendation import Ranking, rank_results
lazy from grape_core.inference.study_model import StudyModel

CACHE_BYTES = 256 * 2**20
MAX_CACHED_ANSWERS = 48  # of one study
_MODEL_BYTES = 8 * 2**20  # a rough size of one outcome's model


@dataclass(eq=False)
class Analysis:
    """The models of one state of a study's results.

    Attributes:
        numbers: (n,) the trial of each row of `dataset`.
        signs: (k,) the factor, 1 or -1, between each outcome and its readings in `dataset`.
    """

    study: StudyRow
    encoder: PointEncoder
    dataset: Dataset
    numbers: Indices
    signs: Array
    _answers: LRUCache[Hashable, Any] = field(default_factory=lambda: LRUCache(MAX_CACHED_ANSWERS))

    @cached_property
    def model(self) -> StudyModel:
        """The models of the outcomes."""
        return StudyModel(self.dataset)

    @cached_property
    def ranking(self) -> Ranking | None:
        """The eligible results, best first; None if there is none."""
        rows = np.flatnonzero(self.dataset.is_eligible)
        return rank_results(self.model, rows) if len(rows) else None

    def get_answer[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        """Return the cached result of `compute`, which must depend only on `key` and on this analysis."""
        if key not in self._answers:
            self._answers[key] = compute()
        answer: T = self._answers[key]
        return answer

    def find_outcome_index(self, name: str | None) -> int:
        """Return the index of the outcome `name`, by default the first objective."""
        names = self.study.definition.outcome_set.names
        if name is not None and name not in names:
            raise InvalidInputError(f"outcome: the study has no outcome '{name}'; it has {names}")
        return self.dataset.objectives[0].outcome if name is None else names.index(name)

    def estimate_outcome(self, outcome: int, points: Array) -> list[Estimate]:
        """Return the estimates of `outcome` at `points` (m, d), in the user's units."""
        intervals = self.model.get_outcome_model(outcome).predict_intervals(points)
        intervals = intervals if self.signs[outcome] > 0 else 0.0 - intervals[[0, 2, 1]]
        return [Estimate(mean=mean, low=low, high=high) for mean, low, high in replace_nans(intervals.T)]

    def predict_points(self, points: Array) -> list[Prediction]:
        """Return the estimates of all outcomes at `points` (m, d), of which there is at least one."""
        names, first = self.study.definition.outcome_set.names, self.dataset.objectives[0].outcome
        estimates = zip(*(self.estimate_outcome(outcome, points) for outcome in range(len(names))), strict=True)
        probabilities = replace_nans(self.model.predict_feasibility(points))
        return [
            Prediction(
                **dict(row[first]), outcomes=dict(zip(names, row, strict=True)), feasible_probability=probability
            )
            for row, probability in zip(estimates, probabilities, strict=True)
        ]


def _compute_signs(outcome_set: OutcomeSet) -> Array:
    """Return -1 for each outcome whose first column is negated, so that lower is better, and otherwise 1."""
    signs = np.ones(len(outcome_set.names))
    signs[outcome_set.column_outcomes[::-1]] = outcome_set.signs[::-1]
    return signs


def _list_limits(outcome_set: OutcomeSet, signs: Array) -> tuple[Limit, ...]:
    ends = [
        (-np.inf if outcome.min is None else outcome.min, np.inf if outcome.max is None else outcome.max)
        for outcome in outcome_set.outcomes
    ]
    return tuple(
        Limit(index, *sorted(signs[index] * end for end in pair))
        for index, pair in enumerate(ends)
        if np.isfinite(pair).any()
    )


def _create_analysis(snapshot: Snapshot) -> Analysis:
    history, definition = snapshot.history, snapshot.study.definition
    outcome_set, observed = definition.outcome_set, history.select_numbers("complete", "pruned")
    is_eligible, signs = np.isin(observed, history.find_eligible_numbers()), _compute_signs(outcome_set)
    is_outlier = find_outlier_rows(
        history.points[observed],
        history.values[observed],
        outcome_set.objective_count,
        outcome_set.target_columns,
        is_eligible,
    )
    numbers = observed[~is_outlier]
    readings = history.outcomes[numbers] * signs
    for outcome in set(range(len(signs))) - set(outcome_set.column_outcomes):  # the rule above sees only columns
        readings[find_overload_rows(readings[:, [outcome]]), outcome] = np.nan
    objectives = outcome_set.column_outcomes[: outcome_set.objective_count].tolist()
    dataset = Dataset(
        snapshot.encoder.search_space,
        history.points[numbers],
        readings,
        history.outcome_sems[numbers],
        is_eligible[~is_outlier],
        history.has_status("pruned")[numbers],
        history.points[np.union1d(history.select_numbers("failed"), observed[is_outlier])],
        tuple(Objective(index, outcome_set.outcomes[index].target) for index in objectives),
        _list_limits(outcome_set, signs),
        allows_repeats=definition.repeats,
        has_drift=definition.drift,
    )
    return Analysis(snapshot.study, snapshot.encoder, dataset, numbers, signs)


def _has_same_input(old: Analysis, new: Analysis) -> bool:
    versions = {(each.study.definition_hash, each.study.pool_size, each.study.withdrawals) for each in (old, new)}
    pairs = [(getattr(old.dataset, each.name), getattr(new.dataset, each.name)) for each in fields(Dataset)]
    arrays = [(old.numbers, new.numbers), *(pair for pair in pairs if isinstance(pair[0], np.ndarray))]
    return len(versions) == 1 and all(np.array_equal(*pair, equal_nan=True) for pair in arrays)


def _create_cache() -> LRUCache[str, Analysis]:
    return LRUCache(
        CACHE_BYTES, lambda entry: min(entry.dataset.points.nbytes + len(entry.signs) * _MODEL_BYTES, CACHE_BYTES)
    )


def read_analysis(connection: sa.Connection, name: str) -> Analysis:
    """Return the analysis of the study `name`: this worker's last one, unless a result or the definition changed."""
    current, analyses = _create_analysis(cache.read_snapshot(connection, name)), process.get_cache(_create_cache)
    if name in analyses and _has_same_input(analyses[name], current):
        analyses[name].study = current.study
    else:
        analyses[name] = current
    return analyses[name]
