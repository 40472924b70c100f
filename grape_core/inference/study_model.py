"""The models of all of a study's outcomes, and the costs and feasibility that follow from them."""

import numpy as np

from grape_core.inference.dataset import Dataset
from grape_core.inference.outcome_model import OutcomeModel
from grape_core.space import Array

NEGLIGIBLE_FRACTION = 0.01  # of an outcome's range


class StudyModel:
    """Fits the model of each outcome of `dataset` when it is first used. Every result is a function of `dataset`."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self._models: dict[int, OutcomeModel] = {}
        rows = np.flatnonzero(dataset.is_eligible)
        has_anchor = len(rows) and len(dataset.objectives) == 1
        self._anchor = int(rows[self.compute_costs(dataset.readings[rows].T)[0].argmin()]) if has_anchor else None

    def get_outcome_model(self, outcome: int) -> OutcomeModel:
        """Return the model of the outcome at index `outcome`."""
        if outcome not in self._models:
            self._models[outcome] = OutcomeModel(self.dataset, outcome, self._anchor)
        return self._models[outcome]

    @property
    def objective_models(self) -> list[OutcomeModel]:
        """The model of each objective."""
        return [self.get_outcome_model(objective.outcome) for objective in self.dataset.objectives]

    @property
    def has_enough_results(self) -> bool:
        """Whether every objective and limit can be predicted at an untried point."""
        return all(self.get_outcome_model(outcome).has_enough_results for outcome in self.dataset.goal_outcomes)

    def compute_costs(self, values: Array | dict[int, Array]) -> Array:
        """Return the (objectives, ...) costs of `values`, which is indexed by outcome."""
        objectives = self.dataset.objectives
        return np.stack([values[i] if target is None else np.abs(values[i] - target) for i, target in objectives])

    def predict_mean_costs(self, points: Array) -> Array:
        """Return the (objectives, m) costs of the estimates at `points` (m, d)."""
        return self.compute_costs(
            {i: self.get_outcome_model(i).predict_means(points) for i, _ in self.dataset.objectives}
        )

    def predict_costs(self, points: Array) -> tuple[Array, Array]:
        """Return the (objectives, m) expected costs at `points`, and their standard deviations.

        The cost of a target is the root mean square distance, so that an uncertain hit is not taken for a sure one.
        """
        means, sds = np.stack([model.predict_moments(points) for model in self.objective_models], 1)
        for index, (_, target) in enumerate(self.dataset.objectives):
            if target is not None:
                means[index] = np.hypot(means[index] - target, sds[index])
        return means, sds

    def predict_feasibility(self, points: Array) -> Array:
        """Return the (m,) probabilities that all limits are met at `points`, or NaN; outcomes count as independent."""
        probabilities = np.ones(len(points))
        for outcome, lower, upper in self.dataset.limits:
            probabilities *= self.get_outcome_model(outcome).predict_probabilities(points, lower, upper)
        return probabilities

    def compute_tolerance(self, outcome: int, point: Array) -> float:
        """Return the difference in `outcome` that is negligible near `point`: the noise, or 1% of the range."""
        model = self.get_outcome_model(outcome)
        return max(model.estimate_noise(point), NEGLIGIBLE_FRACTION * model.compute_range())
