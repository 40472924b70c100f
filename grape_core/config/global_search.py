"""Constants of the global search, and of its share of the asks."""

from dataclasses import dataclass


@dataclass(frozen=True)
class GlobalSearchConfig:
    """The training set and the acquisition function. Margins are in standard deviations."""

    initial_count: int = 2  # results before the first fit; a model on few points beats more space filling
    design_candidate_count: int = 64  # from which each initial point is the one furthest from the earlier ones
    training_size_range: tuple[int, int] = (60, 200)  # bounds the cost of an ask, together with the next
    max_training_numbers: int = 40_000  # results times axes
    best_training_fraction: float = 0.4  # of a full training set is the best results; the rest is spread over time
    cluster_radius: float = 0.02  # only the best local result in this radius is fitted, or it would set all scales
    results_per_newton_step: int = 4  # a fit takes one step for each this many new results, rounded up
    max_newton_steps: int = 6  # for a model that has fallen behind, as after an import

    improvement_sd_scale: float = 1.2  # the mode of the hyperparameters understates the uncertainty
    information_exponent: float = 1.5  # at 0, a noisy search keeps measuring a best point that is already well known
    improvement_per_pending_point: float = 1e-5  # a floor, or a large batch would crowd at a predicted optimum
    # From many parameters to few: unexplored regions are worth a visit only where there are few of them.
    prior_optimism_range: tuple[float, float] = (-0.1, 0.3)
    choice_optimism: float = 0.45  # added times the fraction of parameters that are unordered choices, except in a pool
    # Once a study prunes trials, a poor point costs only this fraction of a good one, so exploration is cheap.
    pruned_trial_cost: float = 0.1
    pruning_optimism: float = 0.5
    min_success_margin: float = 1.3  # a 90% probability that the evaluation does not fail
    failure_noise_floor: float = 0.05  # keeps that margin finite beside a failure

    front_direction_count: int = 128  # Monte Carlo directions of the hypervolume estimate
    front_optimism_range: tuple[float, float] = (-0.3, 0.5)  # likewise; subtracted from the predicted objectives
    front_reference_margin: float = 0.3  # beyond the front's worst values, as a fraction of its extent


@dataclass(frozen=True)
class EvolutionConfig:
    """The optimizer of the global acquisition functions. Step sizes are in the unit cube."""

    random_count: int = 128  # first generation: uniform points
    seeded_count: int = 160  # first generation: mutations of the best results
    seed_count: int = 5  # those best results
    generation_count: int = 6  # fewer miss the maximum of a lattice; more saved no evaluations
    population_size: int = 72
    parent_count: int = 8
    step_size_range: tuple[float, float] = (0.25, 0.02)  # from the first generation to the last
    crossover_probability: float = 0.15
    blend_probability: float = 0.3  # of a point on the line through two parents, which follows valleys and fronts
    blend_range: tuple[float, float] = (-0.3, 1.3)
    resample_probability: float = 0.05  # lets a numeric parameter leave a local maximum
    max_mutated_parameters: int = 100  # more at once would discard all progress in high dimensions
    max_candidate_count: int = 2000  # of a pool; a larger one is scored near its best candidates and at random


@dataclass(frozen=True)
class ShareConfig:
    """The fraction of the asks that the global search gets. The local search gets the others."""

    # A global model needs few results only in few dimensions. Its prior share is half way between `max_share` and
    # the sum of the terms below at this many parameters, where a coarse parameter counts as less than one.
    crossover_parameter_count: float = 13
    crossover_sharpness: float = 5
    coarse_parameter_weight: float = 0.3
    max_share: float = 0.95
    max_prefetch_share: float = 0.5  # above it, a probe that is chosen ahead would be outdated by its turn
    large_parameter_count: float = 200  # the next three shares halve at this count: such asks gain little and are slow
    smooth_share: float = 0.3  # the least, on a smooth objective: main effects pay in many dimensions too
    smooth_result_count: float = 300  # at which that floor halves
    noisy_share: float = 0.2  # times the noise fraction: a rough objective has many local minima
    stagnation_share: float = 0.5  # times the squared stagnation rate
    coarse_share: float = 0.5  # times the mean level spacing: a gradient says little about coarse parameters
    drift_results_per_parameter: int = 4  # under drift, the global search only finds where to start tracking
    transfer_share: float = 0.7  # the least with sources, which only the global models use
    front_share: float = 0.5  # the least, with several objectives

    # The odds of the prior share are multiplied by the ratio of the two searches' recent progress.
    max_evidence_ratio: float = 6
    progress_horizon: int = 12  # results over which progress is forgotten, plus one for each parameter
    prior_result_count: float = 3  # each search's rate starts as this many results at the rate of both
    min_progress_rate: float = 0.02  # in log regret for each result; lower rates are no evidence
    min_regret_fraction: float = 1e-3  # of the whole decrease; smaller gains are not counted as progress


@dataclass(frozen=True)
class TransferConfig:
    """Learning from other studies."""

    prior_correlation: float = 0.7  # users name sources that they believe to be related
    prior_result_count: float = 3  # the weight of that belief, so that a few results can overrule it
    min_prediction_sd: float = 0.5  # results that a source hardly tells apart say little about its scale
    relevance_weight: float = 0.7  # of the sources' fitted length scales, in the mean of this study's prior
    initial_point_count: int = 2  # the sources' best points that a first batch holds
    max_training_size: int = 150  # of each source
