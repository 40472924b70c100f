"""Whether further trials are likely to gain more than a negligible amount."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import torch

from grape_core.config.global_search import EvolutionConfig
from grape_core.inference.candidates import rank_candidates
from grape_core.inference.recommendation import Ranking
from grape_core.inference.study_model import StudyModel
from grape_core.space import Array

type Verdict = Literal["too_few_results", "drift", "improving", "uncertain", "stop"]

SAMPLE_COUNT = 200
MAX_CANDIDATE_COUNT = 120
MAX_FRONT_COUNT = 40
SEARCH = EvolutionConfig(seeded_count=96, generation_count=2, step_size_range=(0.15, 0.05), max_candidate_count=900)
OPTIMISM = 2.0  # standard deviations, for choosing the candidates
BOUND_QUANTILE = 0.9


class StopRule(NamedTuple):
    """Stop if the latest results brought no gain beyond the tolerance, and such a gain is unlikely anywhere."""

    stall_fraction: float  # of all results
    min_stall_count: int
    max_gain_probability: float


# A longer stall is itself evidence, so it allows a higher probability.
STOP_RULES = (StopRule(0.4, 8, 0.12), StopRule(0.7, 35, 0.5))


@dataclass(frozen=True)
class StopDecision:
    """Amounts are in the units of the first objective.

    Attributes:
        regret_bound: the BOUND_QUANTILE of the gain of the best point of the space over the recommendation.
        tolerance: the gain that counts as negligible.
        recent_count: the number of latest results that were checked for progress.
    """

    verdict: Verdict
    regret_bound: float | None = None
    tolerance: float = 0.0
    recent_count: int = 0


def _compute_gaps(front: Array, costs: Array) -> Array:
    """Return by how much each of `costs` (objectives, ..., m) improves on all of `front` (objectives, ..., p).

    This is the additive epsilon indicator. With one objective it is the best of `front` minus the cost.
    """
    gaps = np.full(costs.shape[1:], np.inf)
    for index in range(front.shape[-1]):
        gaps = np.minimum(gaps, (front[..., index, None] - costs).max(0))
    return gaps


def _sample_regrets(model: StudyModel, ranking: Ranking, tolerances: Array) -> Array:
    """Return posterior samples of the largest feasible gain over the front, in units of `tolerances` (objectives,)."""
    dataset, generator = model.dataset, torch.Generator().manual_seed(0)
    front_rows = ranking.find_front()[: MAX_FRONT_COUNT if len(tolerances) > 1 else 1]
    front_costs = model.predict_costs(dataset.points[front_rows])[0] / tolerances[:, None]

    def compute_scores(points: Array) -> Array:
        means, sds = np.array(model.predict_costs(points)) / tolerances[:, None]
        gaps = _compute_gaps(front_costs, means - OPTIMISM * sds)
        return np.asarray(-np.where(gaps > 0, gaps * np.minimum(4 * model.predict_feasibility(points), 1), gaps))

    seeds = dataset.points[ranking.rows[:10]]
    candidates = rank_candidates(dataset, dataset.space, seeds, compute_scores, SEARCH)
    # Geometric spacing keeps the most promising candidates, and still samples the separate regions behind them.
    spaced = np.unique(np.geomspace(1, len(candidates) + 1, 2 * MAX_CANDIDATE_COUNT).astype(int)) - 1
    points = np.vstack([dataset.points[front_rows], candidates[spaced[spaced < len(candidates)][:MAX_CANDIDATE_COUNT]]])
    outcomes = dataset.goal_outcomes
    values = {i: model.get_outcome_model(i).sample_values(points, SAMPLE_COUNT, generator) for i in outcomes}
    costs = model.compute_costs(values) / tolerances[:, None, None]
    gaps = _compute_gaps(costs[..., : len(front_rows)], costs)
    for outcome, lower, upper in dataset.limits:
        gaps = gaps * ((lower <= values[outcome]) & (values[outcome] <= upper))
    return np.asarray(gaps.max(1).clip(min=0))


def compute_recent_gain(ranking: Ranking, first_recent_row: int, scales: Array) -> float:
    """Return how much the estimated front has improved from the row `first_recent_row` on, in units of `scales`."""
    costs = ranking.costs[:, ranking.is_feasible] / scales[:, None]
    is_earlier = ranking.rows[ranking.is_feasible] < first_recent_row
    return float(_compute_gaps(costs[:, is_earlier], costs).max())


def decide_stop(model: StudyModel, ranking: Ranking) -> StopDecision:
    """Advise to stop if a gain beyond the tolerance is unlikely and recent results have brought none."""
    dataset = model.dataset
    if not model.has_enough_results or not all(objective.fits for objective in model.objective_models):
        return StopDecision("too_few_results")
    point = dataset.points[ranking.rows[0]]
    tolerances = np.array([model.compute_tolerance(objective.outcome, point) for objective in dataset.objectives])
    regrets = _sample_regrets(model, ranking, tolerances)
    count = len(dataset.points)
    verdict: Verdict = "improving"
    stall_counts = [max(round(rule.stall_fraction * count), rule.min_stall_count) for rule in STOP_RULES]
    for rule, stall_count in zip(STOP_RULES, stall_counts, strict=True):
        if verdict != "stop" and compute_recent_gain(ranking, count - stall_count, tolerances) <= 1:
            verdict = "stop" if np.mean(regrets > 1) <= rule.max_gain_probability else "uncertain"
    if dataset.has_drift:
        verdict = "drift"
    elif dataset.space.is_discrete and not regrets.any():  # the space may be exhausted, so no stall can follow
        verdict = "stop"
    elif count <= stall_counts[0]:
        verdict = "uncertain"
    bound = min(float(np.quantile(regrets, BOUND_QUANTILE)) * float(tolerances[0]), 1e308)
    return StopDecision(verdict, bound, float(tolerances[0]), stall_counts[0])
