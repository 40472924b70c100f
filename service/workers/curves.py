"""The predicted final values of pruned trials, by which they inform the search."""

from bisect import bisect_left

import numpy as np

from grape_core.pruning import MAX_REFERENCE_CURVES, Curve, CurveModel
from grape_core.space import Array, Indices
from service.domain.definition import Definition
from service.storage.reports import unpack_reports

MAX_PREDICTED_TRIALS = 500  # older pruned trials have no values, which bounds the cost of a cold cache


class CurveHistory:
    """The reports of a study's trials. A prediction is cached until its own curve or its references change."""

    def __init__(self, definition: Definition) -> None:
        self._definition = definition
        self._reports: dict[int, tuple[int, Array]] = {}  # trial number -> revision, stored reports
        self._predictions: dict[int, tuple[object, Array, Array]] = {}  # trial number -> inputs' identity, means, sds

    @property
    def nbytes(self) -> int:
        """The memory that the reports take."""
        return sum(reports.nbytes for _, reports in self._reports.values())

    def write_reports(self, number: int, revision: int, reports: Array | None) -> None:
        """Record the stored `reports` of the trial `number`, which last changed in `revision`."""
        if reports is None or not len(reports):
            self._reports.pop(number, None)
        else:
            self._reports[number] = revision, reports

    def predict_pruned(self, complete: Indices, pruned: Indices, values: Array) -> tuple[Array, Array]:
        """Return the means and sds (len(pruned), columns) at the last step, NaN where there is no prediction.

        Args:
            complete, pruned: increasing trial numbers.
            values: the core's outcome columns by trial number.
        """
        means, sds = np.full((2, len(pruned), values.shape[1]), np.nan)
        references = [number for number in complete.tolist() if number in self._reports]
        models: dict[int, CurveModel] = {}
        for row, number in list(enumerate(pruned.tolist()))[-MAX_PREDICTED_TRIALS:]:
            if number not in self._reports or not references:
                continue
            end = _find_window_end(references, number)
            window = references[max(end - MAX_REFERENCE_CURVES, 0) : end]
            key = window, [self._reports[each][0] for each in (number, *window)]
            if self._predictions.get(number, (None,))[0] != key:
                if end not in models:
                    models[end] = self._create_model(window, values)
                self._predictions[number] = key, *models[end].predict_final_values(self._create_curve(number))
            _, means[row], sds[row] = self._predictions[number]
        return means, sds

    def _create_model(self, numbers: list[int], values: Array) -> CurveModel:
        return CurveModel(self._definition.max_steps or 1, [*map(self._create_curve, numbers)], values[numbers])

    def _create_curve(self, number: int) -> Curve:
        outcome_set = self._definition.outcome_set
        table = unpack_reports(self._reports[number][1], len(outcome_set.names))
        return Curve(table[:, 0].astype(int), outcome_set.compute_columns(table[:, 1:]))


def _find_window_end(references: list[int], number: int) -> int:
    """Return how many of `references` the trial `number` is predicted from, at most the last `MAX_REFERENCE_CURVES`.

    These are the curves before it. An early trial gains later ones each time their count doubles, and not at every
    tell, so that most predictions stay cached.
    """
    count = len(references) if len(references) < 8 else 1 << (len(references).bit_length() - 1)
    return max(bisect_left(references, number), min(count, MAX_REFERENCE_CURVES))
