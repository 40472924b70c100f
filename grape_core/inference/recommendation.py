"""Choosing the setting to use, its alternatives and the Pareto front from the estimated true values."""

from dataclasses import dataclass

import moocore
import numpy as np

from grape_core.config.global_search import EvolutionConfig
from grape_core.inference.candidates import rank_candidates
from grape_core.inference.study_model import StudyModel
from grape_core.space import Array, Indices, Mask, SearchSpace

MIN_FEASIBLE_PROBABILITY = 0.9
MAX_SHORTLIST_COUNT = 600
MAX_ALTERNATIVE_COUNT = 5
MIN_ALTERNATIVE_DISTANCE = 0.1  # on some axis, as a fraction of its range
RISK_AVERSION = 0.5  # standard deviations that are added to the cost of an untried point
FIXED_SEARCH = EvolutionConfig(generation_count=6, step_size_range=(0.2, 0.01))


@dataclass(frozen=True)
class Ranking:
    """Eligible results, best first.

    Attributes:
        rows: (m,) indices into the dataset.
        costs: (objectives, m) their expected costs.
        is_feasible: (m,) whether they meet the limits with MIN_FEASIBLE_PROBABILITY. The first always counts.
    """

    rows: Indices
    costs: Array
    is_feasible: Mask

    def find_front(self) -> Indices:
        """Return the feasible rows whose expected costs no other feasible row dominates, best balanced first."""
        return self.rows[self.is_feasible][_find_nondominated(self.costs[:, self.is_feasible])]


def _find_nondominated(costs: Array) -> Mask:
    if len(costs) == 1:
        return np.asarray(costs[0] == costs[0].min())
    return np.asarray(moocore.is_nondominated(costs.T, keep_weakly=True))


def _create_balance(costs: Array) -> tuple[Array, Array]:
    """Return the (objectives, 1) ideal point and extent of the front of `costs` (objectives, m)."""
    front = costs[:, _find_nondominated(costs)] / 2  # halves, so that differences stay finite
    extents = np.ptp(front, axis=1, keepdims=True)
    return front.min(1, keepdims=True), np.where(
        extents > 0, extents, np.ptp(costs / 2, axis=1, keepdims=True) + 1e-300
    )


def _scalarize_costs(costs: Array, balance: tuple[Array, Array]) -> Array:
    """Return the (m,) augmented Chebyshev distances of `costs` from the ideal point; with one objective, the cost."""
    if len(costs) == 1:
        return np.asarray(costs[0])
    normalized = (costs / 2 - balance[0]) / balance[1]
    return np.asarray(normalized.max(0) + 0.01 * normalized.sum(0))


def _order_points(scores: Array, probabilities: Array) -> Indices:
    """Order the points that are likely to be feasible by score, and then the others by their probability."""
    return np.lexsort([scores, -np.minimum(probabilities, MIN_FEASIBLE_PROBABILITY)])


def _shortlist_rows(model: StudyModel, rows: Indices) -> Indices:
    """Return MAX_SHORTLIST_COUNT of `rows`: most by their estimates, and some from the whole range, as safer ones."""
    if len(rows) <= MAX_SHORTLIST_COUNT:
        return rows
    costs = model.predict_mean_costs(model.dataset.points[rows])
    ranks = costs[0] if len(costs) == 1 else moocore.pareto_rank(costs.T)
    order, best_count = np.argsort(ranks, kind="stable"), MAX_SHORTLIST_COUNT * 3 // 4
    others = np.geomspace(best_count, len(rows) - 1, MAX_SHORTLIST_COUNT - best_count).astype(int)
    return np.union1d(rows[order[:best_count]], rows[order[others]])


def rank_results(model: StudyModel, rows: Indices) -> Ranking:
    """Rank the eligible results `rows`, of which there is at least one."""
    dataset, first = model.dataset, model.objective_models[0]
    rows = _shortlist_rows(model, rows)
    costs, probabilities = model.predict_costs(dataset.points[rows])[0], model.predict_feasibility(dataset.points[rows])
    if len(first.fits) > 1:
        # The global fit cannot resolve the differences within the local window, so it must not outrank them.
        is_local, readings = first.find_local_points(dataset.points[rows]).numpy(), dataset.readings[rows].T
        costs = np.where(is_local, costs, np.maximum(costs, model.compute_costs(readings)))
    is_feasible = probabilities >= min(MIN_FEASIBLE_PROBABILITY, probabilities.max())
    order = _order_points(_scalarize_costs(costs, _create_balance(costs[:, is_feasible])), probabilities)
    return Ranking(rows[order], costs[:, order], is_feasible[order])


def select_alternatives(model: StudyModel, ranking: Ranking, recommended: Array) -> list[int]:
    """Return the next best feasible rows whose points differ from `recommended` (d,) and from each other."""
    dataset, rows, selected = model.dataset, ranking.rows[ranking.is_feasible], list[int]()
    thresholds = np.where(dataset.is_discrete_axis, 1e-9, MIN_ALTERNATIVE_DISTANCE)
    point = recommended
    while len(selected) < MAX_ALTERNATIVE_COUNT:
        if not len(rows := rows[(np.abs(dataset.points[rows] - point) > thresholds).any(1)]):
            break
        selected.append(int(rows[0]))
        point = dataset.points[rows[0]]
    return selected


def find_best_point(model: StudyModel, space: SearchSpace, ranking: Ranking, tried: Array) -> Array | None:
    """Return the best point of `space`, tried or not, or None if none is found.

    Args:
        model: must have enough results.
        space: the search space with some parameters fixed.
        ranking: of all eligible results; the best ones seed the search.
        tried: (m, d) eligible results that lie in `space`.
    """
    balance = _create_balance(ranking.costs[:, ranking.is_feasible])
    scale = float(np.ptp(_scalarize_costs(ranking.costs, balance))) or 1.0

    def evaluate(points: Array) -> tuple[Array, Array]:
        means, sds = model.predict_costs(points)
        return _scalarize_costs(means + RISK_AVERSION * sds, balance), model.predict_feasibility(points)

    def compute_scores(points: Array) -> Array:
        scores, probabilities = evaluate(points)
        return np.asarray(scores / scale + 100 * np.maximum(MIN_FEASIBLE_PROBABILITY - probabilities, 0))

    seeds = model.dataset.points[ranking.rows[:30]]
    points = np.vstack([tried, rank_candidates(model.dataset, space, seeds, compute_scores, FIXED_SEARCH)[:200]])
    return points[_order_points(*evaluate(points))[0]] if len(points) else None
